package steps

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
)

// A source is the consumer's side of any kind of queue.
type source interface {
	Take(ctx context.Context) (*queue.Claim[string], error)
	Len(ctx context.Context) (int, error)
}

// A kind opens one kind of queue for a.
type kind func(a *actor) (q source, put func(items ...string) error)

func queues() []scenario {
	text := codec.String()
	fifo := func(opts ...queue.Option) kind {
		return func(a *actor) (source, func(...string) error) {
			q := queue.New(a.Client, "/q", text, opts...)
			return q, func(items ...string) error { return q.Put(a.ctx, items...) }
		}
	}
	return slices.Concat(
		passing("queue", fifo()),
		passing("bounded queue", fifo(queue.WithBound(2))),
		passing("grouped queue", func(a *actor) (source, func(...string) error) {
			q := queue.New(a.Client, "/q", text)
			return q, func(items ...string) error { return q.PutGroup(a.ctx, items...) }
		}),
		passing("simple queue", func(a *actor) (source, func(...string) error) {
			q := queue.NewSimple(a.Client, "/q", text)
			return q, func(items ...string) error { return q.Put(a.ctx, items...) }
		}),
		passing("priority queue", func(a *actor) (source, func(...string) error) {
			q := queue.NewPriority(a.Client, "/q", text)
			return q, func(items ...string) error { return q.Put(a.ctx, int32(len(items)), items...) }
		}),
		passing("delay queue", func(a *actor) (source, func(...string) error) {
			q := queue.NewDelay(a.Client, "/q", text)
			return q, func(items ...string) error { return q.Put(a.ctx, time.Now().Add(2*tick), items...) }
		}),
		passing("id queue", func(a *actor) (source, func(...string) error) {
			q := queue.NewByID(a.Client, "/q", text)
			return q, func(items ...string) error { return q.Put(a.ctx, items[0], items...) }
		}),
		[]scenario{
			{"queue rival consumers", func(r *run) {
				pass(r, fifo(), r.rival, r.victim, r.rival)
				r.afterwards(func(fresh *actor) { pass(r, fifo(), fresh, fresh) })
			}},
			{"id queue removal", removeByID},
		},
	)
}

func passing(name string, open kind) []scenario {
	return bothWays(name, "producer", "consumer", func(r *run, producer, consumer *actor) {
		pass(r, open, producer, consumer)
		r.afterwards(func(fresh *actor) { pass(r, open, fresh, fresh) })
	})
}

// pass checks that each item is put as often as its producer is told, is never
// claimed by two at once, and leaves the queue by one acknowledgement.
func pass(r *run, open kind, producer *actor, consumers ...*actor) {
	r.keep("/q", "/q-locks")
	rooms := map[string]*room{"a": r.newRoom(1), "b": r.newRoom(1), "c": r.newRoom(1)}
	var mu sync.Mutex
	acked, doubted := map[string]int{}, map[string]int{}
	over, finish := context.WithCancel(r.rival.ctx)
	var consume func(a *actor)
	consume = func(a *actor) {
		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		defer context.AfterFunc(over, cancel)()
		for q, _ := open(a); ; {
			claim, err := q.Take(ctx)
			if err != nil {
				if over.Err() == nil && !a.ok(err) && a != r.rival {
					consume(r.rival)
				}
				return
			}
			leave := rooms[claim.Value].enter(a, claim.Fence(), 1)
			pause(1)
			leave()
			err = claim.Ack(a.ctx)
			a.ok(err)
			mu.Lock()
			acked[claim.Value] += count(err == nil)
			doubted[claim.Value] += count(errors.Is(err, framework.ErrUnknownOutcome))
			mu.Unlock()
		}
	}
	var wg sync.WaitGroup
	for _, a := range consumers {
		wg.Go(func() { consume(a) })
	}
	puts := map[string]error{}
	_, put := open(producer)
	for _, items := range [][]string{{"a", "b"}, {"c"}} {
		pause(1)
		err := put(items...)
		producer.ok(err)
		for _, item := range items {
			puts[item] = err
		}
	}
	if producer.disrupted() {
		producer.drain()
	}
	q, _ := open(r.rival)
	converges(r, 0, func() int {
		n, err := q.Len(r.rival.ctx)
		r.rival.ok(err)
		return n
	})
	finish()
	wg.Wait()
	for item, err := range puts {
		// An acknowledgement in doubt was applied if no other was.
		r.once("the put of "+item, err, max(acked[item], min(doubted[item], 1)))
	}
	assert.Equal(r, acked["a"]+doubted["a"] > 0, acked["b"]+doubted["b"] > 0, "a put was applied in part")
}

func removeByID(r *run) {
	r.keep("/q", "/q-locks", "/q/*")
	open := func(a *actor) *queue.ByID[string] { return queue.NewByID(a.Client, "/q", codec.String()) }
	r.rival.ok(open(r.rival).Put(r.rival.ctx, "old", "a", "b"))
	removed, err := open(r.victim).Remove(r.victim.ctx, "old")
	if r.victim.ok(err) {
		assert.Equal(r, 2, removed)
	}
	r.afterwards(func(fresh *actor) {
		rest, freshErr := open(fresh).Remove(fresh.ctx, "old")
		fresh.ok(freshErr)
		if errors.Is(err, framework.ErrUnknownOutcome) {
			assert.LessOrEqual(r, removed+rest, 2)
		} else {
			assert.Equal(r, 2, removed+rest, "the victim's count, with %v", err)
		}
		r.kept = []string{"/q", "/q-locks"}
	})
}
