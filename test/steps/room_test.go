package steps

import (
	"context"
	"errors"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
)

// work is what runs under a hold.
type work = func(ctx context.Context, fence framework.Fence) error

// ledger is the node that holders write to.
const ledger = "/ledger"

// A room is what a lock guards. It checks that live holds never overfill it, and
// that the tokens of those who have it alone rise, as do those of their writes.
type room struct {
	run  *run
	size int

	mu      sync.Mutex
	stays   map[*stay]bool
	highest int64
	writes  map[int64]int64 // tokens, by zxid
}

type stay struct {
	fence   framework.Fence
	session int64
	places  int
}

func (r *run) newRoom(size int) *room {
	r.keep(ledger)
	r.rival.ok(errOf(r.rival.Put(r.rival.ctx, ledger, nil)))
	return &room{run: r, size: size, stays: map[*stay]bool{}, writes: map[int64]int64{}}
}

// live is false for a hold that the fault has expired: like an operator, it gives
// no warning, and only the fence stands in the way.
func (m *room) live(s *stay) bool {
	return s.fence.Err() == nil && s.session != m.run.expired.Load()
}

func (m *room) enter(a *actor, fence framework.Fence, places int) (leave func()) {
	s := &stay{fence, a.SessionID(), places}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stays[s] = true
	taken := 0
	for other := range m.stays {
		if m.live(other) {
			taken += other.places
		}
	}
	assert.LessOrEqual(m.run, taken, m.size, "holds overlap as the %s enters", a.name)
	if places == m.size && m.live(s) {
		assert.Greater(m.run, fence.Token(), m.highest, "the token of the %s has not risen", a.name)
		m.highest = fence.Token()
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.stays, s)
	}
}

// work takes so many places, stays long enough for others to queue, and makes a fenced write.
func (m *room) work(a *actor, places int) work {
	return func(ctx context.Context, fence framework.Fence) error {
		defer m.enter(a, fence, places)()
		pause(4)
		stat, err := a.Set(ctx, ledger, nil, fence)
		if errors.Is(err, framework.ErrUnknownOutcome) {
			a.wrote(errors.Join(err, context.Cause(ctx)))
			return nil
		}
		if err == nil && places == m.size {
			m.record(stat.Mzxid, fence.Token())
		}
		return err
	}
}

func (m *room) record(zxid, token int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for otherZxid, other := range m.writes {
		assert.Equal(m.run, otherZxid < zxid, other < token, "token %d wrote at %d, and %d at %d", other, otherZxid, token, zxid)
	}
	m.writes[zxid] = token
}

// lastAlone returns the token of the last holder that had the room to itself.
func (m *room) lastAlone() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.highest
}
