package interop

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/lock"
)

func TestCuratorRevokesOurHold(t *testing.T) {
	for name, opts := range map[string][]lock.Option{"plain": nil, "beside kazoo": {lock.BesideKazoo()}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			m, java := lock.NewMutex(s.c, s.path, opts...), s.open(curator, "mutex", s.path)
			hold, err := m.Acquire(s.ctx)
			require.NoError(t, err)
			ctx, stop := m.Revocable(s.ctx, hold.Fence())
			defer stop()
			asked := s.start(func() error {
				<-ctx.Done()
				return nil
			})
			asked.waits("nobody has asked")

			java.must("revoke")
			asked.succeeds()
			require.ErrorIs(t, context.Cause(ctx), lock.ErrRevoked)
			assert.False(t, s.gets(java.contender()), "a request alone frees nothing")
			require.NoError(t, hold.Release())
			java.must("acquire")
		})
	}
}

func TestWeRevokeCuratorsHold(t *testing.T) {
	s := newScene(t)
	m, java := lock.NewMutex(s.c, s.path), s.open(curator, "mutex", s.path)
	java.must("make-revocable")
	java.must("acquire")
	asked := s.start(func() error { return java.do("await-revocation") })
	asked.waits("nobody has asked")
	waiter := s.queues(s.ours(m), s.path)

	holders, err := m.Revoke(s.ctx)
	require.NoError(t, err)
	assert.Equal(t, 1, holders)
	asked.succeeds()
	waiter.waits("a request alone frees nothing")
	java.must("release")
	waiter.succeeds()
}
