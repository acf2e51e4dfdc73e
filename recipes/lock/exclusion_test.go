package lock_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestHoldersNeverOverlapAndTokensRise(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		const clients, goroutines, rounds = 3, 4, 10
		var (
			inside, runs atomic.Int32
			last         atomic.Int64
			wg           sync.WaitGroup
		)
		ctx := bounded(t)
		for range clients {
			l := open(srv.Client(t))
			for range goroutines {
				wg.Go(func() {
					for range rounds {
						assert.NoError(t, l.Do(ctx, func(_ context.Context, fence framework.Fence) error {
							assert.EqualValues(t, 1, inside.Add(1))
							assert.Less(t, last.Swap(fence.Token()), fence.Token())
							runtime.Gosched()
							runs.Add(1)
							inside.Add(-1)
							return nil
						}))
					}
				})
			}
		}
		wg.Wait()
		assert.EqualValues(t, clients*goroutines*rounds, runs.Load())
		awaitNodes(t, srv.Client(t), 0)
		eventually(t, "no watch is left", func() bool { return srv.WatchCount() == 0 })
	})
}

func TestTryAndMaxWaitGiveErrBusy(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c := srv.Client(t)
		l := open(c)
		hold, err := l.TryAcquire(bounded(t))
		require.NoError(t, err)
		held := len(children(t, c, lockPath))

		for _, rival := range []anyLock{l, open(srv.Client(t))} {
			_, err = rival.TryAcquire(bounded(t))
			require.ErrorIs(t, err, lock.ErrBusy)
			require.ErrorContains(t, err, lockPath)

			err = rival.Do(bounded(t), func(context.Context, framework.Fence) error {
				t.Error("ran without the lock")
				return nil
			}, lock.MaxWait(30*time.Millisecond))
			require.ErrorIs(t, err, lock.ErrBusy)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, framework.ErrHoldLost)
		}
		awaitNodes(t, c, held)

		require.NoError(t, hold.Release())
		require.NoError(t, acquire(t, open(srv.Client(t))).Release())
	})
}

func TestSecondReleaseFreesNobodyElse(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c := srv.Client(t)
		l := open(c)
		first := acquire(t, l)
		later := acquireLater(bounded(t), l)
		require.NoError(t, first.Release())
		second := granted(t, later)

		require.NoError(t, first.Release())
		require.ErrorIs(t, context.Cause(first.Context()), framework.ErrReleased)
		_, err := c.Put(t.Context(), "/data", nil, first.Fence())
		require.ErrorIs(t, err, framework.ErrHoldLost)
		_, err = c.Put(t.Context(), "/data", nil, second.Fence())
		require.NoError(t, err)
		_, err = open(srv.Client(t)).TryAcquire(bounded(t))
		assert.ErrorIs(t, err, lock.ErrBusy)
	})
}

func TestDoReleasesAfterAPanicAndPassesErrorsOn(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		l := open(srv.Client(t))
		require.PanicsWithValue(t, "boom", func() {
			_ = l.Do(bounded(t), func(context.Context, framework.Fence) error { panic("boom") })
		})
		failure := errors.New("no stock")
		assert.Equal(t, failure, l.Do(bounded(t), func(context.Context, framework.Fence) error { return failure }))
	})
}

func TestCancelledCallerKeepsTheLockUntilItsFunctionReturns(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c, rival := srv.Client(t), open(srv.Client(t))
		ctx, cancel := context.WithCancel(bounded(t))
		require.NoError(t, open(c).Do(ctx, func(ctx context.Context, fence framework.Fence) error {
			cancel()
			require.ErrorIs(t, awaitEnd(t, ctx), context.Canceled)
			_, err := rival.TryAcquire(bounded(t))
			require.ErrorIs(t, err, lock.ErrBusy)
			_, err = c.Put(fence.Context(), "/data", nil, fence)
			return err
		}))
		require.NoError(t, acquire(t, rival).Release())
	})
}

func TestWaitersAreServedInOrderOfArrival(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	clients := []*framework.Client{srv.Client(t), srv.Client(t), srv.Client(t)}
	m := lock.NewMutex(clients[0], lockPath)
	hold := acquire(t, m, lock.WithData([]byte("first")))

	var waiters []<-chan outcome
	quitter, quit := context.WithCancel(bounded(t))
	for i, client := range []int{0, 1, 1, 2, 0, 0, 2, 1, 0} {
		ctx := bounded(t)
		if i == 3 || i == 4 {
			ctx = quitter
		}
		waiters = append(waiters, acquireLater(ctx, lock.NewMutex(clients[client], lockPath), lock.WithData(fmt.Append(nil, i))))
		awaitNodes(t, clients[0], i+2)
	}
	line, err := m.Contenders(t.Context())
	require.NoError(t, err)
	require.Len(t, line, 10)
	assert.Equal(t, []any{"first", true, clients[0].SessionID(), hold.Fence().Token()},
		[]any{string(line[0].Data), line[0].Holds, line[0].SessionID, line[0].Token})
	for i, waiter := range line[1:] {
		assert.Equal(t, fmt.Sprint(i), string(waiter.Data))
		assert.False(t, waiter.Holds)
	}

	quit()
	require.ErrorIs(t, (<-waiters[3]).err, context.Canceled)
	require.ErrorIs(t, (<-waiters[4]).err, context.Canceled)
	waiters = append(waiters[:3], waiters[5:]...)
	awaitNodes(t, clients[0], 8)
	for i, next := range waiters {
		for _, behind := range waiters[i:] {
			require.Empty(t, behind, "a waiter went ahead of its turn")
		}
		require.NoError(t, hold.Release())
		hold = granted(t, next)
	}
}

func TestHerdAndMutexOnOnePathIsAnError(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	locks := []anyLock{lock.NewMutex(c, lockPath), lock.NewHerd(srv.Client(t), lockPath)}
	for i := range locks {
		hold := acquire(t, locks[i])
		_, err := locks[1-i].Acquire(bounded(t))
		require.ErrorIs(t, err, lock.ErrMixed)
		require.NoError(t, hold.Release())
		awaitNodes(t, c, 0)
	}
}

func TestHerdShowsItsHolder(t *testing.T) {
	t.Parallel()
	h := lock.NewHerd(zktest.NewServer(t).Client(t), lockPath, lock.WithData([]byte("me")))
	nobody, err := h.Contenders(t.Context())
	require.NoError(t, err)
	assert.Empty(t, nobody)

	hold := acquire(t, h)
	holders, err := h.Contenders(t.Context())
	require.NoError(t, err)
	require.Len(t, holders, 1)
	assert.Equal(t, "me", string(holders[0].Data))
	assert.Equal(t, hold.Fence().Token(), holders[0].Token)
}

func TestAnyTextIsOneKey(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	keyed := lock.NewKeyed(c, "/orders")
	keys := []string{"", ".", "..", "a", "a/b", "a%2Fb", "/", "../../x", " a", "a\x00", "😀", "小王", "\xff", "holder"}
	for _, key := range keys {
		_, err := keyed.TryAcquire(bounded(t), key)
		require.NoError(t, err, "%q", key)
	}
	for _, key := range keys {
		_, err := keyed.TryAcquire(bounded(t), key)
		require.ErrorIs(t, err, lock.ErrBusy, "%q", key)
	}
	assert.Len(t, children(t, c, "/orders"), len(keys))
}

func TestBadPathIsRefusedWithoutAServer(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	srv.Link(c).Refuse()
	for _, path := range []string{"", "locks", "/locks/", "/a/../b"} {
		_, err := lock.NewMutex(c, path).Acquire(bounded(t))
		require.ErrorIs(t, err, framework.ErrInvalidPath, path)
		_, err = lock.NewKeyed(c, path).Acquire(bounded(t), "key")
		require.ErrorIs(t, err, framework.ErrInvalidPath, path)
	}
}

func TestPeersNodesAreWaitedForAndStraysIgnored(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	peer, m := srv.Client(t), lock.NewMutex(srv.Client(t), lockPath)
	for _, stray := range []string{"config", ".meta", "0", "zz-lock-", "x__0"} {
		_, err := peer.Put(t.Context(), lockPath+"/"+stray, nil)
		require.NoError(t, err)
	}
	for _, name := range []string{"_c_" + framework.NewID() + "-lock-", "_c_0123abcd-lock-", "0123abcd__lock__"} {
		node, err := peer.Create(t.Context(), lockPath+"/"+name, nil, framework.Ephemeral(), framework.Sequential())
		require.NoError(t, err)
		_, err = m.TryAcquire(bounded(t))
		require.ErrorIs(t, err, lock.ErrBusy, name)
		later := acquireLater(bounded(t), m)
		require.NoError(t, peer.Delete(t.Context(), node))
		require.NoError(t, granted(t, later).Release())
	}
}

func TestEveryNodeHasTheClientsACLAndNamespace(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		acl := framework.DigestACL(framework.PermAll, "app", "secret")
		login := framework.WithDigestAuth("app", "secret")
		c := srv.Client(t, login, framework.WithACL(acl), framework.WithNamespace("new/space"))
		hold := acquire(t, open(c))
		_, err := c.Put(t.Context(), "/data", nil, hold.Fence())
		require.NoError(t, err)

		admin, nodes := srv.Client(t, login), 0
		for node, err := range admin.Walk(t.Context(), "/new") {
			require.NoError(t, err)
			got, _, err := admin.GetACL(t.Context(), node.Path)
			require.NoError(t, err)
			assert.Equal(t, []framework.ACL{acl}, got, node.Path)
			nodes++
		}
		assert.GreaterOrEqual(t, nodes, 6)
		_, err = open(c).TryAcquire(bounded(t))
		require.ErrorIs(t, err, lock.ErrBusy)
		assert.NotContains(t, err.Error(), "space")
	})
}

func TestNoneOfManyGoroutinesJoinsAHerdHolder(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	a, b := srv.Client(t), srv.Client(t)
	herd, err := lock.NewHerd(a, "/l").Acquire(t.Context())
	require.NoError(t, err)
	var both atomic.Int32
	for range 200 {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if hold, err := lock.NewMutex(b, "/l").Acquire(t.Context()); err == nil {
					if herd.Fence().Err() == nil {
						both.Add(1)
					}
					_ = hold.Release()
				}
			})
		}
		wg.Wait()
	}
	assert.Zero(t, both.Load(), "mutex grants, of 800, while the herd lock was held")
}

func TestDoUnderALostHoldDoesNotClaimToHaveRun(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	err := lock.NewMutex(c, "/outer").Do(bounded(t), func(ctx context.Context, fence framework.Fence) error {
		srv.Link(c).Expire()
		require.ErrorIs(t, awaitEnd(t, ctx), framework.ErrHoldLost)
		err := lock.NewMutex(c, "/inner").Do(ctx, func(context.Context, framework.Fence) error { return nil })
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, framework.ErrHoldLost)
		_, err = lock.NewLease(c, "/lease", "me", time.Hour).Take(ctx)
		require.ErrorIs(t, err, context.Canceled)

		_, err = c.Put(ctx, "/data", nil, fence)
		require.ErrorIs(t, err, framework.ErrHoldLost)
		return nil
	})
	assert.ErrorIs(t, err, framework.ErrHoldLost)
}
