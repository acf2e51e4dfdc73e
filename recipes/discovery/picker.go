package discovery

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/recipes/internal/errs"
)

// ErrNoInstance means that a service has no enabled instance.
var ErrNoInstance = errors.New("no enabled instance")

// A Strategy is how a [Provider] chooses.
type Strategy int

// The strategies.
const (
	RoundRobin Strategy = iota // each in turn
	Random                     // any, with equal chances
	Sticky                     // the same one, until it leaves, is disabled or is marked down
)

// An Option changes a [Provider].
type Option func(*config)

type config struct {
	strategy Strategy
	downFor  time.Duration
}

// WithStrategy sets how Pick chooses. The default is [RoundRobin].
func WithStrategy(s Strategy) Option { return func(cfg *config) { cfg.strategy = s } }

// WithDownTime sets how long an instance stays marked down. The default is 30 s.
func WithDownTime(d time.Duration) Option { return func(cfg *config) { cfg.downFor = d } }

func newConfig(opts []Option) (config, error) {
	cfg := config{downFor: 30 * time.Second}
	for _, opt := range opts {
		opt(&cfg)
	}
	switch {
	case cfg.strategy < RoundRobin || cfg.strategy > Sticky:
		return cfg, errs.Invalid("unknown Strategy")
	case cfg.downFor <= 0:
		return cfg, errs.Invalid("the down time must be positive")
	}
	return cfg, nil
}

// A picker does its work when something changes, so that a pick is an index into a slice.
type picker[T any] struct {
	config
	none    error
	choices atomic.Pointer[[]*Instance[T]]
	turn    atomic.Uint64

	mu      sync.Mutex
	enabled []Instance[T]
	down    map[identity]bool
}

// identity tells a restarted instance, which deserves a new chance, from the one that failed.
type identity struct {
	id         string
	registered int64
}

func (in *Instance[T]) identity() identity { return identity{in.ID, millis(in.Registered)} }

func (p *picker[T]) init(cfg config, none error) {
	p.config, p.none, p.down = cfg, none, make(map[identity]bool)
	p.choices.Store(new([]*Instance[T]))
	p.turn.Store(uint64(rand.Uint32())) // Callers that start together should not call one instance together.
}

// Pick chooses an enabled instance, or fails with [ErrNoInstance]. It allocates
// nothing, takes no lock and never waits for the network.
func (p *Provider[T]) Pick() (Instance[T], error) { return p.picker.pick() }

func (p *picker[T]) pick() (Instance[T], error) {
	switch choices := *p.choices.Load(); {
	case len(choices) == 0:
		return Instance[T]{}, p.none
	case p.strategy == RoundRobin:
		return *choices[p.turn.Add(1)%uint64(len(choices))], nil
	default:
		return *choices[rand.IntN(len(choices))], nil
	}
}

// MarkDown has this provider pass over an instance for a while; see
// [WithDownTime]. If all are marked down, Pick chooses among them all, since one
// that failed is a better bet than none.
func (p *Provider[T]) MarkDown(in Instance[T]) { p.picker.markDown(in.identity()) }

func (p *picker[T]) markDown(key identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down[key] {
		p.down[key] = true
		time.AfterFunc(p.downFor, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.down, key)
			p.choose(identity{})
		})
	}
	p.choose(key)
}

func (p *picker[T]) offer(enabled []Instance[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enabled = enabled
	p.choose(identity{})
}

// choose works out what Pick may return. failed has just been marked down, or is zero.
func (p *picker[T]) choose(failed identity) {
	choices := p.except(func(key identity) bool { return p.down[key] })
	if len(choices) == 0 {
		// A sticky caller must not be left with the one that keeps failing.
		choices = p.except(func(key identity) bool { return p.strategy == Sticky && key == failed })
	}
	if len(choices) == 0 {
		choices = p.except(func(identity) bool { return false })
	}
	if p.strategy == Sticky && len(choices) > 0 {
		at := -1
		if last := *p.choices.Load(); len(last) > 0 {
			at = slices.IndexFunc(choices, func(in *Instance[T]) bool { return in.identity() == last[0].identity() })
		}
		if at < 0 {
			at = rand.IntN(len(choices))
		}
		choices = choices[at : at+1]
	}
	p.choices.Store(&choices)
}

func (p *picker[T]) except(skip func(identity) bool) []*Instance[T] {
	choices := make([]*Instance[T], 0, len(p.enabled))
	for i := range p.enabled {
		if in := &p.enabled[i]; !skip(in.identity()) {
			choices = append(choices, in)
		}
	}
	return choices
}
