package counter_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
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

func named(part string) func(zktest.Frame) bool {
	return func(f zktest.Frame) bool { return strings.Contains(f.Path, part) }
}

func newLine(t *testing.T, start int64, backOptions ...framework.Option) *line {
	srv, operator, visits := setUp(t)
	add(t, visits, start)
	var turns []string
	join := func(others int, delta int64, last string, opts ...framework.Option) *waiter {
		for range others {
			turn, err := operator.Create(t.Context(), path+"/turn-", nil, framework.Protected(), framework.Ephemeral(), framework.Sequential())
			require.NoError(t, err)
			turns = append(turns, turn)
		}
		c := srv.Client(t, opts...)
		ctx, cancel := context.WithCancel(t.Context())
		w := &waiter{link: srv.Link(c), cancel: cancel}
		w.held = w.link.HoldIncoming(zktest.Frame.Creates, named(last))
		w.done = addLater(ctx, counter.New(c, path), delta)
		w.held.Wait()
		return w
	}
	l := &line{srv: srv, operator: operator, front: join(1, 1, "turn")}
	l.back = join(3, 10, "slip", backOptions...)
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
