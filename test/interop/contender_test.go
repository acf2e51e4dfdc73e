package interop

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

// A contender is any library's lock, lease or candidate.
type contender struct {
	acquire, release func() error
	try              func() (bool, error) // nil if it can only wait
}

// A side makes contenders of one library and kind at the scene's path.
type side func(*scene) contender

type locker interface {
	Acquire(context.Context, ...lock.Option) (*framework.Hold, error)
	TryAcquire(context.Context, ...lock.Option) (*framework.Hold, error)
}

func (s *scene) ours(l locker) contender {
	var hold *framework.Hold
	return contender{
		acquire: func() (err error) {
			hold, err = l.Acquire(s.ctx)
			return err
		},
		try: func() (got bool, err error) {
			if hold, err = l.TryAcquire(s.ctx); errors.Is(err, lock.ErrBusy) {
				return false, nil
			}
			return err == nil, err
		},
		release: func() error { return hold.Release() },
	}
}

func (a *actor) contender() contender {
	return contender{
		acquire: func() error { return a.do("acquire") },
		try: func() (bool, error) {
			answer, err := a.ask("try")
			return answer == "true", err
		},
		release: func() error { return a.do("release") },
	}
}

func theirs(library func() (*peer, error), kind string, args ...any) side {
	return func(s *scene) contender {
		return s.open(library, kind, append([]any{s.path}, args...)...).contender()
	}
}

func zkLock(s *scene) contender {
	conn, _, err := zk.Connect([]string{s.servers}, time.Minute, zk.WithLogInfo(false), zk.WithLogger(silent{}))
	require.NoError(s, err)
	s.Cleanup(conn.Close)
	l := zk.NewLock(conn, s.path, zk.WorldACL(zk.PermAll))
	return contender{acquire: l.Lock, release: l.Unlock}
}

type silent struct{}

func (silent) Printf(string, ...any) {}

func (s *scene) holds(c contender) contender {
	s.Helper()
	s.start(c.acquire).succeeds()
	return c
}

func (s *scene) releases(c contender) {
	s.Helper()
	require.NoError(s, c.release())
}

// gets reports whether a try succeeds.
func (s *scene) gets(c contender) bool {
	s.Helper()
	got, err := c.try()
	require.NoError(s, err)
	return got
}

// queues has c acquire, and returns once it has a node in folder and waits there.
func (s *scene) queues(c contender, folder string) call {
	s.Helper()
	before := s.children(folder)
	waiter := s.start(c.acquire)
	settles(s, true, func() bool { return s.children(folder) > before || len(waiter.result) > 0 })
	waiter.waits("another is ahead")
	return waiter
}

// excludes checks that the rival is refused, then waits, and enters on the release.
func (s *scene) excludes(holder, rival contender, folder string) {
	s.Helper()
	s.holds(holder)
	if rival.try != nil {
		before := s.children(folder)
		require.False(s, s.gets(rival), "two hold at once")
		settles(s, before, func() int { return s.children(folder) })
	}
	waiter := s.queues(rival, folder)
	s.releases(holder)
	waiter.succeeds()
	s.releases(rival)
}

// A tally loses additions, and changes under readers, unless a lock guards it.
type tally struct{ value atomic.Int64 }

const (
	rounds = 15
	dwell  = 2 * time.Millisecond // between reading the tally and acting on it
)

func (y *tally) adder(c contender) func() error {
	return y.visitor(c, func(seen int64) error {
		y.value.Store(seen + 1)
		return nil
	})
}

func (y *tally) reader(c contender) func() error {
	return y.visitor(c, func(seen int64) error {
		if y.value.Load() != seen {
			return errors.New("the value changed under a read lock")
		}
		return nil
	})
}

func (y *tally) visitor(c contender, then func(seen int64) error) func() error {
	return func() error {
		if err := c.acquire(); err != nil {
			return err
		}
		seen := y.value.Load()
		time.Sleep(dwell)
		return errors.Join(then(seen), c.release())
	}
}

// contend has two contenders of each side add to one tally.
func (s *scene) contend(sides ...side) {
	s.Helper()
	var y tally
	var steps []func() error
	for _, side := range sides {
		steps = append(steps, y.adder(side(s)), y.adder(side(s)))
	}
	s.together(rounds, steps...)
	assert.EqualValues(s, rounds*len(steps), y.value.Load(), "additions were lost")
}

// testExclusion checks both directions and mixed contention. Waiters have nodes
// at the scene's path, or in the folder below it.
func testExclusion(t *testing.T, docent, other side, folder string) {
	t.Run("docent holds", func(t *testing.T) {
		s := newScene(t)
		s.excludes(docent(s), other(s), s.path+folder)
	})
	t.Run("the peer holds", func(t *testing.T) {
		s := newScene(t)
		s.excludes(other(s), docent(s), s.path+folder)
	})
	t.Run("contention", func(t *testing.T) { newScene(t).contend(docent, other) })
}
