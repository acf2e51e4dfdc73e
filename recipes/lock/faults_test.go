package lock_test

import (
	"context"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestAcquireFindsItsNodeAfterTwoLostReplies(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c, observer := srv.Client(t), srv.Client(t)
		_, err := c.Put(t.Context(), lockPath, nil)
		require.NoError(t, err)
		clean := acquire(t, open(c))
		nodes := len(children(t, c, lockPath))
		require.NoError(t, clean.Release())

		link, session := srv.Link(c), c.SessionID()
		create := link.LoseNextReply(zktest.Frame.Creates)
		listing := link.LoseNextReply(zktest.Frame.Lists, func(f zktest.Frame) bool { return f.Conn > 1 })
		hold := acquire(t, open(c))
		create.Wait()
		listing.Wait()

		assert.Equal(t, session, c.SessionID())
		assert.Len(t, children(t, c, lockPath), nodes)
		assert.Greater(t, hold.Fence().Token(), clean.Fence().Token())
		require.NoError(t, hold.Release())
		awaitNodes(t, observer, 0)
	})
}

func TestReleaseDuringAnOutageIsFinishedLater(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c := srv.Client(t)
		hold, session := acquire(t, open(c)), c.SessionID()
		later := acquireLater(bounded(t), open(srv.Client(t)))
		srv.Link(c).Refuse()
		require.NoError(t, hold.Release())
		require.Empty(t, later)
		srv.Link(c).Heal()
		granted(t, later)
		assert.Equal(t, session, c.SessionID())
	})
}

func TestFailedTryCleansUpThroughAnOutage(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	holder, c := srv.Client(t), srv.Client(t)
	acquire(t, lock.NewMutex(holder, lockPath))
	link := srv.Link(c)
	restore := link.OnFrame(func(f zktest.Frame) zktest.Action {
		if f.Deletes() {
			link.Refuse()
			return zktest.Drop
		}
		return zktest.Pass
	})
	_, err := lock.NewMutex(c, lockPath).TryAcquire(bounded(t))
	require.ErrorIs(t, err, lock.ErrBusy)
	assert.Len(t, children(t, holder, lockPath), 2)

	session := c.SessionID()
	restore()
	link.Heal()
	awaitNodes(t, holder, 1)
	assert.Equal(t, session, c.SessionID())
}

func TestAcquireCancelledInFlightLeavesNoNode(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c, observer := srv.Client(t), srv.Client(t)
		_, err := c.Put(t.Context(), lockPath, nil)
		require.NoError(t, err)
		reply := srv.Link(c).HoldIncoming(zktest.Frame.Creates)
		ctx, cancel := context.WithCancel(bounded(t))
		later := acquireLater(ctx, open(c))
		reply.Wait()
		require.NotEmpty(t, children(t, observer, lockPath))
		cancel()
		require.ErrorIs(t, (<-later).err, context.Canceled)
		reply.Release()
		awaitNodes(t, observer, 0)
	})
}

func TestBlackholedHolderIsToldBeforeItsSuccessorStarts(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t, framework.WithSessionTimeout(4*time.Second))
	rival := srv.Client(t)
	mutex, herd := acquire(t, lock.NewMutex(c, "/mutex")), acquire(t, lock.NewHerd(c, "/herd"))
	nextMutex := acquireLater(bounded(t), lock.NewMutex(rival, "/mutex"))
	nextHerd := acquireLater(bounded(t), lock.NewHerd(rival, "/herd"))
	srv.Link(c).Partition()

	granted(t, nextMutex)
	require.ErrorIs(t, context.Cause(mutex.Context()), framework.ErrHoldLost)
	granted(t, nextHerd)
	require.ErrorIs(t, context.Cause(herd.Context()), framework.ErrHoldLost)
	_, err := rival.Put(t.Context(), "/data", nil, mutex.Fence())
	require.ErrorIs(t, err, framework.ErrHoldLost)
	assert.ErrorIs(t, mutex.Release(), framework.ErrHoldLost)
}

// Whenever an outage starts, a short one ends no hold, and a long one ends it
// with a quarter of the timeout to spare.
func TestOutagesAtEveryPhaseOfTheBeat(t *testing.T) {
	t.Parallel()
	const timeout = 30 * time.Second
	for phase := time.Duration(0); phase < timeout/2; phase += timeout / 40 {
		synctest.Test(t, func(t *testing.T) {
			srv := zktest.NewServer(t, zktest.InMemory())
			c := srv.Client(t, framework.WithSessionTimeout(timeout))
			time.Sleep(phase * 3)
			hold, link := acquire(t, lock.NewMutex(c, lockPath)), srv.Link(c)
			next := acquireLater(t.Context(), lock.NewMutex(srv.Client(t), lockPath))
			for _, outage := range []func(){link.Partition, link.Refuse} {
				time.Sleep(phase)
				outage()
				time.Sleep(timeout / 4)
				link.Heal()
				time.Sleep(timeout)
				require.NoError(t, context.Cause(hold.Context()), "phase %v", phase)
			}

			time.Sleep(phase)
			link.Partition()
			<-hold.Context().Done()
			told := time.Now()
			granted(t, next)
			assert.GreaterOrEqual(t, time.Since(told), timeout/4, "phase %v", phase)
		})
	}
}

func TestOutageOfAQuarterTimeoutCostsNoHoldAndNoPlace(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	holder, waiter := srv.Client(t), srv.Client(t)
	m := lock.NewMutex(holder, lockPath)
	hold := acquire(t, m)
	next := acquireLater(bounded(t), lock.NewMutex(waiter, lockPath))
	awaitWatches(t, srv.Link(waiter), 2)
	before := children(t, holder, lockPath)

	srv.Link(holder).Partition()
	srv.Link(waiter).Refuse()
	time.Sleep(zktest.SessionTimeout / 4)
	srv.Link(holder).Heal()
	srv.Link(waiter).Heal()

	assert.ElementsMatch(t, before, children(t, holder, lockPath))
	require.NoError(t, hold.Release())
	granted(t, next)
}

// On a link this slow, the lease runs out for a moment between beats.
func TestGrantWaitsForALiveLease(t *testing.T) {
	t.Parallel()
	const timeout, trip = zktest.SessionTimeout, zktest.SessionTimeout/6 - time.Millisecond
	postponed := 0
	for phase := time.Duration(0); phase < timeout/3; phase += timeout / 50 {
		synctest.Test(t, func(t *testing.T) {
			srv := zktest.NewServer(t, zktest.InMemory())
			c := srv.Client(t)
			hold := acquire(t, lock.NewMutex(srv.Client(t), lockPath))
			next := acquireLater(t.Context(), lock.NewMutex(c, lockPath))
			synctest.Wait()
			srv.Link(c).Delay(trip)
			time.Sleep(2*timeout + phase)

			released := time.Now()
			require.NoError(t, hold.Release())
			require.NoError(t, granted(t, next).Fence().Err(), "phase %v", phase)
			if time.Since(released) > trip/2+time.Millisecond {
				postponed++
			}
			srv.Link(c).Delay(0)
		})
	}
	assert.Positive(t, postponed)
}

func TestOperatorDeletesTheHoldersNode(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c, operator := srv.Client(t), srv.Client(t)
		err := open(c).Do(bounded(t), func(ctx context.Context, _ framework.Fence) error {
			require.NoError(t, operator.Delete(t.Context(), lockPath, framework.Recursive()))
			require.ErrorIs(t, awaitEnd(t, ctx), framework.ErrHoldLost)
			next := acquire(t, open(operator))
			t.Cleanup(func() { _ = next.Release() })
			return nil
		})
		require.ErrorIs(t, err, framework.ErrHoldLost)
		_, err = open(c).TryAcquire(bounded(t))
		assert.ErrorIs(t, err, lock.ErrBusy)
	})
}

func TestHerdSurvivesTheLossOfEitherNode(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"holder", "mark"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			srv := zktest.NewServer(t)
			c, operator := srv.Client(t), srv.Client(t)
			old := acquire(t, lock.NewHerd(c, lockPath))
			for _, name := range children(t, operator, lockPath) {
				if strings.HasSuffix(name, victim) {
					require.NoError(t, operator.Delete(t.Context(), lockPath+"/"+name))
				}
			}
			require.ErrorIs(t, awaitEnd(t, old.Context()), framework.ErrHoldLost)
			if victim == "mark" {
				require.ErrorIs(t, old.Release(), framework.ErrHoldLost)
			}
			next := acquire(t, lock.NewHerd(operator, lockPath))
			_ = old.Release()

			_, err := lock.NewHerd(c, lockPath).TryAcquire(bounded(t))
			require.ErrorIs(t, err, lock.ErrBusy)
			_, err = operator.Put(t.Context(), "/data", nil, next.Fence())
			require.NoError(t, err)
			assert.Len(t, children(t, c, lockPath), 2)
		})
	}
}

func TestWaiterWhoseNodeIsDeletedJoinsAgain(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	holder, c := srv.Client(t), srv.Client(t)
	m := lock.NewMutex(holder, lockPath)
	hold := acquire(t, m)
	next := acquireLater(bounded(t), lock.NewMutex(c, lockPath))
	awaitWatches(t, srv.Link(c), 2)
	line, err := m.Contenders(t.Context())
	require.NoError(t, err)
	require.NoError(t, holder.Delete(t.Context(), lockPath+"/"+line[1].Node))
	require.NoError(t, hold.Release())

	fence := granted(t, next).Fence()
	assert.Greater(t, fence.Token(), line[1].Token)
	_, err = c.Put(t.Context(), "/data", nil, fence)
	assert.NoError(t, err)
}

func TestWaiterWhoseSessionIsLostJoinsAgain(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c := srv.Client(t)
		hold := acquire(t, open(srv.Client(t)))
		next := acquireLater(bounded(t), open(c))
		awaitWatches(t, srv.Link(c), 1)
		srv.Link(c).Expire()
		require.NoError(t, hold.Release())
		_, err := c.Put(t.Context(), "/data", nil, granted(t, next).Fence())
		assert.NoError(t, err)
	})
}

func TestHolderLeavesJustBeforeTheWaitersWatch(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		holder, c := srv.Client(t), srv.Client(t)
		hold := acquire(t, open(holder))
		watch := srv.Link(c).Hold(zktest.Frame.Watches)
		next := acquireLater(bounded(t), open(c))
		watch.Wait()
		require.NoError(t, hold.Release())
		watch.Release()
		require.NoError(t, granted(t, next).Release())
		eventually(t, "no watch is left", func() bool { return srv.WatchCount() == 0 })
	})
}

func TestParentDeletedBeforeTheCreateIsMadeAgain(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, operator := srv.Client(t), srv.Client(t)
	var tries atomic.Int32
	srv.Link(c).OnFrame(func(f zktest.Frame) zktest.Action {
		if f.Kind == zktest.Request && strings.HasSuffix(f.Path, "lock-") && tries.Add(1) == 2 {
			assert.Eventually(t, func() bool { return operator.Delete(t.Context(), "/a") == nil }, patience, time.Millisecond)
		}
		return zktest.Pass
	})
	m := lock.NewMutex(c, "/a")
	require.NoError(t, acquire(t, m).Release())
	assert.EqualValues(t, 3, tries.Load())
	require.NoError(t, acquire(t, m).Release())
}

func TestServerSweepsTheParentsOfADeadClient(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	acquire(t, lock.NewMutex(c, "/a/b/c"))
	assert.Len(t, srv.Link(c).Requests(zktest.Op("createContainer")), 4) // the nearest, then all three
	srv.Link(c).Partition()
	srv.Link(c).Expire()
	eventually(t, "the parents go", func() bool { return len(srv.Paths()) == 0 })
}

func TestEndOfTheSequenceIsRefused(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t, zktest.Embedded())
	c := srv.Client(t)
	_, err := c.Put(t.Context(), lockPath, nil)
	require.NoError(t, err)
	require.NoError(t, srv.SetCounters(lockPath, math.MaxInt32-2, 0))
	hold := acquire(t, lock.NewMutex(c, lockPath))
	last := acquireLater(bounded(t), lock.NewMutex(srv.Client(t), lockPath))
	awaitNodes(t, c, 2)

	for _, l := range []anyLock{lock.NewMutex(c, lockPath), lock.NewMutex(c, lockPath, lock.BesideKazoo())} {
		_, err = l.Acquire(bounded(t))
		require.ErrorIs(t, err, lock.ErrExhausted)
	}
	require.Empty(t, last)
	require.NoError(t, hold.Release())
	require.NoError(t, granted(t, last).Release())
	awaitNodes(t, c, 0)
}

func TestShutdownEndsWaitsAndLetsTheHolderFinish(t *testing.T) {
	forEachLock(t, func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock) {
		c := srv.Client(t)
		l, stopped := open(c), make(chan error, 1)
		require.NoError(t, l.Do(bounded(t), func(ctx context.Context, fence framework.Fence) error {
			waiter := acquireLater(bounded(t), l)
			go func() { stopped <- c.Shutdown(bounded(t)) }()
			require.ErrorIs(t, (<-waiter).err, framework.ErrClosed)
			_, err := c.Put(ctx, "/data", nil, fence)
			require.Empty(t, stopped)
			return err
		}))
		require.NoError(t, <-stopped)
		require.NoError(t, acquire(t, open(srv.Client(t))).Release())
	})
}

func TestNodeThatReplacesASweptFolderIsKept(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		require.NoError(t, acquire(t, lock.NewMutex(srv.Client(t), "/a")).Release())
		eventually(t, "the server sweeps the folder", func() bool { return len(srv.Paths()) == 0 })
		_, err := srv.Client(t).Create(t.Context(), "/a", []byte("kept"))
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"/a"}, srv.Paths())
	})
}

func TestFolderThatNeverGotItsChildIsRemoved(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t)
		link := srv.Link(c)
		var creates atomic.Int32
		remove := link.OnFrame(func(f zktest.Frame) zktest.Action {
			if f.Kind == zktest.Request && f.Op == "create2" && creates.Add(1) == 2 {
				time.Sleep(time.Millisecond)
				link.Refuse()
				return zktest.Drop
			}
			return zktest.Pass
		})
		_, err := lock.NewMutex(c, "/order17").Acquire(t.Context(), lock.MaxWait(time.Second))
		require.Error(t, err)
		remove()
		link.Heal()
		time.Sleep(10 * time.Minute)
		assert.Empty(t, srv.Paths())
	})
}

func TestCallsObeyTheirContextOnASilentLink(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *framework.Client, *zktest.Link, *framework.Hold) error{
		"multi": func(ctx context.Context, c *framework.Client, link *zktest.Link, _ *framework.Hold) error {
			time.AfterFunc(10*time.Millisecond, link.Partition)
			_, err := lock.NewMulti(c, []string{"/a", "/held"}).Acquire(ctx)
			return err
		},
		"lease": func(ctx context.Context, c *framework.Client, link *zktest.Link, _ *framework.Hold) error {
			link.Hold(func(f zktest.Frame) bool { return strings.HasSuffix(f.Path, "lease_holder") })
			_, err := lock.NewLease(c, "/a", "me", time.Hour).Take(ctx)
			return err
		},
		"condition": func(ctx context.Context, c *framework.Client, link *zktest.Link, held *framework.Hold) error {
			link.Hold()
			_, err := lock.NewCond(lock.NewMutex(c, "/held"), "/a").Wait(ctx, held)
			return err
		},
		"reentrant": func(ctx context.Context, c *framework.Client, link *zktest.Link, _ *framework.Hold) error {
			return lock.NewReentrant(c, "/a").Do(ctx, lock.NewOwner("me"), func(ctx context.Context, _ framework.Fence) error {
				link.Partition()
				<-ctx.Done()
				return ctx.Err()
			})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := zktest.NewServer(t, zktest.InMemory())
			c := srv.Client(t)
			held := acquire(t, lock.NewMutex(c, "/held"))
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			began := time.Now()
			require.ErrorIs(t, call(ctx, c, srv.Link(c), held), context.DeadlineExceeded, name)
			assert.Equal(t, 50*time.Millisecond, time.Since(began), name)
		})
	}
}
