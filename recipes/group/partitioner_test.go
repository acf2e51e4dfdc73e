package group_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

var items = []string{"", "..", "a/b", "two\nlines", "100%", "é"}

// A ledger records who works on what, and fails the test if two do at once or a token falls.
type ledger struct {
	t      *testing.T
	linger time.Duration // how long work takes to stop

	mu     sync.Mutex
	owners map[string]string
	tokens map[string]int64
	starts int
}

func newLedger(t *testing.T, linger time.Duration) *ledger {
	return &ledger{t: t, linger: linger, owners: map[string]string{}, tokens: map[string]int64{}}
}

// run starts a member, and returns it with a function that stops it and gives Run's error.
func (l *ledger) run(c *framework.Client, id string, items []string) (*group.Partitioner, func() error) {
	ctx, cancel := context.WithCancel(l.t.Context())
	p, done := group.NewPartitioner(c, path, id, items), make(chan error, 1)
	go func() {
		done <- p.Run(ctx, func(ctx context.Context, item string, fence framework.Fence) error {
			l.mu.Lock()
			assert.NotContains(l.t, l.owners, item, "%s starts on an item that another still has", id)
			assert.Greater(l.t, fence.Token(), l.tokens[item])
			l.owners[item], l.tokens[item] = id, fence.Token()
			l.starts++
			l.mu.Unlock()
			<-ctx.Done()
			time.Sleep(l.linger)
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.owners, item)
			return ctx.Err()
		})
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	l.t.Cleanup(func() { _ = stop() })
	return p, stop
}

// await waits until each member has this many items, and returns how many starts there have been.
func (l *ledger) await(want map[string]int) (starts int) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		got := map[string]int{}
		l.mu.Lock()
		for _, id := range l.owners {
			got[id]++
		}
		starts = l.starts
		l.mu.Unlock()
		if maps.Equal(want, got) {
			return starts
		}
		require.True(l.t, time.Now().Before(deadline), "want %v, got %v", want, got)
	}
}

func inBubble(t *testing.T, test func(t *testing.T, srv *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

func TestItemsSpreadAndComeBack(t *testing.T) {
	t.Parallel()
	srv, l := zktest.NewServer(t), newLedger(t, 20*time.Millisecond)
	_, stopA := l.run(srv.Client(t), "a", items)
	l.await(map[string]int{"a": 6})
	assert.ElementsMatch(t, items, slices.Collect(maps.Keys(l.tokens)))
	_, stopB := l.run(srv.Client(t), "b", items)
	assert.Equal(t, 9, l.await(map[string]int{"a": 3, "b": 3}), "what stays is not interrupted")
	_, stopC := l.run(srv.Client(t), "c", items)
	l.await(map[string]int{"a": 2, "b": 2, "c": 2})

	assert.ErrorIs(t, stopA(), context.Canceled)
	assert.ErrorIs(t, stopB(), context.Canceled)
	l.await(map[string]int{"c": 6})
	assert.ErrorIs(t, stopC(), context.Canceled)
	awaitNothing(t, srv)
}

func TestAReconnectMovesNothingAndACutOffMemberIsToldFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		l, c := newLedger(t, time.Second), srv.Client(t)
		l.run(c, "a", items)
		l.run(srv.Client(t), "b", items)
		even := map[string]int{"a": 3, "b": 3}
		time.Sleep(time.Minute)
		starts := l.await(even)

		srv.Link(c).Cut()
		time.Sleep(time.Minute)
		assert.Equal(t, starts, l.await(even))

		srv.Link(c).Partition()
		l.await(map[string]int{"b": 6})
		srv.Link(c).Heal()
		time.Sleep(time.Minute)
		l.await(even)
	})
}

func TestALoneMemberResumesAfterALostSession(t *testing.T) {
	t.Parallel()
	srv, l := zktest.NewServer(t), newLedger(t, 20*time.Millisecond)
	c := srv.Client(t)
	l.run(c, "a", items)
	l.await(map[string]int{"a": 6})
	srv.Link(c).Expire()
	require.Eventually(t, func() bool { return l.await(map[string]int{"a": 6}) >= 12 }, patience, poll)
}

func TestMembersMayOfferDifferentItems(t *testing.T) {
	t.Parallel()
	srv, l := zktest.NewServer(t), newLedger(t, 0)
	a, _ := l.run(srv.Client(t), "a", items[:1])
	b, _ := l.run(srv.Client(t), "b", items[1:])
	l.await(map[string]int{"a": 1, "b": 5})
	a.SetItems(items)
	b.SetItems(items)
	l.await(map[string]int{"a": 3, "b": 3})
	a.SetItems(nil)
	b.SetItems(items[:2])
	l.await(map[string]int{"b": 2})
}

func TestASecondProcessWithTheSameIDStandsBy(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		l, standby := newLedger(t, time.Second), srv.Client(t)
		_, stop := l.run(srv.Client(t), "a", items)
		l.await(map[string]int{"a": 6})
		l.run(standby, "a", items)
		time.Sleep(time.Minute)
		assert.Empty(t, srv.Link(standby).Requests(zktest.Under(path+"/items")))
		require.ErrorIs(t, stop(), context.Canceled)
		assert.Equal(t, 12, l.await(map[string]int{"a": 6}))
	})
}

func TestPartitionMendsWhatAnOperatorDoes(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		l, operator := newLedger(t, time.Second), srv.Client(t)
		l.run(srv.Client(t), "a", items)
		for _, meddle := range []func() error{
			func() error { _, err := operator.Put(t.Context(), path+"/members/stray", []byte("é")); return err },
			func() error { _, err := operator.Put(t.Context(), path+"/members/a", []byte("garbage")); return err },
			func() error { return operator.Delete(t.Context(), path+"/items", framework.Recursive()) },
			func() error { return operator.Delete(t.Context(), path+"/members/a") },
		} {
			l.await(map[string]int{"a": 6})
			require.NoError(t, meddle())
			time.Sleep(time.Minute)
		}
		l.await(map[string]int{"a": 6})
	})
}

func TestFailedWorkIsRetriedUntilItsErrorIsPermanent(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		var failing, finished atomic.Int32
		broken := errors.New("broken")
		p := group.NewPartitioner(srv.Client(t), path, "a", []string{"failing", "finished"})
		err := p.Run(t.Context(), func(_ context.Context, item string, _ framework.Fence) error {
			switch {
			case item == "finished":
				finished.Add(1)
				return nil
			case failing.Add(1) < 5:
				return broken
			}
			return retry.Permanent(broken)
		})
		assert.ErrorIs(t, err, broken)
		assert.EqualValues(t, 5, failing.Load())
		assert.EqualValues(t, 1, finished.Load())
		awaitNothing(t, srv)
	})
}

func TestShutdownEndsTheWork(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, working, done := srv.Client(t), make(chan struct{}), make(chan error)
		go func() {
			done <- group.NewPartitioner(c, path, "a", items[:1]).Run(t.Context(), func(context.Context, string, framework.Fence) error {
				close(working)
				return nil
			})
		}()
		<-working
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.NoError(t, c.Shutdown(ctx))
		assert.ErrorIs(t, <-done, framework.ErrClosed)
	})
}

func TestNewNamespaceAndRestrictiveACL(t *testing.T) {
	t.Parallel()
	srv, l := zktest.NewServer(t), newLedger(t, 0)
	acl := []framework.ACL{framework.DigestACL(framework.PermAll, "app", "secret"), framework.WorldACL(framework.PermRead)}
	login := framework.WithDigestAuth("app", "secret")
	l.run(srv.Client(t, framework.WithNamespace("new/space"), login, framework.WithACL(acl...)), "a", items)
	l.await(map[string]int{"a": 6})

	root := srv.Client(t, login)
	require.Contains(t, srv.Paths(), "/new/space"+path+"/members/a")
	for _, made := range srv.Paths() {
		got, _, err := root.GetACL(t.Context(), made)
		require.NoError(t, err)
		assert.ElementsMatch(t, acl, got, made)
		assert.True(t, strings.HasPrefix(made, "/new"), made)
	}
}

func TestNilArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	require.ErrorIs(t, group.NewPartitioner(c, "/p", "a", []string{"x"}).Run(t.Context(), nil), framework.ErrInvalidArgument)
	_, err := group.Watch[string](t.Context(), c, "/g", nil)
	require.ErrorIs(t, err, framework.ErrInvalidArgument)
	_, err = group.Join[string](t.Context(), c, "/g", "b", "", nil)
	require.ErrorIs(t, err, framework.ErrInvalidArgument)
}
