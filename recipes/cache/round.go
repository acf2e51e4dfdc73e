package cache

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/docent-go/docent/framework"
)

// roundSizes count nodes.
type roundSizes struct {
	// Up to few are read one request each, which sets their watches in the same
	// round trip. More are read in batches, and watched in bulk afterwards.
	few int
	// most bounds a round, and so the replies in memory.
	most int
}

// A read is one request. For both parts it gets the value, whose stat stands in
// for the list if it shows no children.
type read[T any] struct {
	entry *entry[T]
	parts need
}

// lacksList reports whether the read was for both parts, and got only the value.
func (r read[T]) lacksList(result *framework.Result) bool {
	return r.parts == needAll && (result.Err != nil || result.Stat.NumChildren > 0)
}

// A round reads the nodes at the front of the queue.
type round[T any] struct {
	reads   []read[T]
	results []framework.Result
	err     error
	fetched chan struct{}
}

// drain reads until the queue is empty. While it applies one large round, the
// server sets that one's watches and answers the next. A round begins only when
// the one before has been fetched, so no node goes back in time.
func (g *engine[T]) drain(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next *round[T]
	for ctx.Err() == nil && (next != nil || len(g.queue) > 0) {
		r := next
		if next = nil; r == nil {
			r = g.begin(ctx, fail)
		}
		if <-r.fetched; r.err != nil {
			fail(r.err)
			break
		}
		if len(g.queue) > g.sizes.few {
			next = g.begin(ctx, fail)
		}
		if err := g.apply(ctx, r); err != nil {
			fail(err)
		}
	}
	g.rounds.Wait()
	g.queue, g.ops = nil, nil
	return context.Cause(ctx)
}

// begin starts a round. If its watches cannot be set, it calls fail.
func (g *engine[T]) begin(ctx context.Context, fail context.CancelCauseFunc) *round[T] {
	few := len(g.queue) <= g.sizes.few
	r := &round[T]{reads: g.plan(few), fetched: make(chan struct{})}
	fetch := func() error {
		defer close(r.fetched)
		r.results, r.err = g.fetch(ctx, r.reads, few)
		return r.err
	}
	if few {
		_ = fetch() // The error is in the round.
		return r
	}
	g.rounds.Go(func() {
		if fetch() == nil && !g.recursive {
			if err := g.arm(ctx, r); err != nil {
				fail(err)
			}
		}
	})
	return r
}

func (g *engine[T]) plan(few bool) []read[T] {
	count := min(len(g.queue), g.sizes.most)
	reads := make([]read[T], 0, count+1)
	for _, e := range g.queue[:count] {
		needs := e.needs
		if e.needs, e.queued = 0, false; e.gone || needs == 0 {
			continue
		}
		if needs == needAll && (few || g.store.children[e] != nil) {
			reads, needs = append(reads, read[T]{e, needValue}), needList
		}
		reads = append(reads, read[T]{e, needs})
	}
	g.queue = g.queue[count:]
	return reads
}

func (g *engine[T]) fetch(ctx context.Context, reads []read[T], few bool) ([]framework.Result, error) {
	if len(reads) == 0 {
		return nil, nil
	}
	g.ops = slices.Grow(g.ops[:0], len(reads))
	ops := g.ops[:len(reads)]
	for i, r := range reads {
		if r.parts == needList || g.shape == childNames {
			ops[i] = framework.ChildrenOp(r.entry.path)
		} else {
			ops[i] = framework.GetOp(r.entry.path)
		}
		if few && !g.recursive {
			ops[i] = ops[i].Watch(g.watcher)
		}
	}
	if few {
		return g.session.Pipeline(ctx, ops[0], ops[1:]...)
	}
	return g.session.Read(ctx, ops...)
}

// arm watches what a round has read, from the oldest of its replies. A node
// that the engine has removed meanwhile was deleted since, and fires at once.
func (g *engine[T]) arm(ctx context.Context, r *round[T]) error {
	watches := framework.Watches{Data: make([]string, 0, len(r.reads)), Children: make([]string, 0, len(r.reads))}
	zxid := int64(math.MaxInt64)
	for i, read := range r.reads {
		result := &r.results[i]
		if result.Err != nil {
			continue
		}
		zxid = min(zxid, result.Zxid)
		if read.parts&needValue != 0 {
			watches.Data = append(watches.Data, read.entry.path)
		}
		if read.parts&needList != 0 && !read.lacksList(result) {
			watches.Children = append(watches.Children, read.entry.path)
		}
	}
	if zxid == math.MaxInt64 {
		return nil
	}
	return g.watcher.Arm(ctx, zxid, watches)
}

// apply takes a round's results into the store.
func (g *engine[T]) apply(ctx context.Context, r *round[T]) error {
	// Missing nodes go first. A listing can then only bring one back, to be read
	// again, and whatever a listing lacks will fire its watch.
	for i, read := range r.reads {
		switch {
		case read.entry.gone:
		case errors.Is(r.results[i].Err, framework.ErrNoNode):
			g.remove(read.entry)
		case read.parts&needValue != 0:
			g.applyValue(read.entry, &r.results[i])
		}
	}
	for i, read := range r.reads {
		switch result := &r.results[i]; {
		case read.entry.gone || read.parts&needList == 0 || errors.Is(result.Err, framework.ErrNoNode):
		case read.lacksList(result):
			g.mark(read.entry, needList)
		default:
			if err := g.applyList(read.entry, result); err != nil {
				return err
			}
		}
	}
	g.store.measure()
	if g.recursive {
		return nil
	}
	return g.awaitRoot(ctx)
}

// awaitRoot watches for the creation of a missing root, which has no listed parent to tell of it.
func (g *engine[T]) awaitRoot(ctx context.Context) error {
	root := g.store.root
	if root.queued || root.record.Load() != nil {
		return nil
	}
	exists, _, err := g.watcher.Exists(ctx, g.root)
	if exists || errors.Is(err, framework.ErrNoAuth) {
		g.mark(root, needAll)
		return nil
	}
	return err
}
