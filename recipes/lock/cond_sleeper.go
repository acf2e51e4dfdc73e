package lock

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/internal/line"
)

// signals are the data of a condition's folder. A signal is for no waiter in
// particular, but for the first of those that were there when it was sent. So
// when a waiter vanishes, nobody has to pass its signal on.
type signals struct {
	// Waiters numbered below All have had a broadcast.
	All int32 `json:"all"`
	// Each holds the number of the newest waiter when a signal was sent, in rising order.
	Each []int32 `json:"each,omitempty"`
}

func decodeSignals(data []byte) (sig signals, err error) {
	if len(data) == 0 {
		return sig, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&sig) != nil {
		return sig, errors.New("the folder holds data that is not a condition's")
	}
	return sig, nil
}

func (sig *signals) writeOp(path string, read framework.Stat) framework.Op {
	data, _ := json.Marshal(sig) //nolint:errchkjson // Numbers always encode.
	return framework.SetOp(path, data, framework.IfVersion(read.Version))
}

// addOne keeps no more signals than waiters. The newest can wake the most.
func (sig *signals) addOne(newest int32, waiters int) {
	sig.Each = append(sig.Each, newest)
	slices.Sort(sig.Each)
	sig.Each = sig.Each[max(len(sig.Each)-waiters, 0):]
}

func (sig *signals) addAll(newest int32, _ int) {
	sig.All = max(sig.All, newest+1)
	sig.Each = slices.DeleteFunc(sig.Each, func(number int32) bool { return number < sig.All })
}

// take uses up the oldest signal for the first waiter, and reports whether there was one.
func (sig *signals) take(first int32) bool {
	if first < sig.All {
		return true
	}
	at, _ := slices.BinarySearch(sig.Each, first)
	if at == len(sig.Each) {
		return false
	}
	sig.Each = sig.Each[at+1:]
	return true
}

var errSleeperDeleted = errors.New("its node was deleted")

// A sleeper is one waiter's node. Only the first looks at the signals; each
// other watches the one before it.
type sleeper struct {
	session      *framework.Session
	folder, node string
	number       int32
	signalled    atomic.Bool // and so has one to use up
}

func (z *sleeper) sleep(ctx context.Context, shutdown <-chan struct{}) error {
	w := z.session.NewWatcher()
	defer w.Close()
	for {
		if err := z.look(ctx, w); err != nil || z.signalled.Load() {
			return err
		}
		select {
		case <-w.Ready():
			w.Drain()
		case <-shutdown:
			return framework.ErrClosed
		case <-z.session.Done():
			return z.session.Err()
		case <-ctx.Done():
			return framework.ContextError(ctx)
		}
	}
}

// look finds a signal, or leaves watches on whatever could bring one nearer.
func (z *sleeper) look(ctx context.Context, w *framework.Watcher) error {
	for {
		results, err := z.session.Pipeline(ctx, framework.GetOp(z.node).Watch(w), framework.ChildrenOp(z.folder))
		if err == nil {
			err = errors.Join(results[0].Err, results[1].Err)
		}
		if errs.ExceptMissing(err) != nil {
			return err
		}
		waiters := line.InSequence(sleeperMarker, results[1].Children)
		at, target := slices.Index(waiters, nameOf(z.node)), z.folder
		if at < 0 {
			return errSleeperDeleted
		}
		if at > 0 {
			target = framework.Join(z.folder, waiters[at-1])
		}
		data, _, err := w.Get(ctx, target)
		if errors.Is(err, framework.ErrNoNode) {
			continue
		}
		if err != nil || at > 0 {
			return err
		}
		sig, err := decodeSignals(data)
		z.signalled.Store(err == nil && sig.take(z.number))
		return err
	}
}

// leave goes without using up a signal.
func (z *sleeper) leave(ctx context.Context) {
	if z != nil {
		_ = z.session.Discard(z.node).Wait(ctx) // A refusal is logged, and the caller has an error already.
	}
}

// sleeperKey finds the sleeper in the context of the hold that it woke to.
type sleeperKey struct{}

// awake returns mutex as a hold whose release also uses the signal up, unless
// the hold was lost, which may have been before its holder could act.
func (z *sleeper) awake(ctx context.Context, mutex *framework.Hold) *framework.Hold {
	return framework.Compose(context.WithValue(ctx, sleeperKey{}, z), func(ctx context.Context) error {
		if mutex.Context().Err() != nil {
			z.signalled.Store(false)
		}
		cleanup := z.session.CleanUp(z.finish)
		return errors.Join(mutex.ReleaseContext(ctx), cleanup.Wait(ctx))
	}, mutex)
}

// spareSignal leaves the signal that a hold woke to, if any, for the next waiter.
func spareSignal(hold *framework.Hold) {
	if z, ok := hold.Context().Value(sleeperKey{}).(*sleeper); ok {
		z.signalled.Store(false)
	}
}

// passOn releases a hold without using up its signal.
func passOn(ctx context.Context, hold *framework.Hold) {
	spareSignal(hold)
	_ = hold.ReleaseContext(ctx) // The caller has an error already, or takes the mutex again.
}

// passOnFailure spares the hold's signal if fn fails or panics.
func passOnFailure(hold *framework.Hold, fn func() error) error {
	succeeded := false
	defer func() {
		if !succeeded {
			spareSignal(hold)
		}
	}()
	err := fn()
	succeeded = err == nil
	return err
}

// finish removes the node and its signal together, so a second try cannot take another.
func (z *sleeper) finish(ctx context.Context) error {
	for z.signalled.Load() {
		data, stat, err := z.session.Get(ctx, z.folder)
		sig, garbled := decodeSignals(data)
		if err != nil || garbled != nil || z.number < sig.All || !sig.take(z.number) {
			break
		}
		_, err = z.session.Txn(ctx, framework.DeleteOp(z.node), sig.writeOp(z.folder, stat))
		if err == nil || errors.Is(err, framework.ErrNoNode) {
			return nil
		}
		if !raced(err) {
			break
		}
	}
	<-z.session.Discard(z.node).Done()
	return nil //nolint:nilerr // A signal left over only wakes the next waiter without cause.
}
