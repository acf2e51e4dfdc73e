package counter_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

// A waiter is a client in the middle of an addition, stopped by a held reply.
type waiter struct {
	link   *zktest.Link
	held   *zktest.Fault
	cancel context.CancelFunc
	done   <-chan outcome
}

func (w *waiter) finish() outcome {
	w.held.Release()
	return <-w.done
}

// A line has a client in front that will add 1, and one behind that has put 10 on a slip.
type line struct {
	srv         *zktest.Server
	operator    *framework.Client
	front, back *waiter
}

// standIns adds turns that nobody will use.
func standIns(t *testing.T, c *framework.Client, count int) (turns []string) {
	for range count {
		turn, err := c.Create(t.Context(), path+"/turn-", nil, framework.Protected(), framework.Ephemeral(), framework.Sequential())
		require.NoError(t, err)
		turns = append(turns, turn)
	}
	return turns
}

// stopAt starts an addition, and stops it at the creation of the node with that in its name.
func stopAt(t *testing.T, srv *zktest.Server, name string, delta int64, opts ...framework.Option) *waiter {
	c := srv.Client(t, opts...)
	ctx, cancel := context.WithCancel(t.Context())
	w := &waiter{link: srv.Link(c), cancel: cancel}
	w.held = w.link.HoldIncoming(zktest.Frame.Creates, func(f zktest.Frame) bool { return strings.Contains(f.Path, name) })
	w.done = addLater(ctx, counter.New(c, path), delta)
	w.held.Wait()
	return w
}

func newLine(t *testing.T, start int64, backOptions ...framework.Option) *line {
	srv, operator, visits := setUp(t)
	add(t, visits, start)
	return lineUp(t, srv, operator, nil, backOptions)
}

func lineUp(t *testing.T, srv *zktest.Server, operator *framework.Client, frontOptions, backOptions []framework.Option) *line {
	l := &line{srv: srv, operator: operator}
	turns := standIns(t, operator, 1)
	l.front = stopAt(t, srv, "turn", 1, frontOptions...)
	turns = append(turns, standIns(t, operator, 3)...)
	l.back = stopAt(t, srv, "slip", 10, backOptions...)
	for _, turn := range turns {
		require.NoError(t, operator.Delete(t.Context(), turn))
	}
	return l
}

func (l *line) requireTotal(t *testing.T, want int64) {
	t.Helper()
	requireNoMarks(t, l.srv)
	require.Equal(t, want, get(t, counter.New(l.operator, path)))
}

func TestTheClientInFrontCarriesASlip(t *testing.T) {
	l := newLine(t, 100)
	assert.Equal(t, outcome{total: 101}, l.front.finish())
	assert.Equal(t, outcome{total: 111}, l.back.finish())
	assert.Empty(t, l.back.link.Requests(zktest.Op("setData")))
	l.requireTotal(t, 111)
}

func TestAnAnswerWakesItsOwnerThoughTheTurnAheadStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		operator := srv.Client(t)
		add(t, counter.New(operator, path), 100)
		first := standIns(t, operator, 1)[0]
		front := stopAt(t, srv, "turn", 1)
		standIns(t, operator, 3)
		back := addLater(t.Context(), counter.New(srv.Client(t), path), 10)
		synctest.Wait()
		require.NoError(t, operator.Delete(t.Context(), first))
		start := time.Now()
		front.finish()
		assert.Equal(t, outcome{total: 111}, <-back)
		assert.Zero(t, time.Since(start), "on the fake clock")
	})
}

func TestAdditionsTooManyForASlipWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		operator, c := srv.Client(t), srv.Client(t, framework.WithMaxRequestSize(2048))
		add(t, counter.New(operator, path), 0)
		standIns(t, operator, 4)
		srv.Link(c).Delay(2 * time.Millisecond)
		var wg sync.WaitGroup
		for range 300 {
			wg.Go(func() { assert.NoError(t, (<-addLater(t.Context(), counter.New(c, path), 1)).err) })
		}
		wg.Wait()
		assert.EqualValues(t, 300, get(t, counter.New(c, path)))
	})
}

func TestASlipIsNoWayRoundTheWritePermission(t *testing.T) {
	srv, operator, visits := setUp(t)
	add(t, visits, 100)
	_, err := operator.SetACL(t.Context(), path, []framework.ACL{
		framework.WorldACL(framework.PermAll &^ framework.PermWrite), framework.DigestACL(framework.PermWrite, "user", "secret"),
	})
	require.NoError(t, err)
	l := lineUp(t, srv, operator, []framework.Option{framework.WithDigestAuth("user", "secret")}, nil)
	assert.Equal(t, outcome{total: 101}, l.front.finish())
	require.ErrorIs(t, l.back.finish().err, framework.ErrNoAuth)
	l.requireTotal(t, 101)
}

func TestAnAnswerWaitsOutAnOutage(t *testing.T) {
	l := newLine(t, 100)
	l.back.link.Refuse()
	assert.Equal(t, outcome{total: 101}, l.front.finish())
	assert.EqualValues(t, 1111, add(t, counter.New(l.operator, path), 1000))
	l.back.link.Heal()
	assert.Equal(t, outcome{total: 111}, l.back.finish())
	l.requireTotal(t, 1111)
}

func TestASlipWhoseAnswerIsLostIsUnknownAndNotRepeated(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *line){
		"cancelled": func(_ *testing.T, l *line) { l.back.cancel() },
		"expired":   func(_ *testing.T, l *line) { l.back.link.Expire() },
		"deleted": func(t *testing.T, l *line) {
			for _, node := range l.srv.Paths() {
				if strings.Contains(node, "slip") {
					require.NoError(t, l.operator.Delete(t.Context(), node))
				}
			}
			l.back.held.Release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLine(t, 100)
			assert.Equal(t, outcome{total: 101}, l.front.finish())
			lose(t, l)
			require.ErrorIs(t, (<-l.back.done).err, framework.ErrUnknownOutcome)
			l.back.held.Release()
			l.requireTotal(t, 111)
		})
	}
}

func TestASlipThatIsWithdrawnFirstIsNotCarried(t *testing.T) {
	l := newLine(t, 100)
	write := l.front.link.Hold(zktest.Op("setData"), zktest.Frame.Deletes)
	l.front.held.Release()
	write.Wait()
	withdrawal := l.back.link.HoldIncoming(zktest.Frame.Deletes)
	l.back.held.Release()
	withdrawal.Wait()
	write.Release()
	assert.Equal(t, outcome{total: 101}, <-l.front.done)
	assert.Len(t, l.front.link.Requests(zktest.Op("setData")), 2, "the first had the slip")
	withdrawal.Release()
	assert.Equal(t, outcome{total: 111}, <-l.back.done)
	l.requireTotal(t, 111)
}

func TestASlipThatIsCarriedFirstIsNotWithdrawn(t *testing.T) {
	l := newLine(t, 100)
	withdrawal := l.back.link.Hold(zktest.Frame.Deletes)
	l.back.held.Release()
	withdrawal.Wait()
	assert.Equal(t, outcome{total: 101}, l.front.finish())
	withdrawal.Release()
	assert.Equal(t, outcome{total: 111}, <-l.back.done)
	l.requireTotal(t, 111)
}

func TestAnOverflowOnASlipChangesNothing(t *testing.T) {
	l := newLine(t, math.MaxInt64-5)
	assert.Equal(t, outcome{total: math.MaxInt64 - 4}, l.front.finish())
	require.ErrorIs(t, l.back.finish().err, counter.ErrOverflow)
	l.requireTotal(t, math.MaxInt64-4)
}

func TestASlipThatOthersMayNotUseIsLeftToItsOwner(t *testing.T) {
	for name, opt := range map[string]framework.Option{
		"unreadable": framework.WithDigestAuth("user", "secret"),
		"read-only":  framework.WithACL(framework.WorldACL(framework.PermRead)),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLine(t, 100, opt)
			assert.Equal(t, outcome{total: 101}, l.front.finish())
			assert.Equal(t, outcome{total: 111}, l.back.finish())
			assert.NotEmpty(t, l.back.link.Requests(zktest.Op("setData")))
			l.requireTotal(t, 111)
		})
	}
}

func TestManyClientsGetTheirOwnTotalsThroughBrokenConnections(t *testing.T) {
	srv, _, visits := setUp(t)
	const clients, goroutines, each = 12, 2, 20
	var totals sync.Map
	var wg sync.WaitGroup
	for range clients {
		client := srv.Client(t)
		link := srv.Link(client)
		link.Delay(2 * time.Millisecond)
		for range goroutines {
			wg.Go(func() {
				for range each {
					if rand.N(20) == 0 {
						link.LoseNextReply(func(zktest.Frame) bool { return rand.N(4) == 0 })
					}
					total, err := counter.New(client, path).Add(t.Context(), 1)
					assert.NoError(t, err)
					_, twice := totals.LoadOrStore(total, true)
					assert.False(t, twice, "%d was given twice", total)
				}
			})
		}
	}
	wg.Wait()
	assert.EqualValues(t, clients*goroutines*each, get(t, visits))
	requireNoMarks(t, srv)
}
