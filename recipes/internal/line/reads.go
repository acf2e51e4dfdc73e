package line

import (
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
)

// reads are what the line needs from the server to go on.
type reads struct {
	watches []*entry
	listing bool
}

// request sends what is wanted. One listing and one batch of watches may be
// under way, so a listing that a hand-over needs never waits behind watches.
func (l *line) request(wanted reads) {
	if len(wanted.watches) > 0 && !l.watching {
		var ops []framework.Op
		var asked []*entry
		for _, e := range wanted.watches {
			if !e.watched {
				e.watched, asked = true, append(asked, e)
				// Unlike an exists, a get leaves no watch on a node that is gone.
				ops = append(ops, framework.GetOp(framework.Join(l.path, e.Node)).Watch(l.watcher))
			}
		}
		l.send(&l.watching, ops, func(i int, node framework.Result) { l.found(asked[i], node) })
	}
	if wanted.listing && !l.listing {
		l.send(&l.listing, []framework.Op{framework.ChildrenOp(l.path)}, func(_ int, listing framework.Result) { l.learn(listing) })
	}
}

// send runs ops in the background, with busy set, and updates the line with their results.
func (l *line) send(busy *bool, ops []framework.Op, take func(i int, result framework.Result)) {
	*busy = true
	l.session.Go(func(ctx context.Context) {
		results, err := l.session.Pipeline(ctx, ops[0], ops[1:]...)
		l.update(func() {
			*busy = false
			if err != nil {
				l.fail(err)
			}
			for i, result := range results {
				take(i, result)
			}
		})
	})
}

// found takes in the read that was to leave a watch on e.
func (l *line) found(e *entry, node framework.Result) {
	switch {
	case node.Err == nil:
		e.owner = node.Stat.EphemeralOwner
	case errors.Is(node.Err, framework.ErrNoNode):
		l.deleted(e)
	default:
		e.watched = false
		l.fail(node.Err)
	}
}
