package cache

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/docent-go/docent/framework"
)

const (
	// Up to fewNodes are read one request each, which sets their watches in the
	// same round trip. More are read in batches, and watched in bulk afterwards.
	fewNodes = 16
	// maxNodes bounds a round, and so the replies in memory.
	maxNodes = 4096
)

// A read is one request. For both parts it gets the value, whose stat stands in
// for the list if it shows no children.
type read[T any] struct {
	entry *entry[T]
	parts need
}

// round reads the nodes at the front of the queue, and applies the results.
func (g *engine[T]) round(ctx context.Context) error {
	few := len(g.queue) <= fewNodes
	reads := g.plan(few)
	if len(reads) == 0 {
		return nil
	}
	results, err := g.fetch(ctx, reads, few)
	if err = cmp.Or(g.armed(), err); err != nil {
		return err
	}
	// Missing nodes go first. A listing can then only bring one back, to be read
	// again, and whatever a listing lacks will fire its watch.
	for i, r := range reads {
		switch {
		case r.entry.gone:
		case errors.Is(results[i].Err, framework.ErrNoNode):
			g.remove(r.entry)
		case r.parts&needValue != 0:
			g.applyValue(r.entry, &results[i])
		}
	}
	for i := range reads {
		r, result := &reads[i], &results[i]
		switch {
		case r.entry.gone || r.parts&needList == 0 || errors.Is(result.Err, framework.ErrNoNode):
		case r.parts == needAll && (result.Err != nil || result.Stat.NumChildren > 0):
			r.parts = needValue
			g.mark(r.entry, needList)
		default:
			if err := g.applyList(r.entry, result); err != nil {
				return err
			}
		}
	}
	g.store.measure()
	if g.recursive {
		return nil
	}
	if !few {
		g.arm(ctx, reads, results)
	}
	return g.awaitRoot(ctx)
}

func (g *engine[T]) plan(few bool) []read[T] {
	count := min(len(g.queue), maxNodes)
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
	ops := make([]framework.Op, len(reads))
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

// arm watches what a round has read, from the oldest of its replies. That
// goes on beside the next round's reads, until armed is called.
func (g *engine[T]) arm(ctx context.Context, reads []read[T], results []framework.Result) {
	watches := framework.Watches{Data: make([]string, 0, len(reads)), Children: make([]string, 0, len(reads))}
	zxid := int64(math.MaxInt64)
	for i, r := range reads {
		if r.entry.gone || results[i].Err != nil {
			continue
		}
		zxid = min(zxid, results[i].Zxid)
		if r.parts&needValue != 0 {
			watches.Data = append(watches.Data, r.entry.path)
		}
		if r.parts&needList != 0 {
			watches.Children = append(watches.Children, r.entry.path)
		}
	}
	if zxid != math.MaxInt64 {
		g.arming.Go(func() { g.armErr = g.watcher.Arm(ctx, zxid, watches) })
	}
}

func (g *engine[T]) armed() (err error) {
	g.arming.Wait()
	err, g.armErr = g.armErr, nil
	return err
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
