package framework

import (
	"context"
	"errors"
	"sync"

	"github.com/docent-go/docent/internal/errutil"
	"github.com/docent-go/docent/internal/wire"
)

const (
	maxBatch    = 256
	batchBytes  = 256 << 10 // the reply size that batches aim for
	maxInFlight = 8
)

// Read runs any number of [GetOp] and [ChildrenOp] in batches, several at a
// time, and returns a result for each. A node that is missing, unreadable or
// too large has that error in its own result. The results are not one snapshot.
func (v *view) Read(ctx context.Context, ops ...Op) ([]Result, error) {
	// A server is very slow with a reply of many megabytes. So until sizes are
	// known, only a small share of the reads is under way.
	firstBatch := min(1+len(ops)/(32*maxInFlight), maxBatch/16)
	r := &reader{view: v, ops: ops, results: make([]Result, len(ops)), batch: firstBatch}
	err := v.traced(ctx, wire.OpMultiRead.String(), "", len(ops), func(ctx context.Context) error {
		var workers sync.WaitGroup
		for range min(maxInFlight, len(ops)) - 1 {
			workers.Go(func() { r.work(ctx) })
		}
		r.work(ctx)
		workers.Wait()
		return r.err
	})
	if err != nil {
		return nil, err
	}
	return r.results, nil
}

// A reader hands out batches, sized by the replies so far.
type reader struct {
	view    *view
	ops     []Op
	results []Result

	mu    sync.Mutex
	next  int
	batch int
	err   error
}

func (r *reader) work(ctx context.Context) {
	for {
		r.mu.Lock()
		from, to := r.next, min(r.next+r.batch, len(r.ops))
		r.next = to
		over := from == to || r.err != nil
		r.mu.Unlock()
		if over {
			return
		}
		if err := r.read(ctx, from, to); err != nil {
			r.mu.Lock()
			r.err = err
			r.mu.Unlock()
		}
	}
}

// rooms spare the collector: a small node takes several times its size to read.
var rooms = sync.Pool{New: func() any { return new(room) }}

// fetch reads one batch, and returns the size of its reply.
func (r *reader) fetch(ctx context.Context, ops []Op, results []Result) (size int, err error) {
	// A server answers a plain read from its cache, which counts for a large value.
	request, alone := ops[0], len(ops) == 1 && fits(wire.OpMultiRead, &ops[0]) == nil
	if !alone {
		request = ReadOp(ops...)
	}
	spare := rooms.Get().(*room)
	x, err := r.view.newExchange(*spare, request)
	if err != nil {
		return 0, err
	}
	if !alone {
		x.results[0].Steps = results
	}
	if err := x.run(ctx); err != nil {
		return 0, err // A reply may yet come into the room.
	}
	*spare = x.plans[0].room
	rooms.Put(spare)
	if err = x.results[0].Err; alone {
		results[0], err = x.results[0], errutil.Except(err, ErrNoNode, ErrNoAuth, ErrTooLarge)
	}
	return x.size, err
}

func (r *reader) read(ctx context.Context, from, to int) error {
	count := to - from
	switch size, err := r.fetch(ctx, r.ops[from:to], r.results[from:to]); {
	case err == nil:
		r.resize(batchBytes * count / size)
		return nil
	case !errors.Is(err, ErrTooLarge) || count == 1:
		return err
	}
	r.resize(count / 2)
	if err := r.read(ctx, from, from+count/2); err != nil {
		return err
	}
	return r.read(ctx, from+count/2, to)
}

func (r *reader) resize(batch int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batch = max(1, min(batch, maxBatch))
}
