package interop

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/barrier"
)

func TestBarrier(t *testing.T) {
	for name, library := range map[string]func() (*peer, error){"Curator": curator, "kazoo": kazoo} {
		t.Run(name+" waits", func(t *testing.T) {
			s := newScene(t)
			ours, theirs := barrier.New(s.c, s.path), s.open(library, "barrier", s.path)
			require.NoError(t, ours.Set(s.ctx))
			require.Equal(t, "false", theirs.must("passes"))
			waiter := s.start(func() error { return theirs.do("wait") })
			waiter.waits("the barrier is set")
			// A write to the node would use up kazoo's one watch.
			require.NoError(t, ours.Set(s.ctx))
			require.NoError(t, ours.Lift(s.ctx))
			waiter.succeeds()
		})
		t.Run(name+" sets", func(t *testing.T) {
			s := newScene(t)
			theirs := s.open(library, "barrier", s.path)
			theirs.must("set")
			waiter := s.start(func() error { return barrier.New(s.c, s.path).Wait(s.ctx) })
			waiter.waits("the barrier is set")
			theirs.must("lift")
			waiter.succeeds()
		})
	}
}

type member struct{ enter, leave func() error }

// team makes a double barrier's members: g is docent's, and j Curator's.
func (s *scene) team(path, kinds string) (members []member) {
	for _, kind := range kinds {
		if kind == 'j' {
			a := s.open(curator, "double-barrier", path, len(kinds))
			members = append(members, member{func() error { return a.do("enter") }, func() error { return a.do("leave") }})
			continue
		}
		var m *barrier.Member
		members = append(members, member{
			enter: func() (err error) {
				m, err = barrier.NewDouble(s.c, path, len(kinds)).Enter(s.ctx)
				return err
			},
			leave: func() error { return m.Leave(s.ctx) },
		})
	}
	return members
}

// inTurn starts each step once the last is waiting, and sees all end with the final one.
func (s *scene) inTurn(steps []func() error) {
	s.Helper()
	var calls []call
	for _, step := range steps {
		for _, c := range calls {
			c.waits("a member is missing")
		}
		calls = append(calls, s.start(step))
	}
	for _, c := range calls {
		c.succeeds()
	}
}

func TestDoubleBarrierWaitsForTheLastMember(t *testing.T) {
	for _, kinds := range []string{"gj", "jg", "jgj", "gjg"} {
		t.Run(kinds, func(t *testing.T) {
			s := newScene(t)
			var enters, leaves []func() error
			for _, m := range s.team(s.path, kinds) {
				enters, leaves = append(enters, m.enter), append(leaves, m.leave)
			}
			s.inTurn(enters)
			s.inTurn(leaves)
			settles(s, 0, func() int { return s.children(s.path) })
		})
	}
}

func TestDoubleBarrierKeepsARacingTeamTogether(t *testing.T) {
	s := newScene(t)
	const kinds = "gjgj"
	for round := range rounds {
		var arrived, finished atomic.Int32
		pass := func(count *atomic.Int32, step func() error) error {
			count.Add(1)
			err := step()
			if err == nil && int(count.Load()) < len(kinds) {
				err = errors.New("a member passed before all had come")
			}
			return err
		}
		var steps []func() error
		// Curator's members need a new path for each round.
		for _, m := range s.team(fmt.Sprint(s.path, round), kinds) {
			steps = append(steps, func() error {
				if err := pass(&arrived, m.enter); err != nil {
					return err
				}
				return pass(&finished, m.leave)
			})
		}
		s.together(1, steps...)
	}
}
