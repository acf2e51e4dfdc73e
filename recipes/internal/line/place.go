// Package line is the one waiting line behind locks and elections: ephemeral
// sequential nodes in a folder, served first come, first served.
//
// A session's contenders for one folder share what they know of it. So one
// listing serves many of them, and a release hands over to a successor in the
// same session without waiting for the server.
package line

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/framework"
)

// What can keep a contender out of a line.
var (
	ErrMixed     = errors.New("a herd lock and another kind of lock share the path")
	ErrExhausted = errors.New("the folder has run out of sequence numbers; delete it while nobody holds it")
)

// errEvicted means that somebody deleted a waiter's node.
var errEvicted = errors.New("evicted")

// A Request is for a place in the line at Path.
type Request struct {
	Path  string
	Kind  Kind
	Data  []byte
	Try   bool // fail with framework.ErrBusy instead of waiting
	Kazoo bool // persistent parents, and a second node that kazoo sees
	Trace bool // share trace contexts through the nodes
}

// A Place is one contender in a line.
type Place struct {
	session *framework.Session
	request Request
	line    *line
	done    func() // with the line
	nodes   []string
	token   int64
	decided chan error // gets nil when its turn comes

	// Guarded by the line's lock.
	entry   *entry
	arrival chan arrival // nil unless it is being traced
	listed  bool
}

// Claim is the Wait of a [framework.Claim].
func (r Request) Claim(ctx context.Context, s *framework.Session) (framework.Grant, error) {
	p, err := r.Wait(ctx, s)
	if err != nil {
		return framework.Grant{}, err
	}
	return p.Grant(), nil
}

// Wait joins the line and returns when nobody ahead is in the way. If it fails
// it leaves no node. A waiter whose node is deleted joins again, at the back.
func (r Request) Wait(ctx context.Context, s *framework.Session) (*Place, error) {
	for {
		p, err := r.join(ctx, s)
		if err != nil {
			return nil, err
		}
		if err = p.wait(ctx); err == nil {
			return p, nil
		}
		// The cause is err, whether or not the delete is refused too.
		_ = p.Leave().Wait(ctx)
		if !errors.Is(err, errEvicted) {
			return nil, err
		}
	}
}

func (r Request) newPlace(s *framework.Session) *Place {
	p := &Place{session: s, request: r, decided: make(chan error, 1)}
	p.line, p.done = openLine(s, r.Path)
	return p
}

// join creates the node. A listing goes right behind it, so that a free lock
// takes one round trip, unless others of this session will share theirs.
func (r Request) join(ctx context.Context, s *framework.Session) (*Place, error) {
	p := r.newPlace(s)
	var listing []framework.Op
	if r.Try || p.line.wantsListing() {
		listing = append(listing, framework.ChildrenOp(r.Path))
	}
	results, err := s.Pipeline(ctx, r.create(ctx), listing...)
	if err == nil {
		err = results[0].Err
	}
	if err != nil {
		p.done()
		return nil, err
	}
	name := p.created(results[0])
	p.traceArrival(ctx)
	p.line.enter(p, name, results[1:])
	return p, nil
}

func (r Request) create(ctx context.Context) framework.Op {
	data := r.Data
	if r.Trace {
		data = WithTrace(ctx, data)
	}
	node := func(marker string, parents framework.WriteOption) framework.Op {
		return framework.CreateOp(framework.Join(r.Path, marker), data,
			framework.Ephemeral(), framework.Sequential(), framework.Protected(), parents)
	}
	if r.Kazoo {
		// kazoo makes its folder only once, and fails for good if that is swept.
		return framework.TxnOp(node(r.Kind.marker(), framework.Parents()), node(kazooMarker, framework.Parents()))
	}
	return node(r.Kind.marker(), framework.ContainerParents())
}

func (p *Place) created(result framework.Result) Name {
	p.nodes, p.token = Created(result)
	_, node := framework.Split(p.nodes[0])
	if name, ok := Parse(node); ok {
		return name
	}
	return Name{Node: node, Number: -1} // A broken server's name has no place in line.
}

// wait also does the line's work: whichever waiter sees an event applies it for all.
func (p *Place) wait(ctx context.Context) error {
	for {
		select {
		case err := <-p.decided:
			select {
			case found := <-p.arrival:
				p.describe(ctx, found, false)
			default:
			}
			return err
		case found := <-p.arrival:
			p.describe(ctx, found, true)
		case <-p.line.watcher.Ready():
			p.line.update(func() {})
		case <-p.session.Done():
			return p.session.Err()
		case <-ctx.Done():
			return framework.ContextError(ctx)
		}
	}
}

// Node is the path of the place's node.
func (p *Place) Node() string { return p.nodes[0] }

// Grant is the place as something to hold.
func (p *Place) Grant() framework.Grant {
	return framework.Grant{
		Nodes: p.nodes, Token: p.token,
		Release: func() *framework.Cleanup { return p.leave(nil) }, HandOver: p.Leave,
	}
}

// Leave gives the place up, and lets the session's next in line go at once. Call it once.
func (p *Place) Leave() *framework.Cleanup { return p.leave(p.nodes) }

// leave deletes the nodes, and takes those in presumed for gone already.
func (p *Place) leave(presumed []string) *framework.Cleanup {
	defer p.done()
	cleanup := p.session.Discard(p.nodes...)
	p.line.update(func() {
		p.line.waiting = slices.DeleteFunc(p.line.waiting, func(other *Place) bool { return other == p })
		for _, path := range presumed {
			if e := p.line.lookup(path); e != nil {
				e.state = gone
			}
		}
	})
	return cleanup
}

// Downgrade gives a writer a read place as well. That has the writer's number,
// so it stands ahead of every writer that is waiting.
func (p *Place) Downgrade(ctx context.Context, fence framework.Fence, data []byte) (*Place, error) {
	request := Request{Path: p.request.Path, Kind: Reader}
	node := fmt.Sprintf("%s%010d", Reader.marker(), p.entry.Number)
	results, err := p.session.Pipeline(ctx, framework.CreateOp(framework.Join(request.Path, node), data,
		framework.Ephemeral(), framework.Protected(), fence))
	if err == nil {
		err = results[0].Err
	}
	if err != nil {
		return nil, err
	}
	reader := request.newPlace(p.session)
	if !p.line.insert(reader, reader.created(results[0]), p) {
		reader.Leave()
		return nil, fmt.Errorf("%w: %w", framework.ErrHoldLost, framework.ErrReleased)
	}
	return reader, nil
}
