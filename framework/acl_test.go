package framework_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

var (
	asApp   = framework.WithDigestAuth("app", "secret")
	onlyApp = []framework.ACL{framework.DigestACL(framework.PermAll, "app", "secret")}
	anyone  = []framework.ACL{framework.WorldACL(framework.PermAll)}
)

// acls returns the ACL of root and of each node below it, as a client with credentials sees them.
func (f *fixture) acls(root string) map[string][]framework.ACL {
	f.Helper()
	c := f.srv.Client(f, asApp)
	paths, err := walk(f.ctx, c, root)
	require.NoError(f, err)
	acls := map[string][]framework.ACL{}
	for _, path := range paths {
		acls[path], _, err = c.GetACL(f.ctx, path)
		require.NoError(f, err)
	}
	return acls
}

func TestEveryNodeCarriesTheClientsACL(t *testing.T) {
	t.Parallel()
	shared := []framework.ACL{onlyApp[0], framework.WorldACL(framework.PermRead)}
	for name, tc := range map[string]struct {
		opts []framework.Option
		want []framework.ACL
	}{
		"no credentials": {nil, anyone},
		"credentials":    {[]framework.Option{asApp}, onlyApp},
		"configured":     {[]framework.Option{asApp, framework.WithACL(shared...)}, shared},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, append(tc.opts, framework.WithNamespace("ns/deep"))...)
			require.NoError(t, errOf(f.c.Put(f.ctx, "/a/b", nil)))
			f.create("/c/d/e", framework.Ephemeral(), framework.ContainerParents())
			require.NoError(t, errOf(f.c.Txn(f.ctx, framework.CreateOp("/f/g", nil, framework.Parents()))))
			acls := f.acls("/ns")
			assert.Len(t, acls, 9)
			for path, acl := range acls {
				assert.Equal(t, tc.want, acl, path)
			}
		})
	}
}

func TestACLByPathAndByCall(t *testing.T) {
	local := []framework.ACL{onlyApp[0], framework.IPACL(framework.PermRead, "127.0.0.0/8")}
	f := setup(t, asApp, framework.WithNamespace("ns"), framework.WithACLFunc(func(path string) []framework.ACL {
		return map[string][]framework.ACL{"/": anyone, "/public": anyone}[path]
	}))
	f.create("/public/private", framework.Parents())
	f.create("/public/local", framework.NodeACL(local...))
	assert.Equal(t, map[string][]framework.ACL{
		"/ns": anyone, "/ns/public": anyone, "/ns/public/private": onlyApp, "/ns/public/local": local,
	}, f.acls("/ns"))
	assert.NoError(t, errOfRead(f.other.Get(f.ctx, "/ns/public/local")))
	assert.ErrorIs(t, errOf(f.other.Set(f.ctx, "/ns/public/local", nil)), framework.ErrNoAuth)

	assert.ErrorIs(t, errOf(f.c.SetACL(f.ctx, "/public", onlyApp, framework.IfVersion(4))), framework.ErrBadVersion)
	assert.ErrorIs(t, errOf(f.other.Create(f.ctx, "/x", nil, framework.NodeACL(framework.AuthACL(framework.PermAll)))), framework.ErrInvalidACL)
}

func TestParentsAreMadeBelowFoldersThatWeCannotWrite(t *testing.T) {
	f := setup(t)
	f.put("/teams/ours", "")
	require.NoError(t, errOf(f.other.SetACL(f.ctx, "/teams", []framework.ACL{framework.WorldACL(framework.PermRead)})))
	f.create("/teams/ours/a/b/c", framework.Parents())
	_, err := f.c.Put(f.ctx, "/teams/theirs/a/b", nil)
	assert.ErrorIs(t, err, framework.ErrNoAuth)
	assert.ErrorContains(t, err, "make parent /teams/theirs")
}

func TestCredentialsComeFirstOnEveryConnection(t *testing.T) {
	f := setup(t, asApp)
	require.NoError(t, f.c.AddDigestAuth(f.ctx, "late", "secret"))
	f.create("/private")
	changed := watching(f.c.WatchData(f.ctx, "/private"))
	f.link.ResetFrames()
	outage := func(meanwhile func()) {
		f.disconnect()
		queued := background(func() error { return errOfRead(f.c.Get(f.ctx, "/private")) })
		meanwhile()
		f.link.Heal()
		require.NoError(t, receive(t, queued))
	}
	outage(func() { f.link.CutBefore(zktest.Op("auth")) })
	require.NoError(t, errOf(f.c.Set(f.ctx, "/private", nil)))
	f.firesOnce(changed, framework.DataChanged, "/private")
	outage(f.link.Expire)

	accepted := map[int]int{}
	for _, frame := range f.link.Frames() {
		if frame.Kind == zktest.Reply && frame.Op == "auth" {
			accepted[frame.Conn]++
		} else if frame.Conn > 1 && !frame.Upkeep() {
			assert.Equal(t, 2, accepted[frame.Conn], frame)
		}
	}
	assert.Len(t, accepted, 2)
}

func TestClientRecoversWhenCredentialsCannotBeSent(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		f.create("/private")
		heal := f.dropAll("auth")
		f.link.Cut()
		require.ErrorIs(f, errOfRead(f.c.Get(within(f.T, 2*time.Second), "/private")), context.DeadlineExceeded)
		assert.Less(f, len(f.link.Requests(zktest.Op("connect"))), 30, "it pauses between attempts")
		heal()
		f.link.Hold(zktest.Op("auth"))
		assert.NoError(f, errOfRead(f.c.Get(f.ctx, "/private")))
	}, asApp)
}

func TestRefusedCredentialsGiveAnErrorAndNoLoop(t *testing.T) {
	f := setup(t, framework.WithDigestAuth("app", "wrong"))
	require.NoError(t, errOf(f.other.Create(f.ctx, "/private", nil, framework.NodeACL(onlyApp...))))
	assert.ErrorIs(t, errOfRead(f.c.Get(f.ctx, "/private")), framework.ErrNoAuth)

	session := f.c.SessionID()
	assert.ErrorIs(t, f.c.AddAuth(f.ctx, "unknown", []byte("hunter2")), framework.ErrAuthFailed)
	f.catchUp()
	assert.Equal(t, session, f.c.SessionID())

	link := f.srv.NewLink()
	_, err := framework.Connect(f.ctx, f.srv.Addr(), framework.WithDialer(link.Dial), framework.WithAuth("unknown", []byte("hunter2")))
	require.ErrorIs(t, err, framework.ErrAuthFailed)
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Len(t, link.Requests(zktest.Op("auth")), 1)
}

// failing is a SASL mechanism whose first logins fail by themselves.
type failing struct {
	err    error
	logins atomic.Int32
}

func (m *failing) Login(context.Context, string, func([]byte) ([]byte, error)) error {
	if m.logins.Add(1) <= 3 {
		return m.err
	}
	return nil
}

func TestMechanismSaysWhetherToTryAgain(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		assert.NoError(f, errOf(f.srv.Connect(f.ctx, framework.WithSASL(&failing{err: assert.AnError}))))
		final := &failing{err: fmt.Errorf("wrong password: %w", framework.ErrAuthFailed)}
		assert.ErrorIs(f, errOf(f.srv.Connect(f.ctx, framework.WithSASL(final))), framework.ErrAuthFailed)
		assert.EqualValues(f, 1, final.logins.Load())
	})
}

func TestPasswordIsRotatedAcrossARunningFleet(t *testing.T) {
	f := setup(t, asApp, framework.WithNamespace("fleet"))
	fleet := []*framework.Client{f.c, f.srv.Client(t, asApp, framework.WithNamespace("fleet"))}
	works := func(c *framework.Client) error { return errOf(c.Put(f.ctx, "/config/a", nil)) }
	require.NoError(t, works(f.c))
	hold := f.take("/lock")

	for _, c := range fleet {
		require.NoError(t, c.AddDigestAuth(f.ctx, "app", "rotated"))
		require.NoError(t, works(fleet[0]))
		require.NoError(t, works(fleet[1]))
	}
	f.link.LoseNextReply(zktest.Op("setACL"))
	rotated := []framework.ACL{framework.DigestACL(framework.PermAll, "app", "rotated")}
	require.NoError(t, errOf(f.c.SetACL(f.ctx, "/", rotated, framework.Recursive())))

	restarted := f.srv.Client(t, framework.WithDigestAuth("app", "rotated"), framework.WithNamespace("fleet"))
	for _, c := range append(fleet, restarted) {
		assert.NoError(t, works(c))
	}
	assert.NoError(t, errOf(f.c.Txn(f.ctx, hold.Fence().Check())))
	stale := f.srv.Client(t, asApp, framework.WithNamespace("fleet"))
	for _, path := range []string{"/", "/config", "/config/a", "/lock"} {
		assert.ErrorIs(t, errOfRead(stale.Get(f.ctx, path)), framework.ErrNoAuth, path)
	}
}
