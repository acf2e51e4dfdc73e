package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/lock"
)

const leases = "/leases"

func semaphore(limit, count int) side {
	return func(s *scene) contender { return s.ours(lock.NewSemaphore(s.c, s.path, limit).Leases(count)) }
}

func curatorSemaphore(limit, count int) side { return theirs(curator, "semaphore", limit, count) }

func TestSemaphoreOfOneWithCuratorsSemaphoreMutex(t *testing.T) {
	testExclusion(t, semaphore(1, 1), theirs(curator, "semaphore-mutex"), leases)
}

func TestLastLeaseGoesToOne(t *testing.T) {
	docent, java := semaphore(3, 1), curatorSemaphore(3, 1)
	s := newScene(t)
	s.holds(docent(s))
	s.holds(java(s))
	s.excludes(docent(s), java(s), s.path+leases)
	s.excludes(java(s), docent(s), s.path+leases)
	s.contend(docent, java)
}

func TestSeveralLeasesAtOnce(t *testing.T) {
	for name, order := range map[string][2]side{
		"docent holds":  {semaphore(3, 2), curatorSemaphore(3, 2)},
		"Curator holds": {curatorSemaphore(3, 2), semaphore(3, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.excludes(order[0](s), order[1](s), s.path+leases)
		})
	}
}

func TestSemaphoresFollowOneSharedLimit(t *testing.T) {
	s := newScene(t)
	limitPath := s.path + "-limit"
	limit := s.open(curator, "shared-count", limitPath, 1)
	docent := func() contender { return s.ours(lock.NewAdjustableSemaphore(s.c, s.path, limitPath, 9)) }
	java := s.open(curator, "adjustable-semaphore", s.path, limitPath).contender()

	s.holds(docent())
	waiter := s.queues(java, s.path+leases)
	require.NoError(t, counter.New32(s.c, limitPath).Set(s.ctx, 2))
	waiter.succeeds()

	waiter = s.queues(docent(), s.path+leases)
	limit.must("set", 3)
	waiter.succeeds()
	assert.False(t, s.gets(docent()))
}
