package counter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
)

// The client that wrote last knows the version first, and would win for ever.
// So one that keeps losing makes its mark a numbered turn, and the others line up
// behind it. Turns are only manners: the version keeps the count right.
const (
	turnName  = "turn-"
	maxLosses = 2
	maxPolls  = 3
	// turnPatience is how long the first in line may take. Then its turn is
	// deleted, so that a dead client holds nobody up for its session timeout.
	turnPatience = 500 * time.Millisecond
	// A client whose turn was deleted may just be far away. Each slowTag in the
	// name of its next one doubles the others' patience.
	slowTag     = "slow-"
	maxSlowTags = 4
)

// spent is what a turn has used of the things that it has few of.
type spent struct {
	polls             int
	posted, collected bool
}

// turnNumber returns the number in a turn's name or path, or "".
func turnNumber(mark string) string {
	_, name := framework.Split(mark)
	if _, number, _ := strings.Cut(name, "-"+turnName); strings.HasPrefix(name, "_c_") {
		return number
	}
	return ""
}

func isTurn(mark string) bool { return turnNumber(mark) != "" }

// turns returns the turns that come before the session's, in order.
func (n *node) turns() []string { return n.turnsBefore(turnNumber(n.mark)) }

// turnsBefore returns, in order, the turns with a number below limit, or all if that is "".
func (n *node) turnsBefore(limit string) []string {
	var ahead []string
	for _, name := range n.children {
		if number := turnNumber(name); number != "" && (limit == "" || number < limit) {
			ahead = append(ahead, name)
		}
	}
	slices.SortFunc(ahead, func(a, b string) int { return strings.Compare(turnNumber(a), turnNumber(b)) })
	return ahead
}

// awaitTurn waits until the line may have moved, and reads the node again.
func (n *node) awaitTurn(ctx context.Context) error {
	ahead := n.turns()
	patience := turnPatience << min(strings.Count(ahead[0], slowTag), maxSlowTags)
	var removal []framework.Op
	// The second in line has a read always under way, which beats hearing and then reading.
	if len(ahead) == 1 && n.spent.polls < maxPolls {
		n.spent.polls++
	} else if !n.seesGo(ctx, ahead[max(len(ahead)-2, 0)], patience) {
		removal = append(removal, framework.DeleteOp(framework.Join(n.path, ahead[0])))
	}
	results, err := n.readAfter(ctx, removal...)
	if len(results) > 0 && errors.Is(results[0].Err, framework.ErrNoAuth) {
		n.children = nil // A turn that cannot be removed is passed over.
	}
	return err
}

// seesGo reports whether a turn goes before patience runs out.
func (n *node) seesGo(ctx context.Context, turn string, patience time.Duration) bool {
	w := n.session.NewWatcher()
	defer w.Close()
	_, _, err := w.Get(ctx, framework.Join(n.path, turn))
	return errors.Is(err, framework.ErrNoNode) || hears(ctx, w, patience)
}

// hears reports whether w has an event before patience runs out.
func hears(ctx context.Context, w *framework.Watcher, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := w.Next(ctx)
	return err == nil
}
