package counter

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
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
	ousted   int // turns that others have deleted
	spent    spent
}

// advance takes one step towards a write: it reads the node, or waits for the
// line to move. It calls reading ahead of a read that cannot lag.
func (n *node) advance(ctx context.Context, reading func()) (ready bool, err error) {
	waiting := len(n.turns()) > 0
	switch wantsTurn := n.losses >= maxLosses || waiting; {
	case n.mark == "" || wantsTurn && !isTurn(n.mark):
		reading()
		err = n.remark(ctx, wantsTurn)
	case waiting:
		err = n.awaitTurn(ctx)
	default:
		return true, nil
	}
	if errors.Is(err, framework.ErrNoNode) {
		return true, nil // The write will create it.
	}
	// A mark in doubt is the client's to remove, and has changed no value.
	return false, errutil.Except(err, framework.ErrUnknownOutcome)
}

// remark replaces the mark, and reads the node.
func (n *node) remark(ctx context.Context, turn bool) error {
	n.unmark()
	create := n.markOp(receiptName)
	if turn {
		create = n.markOp(strings.Repeat(slowTag, min(n.ousted, maxSlowTags))+turnName, framework.Sequential())
	}
	results, err := n.readAfter(ctx, create)
	if err != nil {
		return err
	}
	if err := results[0].Err; err != nil {
		// If the counter has appeared just since, our create will find that out.
		n.read, n.children = framework.Result{}, nil
		return err
	}
	n.mark, n.spent = results[0].Path, spent{}
	return nil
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

// readAfter runs ops, and reads the node in the same round trip.
func (n *node) readAfter(ctx context.Context, ops ...framework.Op) ([]framework.Result, error) {
	ops = append(ops, framework.ReadOp(framework.GetOp(n.path), framework.ChildrenOp(n.path)))
	results, err := n.session.Pipeline(ctx, ops[0], ops[1:]...)
	if err != nil {
		return nil, err
	}
	read := results[len(ops)-1]
	n.read, n.children = read.Steps[0], read.Steps[1].Children
	n.read.Err = cmp.Or(read.Err, n.read.Err)
	return results[:len(ops)-1], nil
}

// write replaces what was read with data, and reports false if that was out of date.
func (n *node) write(ctx context.Context, data []byte, answers ...framework.Op) (bool, error) {
	steps := []framework.Op{framework.CreateOp(n.path, data, framework.ContainerParents())}
	if n.mark != "" {
		steps = []framework.Op{framework.DeleteOp(n.mark), framework.SetOp(n.path, data, framework.IfVersion(n.read.Stat.Version))}
	}
	steps = append(steps, answers...)
	results, err := n.readAfter(ctx, framework.TxnOp(append(steps, n.markOp(receiptName))...))
	if len(answers) > 0 && !errors.Is(err, framework.ErrUnknownOutcome) && (err != nil || results[0].Err != nil) {
		return false, nil //nolint:nilerr // An attempt without them will show whose fault it was.
	}
	if err != nil {
		return false, err
	}
	switch txn := results[0]; {
	case txn.Err == nil:
		n.mark, n.losses = txn.Steps[len(steps)].Path, 0
		n.writes++
		return true, nil
	case errors.Is(txn.Err, framework.ErrBadVersion):
		n.losses++
		return false, nil
	case errors.Is(txn.Err, framework.ErrNodeExists), errors.Is(txn.Err, framework.ErrNoNode):
		if isTurn(n.mark) {
			n.ousted++
		}
		n.mark = ""
		return false, nil
	default:
		return false, txn.Err
	}
}
