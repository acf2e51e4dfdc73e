package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func mutex(opts ...lock.Option) side {
	return func(s *scene) contender { return s.ours(lock.NewMutex(s.c, s.path, opts...)) }
}

var (
	curatorMutex = theirs(curator, "mutex")
	kazooLock    = theirs(kazoo, "lock")
	// kazoo's Lock with extra_lock_patterns, which can be told of Curator's names.
	kazooLockWithPattern = theirs(kazoo, "lock", "-lock-")
)

func TestMutexWithCurator(t *testing.T) { testExclusion(t, mutex(), curatorMutex, "") }

func TestMutexWithZKLock(t *testing.T) { testExclusion(t, mutex(), zkLock, "") }

func TestReentrantWithCurator(t *testing.T) {
	s := newScene(t)
	r, owner, java := lock.NewReentrant(s.c, s.path), lock.NewOwner("test"), curatorMutex(s)
	for range 2 {
		_, err := r.Acquire(s.ctx, owner)
		require.NoError(t, err)
	}
	waiter := s.queues(java, s.path)
	require.NoError(t, r.Release(owner))
	waiter.waits("one hold is left")
	require.NoError(t, r.Release(owner))
	waiter.succeeds()
}

func TestMultiWithCuratorsSortedMultiLock(t *testing.T) {
	testExclusion(t,
		func(s *scene) contender { return s.ours(lock.NewMulti(s.c, []string{s.path + "2", s.path})) },
		func(s *scene) contender { return theirs(curator, "multi-lock", s.path+"2")(s) }, "")
}

func TestMutexBesideKazoo(t *testing.T) {
	// The second node is for kazoo, and must not upset the others.
	for name, other := range map[string]side{"kazoo": kazooLock, "Curator": curatorMutex, "zk.Lock": zkLock, "plain": mutex()} {
		t.Run(name, func(t *testing.T) { testExclusion(t, mutex(lock.BesideKazoo()), other, "") })
	}
}

func TestPlainMutexWithKazooGivenOurPattern(t *testing.T) {
	testExclusion(t, func(s *scene) contender {
		_, err := s.c.Put(s.ctx, s.path, nil) // kazoo needs a folder that stays.
		require.NoError(s, err)
		return mutex()(s)
	}, kazooLockWithPattern, "")
}

func TestThreeLibrariesEnterInOrderOfArrival(t *testing.T) {
	s := newScene(t)
	holder := s.holds(mutex()(s))
	var line []contender
	var waiters []call
	for _, side := range []side{curatorMutex, zkLock, mutex(), zkLock, curatorMutex, mutex()} {
		c := side(s)
		line, waiters = append(line, c), append(waiters, s.queues(c, s.path))
	}
	for i, next := range line {
		s.releases(holder)
		waiters[i].succeeds()
		for _, later := range waiters[i+1:] {
			require.Empty(t, later.result, "a later waiter entered with number %d", i)
		}
		holder = next
	}
	s.releases(holder)
}

func TestPlainMutexWaitsForKazoo(t *testing.T) {
	s := newScene(t)
	s.excludes(kazooLock(s), mutex()(s), s.path)
}

func TestLimitKazooDoesNotSeeAPlainMutex(t *testing.T) {
	s := newScene(t)
	s.holds(mutex()(s))
	assert.True(t, s.gets(kazooLock(s)))
}

func TestLimitKazooAndTheOtherLibrariesMissEachOther(t *testing.T) {
	for name, order := range map[string][2]side{
		"Curator holds": {curatorMutex, kazooLock}, "zk.Lock holds": {zkLock, kazooLock}, "kazoo holds": {kazooLock, curatorMutex},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.holds(order[0](s))
			assert.True(t, s.gets(order[1](s)))
		})
	}
}

// usedOnce returns a kazoo lock that has been held in a folder that docent made.
// kazoo makes sure of its folder only the first time.
func (s *scene) usedOnce(docent side) contender {
	ours, theirs := docent(s), kazooLockWithPattern(s)
	s.excludes(ours, theirs, s.path)
	return theirs
}

func TestBesideKazooKeepsTheFolderForAReusedLock(t *testing.T) {
	s := newScene(t)
	reused := s.usedOnce(mutex(lock.BesideKazoo()))

	// Once a younger container is gone, a sweep has passed the lock's folder too.
	marker, err := s.c.Create(s.ctx, s.path+"-swept/child", nil, framework.ContainerParents())
	require.NoError(t, err)
	require.NoError(t, s.c.Delete(s.ctx, marker))
	settles(s, false, func() bool { return s.exists(s.path + "-swept") })

	assert.True(t, s.gets(reused))
}

func TestLimitTheFolderVanishesUnderAReusedKazooLock(t *testing.T) {
	s := newScene(t)
	reused := s.usedOnce(mutex())
	settles(s, false, func() bool { return s.exists(s.path) })
	assert.ErrorContains(t, reused.acquire(), "NoNodeError")
}
