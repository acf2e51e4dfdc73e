package framework

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/internal/wire"
)

// A sentWrite is a write that the server may have applied.
type sentWrite struct {
	session *session
	plan    *plan
	call    *driver.Call
	before  int64 // the last zxid seen before the send; the write's own is higher
}

var errNoEvidence = errors.New("its reply was lost, and the nodes do not show what happened")

func newSentWrite(s *session, p *plan, call *driver.Call) *sentWrite {
	s.rivals.count(p, 1)
	return &sentWrite{session: s, plan: p, call: call, before: s.driver.LastZxid()}
}

func (w *sentWrite) close() { w.session.rivals.count(w.plan, -1) }

type verdict int

const (
	undecided verdict = iota
	notApplied
	applied
)

// settle looks for proof of whether the write was applied, and if it was,
// fills result. A transaction is atomic, so proof for one step is proof for all.
func (w *sentWrite) settle(ctx context.Context, result *Result) (bool, error) {
	ctx = telemetry.Quiet(ctx)
	if err := w.land(ctx); err != nil {
		return false, err
	}
	at := w.plan.blank(result, w.session.driver.LastZxid())
	for _, s := range w.witnesses() {
		verdict, node, err := w.examine(ctx, s)
		switch {
		case verdict == notApplied:
			return false, nil
		case verdict == applied:
			at(s.index).Path, at(s.index).Stat = relative(w.plan.view.prefix, node.Path), node.Stat
			result.Recovered = true
			for i := range result.Steps {
				result.Steps[i].Recovered = true
			}
			return true, nil
		case err != nil && (ctx.Err() != nil || w.session.ctx.Err() != nil):
			return false, errors.Unwrap(err) // Its path has the namespace in it.
		}
	}
	return false, errNoEvidence
}

// land waits for a later write to commit. Until then this one could still be on its way.
func (w *sentWrite) land(ctx context.Context) error {
	calls, err := w.session.root.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) {
		return sendAll(link, driver.NewBarrier())
	})
	if err == nil && !calls[0].Committed() {
		return errNoEvidence
	}
	return err
}

// inDoubt reports whether the server may have carried out a call whose result we lack.
func inDoubt(call *driver.Call) bool {
	_, unread := errors.AsType[*wire.TooLargeError](call.Err)
	return unread || errors.Is(call.Err, driver.ErrReplyLost)
}

// witnesses are the steps that leave a trace, protected creates first.
func (w *sentWrite) witnesses() []step {
	var protected, others []step
	for _, s := range w.plan.steps {
		switch {
		case s.role != itself || !s.op.kind.IsWrite():
		case s.op.has(optProtected):
			protected = append(protected, s)
		default:
			others = append(others, s)
		}
	}
	return append(protected, others...)
}

func (w *sentWrite) examine(ctx context.Context, s step) (verdict, Result, error) {
	if s.op.kind == wire.OpCreate {
		return w.examineCreate(ctx, s)
	}
	node, err := w.session.root.one(ctx, ExistsOp(s.path))
	if errors.Is(err, ErrNoNode) {
		return w.examineAbsence(ctx, s.path)
	}
	if err != nil || node.Stat.Czxid > w.before {
		return undecided, node, err
	}
	version := node.Stat.Version
	if s.op.kind == wire.OpSetACL {
		version = node.Stat.Aversion
	}
	if s.op.kind == wire.OpDelete || s.op.has(optVersion) && version == s.op.version ||
		s.op.kind == wire.OpSetData && node.Stat.Mzxid <= w.before {
		return notApplied, node, nil
	}
	return undecided, node, nil
}

func (w *sentWrite) examineCreate(ctx context.Context, s step) (verdict, Result, error) {
	if s.op.has(optSequential) && !s.op.has(optProtected|optEphemeral) {
		return w.examineAbsence(ctx, s.path) // Nothing tells our node from another's.
	}
	nodes, err := w.candidates(ctx, s)
	if err != nil {
		return undecided, Result{}, err
	}
	for _, node := range nodes {
		switch ours := node.Stat.EphemeralOwner == w.session.driver.ID(); {
		case node.Stat.Czxid <= w.before:
			if !s.op.has(optSequential) {
				return notApplied, node, nil
			}
		case s.op.has(optProtected), ours && s.op.has(optEphemeral) && !w.session.rivals.contested(s.path):
			return applied, node, nil
		case ours:
			return undecided, node, nil
		}
	}
	// An ephemeral node of a live session stays until somebody deletes it. We
	// trust that nobody has when it is a receipt, or all that the write does.
	if s.op.has(optEphemeral) && (s.op.has(optProtected) || !w.plan.lasting()) {
		return notApplied, Result{}, nil
	}
	return w.examineAbsence(ctx, s.path)
}

// candidates returns the nodes that a create could have made.
func (w *sentWrite) candidates(ctx context.Context, s step) ([]Result, error) {
	root := &w.session.root
	reads := []Op{ExistsOp(s.path)}
	if s.op.has(optSequential) {
		parent, prefix := Split(s.path)
		listing, err := root.one(ctx, ChildrenOp(parent))
		if err != nil && !errors.Is(err, ErrNoNode) {
			return nil, err
		}
		reads = nil
		for _, name := range listing.Children {
			if number, ok := strings.CutPrefix(name, prefix); ok && (len(number) == 10 || len(number) == 11 && number[0] == '-') {
				reads = append(reads, ExistsOp(Join(parent, name)))
			}
		}
		if len(reads) == 0 {
			return nil, nil
		}
	}
	nodes, err := root.exchange(ctx, reads...)
	nodes = slices.DeleteFunc(nodes, func(node Result) bool { return errors.Is(node.Err, ErrNoNode) })
	for _, node := range nodes {
		if node.Err != nil {
			return nil, node.Err
		}
	}
	return nodes, err
}

// examineAbsence acquits the write if no child has come or gone, since the
// send, under the nearest node above path that exists.
func (w *sentWrite) examineAbsence(ctx context.Context, path string) (verdict, Result, error) {
	for {
		path, _ = Split(path)
		above, err := w.session.root.one(ctx, ExistsOp(path))
		switch {
		case errors.Is(err, ErrNoNode) && path != "/":
		case err == nil && above.Stat.Pzxid <= w.before:
			return notApplied, above, nil
		default:
			return undecided, above, err
		}
	}
}
