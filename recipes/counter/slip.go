package counter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
)

// A line that moves by one client a write is slow. So a client far back puts its
// additions on a slip, and one in front carries them in its own write. That write
// ends their turn, and answers the slip with the number that they were added to.
// It needs the slip untouched, as does a withdrawal, so only one of them happens.
const (
	farBack    = 4   // turns ahead; nearer the front, a slip costs more than it saves
	maxDeltas  = 512 // on one slip
	maxCarried = 64  // slips in one write
)

// A slip is another client's additions.
type slip[N Number] struct {
	path, turn string
	calls      []*call[N]
}

// slipOf returns the name or path of a turn's slip. The width is in it, so that
// no writer takes it for numbers of another size.
func slipOf[N Number](turn string) string {
	id := turn[:strings.LastIndex(turn, turnName)]
	return fmt.Sprintf("%sslip%d", id, 8*binary.Size(N(0)))
}

// mayPost allows one slip a turn: a writer could take a second for the one that it read.
func (n *node) mayPost() bool {
	return isTurn(n.mark) && !n.spent.posted && len(n.turns()) >= farBack
}

// post waits in line with a slip. It returns the answer, or nil if the slip can
// never be carried. After an error it may have been.
func (n *node) post(ctx context.Context, slip string, deltas []byte) (answer []byte, err error) {
	n.spent.posted = true
	placed, err := n.place(ctx, slip, deltas)
	if placed {
		answer, err = n.settle(ctx, slip)
	}
	if answer != nil || err != nil {
		n.session.Discard(slip)
	}
	if answer != nil {
		// The turn is over. The line was long, so the next write joins it at once.
		n.mark, n.children, n.losses = "", nil, maxLosses
	}
	return answer, err
}

// place creates a slip and waits for its answer, but only until the turn before
// ours goes: after that there may be nobody left to carry it.
func (n *node) place(ctx context.Context, slip string, deltas []byte) (placed bool, err error) {
	w := n.session.NewWatcher()
	defer w.Close()
	ahead := n.turns()
	results, err := n.session.Pipeline(ctx, framework.CreateOp(slip, deltas, framework.Ephemeral()),
		framework.GetOp(slip).Watch(w), framework.GetOp(framework.Join(n.path, ahead[len(ahead)-1])).Watch(w))
	switch {
	case errors.Is(err, framework.ErrUnknownOutcome):
		return false, err
	case err != nil || results[0].Err != nil:
		return false, errutil.Except(err, framework.ErrTooLarge)
	case results[1].Stat.Version == 0 && !errors.Is(results[2].Err, framework.ErrNoNode):
		hears(ctx, w, turnPatience)
	}
	return true, nil
}

// settle returns a slip's answer, or withdraws the slip if it has none.
func (n *node) settle(ctx context.Context, slip string) (answer []byte, err error) {
	if answer, stat, err := n.session.Get(ctx, slip); err == nil && stat.Version > 0 {
		return answer, nil
	}
	withdraw := framework.TxnOp(framework.DeleteOp(slip, framework.IfVersion(0)), n.markOp(receiptName))
	results, err := n.readAfter(ctx, withdraw, framework.GetOp(slip))
	switch {
	case err != nil:
		return nil, err
	case errors.Is(results[0].Err, framework.ErrBadVersion):
		return results[1].Data, results[1].Err
	case results[0].Err == nil:
		n.session.Discard(results[0].Steps[1].Path)
	}
	return nil, results[0].Err
}

// collect reads the slips in the line, and then the node again. It does so once
// a turn: should they spoil the write, the next attempt goes without.
func collect[N Number](ctx context.Context, n *node) ([]slip[N], error) {
	if n.spent.collected {
		return nil, nil
	}
	n.spent.collected = true
	var turns []string
	var reads []framework.Op
	for _, turn := range n.turnsBefore("") {
		if len(turns) < maxCarried && slices.Contains(n.children, slipOf[N](turn)) {
			turn = framework.Join(n.path, turn)
			turns, reads = append(turns, turn), append(reads, framework.GetOp(slipOf[N](turn)))
		}
	}
	if len(reads) == 0 {
		return nil, nil
	}
	allowed := make(chan bool, 1)
	go func() { allowed <- n.creatorsMayWrite(ctx) }()
	results, err := n.readAfter(ctx, framework.ReadOp(reads...))
	if !<-allowed || err != nil {
		return nil, err
	}
	var slips []slip[N]
	for i, read := range results[0].Steps {
		deltas := make([]N, len(read.Data)/binary.Size(N(0)))
		if _, err := binary.Decode(read.Data, binary.BigEndian, deltas); err == nil && len(deltas) > 0 {
			slips = append(slips, slip[N]{read.Path, turns[i], additions(deltas)})
		}
	}
	return slips, nil
}

func additions[N Number](deltas []N) []*call[N] {
	calls := make([]*call[N], len(deltas))
	for i, delta := range deltas {
		calls[i] = &call[N]{change: change[N]{delta: delta}}
	}
	return calls
}

// creatorsMayWrite reports whether whoever can leave a slip could have made its additions.
func (n *node) creatorsMayWrite(ctx context.Context) bool {
	acl, _, err := n.session.GetACL(ctx, n.path)
	return err == nil && !slices.ContainsFunc(acl, func(entry framework.ACL) bool {
		return entry.Perms&(framework.PermCreate|framework.PermWrite) == framework.PermCreate
	})
}

// carry adds slips to value, and returns the steps that answer them.
func carry[N Number](slips []slip[N], value N) (N, []framework.Op) {
	var steps []framework.Op
	for _, s := range slips {
		steps = append(steps, framework.SetOp(s.path, encode(value), framework.IfVersion(0)), framework.DeleteOp(s.turn))
		value, _ = apply(s.calls, value) // As its owner will, who so finds the same overflows.
	}
	return value, steps
}
