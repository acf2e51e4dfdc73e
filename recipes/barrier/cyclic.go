package barrier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/docent-go/docent/framework"
)

// ErrBroken matches every [*BrokenError].
var ErrBroken = errors.New("a party is gone")

// BrokenError names the parties of a [Cyclic] barrier that have died or left.
type BrokenError struct {
	IDs []string // sorted
}

func (e *BrokenError) Error() string { return fmt.Sprintf("%v: %q", ErrBroken, e.IDs) }

// Unwrap returns [ErrBroken].
func (e *BrokenError) Unwrap() error { return ErrBroken }

// A party's node is named "_c_<uuid>-<id>", and its arrival "<uuid><party's name>".
const (
	uuidLength   = 36
	prefixLength = len("_c_") + uuidLength + len("-")
)

// A Cyclic barrier lets its parties through together, once a round, for any
// number of rounds. It is like Java's CyclicBarrier; Curator has none.
type Cyclic struct {
	site
	size              int
	members, arrivals string // folders
}

// NewCyclic returns the cyclic barrier at path, whose rounds take size parties.
// It sends no request.
func NewCyclic(c *framework.Client, path string, size int, opts ...Option) *Cyclic {
	return &Cyclic{newSite(c, "cyclic barrier", path, size, opts), size, framework.Join(path, "members"), framework.Join(path, "arrivals")}
}

// A Party is one participant in a [Cyclic] barrier, until it is closed or its
// session ends.
type Party struct {
	barrier *Cyclic
	session *framework.Session
	node    string // holds the number of the last round that let it through
	waiting atomic.Bool

	// Owned by the Await that is under way.
	round      int
	version    int32 // of node
	known      map[string]bool
	withdrawal *framework.Cleanup
}

// Join adds a party, without waiting for the others. They will know it by id,
// which may be any text.
func (b *Cyclic) Join(ctx context.Context, id string) (*Party, error) {
	var p *Party
	join := func(ctx context.Context, s *framework.Session) error {
		results, err := look(ctx, s,
			framework.CreateOp(framework.Join(b.members, framework.Escape(id)), nil,
				framework.Ephemeral(), framework.Protected(), framework.ContainerParents()),
			framework.ChildrenOp(b.members))
		if err == nil {
			err = results[0].Err
		}
		switch {
		case err == nil:
			p = &Party{barrier: b, session: s, node: results[0].Path, known: make(map[string]bool)}
			p.meet(results[1].Children)
		case s.Err() != nil:
			return s.Err() // Whatever was made goes with the session.
		case results != nil && results[0].Err == nil:
			s.Discard(results[0].Path)
		}
		return err
	}
	err := b.call(ctx, spanJoin, func(ctx context.Context) error { return b.client.InSession(ctx, join) })
	return p, err
}

// Await blocks until enough parties are waiting, and returns the number of the
// round that they complete. Rounds count from 1 on a new path.
//
// If another party dies or leaves, Await returns a [*BrokenError], once. The
// caller may then leave too, or call again to wait for a replacement. A call
// that fails no longer counts; if its round was completed even so, the next
// call returns that round, so the parties stay in step.
//
// After [framework.ErrSessionLost] the party is over, and must join again. A
// party can wait in only one goroutine at a time.
func (p *Party) Await(ctx context.Context) (round int, err error) {
	err = p.barrier.call(ctx, spanAwait, func(ctx context.Context) error {
		if p.waiting.Swap(true) {
			return fmt.Errorf("%w: the party is already waiting", framework.ErrInvalidArgument)
		}
		defer p.waiting.Store(false)
		if p.withdrawal != nil {
			select {
			case <-p.withdrawal.Done():
			case <-ctx.Done():
				return framework.ContextError(ctx)
			}
		}
		_, name := framework.Split(p.node)
		arrival := framework.NewID() + name
		if err := p.await(ctx, arrival); err != nil {
			p.withdrawal = p.session.Discard(framework.Join(p.barrier.arrivals, arrival))
			return errors.Join(err, awaitWithdrawal(p.withdrawal))
		}
		round = p.round
		return nil
	})
	return round, err
}

func (p *Party) await(ctx context.Context, arrival string) error {
	b := p.barrier
	w := p.session.NewWatcher()
	defer w.Close()
	for arrived := false; ; {
		// Our own node comes after the listings, so that it explains what a completed round did to them.
		ops := []framework.Op{
			framework.TxnOp(
				framework.CheckOp(p.node, framework.IfVersion(p.version)),
				framework.CreateOp(framework.Join(b.arrivals, arrival), nil, framework.Ephemeral(), framework.ContainerParents())),
			framework.ChildrenOp(b.members).Watch(w),
			framework.ChildrenOp(b.arrivals),
			framework.ExistsOp(framework.Join(b.arrivals, arrival)).Watch(w),
			framework.GetOp(p.node).Watch(w),
			framework.GetOp(b.path),
		}
		if arrived {
			ops = ops[1:]
		}
		results, err := look(ctx, p.session, ops[0], ops[1:]...)
		if err != nil {
			if unlessRace(err) != nil {
				return err
			}
			// The arrival was refused or its reply lost: look without writing.
			arrived = true
			continue
		}
		seen := results[len(results)-5:]
		members, arrivals, own, folder := seen[0].Children, seen[1].Children, seen[3], seen[4]
		if own.Err != nil {
			return fmt.Errorf("the party has left or was removed: %w", framework.ErrNoNode)
		}
		arrived = seen[2].Err == nil
		// A round can end between the two reads. Until it has been returned, the old version bars a new arrival.
		switch round, err := strconv.Atoi(string(own.Data)); {
		case err != nil || round <= p.round:
			p.version = own.Stat.Version
		case !arrived:
			p.round, p.version = round, own.Stat.Version
			p.meet(strings.Split(string(folder.Data), "/")) // Some may have come and gone unseen.
			return nil
		}
		if gone := p.missing(members); len(gone) > 0 {
			return &BrokenError{IDs: gone}
		}
		arrivals = slices.DeleteFunc(arrivals, func(name string) bool { return len(name) < uuidLength || !p.known[name[uuidLength:]] })
		switch {
		case !arrived:
		case len(arrivals) >= b.size:
			err = p.complete(ctx, arrivals[:b.size], folder.Stat.Version)
		default:
			_, err = w.Next(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// complete lets the parties through, all or none. The folder's version counts
// the rounds, and its data names the parties of the last.
func (p *Party) complete(ctx context.Context, arrivals []string, version int32) error {
	b := p.barrier
	round := []byte(strconv.FormatUint(uint64(uint32(version))+1, 10))
	var ops []framework.Op
	var names []string
	for _, arrival := range arrivals {
		name := arrival[uuidLength:]
		names = append(names, name)
		ops = append(ops, framework.DeleteOp(framework.Join(b.arrivals, arrival)), framework.SetOp(framework.Join(b.members, name), round))
	}
	_, err := p.session.Txn(ctx, append(ops, framework.SetOp(b.path, []byte(strings.Join(names, "/")), framework.IfVersion(version)))...)
	return unlessRace(err)
}

func (p *Party) meet(names []string) {
	for _, name := range names {
		if strings.HasPrefix(name, "_c_") && len(name) > prefixLength {
			p.known[name] = true
		}
	}
}

// missing returns the ids of the known parties that are not present, and forgets them.
func (p *Party) missing(present []string) []string {
	before := p.known
	p.known = make(map[string]bool, len(present))
	p.meet(present)
	var ids []string
	for name := range before {
		if !p.known[name] {
			ids = append(ids, framework.Unescape(name[prefixLength:]))
		}
	}
	slices.Sort(ids)
	return ids
}

// Close removes the party. Those who wait for another round get a
// [*BrokenError]. During an outage it returns promptly, and the client
// finishes the delete. It may be called twice.
func (p *Party) Close() error {
	return p.session.Discard(p.node).Wait(context.Background())
}
