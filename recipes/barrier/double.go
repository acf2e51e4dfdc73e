package barrier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docent-go/docent/framework"
)

// A Double barrier has its members start together and finish together. Its
// path can be used again, round after round. Curator calls it
// DistributedDoubleBarrier. It is safe for many goroutines, and each call of
// Enter is one member.
type Double struct {
	site
	size int
}

// NewDouble returns the double barrier at path, which opens for size members.
// It sends no request.
func NewDouble(c *framework.Client, path string, size int, opts ...Option) *Double {
	return &Double{newSite(c, "double barrier", path, size, opts), size}
}

// A Member has entered a [Double] barrier, and must leave it.
type Member struct {
	barrier *Double
	session *framework.Session
	node    string
	entered int64 // a zxid from within its round

	departure sync.Once
	removal   *framework.Cleanup
	outlived  atomic.Bool // its session has answered since the departure, and so had kept the node until then
}

// Enter blocks until enough members are present at once. The size is a
// threshold and no limit: whoever comes while a round is running joins it. A
// call that fails no longer counts.
func (d *Double) Enter(ctx context.Context) (*Member, error) {
	var m *Member
	err := d.call(ctx, spanEnter, func(ctx context.Context) error {
		return d.client.InSession(ctx, func(ctx context.Context, s *framework.Session) error {
			if m != nil {
				// The lost session's node may linger, and we must not count twice.
				if err := unlessRace(s.Delete(ctx, m.node)); err != nil {
					return err
				}
			}
			m = &Member{barrier: d, session: s, node: framework.Join(d.path, newMemberName())}
			err := m.enter(ctx)
			if err != nil {
				m.depart()
				m.tidy()
				err = errors.Join(err, awaitWithdrawal(m.removal))
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Member) enter(ctx context.Context) error {
	d, s := m.barrier, m.session
	w := s.NewWatcher()
	defer w.Close()
	create := []framework.Op{framework.CreateOp(m.node, nil, framework.Ephemeral(), framework.ContainerParents())}
	present, opened := false, false
	for {
		var first []framework.Op
		if !present {
			first = create
		}
		r, own, err := d.survey(ctx, s, w, append(first, framework.GetOp(m.node).Watch(w))...)
		if errors.Is(err, framework.ErrUnknownOutcome) {
			present = true // The next look will tell.
			continue
		}
		if err != nil {
			return err
		}
		if !present && own[0].Err != nil {
			return own[0].Err
		}
		born := own[len(own)-1].Stat.Czxid
		switch present = born != 0; {
		case !present:
			opened = false
			w.Drain()
		case opened || r.ready.Mzxid > born:
			m.entered = r.zxid
			return nil
		case r.running():
			err = r.joinOrEnd(ctx)
		case len(r.members) >= d.size:
			err = r.open(ctx, d.size)
		default:
			// The event is enough: other libraries' members may soon delete the node.
			var events []framework.Event
			events, err = w.Next(ctx)
			opened = happened(events, framework.NodeCreated, r.readyPath())
		}
		if err != nil {
			return err
		}
	}
}

// Leave gives up the member's place at once, and blocks until every member of
// its round has left or died. If ctx ends first, it may be called again to go
// on waiting.
//
// If the member's session was lost before Leave, the others may not have
// waited for it. Leave still waits, then returns [framework.ErrSessionLost].
func (m *Member) Leave(ctx context.Context) error {
	d := m.barrier
	return d.call(ctx, spanLeave, func(ctx context.Context) error {
		m.depart()
		if err := d.client.InSession(ctx, m.awaitOthers); err != nil {
			m.tidy()
			return err
		}
		if !m.outlived.Load() {
			return fmt.Errorf("the others may not have waited: %w", framework.ErrSessionLost)
		}
		return nil
	})
}

func (m *Member) depart() {
	m.departure.Do(func() { m.removal = m.session.Discard(m.node) })
}

func (m *Member) awaitOthers(ctx context.Context, s *framework.Session) error {
	w := s.NewWatcher()
	defer w.Close()
	for {
		r, _, err := m.barrier.survey(ctx, s, w)
		if err == nil {
			m.outlived.CompareAndSwap(false, s.ID() == m.session.ID())
			err = m.removal.Wait(ctx)
		}
		if err != nil {
			return err
		}
		ours, others := r.running() && r.ready.Czxid <= m.entered, r.members
		if !ours {
			// Either the round is over, and these wait for the next, or ready was deleted too soon.
			if others, err = r.membersBy(ctx, m.entered); err != nil || len(others) == 0 {
				return err
			}
		}
		if len(others) == 0 {
			if err = r.end(ctx); err == nil {
				return nil
			}
		} else if _, _, err = w.Get(ctx, slices.Max(others)); err == nil {
			// Names are random, so we wake about ln(n) times as n members leave.
			_, err = w.Next(ctx)
		}
		if err = unlessRace(err); err != nil {
			return err
		}
	}
}

// tidy ends the round in the background, if nobody is left to do it.
func (m *Member) tidy() {
	m.session.CleanUp(func(ctx context.Context) error {
		<-m.removal.Done()
		r, _, err := m.barrier.survey(ctx, m.session, nil)
		if err == nil && r.running() && len(r.members) == 0 {
			err = r.end(ctx)
		}
		return unlessRace(err)
	})
}
