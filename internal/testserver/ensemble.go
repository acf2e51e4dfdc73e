package testserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// EnsembleSize is the number of members in an Ensemble.
const EnsembleSize = 3

// EnsembleConfig describes an ensemble. Members notice a silent peer after 20
// ticks, unless Settings gives another syncLimit.
type EnsembleConfig struct {
	Config
	// ReadOnly lets a member without a quorum serve clients that accept read-only mode.
	ReadOnly bool
	// Reconfig lets a SuperUser change the membership. Members then tell each
	// other their true addresses, so they cannot be cut off from each other.
	Reconfig bool
}

// An Ensemble is three servers, numbered from 0. A member's server id is one more.
type Ensemble struct {
	members []*Server
	peers   []peerPorts
	relays  []*relay // none with Reconfig
}

type peerPorts struct{ quorum, election Port }

// StartEnsemble starts an ensemble and waits until every member serves. Close it.
func StartEnsemble(ctx context.Context, cfg EnsembleConfig) (*Ensemble, error) {
	if cfg.ReadOnly {
		cfg.JVMFlags = slices.Concat([]string{"-Dreadonlymode.enabled=true"}, cfg.JVMFlags)
		cfg.Settings = slices.Concat([]string{"localSessionsEnabled=true", "localSessionsUpgradingEnabled=true"}, cfg.Settings)
	}
	if cfg.Reconfig {
		cfg.Settings = slices.Concat([]string{"reconfigEnabled=true", "standaloneEnabled=false"}, cfg.Settings)
	}
	return withFreshPorts(func() (*Ensemble, error) {
		e := new(Ensemble)
		err := e.build(ctx, cfg)
		if err == nil {
			err = e.Start(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		return e, nil
	})
}

func (e *Ensemble) build(ctx context.Context, cfg EnsembleConfig) error {
	for range EnsembleSize {
		s, err := newServer(ctx, cfg.Config)
		if err != nil {
			return err
		}
		e.members = append(e.members, s)
		quorum, err1 := s.reserve(ctx)
		election, err2 := s.reserve(ctx)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		e.peers = append(e.peers, peerPorts{quorum, election})
	}
	if !cfg.Reconfig {
		if err := e.startRelays(); err != nil {
			return err
		}
	}
	for i, s := range e.members {
		settings := []string{"initLimit=100", "syncLimit=20"}
		for j := range e.members {
			settings = append(settings, e.memberLine(i, j))
		}
		if err := s.configure(quorumMain, settings, map[string][]byte{"data/myid": fmt.Append(nil, i+1)}); err != nil {
			return err
		}
	}
	return nil
}

// memberLine says where member from finds member to.
func (e *Ensemble) memberLine(from, to int) string {
	quorum, election := e.peers[to].quorum.Addr(), e.peers[to].election.Addr()
	if r := e.relay(from, to); r != nil {
		quorum, election = r.quorum, r.election
	}
	_, electionPort, _ := strings.Cut(election, ":")
	return fmt.Sprintf("server.%d=%s:%s:participant;%s", to+1, quorum, electionPort, e.members[to].Addr())
}

// MemberLine returns member i as a reconfig request names it.
func (e *Ensemble) MemberLine(i int) string { return e.memberLine(i, i) }

// Member returns member i, to stop, start, pause or question.
func (e *Ensemble) Member(i int) *Server { return e.members[i] }

// Addrs returns the members' addresses for clients, in order.
func (e *Ensemble) Addrs() []string {
	var addrs []string
	for _, s := range e.members {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// Start starts the members that are stopped, and waits as Leader does.
func (e *Ensemble) Start(ctx context.Context) error {
	for _, s := range e.members {
		if err := s.launch(); err != nil {
			return fmt.Errorf("start ZooKeeper: %w", err)
		}
	}
	for _, s := range e.members {
		if err := s.awaitStart(ctx); err != nil {
			return err
		}
	}
	_, err := e.Leader(ctx)
	return err
}

// Stop stops every member.
func (e *Ensemble) Stop() {
	for _, s := range e.members {
		s.Stop()
	}
}

// Quorum returns the members that run and can reach another that does.
func (e *Ensemble) Quorum() []int {
	var quorum []int
	for i, s := range e.members {
		for j, peer := range e.members {
			if i != j && s.Running() && peer.Running() && e.connected(i, j) {
				quorum = append(quorum, i)
				break
			}
		}
	}
	return quorum
}

// Leader waits until one member of the Quorum leads and those that can reach it
// follow, and returns it. A leader that is cut off does not count, though it
// may not know yet.
func (e *Ensemble) Leader(ctx context.Context) (int, error) {
	var leader int
	modes := make([]Mode, EnsembleSize)
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		quorum := e.Quorum()
		if len(quorum) == 0 {
			return false, errors.New("no two running members can reach each other")
		}
		clear(modes)
		for _, i := range quorum {
			modes[i], _ = e.members[i].Mode(ctx)
		}
		leader = slices.Index(modes, Leader)
		return leader >= 0 && !slices.ContainsFunc(quorum, func(i int) bool {
			return i != leader && e.connected(i, leader) && modes[i] != Follower
		}), nil
	})
	if err != nil {
		return 0, fmt.Errorf("wait for a leader among %q: %w", modes, err)
	}
	return leader, nil
}

// Close stops the ensemble for good and removes its files.
func (e *Ensemble) Close() error {
	var errs []error
	for _, s := range e.members {
		errs = append(errs, s.Close())
	}
	for _, r := range e.relays {
		r.link.Close()
	}
	return errors.Join(errs...)
}
