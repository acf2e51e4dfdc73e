package zktest

import (
	"context"
	"slices"
	"testing"

	"github.com/docent-go/docent/internal/testserver"
)

// An Ensemble is three real servers. The methods of Server apply to all three.
// Members notice a silent peer after two seconds.
type Ensemble struct {
	*Server
	real    *testserver.Ensemble
	members []*Member
}

// NewEnsemble starts an ensemble, and closes it when the test ends. The test is
// skipped unless DOCENT_TEST_SERVER=real.
func NewEnsemble(t testing.TB, opts ...Option) *Ensemble {
	t.Helper()
	skipWithoutReal(t, append(slices.Clip(opts), Real()))
	e, err := StartEnsemble(opts...)
	if err != nil {
		t.Fatal(err)
	}
	e.serve(t)
	return e
}

// StartEnsemble is NewEnsemble for programs. The caller must Close the ensemble.
func StartEnsemble(opts ...Option) (*Ensemble, error) {
	started, err := startWith(append(slices.Clip(opts), Real()), func(ctx context.Context, cfg config) (*testserver.Ensemble, error) {
		return testserver.StartEnsemble(ctx, cfg.real)
	})
	if err != nil {
		return nil, err
	}
	e := &Ensemble{Server: &Server{backend: &cluster{ensemble: started}}, real: started}
	for i := range testserver.EnsembleSize {
		e.members = append(e.members, &Member{e, i, started.Member(i)})
	}
	return e, nil
}

// Members returns the three members, in the order of Addr.
func (e *Ensemble) Members() []*Member { return slices.Clone(e.members) }

// Leader waits until the members that can form a quorum have one, and returns
// its leader. If they cannot, the test fails and the first member is returned.
func (e *Ensemble) Leader() *Member {
	var leader int
	e.try("find the leader", func(ctx context.Context) (err error) {
		leader, err = e.real.Leader(ctx)
		return err
	})
	return e.members[leader]
}

// Followers returns the two members other than Leader, running or not.
func (e *Ensemble) Followers() []*Member {
	leader := e.Leader()
	return slices.Delete(e.Members(), leader.index, leader.index+1)
}

// Heal undoes Partition and Refuse on every member. Leader waits for them to regroup.
func (e *Ensemble) Heal() { e.real.Heal() }

// MemberOf returns the member that link's client last connected to, or nil.
func (e *Ensemble) MemberOf(link *Link) *Member {
	for _, m := range e.members {
		if m.Addr() == link.proxy.Server() {
			return m
		}
	}
	return nil
}

// A Member is one server of an Ensemble.
type Member struct {
	ensemble *Ensemble
	index    int
	server   *testserver.Server
}

// Addr returns the member's address for clients.
func (m *Member) Addr() string { return m.server.Addr() }

// Stop stops the member as a crash would. It keeps its data.
func (m *Member) Stop() { m.server.Stop() }

// Start undoes Stop. Ensemble.Leader waits until the member has joined its peers.
func (m *Member) Start() { m.ensemble.try("start a member", m.server.Start) }

// Pause freezes the member until Resume, as a long garbage collection would. It needs Unix.
func (m *Member) Pause() { m.ensemble.report("pause a member", m.server.Pause()) }

// Resume undoes Pause.
func (m *Member) Resume() { m.ensemble.report("resume a member", m.server.Resume()) }

// Partition silently cuts the member off from its peers until Ensemble.Heal.
// Clients still reach it.
func (m *Member) Partition() { m.isolate(testserver.Silently) }

// Refuse is like Partition, but closes the member's connections to its peers,
// so that both sides know at once.
func (m *Member) Refuse() { m.isolate(testserver.WithReset) }

func (m *Member) isolate(how testserver.Break) {
	m.ensemble.report("cut a member off", m.ensemble.real.Isolate(m.index, how))
}
