package leader_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/zktest"
)

func TestBlackholedLeaderIsToldBeforeItsSuccessorStarts(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, rival := srv.Client(t, framework.WithSessionTimeout(4*time.Second)), srv.Client(t)
	a := stand(t, c, "a")
	old := receive(t, a.terms)
	srv.Link(c).Partition()
	require.NoError(t, leader.New(rival, path, "b").Run(t.Context(), func(_ context.Context, fence framework.Fence) error {
		assert.ErrorIs(t, context.Cause(old.ctx), framework.ErrHoldLost)
		assert.Greater(t, fence.Token(), old.fence.Token())
		return nil
	}))
	srv.Link(c).Heal()
	receive(t, a.terms)
	_, err := c.Put(t.Context(), "/stale", nil, old.fence)
	assert.ErrorIs(t, err, framework.ErrHoldLost)
}

func TestShortOutageEndsNoTerm(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		a, b := stand(t, c, "a"), stand(t, srv.Client(t), "b")
		term := receive(t, a.terms)
		srv.Stop()
		time.Sleep(zktest.SessionTimeout / 4)
		srv.Start()
		time.Sleep(time.Minute)
		assert.NoError(t, term.ctx.Err())
		assert.Empty(t, b.terms)
	})
}

func TestWithdrawalDuringAnOutageLandsAfterIt(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t, framework.WithSessionTimeout(time.Minute))
	a, b := stand(t, c, "a"), stand(t, srv.Client(t), "b")
	receive(t, a.terms)
	session := c.SessionID()
	srv.Link(c).Refuse()
	a.withdraw()
	require.ErrorIs(t, receive(t, a.result), context.Canceled)
	assert.Empty(t, b.terms)
	srv.Link(c).Heal()
	receive(t, b.terms)
	assert.Equal(t, session, c.SessionID())
}

func TestLingeringNodeOfALostSessionGivesNoTerm(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t, framework.WithSessionTimeout(4*time.Second))
	a := stand(t, c, "a")
	old, oldSession := receive(t, a.terms), c.SessionID()
	srv.Stop()
	eventually(t, func() bool { return c.State() == framework.Lost })
	require.ErrorIs(t, context.Cause(old.ctx), framework.ErrHoldLost)
	srv.Start()

	next := receive(t, a.terms)
	first, err := leader.NewObserver(c, path).Leader(t.Context())
	require.NoError(t, err)
	assert.Equal(t, next.fence.Token(), first.Token)
	assert.Equal(t, c.SessionID(), first.SessionID)
	assert.NotEqual(t, oldSession, first.SessionID)
	assert.Empty(t, stand(t, srv.Client(t), "rival").terms)
}

func TestTermsNeverOverlapWhileLinksFlap(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		var (
			mu    sync.Mutex
			terms []framework.Fence
			all   sync.WaitGroup
		)
		for i := range 4 {
			c, random := srv.Client(t), rand.New(rand.NewPCG(uint64(i), 1))
			election, link := leader.New(c, path, strconv.Itoa(i)), srv.Link(c)
			link.Delay(20 * time.Millisecond)
			all.Go(func() {
				assert.ErrorIs(t, election.Run(ctx, func(ctx context.Context, fence framework.Fence) error {
					mu.Lock()
					if len(terms) > 0 {
						last := terms[len(terms)-1]
						assert.Error(t, last.Context().Err())
						assert.Greater(t, fence.Token(), last.Token())
					}
					terms = append(terms, fence)
					mu.Unlock()
					<-ctx.Done()
					return ctx.Err()
				}), context.DeadlineExceeded)
			})
			all.Go(func() {
				for ctx.Err() == nil {
					switch n := random.IntN(40); {
					case n == 0:
						link.Partition()
						time.Sleep(time.Duration(random.Int64N(int64(2 * zktest.SessionTimeout))))
						link.Heal()
					case n < 15:
						election.Resign()
					case n < 25:
						link.LoseNextReply(zktest.Frame.Writes)
					default:
						link.Cut()
					}
					time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				}
			})
		}
		all.Wait()
		assert.Greater(t, len(terms), 10)
	})
}

func TestExpiredCandidateStandsAgainAndWins(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	first, second := srv.Client(t), srv.Client(t)
	a, b := stand(t, first, "a"), stand(t, second, "b")
	srv.Link(second).Expire()
	awaitLine(t, first, "a", "b")
	a.withdraw()
	receive(t, b.terms)
}

func TestCandidateWhoseCreateIsLostWithItsSessionStandsAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		link := srv.Link(c)
		create := link.Hold(zktest.Frame.Creates)
		result := make(chan error, 1)
		go func() { result <- leader.New(c, path, "a").Run(t.Context(), succeed) }()
		create.Wait()
		link.Expire()
		create.Release()
		assert.NoError(t, receive(t, result))
	})
}

func TestDeletedFolderEndsTheTermAndStartsAnother(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	a := stand(t, c, "a")
	old := receive(t, a.terms)
	names, _, err := c.Children(t.Context(), path)
	require.NoError(t, err)
	_, err = srv.Client(t).Txn(t.Context(), framework.DeleteOp(path+"/"+names[0]), framework.DeleteOp(path))
	require.NoError(t, err)
	next := receive(t, a.terms)
	assert.ErrorIs(t, context.Cause(old.ctx), framework.ErrHoldLost)
	assert.Greater(t, next.fence.Token(), old.fence.Token())
}

func TestTermEndsWithoutAQuorumAndCallsKeepTheirDeadline(t *testing.T) {
	t.Parallel()
	ensemble := zktest.NewEnsemble(t)
	c := ensemble.Leader().Client(t, framework.WithSessionTimeout(6*time.Second))
	term := receive(t, stand(t, c, "a").terms)
	followers := ensemble.Followers()
	write := ensemble.Link(c).Hold(zktest.Under("/state"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := c.Create(ctx, "/state", nil, term.fence)
		result <- err
	}()
	write.Wait()
	for _, member := range followers {
		member.Stop()
	}
	write.Release()
	assert.ErrorIs(t, receive(t, result), context.DeadlineExceeded)
	receive(t, term.ctx.Done())
	assert.ErrorIs(t, context.Cause(term.ctx), framework.ErrHoldLost)
}
