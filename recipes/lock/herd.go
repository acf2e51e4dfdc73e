package lock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/internal/line"
)

// Herd is an exclusive lock on one ephemeral node, path/holder, which all
// waiters watch and race to create. A release wakes them all, and any may win.
// Waiters leave no trace, so Contenders shows the holder alone. Prefer [Mutex].
type Herd struct {
	locker
	client *framework.Client
	path   string
}

// markName ends the name of the node that stands beside the holder's. That
// name is used by one holder after another; the mark tells them apart.
const markName = "mark"

func isMark(name string) bool { return strings.HasSuffix(name, "-"+markName) }

// NewHerd returns the herd lock at path. It sends no request.
func NewHerd(c *framework.Client, path string, opts ...Option) *Herd {
	h := &Herd{client: c, path: path}
	h.locker = newLocker(c, "herd", path, opts, h.wait)
	return h
}

func (h *Herd) holder() string { return framework.Join(h.path, line.HerdNode) }

// Contenders returns the holder, if there is one.
func (h *Herd) Contenders(ctx context.Context) ([]Contender, error) {
	data, stat, err := h.client.Get(ctx, h.holder())
	if err != nil {
		return nil, errs.ExceptMissing(err)
	}
	holder := line.Describe(framework.Result{Path: h.holder(), Data: data, Stat: stat})
	holder.Holds = true
	return []Contender{holder}, nil
}

func (h *Herd) wait(ctx context.Context, s *framework.Session, set settings) (framework.Grant, error) {
	if set.kazoo {
		return framework.Grant{}, errKazooMutexOnly
	}
	if set.trace {
		set.data = line.WithTrace(ctx, set.data)
	}
	w := s.NewWatcher()
	defer w.Close()
	// Once it has lost, a contender sets its watch in the same round trip as its next try.
	watch := framework.GetOp(h.holder()).Watch(w)
	for reads := []framework.Op(nil); ; reads = []framework.Op{watch} {
		grant, seen, err := h.race(ctx, s, set.data, reads)
		if !errors.Is(err, ErrBusy) || set.try || ctx.Err() != nil {
			return grant, err
		}
		if len(seen) == 0 {
			if seen, err = s.Pipeline(ctx, watch); err != nil {
				return framework.Grant{}, err
			}
		}
		if err := awaitRelease(ctx, w, seen[0], set.trace); err != nil {
			return framework.Grant{}, err
		}
	}
}

// awaitRelease waits for a change to the holder's node, which has been read with a watch.
func awaitRelease(ctx context.Context, w *framework.Watcher, holder framework.Result, link bool) error {
	switch {
	case holder.Err != nil:
		return errs.ExceptMissing(holder.Err)
	case holder.Stat.EphemeralOwner == 0:
		return errors.New("its holder node is not ephemeral, and would never go")
	case link:
		line.LinkTo(ctx, holder.Data)
	}
	_, err := w.Next(ctx)
	return err
}

// race tries once for the lock, with reads behind the try, and returns their results.
func (h *Herd) race(ctx context.Context, s *framework.Session, data []byte, reads []framework.Op) (framework.Grant, []framework.Result, error) {
	results, err := s.Pipeline(ctx, framework.TxnOp(
		framework.CreateOp(framework.Join(h.path, markName), nil, framework.Ephemeral(), framework.Protected(), framework.ContainerParents()),
		framework.CreateOp(h.holder(), data, framework.Ephemeral()),
	), append([]framework.Op{framework.ChildrenOp(h.path)}, reads...)...)
	switch {
	case err != nil:
		return framework.Grant{}, nil, err
	case errors.Is(results[0].Err, framework.ErrNodeExists):
		if at := slices.IndexFunc(results[1].Children, isMark); at >= 0 {
			trace.SpanFromContext(ctx).SetAttributes(telemetry.Holder.String(results[1].Children[at]))
		}
		return framework.Grant{}, results[2:], ErrBusy
	case results[0].Err != nil:
		return framework.Grant{}, nil, results[0].Err
	}
	mark := results[0].Steps[0]
	won := tenure{s: s, holder: h.holder(), mark: mark.Path, token: mark.Stat.Czxid}
	if err := won.confirm(ctx, results[1]); err != nil {
		_ = won.release().Wait(ctx) // The cause is err, whether or not this is refused too.
		return framework.Grant{}, nil, err
	}
	return framework.Grant{Nodes: []string{won.mark, won.holder}, Token: won.token, Release: won.release}, nil, nil
}

// A tenure is one holder's two nodes.
type tenure struct {
	s            *framework.Session
	holder, mark string
	token        int64
}

// confirm makes sure that the folder has no other claimant. Another mark is
// left when an operator deletes a holder's node. While it stays, that holder's
// fence would pass and its release would delete our node.
func (t tenure) confirm(ctx context.Context, listing framework.Result) error {
	if err := errs.ExceptMissing(listing.Err); err != nil {
		return err
	}
	if len(line.Order(listing.Children)) > 0 {
		return ErrMixed
	}
	var stale []string
	for _, name := range listing.Children {
		if path := framework.Join(listing.Path, name); isMark(name) && path != t.mark {
			stale = append(stale, path)
		}
	}
	if len(stale) == 0 && slices.Contains(listing.Children, line.HerdNode) {
		return nil
	}
	if err := t.stillOurs(ctx); err != nil {
		return err
	}
	select {
	case <-t.s.Discard(stale...).Done():
		return t.stillOurs(ctx)
	case <-ctx.Done():
		return framework.ContextError(ctx)
	}
}

func (t tenure) stillOurs(ctx context.Context) error {
	_, stat, err := t.s.Exists(ctx, t.holder)
	if err == nil && stat.Czxid != t.token {
		return ErrBusy
	}
	return err
}

func (t tenure) release() *framework.Cleanup {
	return t.s.CleanUp(func(ctx context.Context) error {
		_, err := t.s.Txn(ctx, framework.DeleteOp(t.mark), framework.DeleteOp(t.holder))
		// One of them was gone, or the reply was lost: remove each that is left.
		for errors.Is(err, framework.ErrNoNode) || errors.Is(err, framework.ErrUnknownOutcome) && ctx.Err() == nil {
			<-t.s.Discard(t.mark).Done()
			if err = t.stillOurs(ctx); errors.Is(err, ErrBusy) {
				return nil
			}
			if err == nil {
				err = t.s.Delete(ctx, t.holder)
			}
		}
		return err
	})
}
