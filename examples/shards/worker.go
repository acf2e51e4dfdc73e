package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/group"
)

// A job keeps its progress in ZooKeeper, since shards move between workers. A
// phase is open once its folder exists, and finished once that has a result
// for every shard.
type job struct {
	path                 string
	team, shards, phases int
	// process may be repeated for a shard that moves. Only one result is kept.
	process func(ctx context.Context, phase int, shard string) ([]byte, error)
}

func phasePath(phase int) string { return fmt.Sprintf("/results/%d", phase) }

func (j job) shardNames() []string {
	names := make([]string, j.shards)
	for i := range names {
		names[i] = fmt.Sprintf("shard-%d", i)
	}
	return names
}

type worker struct {
	job
	client *framework.Client
	id     string
	party  *barrier.Party // nil until the first meeting, and after a lost session
}

// run works on whichever shards it is given, until the last phase is finished.
func (w *worker) run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var sharing sync.WaitGroup
	defer sharing.Wait()
	defer stop(nil)
	sharing.Go(func() { stop(group.NewPartitioner(w.client, "/owners", w.id, w.shardNames()).Run(ctx, w.work)) })
	defer w.leave()

	for phase := 1; phase <= w.phases; phase++ {
		if err := w.open(ctx, phase); err != nil {
			return err
		}
		if _, err := w.awaitResults(ctx, phase, w.shardNames()...); err != nil {
			return err
		}
	}
	slog.Info("the job is finished", "worker", w.id)
	return nil
}

// open meets the team and opens the phase. A replacement skips the meetings
// that have been held without it.
func (w *worker) open(ctx context.Context, phase int) error {
	for met := false; ; {
		opened, _, err := w.client.Exists(ctx, phasePath(phase))
		switch {
		case opened:
			return nil
		case err != nil:
		case met:
			_, err = w.client.Create(ctx, phasePath(phase), nil, framework.Parents())
		default:
			err = w.meet(ctx, phase)
			met = err == nil
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil, errors.Is(err, framework.ErrNodeExists):
		case errors.Is(err, barrier.ErrBroken):
			slog.Warn("waiting for a replacement", "worker", w.id, "error", err)
		case errors.Is(err, framework.ErrSessionLost):
			w.leave()
		case errors.Is(err, framework.ErrConnectionLost), errors.Is(err, framework.ErrUnknownOutcome):
			slog.Warn("trying again", "worker", w.id, "error", err)
		default:
			return err
		}
	}
}

func (w *worker) meet(ctx context.Context, phase int) (err error) {
	if w.party == nil {
		if w.party, err = barrier.NewCyclic(w.client, "/meeting", w.team).Join(ctx, w.id); err != nil {
			return err
		}
	}
	slog.Info("waiting for the team", "worker", w.id, "phase", phase)
	_, err = w.party.Await(ctx)
	return err
}

func (w *worker) leave() {
	if w.party != nil {
		_ = w.party.Close() // At worst the node goes with the session.
		w.party = nil
	}
}

// work takes one shard through the phases, for as long as this worker has it.
func (w *worker) work(ctx context.Context, shard string, fence framework.Fence) error {
	for phase := 1; phase <= w.phases; phase++ {
		finished, err := w.awaitResults(ctx, phase)
		if err != nil {
			return err
		}
		if slices.Contains(finished, shard) {
			continue
		}
		result, err := w.process(ctx, phase, shard)
		if err != nil {
			return err
		}
		// The fence refuses the result if the shard has been given to another worker.
		if _, err := w.client.Create(ctx, framework.Join(phasePath(phase), shard), result, fence); err != nil {
			return err
		}
		slog.Info("shard finished", "worker", w.id, "phase", phase, "shard", shard)
	}
	return nil
}

// awaitResults waits until the phase is open and has results for the given
// shards, and returns all the shards that have one.
func (w *worker) awaitResults(ctx context.Context, phase int, shards ...string) ([]string, error) {
	for event, err := range cache.WatchChildren(ctx, w.client, phasePath(phase)) {
		switch {
		case err != nil:
			return nil, err
		case event.Type == cache.Failed:
			return nil, event.Err
		case event.Type == cache.Added || event.Type == cache.Changed:
			finished := event.New.Value
			if !slices.ContainsFunc(shards, func(shard string) bool { return !slices.Contains(finished, shard) }) {
				return finished, nil
			}
		}
	}
	return nil, context.Cause(ctx)
}
