package counter

import (
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
)

const receiptName = "receipt"

// A node is what one session knows of a counter, and its way to write it.
//
// A version alone does not make a write safe, as versions start over in a node
// that is deleted and made again. So the session puts an ephemeral child, its
// mark, under the counter before it reads, and the write removes that mark: the
// counter cannot have gone unless the mark did. The write also leaves a receipt,
// which settles a lost reply, and can be the mark of the next.
type node struct {
	session *framework.Session
	path    string

	mark     string           // empty if there is none
	read     framework.Result // made after the mark
	children []string
	writes   int // applied so far
	losses   int // to other writers, since the last
	polls    int // since the last write
}

// prepare reads the node, unless it is known, and waits for the session's turn.
// It calls reading ahead of a read that cannot lag.
func (n *node) prepare(ctx context.Context, reading func()) error {
	for {
		waiting := len(n.turns()) > 0
		var err error
		switch wantsTurn := n.losses >= maxLosses || waiting; {
		case n.mark == "" || wantsTurn && !isTurn(n.mark):
			reading()
			err = n.remark(ctx, wantsTurn)
		case waiting:
			err = n.awaitTurn(ctx)
		default:
			return nil
		}
		switch {
		case errors.Is(err, framework.ErrNoNode):
			return nil // The write will create it.
		case errors.Is(err, framework.ErrUnknownOutcome):
			// A mark in doubt is the client's to remove, and has changed no value.
		case err != nil:
			return err
		}
	}
}

// remark replaces the mark, and reads the node.
func (n *node) remark(ctx context.Context, turn bool) error {
	n.unmark()
	create := n.markOp(receiptName)
	if turn {
		create = n.markOp(turnName, framework.Sequential())
	}
	made, err := n.readAfter(ctx, create)
	if err != nil {
		return err
	}
	if n.mark = made.Path; made.Err != nil {
		// If the counter has appeared just since, our create will find that out.
		n.mark, n.read = "", framework.Result{}
	}
	return made.Err
}

func (n *node) markOp(name string, opts ...framework.WriteOption) framework.Op {
	return framework.CreateOp(framework.Join(n.path, name), nil, append(opts, framework.Protected(), framework.Ephemeral())...)
}

func (n *node) unmark() {
	if n.mark != "" {
		n.session.Discard(n.mark)
	}
	n.mark, n.children = "", nil
}

// readAfter runs op, and reads the node in the same round trip.
func (n *node) readAfter(ctx context.Context, op framework.Op) (framework.Result, error) {
	results, err := n.session.Pipeline(ctx, op, framework.GetOp(n.path), framework.ChildrenOp(n.path))
	if err != nil {
		return framework.Result{}, err
	}
	n.read, n.children = results[1], results[2].Children
	return results[0], nil
}

// write replaces what was read with data, and reports false if that was out of date.
func (n *node) write(ctx context.Context, data []byte) (bool, error) {
	steps := []framework.Op{framework.CreateOp(n.path, data, framework.ContainerParents())}
	if n.mark != "" {
		steps = []framework.Op{framework.DeleteOp(n.mark), framework.SetOp(n.path, data, framework.IfVersion(n.read.Stat.Version))}
	}
	txn, err := n.readAfter(ctx, framework.TxnOp(append(steps, n.markOp(receiptName))...))
	switch {
	case err != nil:
		return false, err
	case txn.Err == nil:
		n.mark, n.losses, n.polls = txn.Steps[len(steps)].Path, 0, 0
		n.writes++
		return true, nil
	case errors.Is(txn.Err, framework.ErrBadVersion):
		n.losses++
		return false, nil
	case errors.Is(txn.Err, framework.ErrNodeExists), errors.Is(txn.Err, framework.ErrNoNode):
		n.mark = ""
		return false, nil
	default:
		return false, txn.Err
	}
}
