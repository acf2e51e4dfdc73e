package node_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	path     = "/app/workers/w1"
	patience = time.Minute
	poll     = 5 * time.Millisecond
)

func keep(t *testing.T, c *framework.Client, data string, opts ...node.Option) *node.Node {
	t.Helper()
	n, err := node.Keep(t.Context(), c, path, []byte(data), opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	return n
}

// awaitNode waits until n's node has this data and belongs to c's present session.
func awaitNode(t *testing.T, c *framework.Client, n *node.Node, want string) {
	t.Helper()
	require.Eventually(t, func() bool {
		data, stat, err := c.Get(t.Context(), n.Path())
		return err == nil && string(data) == want && stat.EphemeralOwner == c.SessionID() && n.Err() == nil
	}, patience, poll)
}

func awaitNothing(t *testing.T, srv *zktest.Server) {
	t.Helper()
	require.Eventually(t, func() bool { return len(srv.Paths()) == 0 && srv.WatchCount() == 0 }, patience, poll)
}

func read(t *testing.T, c *framework.Client) (string, framework.Stat) {
	t.Helper()
	data, stat, err := c.Get(t.Context(), path)
	require.NoError(t, err)
	return string(data), stat
}

// inBubble runs test on fake time, where a sleep shows that nothing more will happen.
func inBubble(t *testing.T, test func(t *testing.T, srv *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

func TestComesBackWithItsLatestData(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]node.Option{"fixed": nil, "sequential": {node.Sequential()}} {
		t.Run(name, func(t *testing.T) {
			srv := zktest.NewServer(t)
			c, operator := srv.Client(t), srv.Client(t)
			n := keep(t, c, "one", opts...)
			require.NoError(t, n.Set(t.Context(), []byte("two")))

			require.NoError(t, operator.Delete(t.Context(), n.Path()))
			awaitNode(t, c, n, "two")

			_, err := operator.Txn(t.Context(), framework.DeleteOp(n.Path()), framework.DeleteOp("/app/workers"))
			require.NoError(t, err)
			awaitNode(t, c, n, "two")

			srv.Link(c).Expire()
			awaitNode(t, c, n, "two")

			require.NoError(t, n.Close())
			assert.ErrorIs(t, n.Set(t.Context(), nil), node.ErrClosed)
			awaitNothing(t, srv)
		})
	}
}

func TestLostRepliesMakeOneNodeAndLeaveNone(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]node.Option{"fixed": nil, "sequential": {node.Sequential()}, "persistent": {node.Persistent()}} {
		t.Run(name, func(t *testing.T) {
			srv := zktest.NewServer(t)
			c := srv.Client(t)
			link := srv.Link(c)
			link.LoseNextReply(zktest.Frame.Creates)
			n, err := node.Keep(t.Context(), c, "/w", []byte("one"), opts...)
			require.NoError(t, err)
			link.LoseNextReply(zktest.Op("setData"))
			require.NoError(t, n.Set(t.Context(), []byte("two")))
			assert.Equal(t, []string{n.Path()}, srv.Paths())

			link.LoseNextReply(zktest.Frame.Deletes)
			require.NoError(t, n.Close())
			awaitNothing(t, srv)
		})
	}
}

func TestReconnectLeavesTheNodeAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		n := keep(t, c, "one")
		_, before := read(t, c)
		srv.Link(c).Cut()
		time.Sleep(time.Minute)
		_, after := read(t, c)
		assert.Equal(t, before, after)

		require.NoError(t, srv.Client(t).Delete(t.Context(), path))
		awaitNode(t, c, n, "one")
	})
}

func TestNewSessionWaitsForTheOldOnesNode(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	crashed, restarted := srv.Client(t), srv.Client(t)
	_, err := crashed.Create(t.Context(), path, []byte("old"), framework.Ephemeral(), framework.ContainerParents())
	require.NoError(t, err)

	n, err := node.Start(restarted, path, []byte("new"))
	require.NoError(t, err)
	defer n.Close()
	require.ErrorIs(t, n.Set(t.Context(), []byte("newer")), node.ErrTaken)
	data, stat := read(t, restarted)
	assert.Equal(t, "old", data)
	assert.Equal(t, crashed.SessionID(), stat.EphemeralOwner)

	srv.Link(crashed).Expire()
	require.NoError(t, n.Wait(t.Context()))
	awaitNode(t, restarted, n, "newer")
}

func TestRivalsNeitherFightNorDeleteEachOthersNode(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		first, second := srv.Client(t), srv.Client(t)
		keep(t, first, "first")
		_, before := read(t, first)
		for _, rival := range []*framework.Client{second, first} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			_, err := node.Keep(ctx, rival, path, []byte("rival"))
			cancel()
			require.ErrorIs(t, err, node.ErrTaken)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			time.Sleep(time.Minute)
			_, after := read(t, first)
			assert.Equal(t, before, after)
		}
		assert.Len(t, srv.Link(second).Requests(zktest.Frame.Writes), 1)
	})
}

func TestCloseSparesANodeThatReplacedOurs(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, rival := srv.Client(t), srv.Client(t)
		n := keep(t, c, "ours")
		// The replacement comes after the owner was checked, and before the delete arrives.
		link := srv.Link(c)
		remove := link.OnFrame(func(f zktest.Frame) zktest.Action {
			if !f.Deletes() {
				return zktest.Pass
			}
			link.Refuse()
			return zktest.Drop
		})
		require.NoError(t, n.Close())
		remove()
		_, err := rival.Txn(t.Context(), framework.DeleteOp(path), framework.CreateOp(path, []byte("theirs"), framework.Ephemeral()))
		require.NoError(t, err)
		link.Heal()
		time.Sleep(time.Minute)
		data, _ := read(t, rival)
		assert.Equal(t, "theirs", data)
	})
}

func TestCloseInAnOutageReturnsAndIsFinishedLater(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		n, session := keep(t, c, "one"), c.SessionID()
		srv.Link(c).Refuse()
		began := time.Now()
		require.NoError(t, n.Close())
		assert.Less(t, time.Since(began), time.Second)
		assert.Contains(t, srv.Paths(), path)
		srv.Link(c).Heal()
		awaitNothing(t, srv)
		assert.Equal(t, session, c.SessionID())
	})
}

func TestSetInAnOutageObeysItsContextAndLandsLater(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		n := keep(t, c, "one")
		srv.Link(c).Refuse()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, n.Set(ctx, []byte("two")), framework.ErrConnectionLost)
		assert.ErrorIs(t, n.Err(), framework.ErrSessionLost)
		srv.Link(c).Heal()
		awaitNode(t, c, n, "two")
	})
}

func TestDataThatIsTooLargeIsDropped(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	n := keep(t, c, "one")
	require.ErrorIs(t, n.Set(t.Context(), make([]byte, 2<<20)), framework.ErrTooLarge)
	require.NoError(t, c.Delete(t.Context(), path))
	awaitNode(t, c, n, "one")
}

func TestRestoresOnceARefusalEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, operator := srv.Client(t), srv.Client(t)
		n := keep(t, c, "one")
		noCreate := framework.NodeACL(framework.WorldACL(framework.PermAll &^ framework.PermCreate))
		_, err := operator.Txn(t.Context(), framework.DeleteOp(path), framework.DeleteOp("/app/workers"), framework.CreateOp("/app/workers", nil, noCreate))
		require.NoError(t, err)
		time.Sleep(time.Minute)
		require.ErrorIs(t, n.Err(), framework.ErrNoAuth)
		require.NoError(t, operator.Delete(t.Context(), "/app/workers"))
		awaitNode(t, c, n, "one")
	})
}

func TestPersistentNodeBelongsToItsLastWriter(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		a, b := srv.Client(t), srv.Client(t)
		first, second := keep(t, a, "first", node.Persistent()), keep(t, b, "second", node.Persistent())
		srv.Link(a).Expire()
		time.Sleep(time.Minute)
		require.NoError(t, first.Close())
		data, stat := read(t, b)
		assert.Equal(t, "second", data)
		assert.EqualValues(t, 1, stat.Version)

		srv.Link(b).Refuse()
		require.NoError(t, second.Close())
		time.Sleep(time.Minute)
		srv.Link(b).Heal()
		awaitNothing(t, srv)
	})
}

func TestCloseDeletesAPersistentNodeWhoseLastWriteWasInDoubt(t *testing.T) {
	for name, successor := range map[string]bool{"ours": false, "written since": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, srv *zktest.Server) {
				c := srv.Client(t)
				link, n := srv.Link(c), keep(t, c, "one", node.Persistent())
				reply := link.HoldIncoming(zktest.Op("setData"))
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				require.ErrorIs(t, n.Set(ctx, []byte("two")), context.DeadlineExceeded)
				reply.Wait()
				link.Refuse()
				link.Expire()
				require.NoError(t, n.Close())
				if successor {
					_, err := srv.Client(t).Set(t.Context(), path, []byte("three"))
					require.NoError(t, err)
				}
				link.Heal()
				time.Sleep(time.Minute)
				assert.Equal(t, successor, slices.Contains(srv.Paths(), path))
			})
		})
	}
}

func TestTTLNodeOutlivesItsSessionButNotItsKeeper(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		n := keep(t, c, "one", node.TTL(time.Minute))
		_, before := read(t, c)
		srv.Link(c).Expire()
		time.Sleep(10 * time.Minute)
		_, after := read(t, c)
		assert.Equal(t, before, after)

		require.NoError(t, n.Close())
		assert.Contains(t, srv.Paths(), path+"/touch")
		time.Sleep(2 * time.Minute)
		assert.Empty(t, srv.Paths())
	})
}

func TestTTLNodeIsRestoredAndThenExpires(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	n := keep(t, c, "one", node.TTL(2*time.Second))
	_, err := c.Txn(t.Context(), framework.DeleteOp(path+"/touch"), framework.DeleteOp(path))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(srv.Paths()) == 4 }, patience, poll)
	require.NoError(t, n.Close())
	awaitNothing(t, srv)
}

func TestNewNamespaceAndRestrictiveACL(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	acl := []framework.ACL{framework.DigestACL(framework.PermAll, "app", "secret"), framework.WorldACL(framework.PermRead)}
	c := srv.Client(t, framework.WithNamespace("new/space"), framework.WithDigestAuth("app", "secret"), framework.WithACL(acl...))
	assert.Equal(t, path, keep(t, c, "one", node.TTL(time.Hour)).Path())
	assert.True(t, strings.HasPrefix(keep(t, c, "two", node.Sequential()).Path(), path+"000"))

	root := srv.Client(t, framework.WithDigestAuth("app", "secret"))
	require.Contains(t, srv.Paths(), "/new/space"+path+"/touch")
	for _, made := range srv.Paths() {
		got, _, err := root.GetACL(t.Context(), made)
		require.NoError(t, err)
		assert.ElementsMatch(t, acl, got, made)
	}
}

func TestKeepFailsAtOnceForWhatWaitingCannotMend(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	_, err := c.Put(t.Context(), "/config", []byte("precious"))
	require.NoError(t, err)
	fails := func(want error, path string, data []byte, opts ...node.Option) {
		t.Helper()
		_, err := node.Keep(t.Context(), c, path, data, opts...)
		assert.ErrorIs(t, err, want)
	}
	fails(framework.ErrInvalidPath, "w1", nil)
	fails(framework.ErrInvalidPath, "/", nil)
	fails(framework.ErrInvalidArgument, path, nil, node.TTL(0))
	fails(framework.ErrInvalidArgument, path, nil, node.Persistent(), node.Sequential())
	fails(framework.ErrTooLarge, path, make([]byte, 2<<20))
	fails(framework.ErrNodeExists, "/config", nil)
	data, _, err := c.Get(t.Context(), "/config")
	require.NoError(t, err)
	assert.Equal(t, "precious", string(data))
	require.NoError(t, c.Close())
	fails(framework.ErrClosed, path, nil)
}

func TestOnlyCallsMakeSpans(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	srv := zktest.NewServer(t)
	n := keep(t, srv.Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))), "one")
	require.NoError(t, srv.Client(t).Delete(t.Context(), path))
	require.NoError(t, n.Set(t.Context(), []byte("two")))
	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
	}
	assert.Equal(t, []string{"node.keep", "node.set"}, names)
}
