package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/docent-go/docent/bench/internal/cores"
	"github.com/docent-go/docent/bench/internal/delay"
)

// An entrant is a library, under the name that the report gives it.
type entrant string

const (
	ours       entrant = "docent"
	oursOnNoop entrant = "no-op providers"
	oursOnSDK  entrant = "SDK"
	curator    entrant = "Curator"
	driver     entrant = "driver"
	zkLock     entrant = "zk.Lock"
)

// A plan says how long to measure.
type plan struct {
	rounds int
	time   time.Duration // of one trial
	warm   time.Duration // of each common warm-up; zero also skips each row's own
	// The cores that each side keeps to; nil if they share them all.
	serverCores, clientCores cores.Set
}

// A bench holds the processes that all rows share.
type bench struct {
	plan
	dir       string
	proxy     *delay.Proxy
	jvm       *jvm
	libraries map[entrant]library
	sites     map[bool]*site // by whether it is an ensemble
	paths     int
}

func start(ctx context.Context, p plan) (_ *bench, err error) {
	b := &bench{plan: p, sites: map[bool]*site{}}
	if err := b.clientCores.Enter(); err != nil {
		return nil, err
	}
	if b.dir, err = os.MkdirTemp("", "docent-bench-"); err != nil {
		return nil, err
	}
	if b.jvm, err = startJVM(ctx, b.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	if b.proxy, err = delay.Start(ctx, roundTrip); err != nil {
		return nil, errors.Join(err, b.jvm.Close(), os.RemoveAll(b.dir))
	}
	b.libraries = map[entrant]library{
		ours: docentWith(defaults), oursOnNoop: docentWith(noopProviders), oursOnSDK: docentWith(sdkProviders),
		curator: b.jvm, driver: bareDriver, zkLock: bareDriver,
	}
	return b, nil
}

func (b *bench) close() error {
	err := errors.Join(b.jvm.Close(), b.proxy.Close(), os.RemoveAll(b.dir))
	for _, s := range b.sites {
		err = errors.Join(err, s.close())
	}
	return err
}

// site starts and warms the servers when a row first needs them.
func (b *bench) site(ctx context.Context, net network) (*site, error) {
	if s := b.sites[net.ensemble]; s != nil {
		return s, nil
	}
	allowed := b.serverCores
	if net.ensemble {
		// On half of a small machine, three servers would mostly wait for each other.
		allowed = slices.Concat(allowed, b.clientCores)
	}
	if err := allowed.Enter(); err != nil {
		return nil, err
	}
	s, err := startSite(ctx, net.ensemble, b.proxy)
	if err != nil {
		return nil, err
	}
	b.sites[net.ensemble] = s
	if err := b.clientCores.Enter(); err != nil {
		return nil, err
	}
	if b.warm > 0 {
		for _, r := range warmUps {
			if err := b.warmUp(b.stage(ctx, s, r), r.job); err != nil {
				return nil, fmt.Errorf("warm up: %w", err)
			}
		}
	}
	return s, nil
}

func (b *bench) warmUp(s stage, j job) error {
	return withNodes(s, j, func() (err error) {
		for began := time.Now(); err == nil && time.Since(began) < b.warm; {
			_, err = b.trial(s, j, j.subject, s.direct, b.warm)
		}
		return err
	})
}

// withNodes makes the nodes that all of a job's trials share, for the time of fn.
func withNodes(s stage, j job, fn func() error) error {
	if !j.shared {
		return fn()
	}
	err := j.build(s)
	if err == nil {
		err = fn()
	}
	return errors.Join(err, s.clear())
}

func (b *bench) stage(ctx context.Context, s *site, r row) stage {
	b.paths++
	r.spec.Path = fmt.Sprintf("/bench/%02d", b.paths)
	return stage{s, r.spec, ctx}
}

func (b *bench) measure(ctx context.Context, r row) (res result, err error) {
	site, err := b.site(ctx, r.net)
	if err != nil {
		return result{}, err
	}
	s := b.stage(ctx, site, r)
	err = withNodes(s, r.job, func() error {
		res, err = b.takeTurns(s, r)
		return err
	})
	return res, err
}

// takeTurns runs a row's entrants in turn, round after round.
func (b *bench) takeTurns(s stage, r row) (result, error) {
	servers := s.direct
	if r.net.delayed {
		servers = s.delayed
	}
	entrants := append([]entrant{r.job.subject}, r.job.peers...)
	if b.warm > 0 {
		// Without the delay, the same time has many more operations for the compilers.
		quickest := s.direct
		if r.job.arrange != nil {
			quickest = servers
		}
		for _, e := range entrants {
			if _, err := b.trial(s, r.job, e, quickest, b.time); err != nil {
				return result{}, fmt.Errorf("warm up %s: %w", e, err)
			}
		}
	}
	outcomes := map[entrant][]outcome{}
	for round := range min(b.rounds, cmp.Or(r.rounds, b.rounds)) {
		for i := range entrants {
			e := entrants[(round+i)%len(entrants)] // Nobody always goes first.
			o, err := b.trial(s, r.job, e, servers, b.time*time.Duration(r.stretch))
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", e, err)
			}
			outcomes[e] = append(outcomes[e], o)
		}
	}
	return summarize(r, outcomes), nil
}

// An outcome is a sample, with what the benchmark saw from outside.
type outcome struct {
	sample
	units    int
	requests int
	bytes    int64
	allocs   uint64 // in this process
}

// trial has one library do the job once, with new clients, and checks its work.
func (b *bench) trial(s stage, j job, e entrant, servers []string, d time.Duration) (o outcome, err error) {
	if !j.shared {
		defer func(s stage) { err = errors.Join(err, s.clear()) }(s)
		if err := j.build(s); err != nil {
			return o, err
		}
	}
	if j.score == byTime || j.provoke != nil {
		d = 0
	}
	ctx, cancel := context.WithTimeout(s.ctx, d+trialTimeout)
	defer cancel()
	s.ctx, s.Servers = ctx, servers

	pprof.Do(ctx, pprof.Labels("library", string(e)), func(ctx context.Context) {
		var t trial
		if t, err = b.libraries[e].open(ctx, s.spec); err == nil {
			o, err = observe(s, j, t, d)
			err = errors.Join(err, t.close())
		}
	})
	if o.units = len(o.Waits); j.units != nil {
		o.units *= j.units(s.spec)
	}
	if err == nil && j.check != nil {
		// On three servers, ours may not have heard the last of the trial.
		err = errors.Join(s.admin.Sync(ctx, "/"), j.check(s, o.units))
	}
	return o, err
}

func observe(s stage, j job, t trial, d time.Duration) (o outcome, err error) {
	// This also keeps the garbage of earlier trials out of this one.
	heapBefore, heapErr := t.heap()
	var arrangeErr error
	if j.arrange != nil {
		arrangeErr = j.arrange(s)
	}
	requestsBefore, countErr := s.received()
	if err := errors.Join(heapErr, arrangeErr, countErr); err != nil {
		return o, errors.Join(err, s.proxy.Resume())
	}

	allocsBefore := memory().Mallocs
	provoked := make(chan error, 1)
	if j.provoke != nil {
		go func() { provoked <- j.provoke(s) }()
	} else {
		provoked <- nil
	}
	o.sample, err = t.run(d)
	o.allocs = memory().Mallocs - allocsBefore
	err = errors.Join(err, <-provoked)

	requests, countErr := s.received()
	o.requests = requests - requestsBefore - len(s.direct)
	if j.weigh {
		o.bytes, heapErr = t.heap()
		o.bytes -= heapBefore
	}
	return o, errors.Join(err, countErr, heapErr)
}
