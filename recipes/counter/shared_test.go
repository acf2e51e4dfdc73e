package counter_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func openCount(t *testing.T, c *framework.Client, seed int32) *counter.Shared[int32] {
	t.Helper()
	count, err := counter.OpenSharedCount(t.Context(), c, path, seed)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, count.Close()) })
	return count
}

func TestASharedCountIsSeededOnceAndFollowed(t *testing.T) {
	srv, c, _ := setUp(t)
	writer, reader := openCount(t, c, 5), openCount(t, srv.Client(t), 9)
	seen, ok := reader.Get()
	require.True(t, ok)
	assert.EqualValues(t, 5, seen.Value)

	require.NoError(t, writer.Set(t.Context(), 6))
	own, _ := writer.Get()
	assert.EqualValues(t, 6, own.Value)
	swapped, err := reader.CompareAndSet(t.Context(), seen, 7)
	require.NoError(t, err)
	assert.False(t, swapped)
	seen, _ = reader.Get()
	swapped, err = reader.CompareAndSet(t.Context(), seen, 8)
	require.NoError(t, err)
	assert.True(t, swapped)

	for event, err := range writer.Events(t.Context()) {
		require.NoError(t, err)
		if event.New.Value == 8 {
			break
		}
	}
	assert.EqualValues(t, 8, get(t, counter.New32(c, path)))
	requireNoMarks(t, srv)
}

func TestSharedUpdatesApplyOnce(t *testing.T) {
	srv, c, _ := setUp(t)
	counts := []*counter.Shared[int32]{openCount(t, c, 0), openCount(t, srv.Client(t), 0)}
	lost := srv.Link(c).LoseNextReply(zktest.Op("setData"))
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			_, err := counts[i%2].Update(t.Context(), func(n int32) (int32, error) { return n + 1, nil })
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	lost.Wait()
	assert.EqualValues(t, 20, get(t, counter.New32(c, path)))
	requireNoMarks(t, srv)
}

func TestASharedCountLeavesAnotherWidthAlone(t *testing.T) {
	_, c, wide := setUp(t)
	count := openCount(t, c, 5)
	_, err := c.Set(t.Context(), path, []byte{0, 0, 0, 0, 0, 0, 0, 7})
	require.NoError(t, err)
	require.ErrorIs(t, count.Set(t.Context(), 1), counter.ErrWidth)
	_, err = counter.OpenSharedCount(t.Context(), c, path, 0)
	require.ErrorIs(t, err, counter.ErrWidth)
	assert.EqualValues(t, 7, get(t, wide))
}

func TestASharedValueWithoutANodeStartsFromItsSeed(t *testing.T) {
	_, c, _ := setUp(t)
	_, err := c.Put(t.Context(), path, nil)
	require.NoError(t, err)
	value, err := counter.OpenShared(t.Context(), c, path, codec.JSON[string](), "seed")
	require.NoError(t, err)
	defer value.Close()
	for event, err := range value.Events(t.Context()) {
		require.NoError(t, err)
		if event.Type == cache.Removed {
			break
		}
		if event.Type == cache.Added {
			assert.Equal(t, "seed", event.New.Value)
			require.NoError(t, c.Delete(t.Context(), path, framework.Recursive()))
		}
	}
	_, ok := value.Get()
	assert.False(t, ok)
	next, err := value.Update(t.Context(), func(old string) (string, error) { return old + "ling", nil })
	require.NoError(t, err)
	assert.Equal(t, "seedling", next)
}
