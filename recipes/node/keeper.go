package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/retry"
)

// afterRefusal paces the attempts that the server refuses: no event tells of a mended ACL.
var afterRefusal = retry.Forever(100*time.Millisecond, 5*time.Second)

// A turn lets one Node of a client at a time make a path, since the node's
// owner cannot tell two of them apart.
type turn chan struct{}

// A keeper is the goroutine behind a Node. Close never interrupts its requests,
// so it always knows what it has to delete.
type keeper struct {
	*Node
	turn    turn
	made    string  // where the node should be; empty before the first create
	stored  *update // what the node was last given
	written int64   // the Mzxid of that write
	doubted *update // a later write, whose outcome is unknown
}

func (k *keeper) run() {
	defer close(k.done)
	name := k.requested
	if k.mode.sequential {
		name += "/" // No fixed name, whose turn lasts until Close, ends so.
	}
	shared, done := framework.Shared(k.client, name, func() *turn {
		t := make(turn, 1)
		return &t
	})
	defer done()
	k.turn = *shared
	if k.mode.ephemeral() && !k.mode.sequential {
		if !k.awaitTurn() {
			return
		}
		defer func() { <-k.turn }()
	}
	k.report(nil, k.client.InSession(k.client.Context(), func(_ context.Context, s *framework.Session) error {
		k.mu.Lock()
		k.session = s
		k.mu.Unlock()
		err := k.keep(s.Context(), s)
		if s.Err() != nil {
			err = s.Err()
		}
		k.report(nil, err)
		return err
	}))
}

func (k *keeper) awaitTurn() bool {
	select {
	case k.turn <- struct{}{}:
		return true
	default:
		k.report(nil, fmt.Errorf("%w by another Node of this client", ErrTaken))
	}
	select {
	case k.turn <- struct{}{}:
		k.report(nil, errNotYet)
		return true
	case <-k.closing:
	case <-k.client.Context().Done():
		k.report(nil, context.Cause(k.client.Context()))
	}
	return false
}

// keep looks after the node until the session ends or the Node is closed.
func (k *keeper) keep(ctx context.Context, s *framework.Session) error {
	w := s.NewWatcher()
	defer w.Close()
	pauses := afterRefusal.NewBackOff()
	var trouble string
	for !k.closed() {
		k.mu.Lock()
		u := k.wanted
		fallible := u.fallback != nil
		k.mu.Unlock()
		w.Drain()
		err := k.restore(ctx, s, w, u)
		if err == nil && k.mode.expiring {
			err = k.touch(ctx, s)
		}
		if s.Err() != nil || errors.Is(err, framework.ErrReadOnly) {
			return err
		}
		k.report(u, err)

		var again <-chan time.Time
		switch {
		case fallible && errors.Is(err, framework.ErrTooLarge):
			continue
		case err == nil:
			trouble = ""
			pauses.Reset()
			if k.mode.expiring {
				again = time.After(k.mode.ttl / touchesPerTTL)
			}
		case err.Error() != trouble:
			trouble = err.Error()
			s.Logger().Warn("cannot keep a node; will go on trying", "path", k.requested, "error", err)
			fallthrough
		default:
			if !errors.Is(err, ErrTaken) {
				again = time.After(pauses.NextBackOff())
			}
		}
		select {
		case <-w.Ready():
		case <-k.wake:
		case <-again:
		case <-k.closing:
		case <-s.Done():
			return s.Err()
		}
	}
	return k.remove(ctx, s)
}

// restore makes the node exist, belong to s and have u's data, and leaves a watch on it.
func (k *keeper) restore(ctx context.Context, s *framework.Session, w *framework.Watcher, u *update) error {
	for {
		stat, err := k.find(ctx, s, w, u)
		switch owner := stat.EphemeralOwner; {
		case err != nil:
		case k.mode.ephemeral() && owner == 0:
			return fmt.Errorf("%w, and is not ephemeral", framework.ErrNodeExists)
		case owner != 0 && (owner != s.ID() || !k.mode.ephemeral()):
			return fmt.Errorf("%w by session %#x", ErrTaken, uint64(owner))
		case k.stored == u:
			return nil
		default:
			if stat, err = s.Set(ctx, k.made, u.data, framework.IfVersion(stat.Version)); err == nil {
				k.stored, k.written, k.doubted = u, stat.Mzxid, nil
				return nil
			}
		}
		if errors.Is(err, framework.ErrUnknownOutcome) {
			k.doubted = u
		}
		if !overtaken(s, err) {
			return err
		}
	}
}

// overtaken reports whether err only means that the node must be looked at again.
func overtaken(s *framework.Session, err error) bool {
	return s.Err() == nil && (errors.Is(err, framework.ErrNoNode) ||
		errors.Is(err, framework.ErrBadVersion) || errors.Is(err, framework.ErrUnknownOutcome))
}

// find watches the node, having made it if it was missing.
func (k *keeper) find(ctx context.Context, s *framework.Session, w *framework.Watcher, u *update) (framework.Stat, error) {
	if k.made != "" {
		exists, stat, err := w.Exists(ctx, k.made)
		// Numbers start again in a new folder, so another's node may bear our old name.
		if err != nil || exists && (!k.mode.sequential || stat.EphemeralOwner == s.ID() && stat.Czxid <= k.written) {
			return stat, err
		}
	}
	var reads []framework.Op
	if k.mode.sequential {
		k.turn <- struct{}{}
		defer func() { <-k.turn }()
		if k.made != "" {
			w.Forget(k.made)
		}
		k.made = ""
	} else {
		k.made, reads = k.requested, append(reads, framework.ExistsOp(k.requested).Watch(w))
	}
	k.stored = nil
	results, err := s.Pipeline(ctx, k.mode.createOp(k.requested, u.data), reads...)
	if err != nil {
		return framework.Stat{}, err
	}
	if created := results[0]; created.Err == nil {
		k.made, k.stored, k.written, k.doubted = created.Path, u, created.Stat.Czxid, nil
		k.mu.Lock()
		k.path = created.Path
		k.mu.Unlock()
	} else if k.mode.sequential || !errors.Is(created.Err, framework.ErrNodeExists) {
		return framework.Stat{}, created.Err
	}
	if k.mode.sequential {
		_, stat, err := w.Get(ctx, k.made)
		return stat, err
	}
	return results[1].Stat, results[1].Err
}

// remove deletes the node if it is ours, and returns why the keeper stops.
func (k *keeper) remove(ctx context.Context, s *framework.Session) error {
	for k.made != "" && !k.mode.expiring {
		ours, stat, err := k.owns(ctx, s)
		if ours {
			err = s.Delete(ctx, k.made, framework.IfVersion(stat.Version))
		}
		switch {
		case overtaken(s, err):
			continue
		case s.Err() != nil, errors.Is(err, framework.ErrReadOnly):
			return err
		case err != nil:
			k.leftover = err
			s.Logger().Warn("cannot remove a node that was kept", "error", err)
		}
		break
	}
	return ErrClosed
}

// owns looks for the node, and reports whether it is ours to delete.
func (k *keeper) owns(ctx context.Context, s *framework.Session) (bool, framework.Stat, error) {
	exists, stat, err := s.Exists(ctx, k.made)
	switch {
	case !exists:
		return false, stat, err
	case !k.mode.persistent:
		return stat.EphemeralOwner == s.ID() && (!k.mode.sequential || stat.Czxid <= k.written), stat, nil
	case stat.Mzxid == k.written || k.doubted == nil:
		return stat.Mzxid == k.written, stat, nil
	}
	// The session ended with a write under way, and only the data can tell whose the last one was.
	data, stat, err := s.Get(ctx, k.made)
	return err == nil && stat.EphemeralOwner == 0 && bytes.Equal(data, k.doubted.data), stat, err
}
