package lock_test

import (
	"fmt"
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

const (
	leasePath = "/jobs/report"
	leaseNode = leasePath + "/lease_holder"
)

func leaseOf(c *framework.Client, holder string) *lock.Lease {
	return lock.NewLease(c, leasePath, holder, 10*time.Minute)
}

func TestLeaseOutlivesItsClientUntilItsEnd(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		a, b, ctx := srv.Client(t), leaseOf(srv.Client(t), "b"), t.Context()
		first, err := leaseOf(a, "a").Take(ctx)
		require.NoError(t, err)
		assert.WithinRange(t, first.Deadline, first.End.Add(-time.Second), first.End)
		_, err = leaseOf(a, "a").Take(ctx)
		require.ErrorIs(t, err, lock.ErrBusy, "not even its holder runs twice")
		time.Sleep(time.Minute)
		renewed, err := leaseOf(a, "a").Renew(ctx)
		require.NoError(t, err)
		require.NoError(t, a.Close())

		time.Sleep(10*time.Minute - time.Second)
		_, err = b.Renew(ctx)
		require.ErrorIs(t, err, lock.ErrBusy)
		time.Sleep(time.Second)
		next, err := b.Take(ctx)
		require.NoError(t, err)
		assert.IsIncreasing(t, []int64{first.Token, renewed.Token, next.Token})

		require.NoError(t, b.Release(ctx, renewed))
		latest, ok, err := b.Latest(ctx)
		require.NoError(t, err)
		require.True(t, ok, "releasing an old term leaves the new")
		assert.Equal(t, lock.Term{Holder: "b", End: next.End, Token: next.Token}, latest)
		require.NoError(t, b.Release(ctx, next))
		_, err = b.Take(ctx)
		require.NoError(t, err)
	})
}

func TestLeaseGoesToOneOfMany(t *testing.T) {
	t.Parallel()
	srv, ctx := zktest.NewServer(t), bounded(t)
	var won atomic.Int32
	var wg sync.WaitGroup
	for range 6 {
		lease := leaseOf(srv.Client(t), "all have one name")
		wg.Go(func() {
			if _, err := lease.Take(ctx); err == nil {
				won.Add(1)
			} else {
				assert.ErrorIs(t, err, lock.ErrBusy)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, won.Load())
	semAwait(t, srv.Client(t), leasePath, 1)
}

func TestLeaseSettlesALostReply(t *testing.T) {
	t.Parallel()
	for _, expire := range []bool{false, true} {
		t.Run(fmt.Sprint("expire=", expire), func(t *testing.T) {
			t.Parallel()
			srv := zktest.NewServer(t)
			c := srv.Client(t)
			link, result := srv.Link(c), make(chan error)
			fault := link.HoldIncoming(zktest.Frame.Creates, zktest.Under(leaseNode))
			go func() {
				_, err := leaseOf(c, "a").Take(bounded(t))
				result <- err
			}()
			if fault.Wait(); expire {
				link.Expire()
			}
			link.Cut()
			fault.Release()
			require.NoError(t, <-result)
			assert.Len(t, link.Requests(zktest.Frame.Creates, zktest.Under(leaseNode)), 1)
		})
	}
}

func TestLeaseSpeaksKazoosRecord(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	takeOver := func(record string) error {
		_, err := c.Put(t.Context(), leaseNode, []byte(record))
		require.NoError(t, err)
		_, err = leaseOf(c, "go").Take(bounded(t))
		return err
	}
	require.ErrorIs(t, takeOver(`{"version": 1, "holder": "py", "end": "2999-01-02T08:57:40"}`), lock.ErrBusy)
	for _, record := range []string{``, `junk`, `{"version": 2, "holder": "py", "end": "1999-01-02T08:57:40"}`} {
		require.ErrorContains(t, takeOver(record), "not a lease record")
	}
	require.NoError(t, takeOver(`{"version": 1, "holder": "py", "end": "1999-01-02T08:57:40"}`))
	data, _, err := c.Get(t.Context(), leaseNode)
	require.NoError(t, err)
	assert.Regexp(t, `^\{"version":1,"holder":"go","end":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d",`, string(data))
}

func TestLeaseRefusesBadArguments(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	for _, lease := range []*lock.Lease{leaseOf(c, ""), lock.NewLease(c, leasePath, "a", 60)} {
		_, err := lease.Take(t.Context())
		assert.ErrorIs(t, err, framework.ErrInvalidArgument)
	}
}
