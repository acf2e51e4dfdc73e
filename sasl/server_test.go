package sasl_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/sasl"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDigestMD5OnRealZooKeeper(t *testing.T) {
	srv := zktest.NewServer(t,
		zktest.WithSettings("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"),
		zktest.WithJVMFlags("-Djava.security.auth.login.config=jaas.conf"),
		zktest.WithFile("jaas.conf", []byte(`Server { org.apache.zookeeper.server.auth.DigestLoginModule required
			user_alice="secret" user_zoë="pâté, \"cru\"" user_wang="小王"; };`)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	t.Run("nodes belong to the user", func(t *testing.T) {
		for user, password := range map[string]string{"alice": "secret", "zoë": `pâté, "cru"`, "wang": "小王"} {
			c := srv.Client(t, framework.WithSASL(sasl.DigestMD5(user, password)))
			_, err := c.Put(ctx, "/"+user, nil)
			require.NoError(t, err)
			acl, _, err := c.GetACL(ctx, "/"+user)
			require.NoError(t, err)
			assert.Equal(t, []framework.ACL{framework.SASLACL(framework.PermAll, user)}, acl)
			_, _, err = srv.Client(t).Get(ctx, "/"+user)
			assert.ErrorIs(t, err, framework.ErrNoAuth)
		}
	})

	t.Run("every connection logs in first", func(t *testing.T) {
		c := srv.Client(t, framework.WithSASL(sasl.DigestMD5("alice", "secret")))
		_, err := c.Put(ctx, "/private", nil)
		require.NoError(t, err)
		link := srv.Link(c)
		for _, fault := range []func(){link.Cut, link.Expire, func() { link.LoseNextReply(zktest.Op("sasl")); link.Cut() }} {
			fault()
			_, _, err := c.Get(ctx, "/private")
			require.NoError(t, err)
		}
	})

	t.Run("a wrong password is tried once", func(t *testing.T) {
		link := srv.NewLink()
		_, err := framework.Connect(ctx, srv.Addr(), framework.WithDialer(link.Dial), framework.WithSASL(sasl.DigestMD5("alice", "hunter2")))
		require.ErrorIs(t, err, framework.ErrAuthFailed)
		assert.NotContains(t, err.Error(), "hunter2")
		refusals := 0
		for _, frame := range link.Frames() {
			if frame.Op == "sasl" && frame.Code != 0 {
				refusals++
			}
		}
		assert.Equal(t, 1, refusals)
	})
}
