package framework_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

const timeout = zktest.SessionTimeout

// atEachPhase runs test at moments spread over the cycle of beats.
func atEachPhase(t *testing.T, test func(f *fixture, hold *framework.Hold)) {
	t.Parallel()
	for age := time.Duration(0); age < timeout; age += timeout / 17 {
		t.Run(age.String(), func(t *testing.T) {
			inFakeTime(t, func(f *fixture) {
				hold := f.take("/lock")
				time.Sleep(age)
				test(f, hold)
			})
		})
	}
}

// toldFirst partitions the holder, and returns how long before its rival's grant it was told.
func (f *fixture) toldFirst(hold *framework.Hold) time.Duration {
	told := make(chan time.Time, 1)
	context.AfterFunc(hold.Context(), func() { told <- time.Now() })
	f.link.Partition()
	next, err := f.other.Contend(f.ctx, soleNode("/lock"))
	granted := time.Now()
	require.NoError(f, err)
	require.ErrorIs(f, context.Cause(hold.Context()), framework.ErrHoldLost)
	assert.Greater(f, next.Fence().Token(), hold.Fence().Token())
	return granted.Sub(receive(f.T, told))
}

func TestPartitionedHolderIsToldAQuarterTimeoutEarly(t *testing.T) {
	atEachPhase(t, func(f *fixture, hold *framework.Hold) { assert.GreaterOrEqual(f, f.toldFirst(hold), timeout/4) })
}

func TestPartitionedHolderIsToldFirstInRealTime(t *testing.T) {
	f := setup(t, framework.WithSessionTimeout(4*time.Second))
	assert.Positive(t, f.toldFirst(f.take("/lock")))
}

func TestShortOutageEndsNoHold(t *testing.T) {
	atEachPhase(t, func(f *fixture, hold *framework.Hold) {
		for _, outage := range []func(){f.link.Partition, f.link.Refuse} {
			outage()
			time.Sleep(timeout / 4)
			f.link.Heal()
			time.Sleep(2 * timeout)
			require.NoError(f, context.Cause(hold.Context()))
		}
		assert.NoError(f, hold.Release())
	})
}

func TestOnlyAHolderBeatsWithWrites(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		beats := func() int {
			f.link.ResetFrames()
			time.Sleep(10 * timeout)
			return len(f.link.Requests(zktest.Op("multi")))
		}
		assert.Zero(f, beats())
		start := time.Now()
		first, second := f.take("/a"), f.take("/b")
		assert.Zero(f, time.Since(start), "an idle client needs no beat before a grant")
		assert.InDelta(f, 60, beats(), 1, "one beat serves all holds")
		require.NoError(f, errors.Join(first.Release(), second.Release()))
		assert.Zero(f, beats())
	})
}

func TestGrantWaitsForALiveLease(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		claim := soleNode("/lock")
		wait, attempts := claim.Wait, 0
		claim.Wait = func(ctx context.Context, s *framework.Session) (framework.Grant, error) {
			grant, err := wait(ctx, s)
			if attempts++; attempts == 1 {
				f.link.Partition()
				time.Sleep(timeout * 4 / 5) // The news of the grant is late.
				time.AfterFunc(timeout, f.link.Heal)
			}
			return grant, err
		}
		hold, err := f.c.Contend(f.ctx, claim)
		require.NoError(f, err)
		assert.Equal(f, 2, attempts)
		assert.NoError(f, hold.Context().Err())
		assert.Equal(f, f.c.SessionID(), f.stat("/lock").EphemeralOwner)
	})
}

func TestFenceGuardsEveryKindOfWrite(t *testing.T) {
	f := setup(t)
	hold := f.take("/lock")
	fence := hold.Fence()
	assert.Equal(t, f.stat("/lock").Czxid, fence.Token())
	writeAll := func() []error {
		return []error{
			errOf(f.c.Create(f.ctx, "/a/b", nil, fence, framework.Parents())), errOf(f.c.Set(f.ctx, "/a/b", nil, fence)),
			errOf(f.c.Put(f.ctx, "/a/c", nil, fence)), errOf(f.c.Txn(f.ctx, fence.Check(), framework.SetOp("/a/c", nil))),
			f.c.Delete(f.ctx, "/a/b", fence), f.c.Delete(f.ctx, "/a", fence, framework.Recursive()),
		}
	}
	require.NoError(t, errors.Join(writeAll()...))
	require.NoError(t, hold.Release())
	assert.ErrorIs(t, context.Cause(hold.Context()), framework.ErrReleased)

	f.put("/a/b", "")
	f.take("/lock") // The name is back, so only the client can refuse.
	f.link.ResetFrames()
	for _, err := range writeAll() {
		assert.ErrorIs(t, err, framework.ErrHoldLost)
	}
	assert.NoError(t, hold.Release())
	assert.Empty(t, f.link.Requests(zktest.Frame.Writes))
}

func TestServerRefusesAFenceWhoseNodeIsGone(t *testing.T) {
	f := setup(t)
	f.put("/a", "old")
	hold := f.take("/lock")
	held := f.link.Hold(zktest.Op("setData"))
	done := background(func() error { return errOf(f.c.Set(f.ctx, "/a", []byte("stale"), hold.Fence())) })
	held.Wait()
	f.remove("/lock")
	held.Release()
	err := receive(t, done)
	assert.ErrorIs(t, err, framework.ErrHoldLost)
	assert.NotErrorIs(t, err, framework.ErrNoNode)
	assert.Equal(t, "old", f.get("/a"))
	assert.ErrorIs(t, hold.Release(), framework.ErrHoldLost)
}

func TestFencedWriteWaitingForAServerFailsWithTheHold(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		hold := f.take("/lock")
		f.disconnect()
		assert.ErrorIs(f, errOf(f.c.Put(f.ctx, "/a", nil, hold.Fence())), framework.ErrHoldLost)
		f.link.Heal()
		f.catchUp()
		assert.Empty(f, f.link.Requests(zktest.Under("/a")))
	})
}

func TestHoldEndsWhenItsNodeIsDeletedOrItsSessionExpires(t *testing.T) {
	f := setup(t)
	deleted, expired := f.take("/a"), f.take("/b")
	f.remove("/a")
	receive(t, deleted.Context().Done())
	assert.ErrorIs(t, context.Cause(deleted.Context()), framework.ErrHoldLost)
	require.NoError(t, expired.Context().Err())
	f.expire()
	receive(t, expired.Context().Done())
	assert.ErrorIs(t, context.Cause(expired.Context()), framework.ErrSessionLost)
}

func TestReleaseDuringAnOutageIsFinishedLater(t *testing.T) {
	f := setup(t)
	hold := f.take("/lock")
	session := f.c.SessionID()
	f.disconnect()
	require.NoError(t, hold.Release())
	f.link.CutBefore(zktest.Frame.Deletes)
	f.link.Heal()
	f.eventuallyGone("/lock")
	assert.Equal(t, session, f.c.SessionID())
	f.eventuallyWatches(0)
}

func TestDoTellsALostHoldFromWorkThatNeverRan(t *testing.T) {
	f := setup(t)
	assert.Panics(t, func() {
		_ = f.take("/lock").Do(f.ctx, func(context.Context, framework.Fence) error { panic("bug") })
	})
	f.eventuallyGone("/lock")

	err := f.take("/lock").Do(f.ctx, func(ctx context.Context, _ framework.Fence) error {
		f.remove("/lock")
		<-ctx.Done()
		return assert.AnError
	})
	assert.ErrorIs(t, err, framework.ErrHoldLost)
	assert.ErrorIs(t, err, assert.AnError)

	hold := f.take("/late")
	f.remove("/late")
	receive(t, hold.Context().Done())
	err = hold.Do(f.ctx, func(context.Context, framework.Fence) error { panic("ran without the hold") })
	require.Error(t, err)
	assert.NotErrorIs(t, err, framework.ErrHoldLost)
}

func TestComposedHoldEndsWithAnyPart(t *testing.T) {
	f := setup(t)
	a, b := f.take("/a"), f.take("/b")
	both := framework.Compose(f.ctx, func(context.Context) error { return errors.Join(a.Release(), b.Release()) }, a, b)
	assert.Equal(t, b.Fence().Token(), both.Fence().Token())
	require.NoError(t, errOf(f.c.Txn(f.ctx, both.Fence().Check())))
	f.remove("/b")
	assert.ErrorIs(t, errOf(f.c.Txn(f.ctx, both.Fence().Check())), framework.ErrHoldLost)
	receive(t, both.Context().Done())
	assert.ErrorIs(t, both.Release(), framework.ErrHoldLost)
	f.eventuallyGone("/a")
}

func TestShutdownLetsHoldsFinishAndRefusesNewOnes(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		hold := f.take("/lock")
		waiter := background(func() error { return errOf(f.c.Contend(f.ctx, soleNode("/lock"))) })
		synctest.Wait()
		shutdown := background(func() error { return f.c.Shutdown(f.ctx) })
		receive(f.T, f.c.ShuttingDown())
		assert.ErrorIs(f, receive(f.T, waiter), framework.ErrClosed)
		assert.ErrorIs(f, errOf(f.c.Contend(f.ctx, soleNode("/free"))), framework.ErrClosed)

		time.Sleep(3 * timeout)
		assert.Empty(f, shutdown)
		assert.NoError(f, errOf(f.c.Put(f.ctx, "/result", nil, hold.Fence())))
		assert.NoError(f, hold.Release())
		assert.NoError(f, receive(f.T, shutdown))
		assert.Equal(f, framework.Closed, f.c.State())
		assert.Equal(f, []string{"/result"}, f.srv.Paths())
	})
}

func TestShutdownOutOfTimeEndsHolds(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		hold := f.take("/lock")
		assert.ErrorIs(f, f.c.Shutdown(within(f.T, time.Second)), context.DeadlineExceeded)
		assert.ErrorIs(f, context.Cause(hold.Context()), framework.ErrClosed)
		assert.Empty(f, f.srv.Paths())
	})
}

func TestCloseKeepsTheNodeWhileWorkWindsDown(t *testing.T) {
	const grace = 3 * time.Second
	inFakeTime(t, func(f *fixture) {
		hold, finish := f.take("/lock"), make(chan struct{})
		work := background(func() error {
			return hold.Do(f.ctx, func(ctx context.Context, _ framework.Fence) error {
				<-ctx.Done()
				time.Sleep(grace / 2)
				assert.Equal(f, []string{"/lock"}, f.srv.Paths())
				<-finish
				return nil
			})
		})
		synctest.Wait()
		start := time.Now()
		require.NoError(f, f.c.Close())
		assert.Equal(f, grace, time.Since(start))
		assert.Empty(f, f.srv.Paths())
		close(finish)
		assert.ErrorIs(f, receive(f.T, work), framework.ErrHoldLost)
	}, framework.WithCloseGrace(grace))
}

func TestFenceForAUnitTestEndsWithItsContext(t *testing.T) {
	f := setup(t)
	ctx, cancel := context.WithCancel(f.ctx)
	fence := framework.NewFence(ctx, 17)
	assert.EqualValues(t, 17, fence.Token())
	assert.NoError(t, fence.Err())
	assert.NoError(t, errOf(f.c.Put(f.ctx, "/a", nil, fence)))
	cancel()
	assert.Error(t, fence.Context().Err())
	assert.ErrorIs(t, fence.Err(), framework.ErrHoldLost)
	assert.ErrorIs(t, errOf(f.c.Put(f.ctx, "/a", nil, fence)), framework.ErrHoldLost)
	assert.ErrorIs(t, errOf(f.c.Txn(f.ctx, fence.Check())), framework.ErrHoldLost)
	assert.Error(t, framework.Fence{}.Context().Err())
}
