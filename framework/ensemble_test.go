package framework_test

import (
	"context"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/zktest"
)

func TestReadOnlyModeGrantsNothingAndEndsWithTheOutage(t *testing.T) {
	t.Parallel()
	e := zktest.NewEnsemble(t, zktest.WithReadOnlyMode())
	ctx := within(t, 2*patience)
	alone := e.Followers()[0]
	c := alone.Client(t, framework.WithReadOnly(), framework.WithSessionTimeout(4*time.Second))
	require.Equal(t, framework.Connected, c.State())
	require.NoError(t, errOf(c.Put(ctx, "/config", []byte("v"))))
	hold, err := c.Contend(ctx, soleNode("/held"))
	require.NoError(t, err)

	changes := c.States(ctx)
	alone.Refuse()
	awaitState(t, c, framework.ReadOnly)
	assert.ErrorIs(t, context.Cause(hold.Context()), framework.ErrHoldLost)
	data, _, err := c.Get(ctx, "/config")
	require.NoError(t, err)
	assert.Equal(t, "v", string(data))
	assert.ErrorIs(t, errOf(c.Put(ctx, "/config", nil)), framework.ErrReadOnly)
	assert.ErrorIs(t, errOf(c.Contend(within(t, 300*time.Millisecond), soleNode("/lock"))), context.DeadlineExceeded)

	// The member stays without a quorum, so the client must find another by itself.
	granted := background(func() error { return errOf(c.Contend(ctx, soleNode("/lock"))) })
	e.Link(c).Unpin()
	require.NoError(t, receive(t, granted))
	require.NoError(t, c.Close())
	assert.Contains(t, strings.Join(namesOf(changes), " "), "lost read-only lost reconnected")
}

func TestClientFollowsTheDynamicConfiguration(t *testing.T) {
	if os.Getenv(zktest.Env) != "real" {
		t.Skipf("needs real ZooKeeper: set %s=real", zktest.Env)
	}
	t.Parallel()
	ctx := within(t, 2*patience)
	e, err := testserver.StartEnsemble(ctx, testserver.EnsembleConfig{Reconfig: true})
	require.NoError(t, err)
	defer e.Close()
	leader, err := e.Leader(ctx)
	require.NoError(t, err)
	seed, removed := (leader+1)%3, (leader+2)%3
	addrs := e.Addrs()

	var (
		mu     sync.Mutex
		dialed []string
		down   bool
	)
	link := zktest.NewServer(t, zktest.External(addrs[seed])).NewLink()
	c, err := framework.Connect(ctx, addrs[seed], framework.WithDynamicServers(), framework.WithNamespace("app"),
		framework.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			mu.Lock()
			defer mu.Unlock()
			if dialed = append(dialed, addr); down {
				return refuseAll(ctx, network, addr)
			}
			return link.Dial(ctx, network, addr)
		}))
	require.NoError(t, err)
	defer c.Close()

	// known has the client fail a few rounds, and returns whom it tried.
	known := func() (tried []string) {
		require.NoError(t, c.Sync(ctx, "/"))
		mu.Lock()
		dialed, down = nil, true
		mu.Unlock()
		link.Cut()
		for len(tried) < 6 && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
			mu.Lock()
			tried, down = slices.Clone(dialed), len(dialed) < 6
			mu.Unlock()
		}
		return slices.Compact(slices.Sorted(slices.Values(tried)))
	}
	awaitKnown := func(want ...string) {
		for slices.Sort(want); !slices.Equal(want, known()); {
			require.NoError(t, ctx.Err())
		}
	}
	awaitKnown(slices.Clone(addrs)...)

	admin, _, err := zk.Connect([]string{addrs[leader]}, timeout, zk.WithLogInfo(false))
	require.NoError(t, err)
	defer admin.Close()
	user, password := e.Member(leader).SuperUser()
	require.NoError(t, admin.AddAuth("digest", []byte(user+":"+password)))
	require.NoError(t, errOf(admin.IncrementalReconfig(nil, []string{strconv.Itoa(removed + 1)}, -1)))
	awaitKnown(addrs[leader], addrs[seed])
}
