//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// patience bounds every wait. Only work that is stuck takes so long.
const patience = 90 * time.Second

// fencedNode is where all holders write.
const fencedNode = "/fenced"

// A rig is an ensemble and the journal of its clients.
type rig struct {
	*zktest.Ensemble
	t        *testing.T
	journal  *journal
	observer *framework.Client
}

func newRig(t *testing.T, syncLimit time.Duration) *rig {
	t.Parallel()
	e := zktest.NewEnsemble(t, zktest.WithSettings(
		fmt.Sprint("tickTime=", tick.Milliseconds()), fmt.Sprint("syncLimit=", int(syncLimit / *tick))))
	r := &rig{Ensemble: e, t: t, journal: newJournal(), observer: e.Client(t)}
	e.Link(r.observer).StopRecording()
	_, err := r.observer.Put(t.Context(), fencedNode, nil)
	require.NoError(t, err)
	return r
}

// await polls closely, since some faults must follow an event at once.
func (r *rig) await(what string, met func() bool) {
	r.t.Helper()
	for deadline := now() + max(patience, 4**session); !met(); time.Sleep(5 * time.Millisecond) {
		if now() > deadline {
			require.FailNow(r.t, "gave up waiting for "+what)
		}
	}
}

// settle waits until check has nothing to complain of.
func (r *rig) settle(check func() error) {
	r.t.Helper()
	deadline := now() + patience
	for err := check(); err != nil; err = check() {
		if now() > deadline {
			require.FailNow(r.t, err.Error(), r.Tree())
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (r *rig) leader() int { return slices.Index(r.Members(), r.Leader()) }

// after returns one of the two other members, for n of 1 or 2.
func after(member, n int) int { return (member + n) % 3 }

// A cut parts one member from its peers. Its clients still reach it.
type cut struct{ leader, silent bool }

var cuts = []cut{{false, true}, {false, false}, {true, true}, {true, false}}

func (c cut) String() string {
	who, how := "a follower", "with a reset"
	if c.leader {
		who = "the leader"
	}
	if c.silent {
		how = "silently"
	}
	return fmt.Sprintf("cut %s off %s", who, how)
}

// victim picks the member. Which of the followers it is depends on n, 1 or 2.
func (c cut) victim(r *rig, n int) int {
	if c.leader {
		return r.leader()
	}
	return after(r.leader(), n)
}

// during keeps the member cut off while meanwhile runs, and the trapped on its side.
func (c cut) during(r *rig, member int, trapped []*route, meanwhile func()) {
	if c.silent {
		r.Members()[member].Partition()
	} else {
		r.Members()[member].Refuse()
	}
	for _, client := range trapped {
		client.confine(member)
	}
	meanwhile()
	r.Heal()
	for _, client := range trapped {
		client.confine(anywhere)
	}
	r.Leader()
}

// restartInTurn restarts each member once the one before has rejoined.
func (r *rig) restartInTurn() {
	for _, m := range r.Members() {
		m.Stop()
		m.Start()
		r.Leader()
	}
}

// A duel is two processes that take one lock on command.
type duel struct{ holder, rival *process }

func (r *rig) newDuel(lib library) duel {
	return duel{
		r.start(role{Name: string(lib) + " holder", Library: lib}),
		r.start(role{Name: string(lib) + " rival", Library: lib}),
	}
}

// place brings the holder to a member, and the rival to another.
func (d duel) place(member int) {
	d.holder.moveTo(member)
	d.rival.moveTo(after(member, 1))
}

// take has the holder take a new lock, and returns its path.
func (d duel) take() string {
	path := fmt.Sprint("/duels/", lastID.Add(1))
	d.holder.acquire(path)
	d.holder.awaitGrant()
	return path
}

func (d duel) release() {
	d.holder.ask("release")
	d.rival.ask("release")
}
