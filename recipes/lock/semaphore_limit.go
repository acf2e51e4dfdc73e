package lock

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// A limit is how many leases a semaphore has.
type limit struct {
	n       int
	follows bool // the node at path, with n in its absence
	path    string
}

func (l limit) validate() error {
	if l.n < 0 || l.n == 0 && !l.follows {
		return fmt.Errorf("%w: a semaphore cannot have %d leases", framework.ErrInvalidArgument, l.n)
	}
	return nil
}

func (l limit) get(ctx context.Context, c *framework.Client) (int, error) {
	if err := l.validate(); err != nil || !l.follows {
		return l.n, err
	}
	data, _, err := c.Get(ctx, l.path)
	if errs.ExceptMissing(err) != nil {
		return 0, err
	}
	return l.decode(data)
}

func (l limit) decode(data []byte) (int, error) {
	if len(data) == 0 {
		return l.n, nil
	}
	var n int32
	if size, err := binary.Decode(data, binary.BigEndian, &n); err != nil || size != len(data) {
		return 0, fmt.Errorf("the limit at %s has %d bytes, where a 32-bit counter has 4", l.path, len(data))
	}
	return max(int(n), 0), nil
}

// A liveLimit is a limit as one waiting call knows it.
type liveLimit struct {
	source  limit
	watcher *framework.Watcher // nil if the limit is fixed
	wanted  int
	n       int
}

func (l limit) watch(s *framework.Session, wanted int) *liveLimit {
	live := &liveLimit{source: l, wanted: wanted, n: l.n}
	if l.follows {
		live.watcher = s.NewWatcher()
	}
	return live
}

func (l *liveLimit) close() {
	if l.watcher != nil {
		l.watcher.Close()
	}
}

// changed receives a value when refresh may have work.
func (l *liveLimit) changed() <-chan struct{} {
	if l.watcher == nil {
		return nil
	}
	return l.watcher.Ready()
}

// refresh reads the limit again if the server has told of a change.
func (l *liveLimit) refresh(ctx context.Context) (changed bool, err error) {
	if l.watcher == nil || len(l.watcher.Drain()) == 0 {
		return false, nil
	}
	return true, l.read(ctx)
}

// read refuses a call that cannot fit, since it would block all behind it.
func (l *liveLimit) read(ctx context.Context) error {
	if l.watcher != nil {
		data, err := l.fetch(ctx)
		if err != nil {
			return err
		}
		if l.n, err = l.source.decode(data); err != nil {
			return err
		}
	}
	if l.n > 0 && l.wanted > l.n {
		return fmt.Errorf("%w: %d of %d", ErrOverLimit, l.wanted, l.n)
	}
	return nil
}

func (l *liveLimit) fetch(ctx context.Context) ([]byte, error) {
	for {
		data, _, err := l.watcher.Get(ctx, l.source.path)
		if !errors.Is(err, framework.ErrNoNode) {
			return data, err
		}
		if exists, _, err := l.watcher.Exists(ctx, l.source.path); !exists {
			return nil, err
		}
	}
}
