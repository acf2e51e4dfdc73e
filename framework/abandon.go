package framework

import (
	"context"

	"github.com/docent-go/docent/internal/errutil"
)

// abandon sees a write through in the background, for a caller who has left.
func (w *sentWrite) abandon() {
	if w.plan.nameless() {
		w.removeEphemerals()
		return
	}
	w.session.spawn(func(ctx context.Context) {
		defer w.close() // Until it has landed, it is a rival to later creates.
		if <-w.call.Done(); inDoubt(w.call) && w.plan.changes(func(op *Op) bool { return op.has(optEphemeral) }) {
			_ = w.land(ctx)
		}
	})
}

// removeEphemerals deletes the ephemeral nodes that the write made, if it was applied.
func (w *sentWrite) removeEphemerals() {
	w.session.cleanUp(func(ctx context.Context) error {
		defer w.close()
		<-w.call.Done()
		var result Result
		if inDoubt(w.call) {
			if ok, err := w.settle(ctx, &result); !ok {
				return err
			}
		} else if w.plan.decode(w.call, &result); result.Err != nil {
			return nil // A refused write made nothing.
		}
		made, err := w.ephemerals(ctx, result)
		if err != nil {
			return err
		}
		// Together or not at all: a fixed name is ours only while the unique one is.
		var deletes []Op
		for _, path := range made {
			deletes = append(deletes, DeleteOp(path))
		}
		txn := TxnOp(deletes...)
		txn.flags |= optRepeatable
		_, err = w.session.root.one(ctx, txn)
		return errutil.Except(err, ErrNoNode)
	})
}

// ephemerals returns the ephemeral nodes that the applied write made.
func (w *sentWrite) ephemerals(ctx context.Context, result Result) ([]string, error) {
	var made []string
	for _, s := range w.witnesses() {
		if !s.op.has(optEphemeral) {
			continue
		}
		node := result
		if w.plan.isBatch() {
			node = result.Steps[s.index]
		}
		if node.Stat.Czxid != 0 || !s.op.has(optSequential) {
			made = append(made, w.plan.view.absolute(node.Path))
		} else if verdict, found, err := w.examineCreate(ctx, s); verdict == applied {
			made = append(made, found.Path)
		} else if err != nil {
			return nil, err
		}
	}
	return made, nil
}
