//go:build linux

package chaos

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

// A tenure is a lock of either Go library.
type tenure struct {
	told    <-chan struct{}
	token   int64
	write   func(o *op) error
	release func() error
}

type acquirer func(ctx context.Context, path string) (tenure, error)

// contend takes and gives up a lock on command, and sends nothing of its own in
// between. Even a lost lock is kept until then, so only expiry can let a rival in.
func contend(r role) error {
	connect := docentMutex
	if r.Library == zkLock {
		connect = driverLock
	}
	acquire, disconnect, err := connect(r)
	if err != nil {
		return err
	}
	defer disconnect()
	release := func() {}
	return obey(func(command, path string) reply {
		release()
		if command == "acquire" {
			ctx, cancel := context.WithCancel(context.Background())
			var holding sync.WaitGroup
			holding.Go(func() { expect("duel", keep(ctx, acquire, path)) })
			release = func() { cancel(); holding.Wait() }
		}
		return reply{}
	})
}

func keep(ctx context.Context, acquire acquirer, path string) error {
	t, err := acquire(ctx, path)
	if err != nil {
		return err
	}
	h := hold{Lock: path, Token: t.token}
	h.grant()
	select {
	case <-t.told:
		h.end(true)
	case <-ctx.Done():
		h.end(false)
	}
	perform(op{Workload: "duel", Verb: verbFenced, Hold: h.ID}, t.write)
	<-ctx.Done()
	h.release()
	return t.release()
}

func docentMutex(r role) (acquirer, func(), error) {
	c, err := framework.Connect(context.Background(), r.Servers, framework.WithSessionTimeout(r.Session))
	return func(ctx context.Context, path string) (tenure, error) {
		h, err := lock.NewMutex(c, path).Acquire(ctx)
		if err != nil {
			return tenure{}, err
		}
		return tenure{h.Context().Done(), h.Fence().Token(), fencedWrite(context.Background(), c, h.Fence()), h.Release}, nil
	}, func() { _ = c.Close() }, err
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// driverLock is zk.Lock at its most careful. It has no way to tell of a loss, so
// any disconnection counts as one. It has no fence either.
func driverLock(r role) (acquirer, func(), error) {
	var tell atomic.Pointer[context.CancelFunc]
	conn, _, err := zk.Connect(strings.Split(r.Servers, ","), r.Session, zk.WithLogger(quiet{}), zk.WithEventCallback(func(e zk.Event) {
		if cancel := tell.Load(); cancel != nil && e.State == zk.StateDisconnected {
			(*cancel)()
		}
	}))
	write := func(o *op) error {
		stat, err := untilConnected(func() (*zk.Stat, error) { return conn.Set(fencedNode, nil, -1) })
		if err == nil {
			o.Result = stat.Mzxid
		}
		return err
	}
	return func(_ context.Context, path string) (tenure, error) {
		l := zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
		if _, err := untilConnected(func() (*zk.Stat, error) { return nil, l.Lock() }); err != nil {
			return tenure{}, err
		}
		told, cancel := context.WithCancel(context.Background())
		tell.Store(&cancel)
		return tenure{told: told.Done(), write: write, release: func() error {
			_ = l.Unlock() // Its node may have gone with its session.
			return nil
		}}, nil
	}, conn.Close, err
}

func untilConnected(call func() (*zk.Stat, error)) (*zk.Stat, error) {
	for {
		stat, err := call()
		if !errors.Is(err, zk.ErrConnectionClosed) && !errors.Is(err, zk.ErrNoServer) && !errors.Is(err, zk.ErrSessionExpired) {
			return stat, err
		}
	}
}
