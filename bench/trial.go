package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sessionTimeout = 30 * time.Second
	trialTimeout   = 2 * time.Minute
)

// A spec tells a library what to do. curator/Spec.java is its twin.
type spec struct {
	Work    string
	Servers []string // client i uses server i, counting round
	Path    string
	Clients int
	Workers int           // in all
	Nodes   int           // in the tree at Path, with the root
	Fanout  int           // of that tree
	Size    int           // of a value
	Count   int           // of permits, changes, items or steps, as the work needs
	Hold    time.Duration // spent inside a lock
	Pause   time.Duration // between a worker's operations
	Stagger time.Duration // between one client's start and the next's
}

// node returns the path of the tree's ith node, counting level by level.
func (s spec) node(i int) string {
	if i == 0 {
		return s.Path
	}
	return s.node((i-1)/s.Fanout) + "/n" + strconv.Itoa(i)
}

// seat returns the index of the ith worker's client.
func (s spec) seat(i int) int { return i * s.Clients / s.Workers }

// A sample is what a trial measured.
type sample struct {
	Elapsed time.Duration
	Waits   []time.Duration // one for each operation
	Done    []int           // each client's operations
	// Crossings counts how often a lock went from one client to another. Java leaves it out.
	Crossings int
}

// A library does work in trials, one at a time.
type library interface {
	// open connects new clients and gets the work ready, untimed.
	open(ctx context.Context, s spec) (trial, error)
}

type trial interface {
	// run has each worker repeat the operation for d, and at least once.
	run(d time.Duration) (sample, error)
	// heap returns the bytes in use after a full collection.
	heap() (int64, error)
	// close makes the work's last checks, and closes the clients.
	close() error
}

// A goLibrary runs in this process, with clients of type C.
type goLibrary[C any] struct {
	// connect leaves closing the client to the trial.
	connect func(t *goTrial[C], server string) (C, error)
	works   map[string]work[C]
}

// A work gets a trial ready, and returns what its workers repeat.
type (
	work[C any]      func(t *goTrial[C]) (operation[C], error)
	operation[C any] func(w *worker[C]) error
)

// A goTrial is a trial in this process. curator/Trial.java is its twin.
type goTrial[C any] struct {
	spec
	ctx     context.Context
	cancel  context.CancelCauseFunc
	clients []C
	op      operation[C]
	closers []func() error
	inside  atomic.Int64
	serial  atomic.Int64

	lastSeat, crossings atomic.Int64
}

func (l goLibrary[C]) open(ctx context.Context, s spec) (_ trial, err error) {
	ready, ok := l.works[s.Work]
	if !ok {
		return nil, fmt.Errorf("no work is called %q", s.Work)
	}
	t := &goTrial[C]{spec: s, clients: make([]C, s.Clients)}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	for i := range t.clients {
		if t.clients[i], err = l.connect(t, s.Servers[i%len(s.Servers)]); err != nil {
			return nil, errors.Join(err, t.close())
		}
	}
	if t.op, err = ready(t); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// after has close call fn, before whatever was added earlier.
func (t *goTrial[C]) after(fn func() error) { t.closers = append(t.closers, fn) }

// fresh returns a name that the trial has not used.
func (t *goTrial[C]) fresh() string { return "k" + strconv.FormatInt(t.serial.Add(1), 10) }

// section is the work under a lock. It fails if those inside weigh over limit.
func (t *goTrial[C]) section(w *worker[C], weight, limit int) error {
	w.end()
	defer t.inside.Add(-int64(weight))
	if t.inside.Add(int64(weight)) > int64(limit) {
		return errors.New("the lock let in too many")
	}
	if seat := int64(w.seat); t.lastSeat.Swap(seat) != seat {
		t.crossings.Add(1)
	}
	time.Sleep(t.Hold)
	return nil
}

func (t *goTrial[C]) run(d time.Duration) (sample, error) {
	workers := make([]*worker[C], t.Workers)
	var all sync.WaitGroup
	start := time.Now()
	for i := range workers {
		w := &worker[C]{seat: t.seat(i), client: t.clients[t.seat(i)]}
		workers[i] = w
		all.Go(func() {
			time.Sleep(time.Duration(w.seat) * t.Stagger)
			if err := w.repeat(t.op, t.Pause, start.Add(d)); err != nil {
				t.cancel(err)
			}
		})
	}
	all.Wait()
	s := sample{Elapsed: time.Since(start), Done: make([]int, t.Clients), Crossings: int(t.crossings.Load())}
	for _, w := range workers {
		s.Waits = append(s.Waits, w.waits...)
		s.Done[w.seat] += len(w.waits)
	}
	return s, context.Cause(t.ctx)
}

func (t *goTrial[C]) heap() (int64, error) {
	runtime.GC()
	runtime.GC() // Pools take two.
	return int64(memory().HeapAlloc), nil
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func (t *goTrial[C]) close() (err error) {
	defer t.cancel(nil)
	for _, fn := range slices.Backward(t.closers) {
		err = errors.Join(err, fn())
	}
	return err
}

// A worker is one goroutine. An operation's wait is all of it, unless it calls
// begin or end.
type worker[C any] struct {
	client C
	seat   int // the client's index
	began  time.Time
	waits  []time.Duration
}

func (w *worker[C]) begin() { w.began = time.Now() }

func (w *worker[C]) end() { w.waits = append(w.waits, time.Since(w.began)) }

func (w *worker[C]) repeat(op operation[C], pause time.Duration, deadline time.Time) error {
	for {
		before := len(w.waits)
		w.begin()
		if err := op(w); err != nil {
			return err
		}
		if len(w.waits) == before {
			w.end()
		}
		if !time.Now().Before(deadline) {
			return nil
		}
		time.Sleep(pause)
	}
}

// each makes one value for each client, as a service would keep it.
func each[C, T any](t *goTrial[C], build func(C) T) []T {
	values := make([]T, len(t.clients))
	for i, c := range t.clients {
		values[i] = build(c)
	}
	return values
}

// expect passes err on, or else fails unless got is want.
func expect(what string, got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("%s: got %d, want %d", what, got, want)
	}
	return err
}

// until waits for a condition, outside the timed part of a trial.
func until(ctx context.Context, met func() (bool, error)) error {
	for ctx.Err() == nil {
		if ok, err := met(); ok || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return context.Cause(ctx)
}

// receive takes n values from ch.
func receive[T any](ctx context.Context, ch <-chan T, n int) error {
	for range n {
		select {
		case <-ch:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
