package cache

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/docent-go/docent/framework"
)

// No watch tells when a node that could not be read has become readable, so the
// engine tries again, at pauses that double.
const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// A need is a part of a node that has to be read, and watched anew.
type need uint8

const (
	needValue need = 1 << iota
	needList
	needAll = needValue | needList
)

// The engine keeps a store equal to the server. A notification only marks a
// node as needing a read, and only reads change the store, so notifications may
// be late, repeated or needless. Only its requests run on other goroutines.
type engine[T any] struct {
	config
	store   *store[T]
	decode  decoder[T]
	log     *slog.Logger
	queue   []*entry[T]
	refused map[*entry[T]]struct{} // to be tried again
	loaded  bool

	session *framework.Session
	watcher *framework.Watcher
	rounds  sync.WaitGroup
	ops     []framework.Op // room for the round that is being fetched
}

func newEngine[T any](cfg config, s *store[T], decode decoder[T], log *slog.Logger) *engine[T] {
	return &engine[T]{config: cfg, store: s, decode: decode, log: log, refused: make(map[*entry[T]]struct{})}
}

// run follows the server for one session.
func (g *engine[T]) run(ctx context.Context, s *framework.Session) error {
	g.session, g.watcher = s, s.NewWatcher()
	g.watcher.Follow()
	in := &inbox{recursive: g.recursive, setStatus: g.store.setStatus, ready: make(chan struct{}, 1), reload: true}
	ctx, cancel := context.WithCancel(ctx)
	filled := make(chan struct{})
	s.Go(func(context.Context) {
		defer close(filled)
		in.fill(ctx, g.watcher)
	})
	err := g.follow(ctx, in)
	if s.Err() == nil {
		cancel() // Otherwise the inbox is about to report the session's end.
	}
	<-filled
	cancel()
	return err
}

func (g *engine[T]) follow(ctx context.Context, in *inbox) error {
	if g.loaded {
		// A new session may be on a server that is behind what the cache has seen.
		if err := g.session.Sync(ctx, g.root); err != nil && !errors.Is(err, framework.ErrReadOnly) {
			return err
		}
	}
	if g.recursive {
		if err := g.watcher.Recursive(ctx, g.root); err != nil {
			return err
		}
	}
	var retry <-chan time.Time
	for pause := firstRetry; ; {
		if err := g.catchUp(ctx, in); err != nil {
			return err
		}
		if len(g.refused) == 0 {
			retry, pause = nil, firstRetry
		} else if retry == nil {
			retry, pause = time.After(pause), min(2*pause, lastRetry)
		}
		select {
		case <-in.ready:
		case <-retry:
			retry = nil
			for e := range g.refused {
				g.mark(e, needAll)
			}
			clear(g.refused)
		case <-g.session.Done():
			return g.session.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// catchUp deals with the notifications so far. Later ones wait for the next
// call, so that a load ends however busy the tree is.
func (g *engine[T]) catchUp(ctx context.Context, in *inbox) error {
	events, reload := in.take()
	if reload {
		// The queue starts afresh, so that parents come before their children.
		g.queue = nil
		g.store.walk(g.store.root, func(e *entry[T]) {
			e.queued = false
			g.mark(e, needAll)
		})
	}
	for _, event := range events {
		if err := g.notice(event); err != nil {
			return err
		}
	}
	if err := g.drain(ctx); err != nil {
		return err
	}
	if g.requireRoot && !g.loaded {
		if err := g.checkRoot(); err != nil {
			return err
		}
	}
	g.loaded = true
	in.done()
	return nil
}

func (g *engine[T]) checkRoot() error {
	r := g.store.root.record.Load()
	if r == nil {
		return framework.ErrNoNode
	}
	if f := r.faults(); f.value != nil && f.rejected == 0 {
		return f.value
	}
	return r.faults().list
}

// notice marks what a notification puts in doubt.
func (g *engine[T]) notice(event framework.Event) (err error) {
	e, needs := g.store.entries.get(event.Path), needAll
	switch {
	case g.shape == childNames:
	case e == nil && g.recursive && event.Type != framework.NodeDeleted:
		if e, err = g.discover(event.Path); e != nil && event.Type == framework.NodeCreated {
			e.needs &^= needList // Its children will announce themselves.
		}
		return err
	case event.Type == framework.DataChanged:
		needs = needValue
	case event.Type == framework.ChildrenChanged:
		needs = needList
	}
	if e != nil {
		g.mark(e, needs)
	}
	return nil
}

// discover returns the entry for a path below the root, unless that is left
// out. It adds missing ancestors: the server does not announce an unreadable one.
func (g *engine[T]) discover(path string) (*entry[T], error) {
	if e := g.store.entries.get(path); e != nil || g.level(path) > g.depth {
		return e, nil
	}
	above, _ := framework.Split(path)
	parent, err := g.discover(above)
	if parent == nil {
		return nil, err
	}
	return g.adopt(parent, path)
}

// adopt adds an entry and has it read, unless the filter leaves it out.
func (g *engine[T]) adopt(parent *entry[T], path string) (e *entry[T], err error) {
	defer g.contain("filter", path, &err)
	if g.keep == nil || g.keep(path) {
		e = g.store.link(parent, path)
		g.mark(e, needAll)
	}
	return e, nil
}

// mark queues the reads among needs that apply to e.
func (g *engine[T]) mark(e *entry[T], needs need) {
	if g.level(e.path) >= g.depth {
		needs &^= needList
	}
	if g.shape == children && e == g.store.root {
		needs = needList
	}
	if e.needs |= needs; e.needs != 0 && !e.queued {
		e.queued = true
		g.queue = append(g.queue, e)
	}
}

// level is how far path lies below the root.
func (g *engine[T]) level(path string) int {
	if len(path) == len(g.root) {
		return 0
	}
	return 1 + strings.Count(path[len(g.root)+1:], "/")
}
