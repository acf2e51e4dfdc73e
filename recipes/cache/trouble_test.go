package cache_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

func TestAValueThatFailsToDecodeKeepsTheLastGoodOne(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.put("/t/n", "never good")
		tree := openTree(r, "/t", codec.JSON[int]())
		events := follow(r.T, tree.Events)
		check := func(path string, value int, ok, failed bool) {
			r.Helper()
			node, found := tree.Get(path)
			assert.Equal(r, []any{value, ok, failed}, []any{node.Value, found, node.Err != nil})
		}
		events.expect("failed /t/n", "synced")
		check("/t", 0, false, false)
		check("/t/n", 0, false, true)
		assert.Equal(r, 2, tree.Len())
		assert.Empty(r, values(tree))

		r.put("/t/n", "1")
		events.expect("added /t/n 1")
		r.put("/t/n", "garbage")
		assert.ErrorContains(r, events.next().Err, "decode /t/n")
		check("/t/n", 1, true, true)
		r.link.Expire()
		assert.Equal(r, []string{"stale"}, events.untilSynced(), "a failure is reported once")
		r.put("/t/n", "2")
		events.expect("changed /t/n 1>2")
		check("/t/n", 2, true, false)

		r.put("/t/n", "")
		events.expect("removed /t/n 2")
		check("/t/n", 0, false, false)

		r.put("/t/n", "3")
		events.expect("added /t/n 3")
		_, err := r.writer.Txn(r.Context(), framework.DeleteOp("/t/n"), framework.CreateOp("/t/n", []byte("another node")))
		require.NoError(r, err)
		events.expect("removed /t/n 3", "failed /t/n")
		check("/t/n", 0, false, true)
	})
}

// hooked is the text codec, which first shows each value to hook.
func hooked(hook func(string)) codec.Codec[string] {
	return codec.New(codec.String().Encode, func(data []byte) (string, error) {
		hook(string(data))
		return string(data), nil
	})
}

func TestAPanicInACodecFailsOneNode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put("/t/bad", "secret")
	tree := openTree(r, "/t", hooked(func(value string) {
		if value == "secret" {
			panic(value)
		}
	}))
	node, ok := tree.Get("/t/bad")
	assert.False(t, ok)
	require.ErrorContains(t, node.Err, "the codec panicked")
	assert.NotContains(t, node.Err.Error(), "secret")
	r.put("/t/bad", "mended")
	r.converges(tree, "/t")
}

func TestAPanicInAFilterEndsOneCache(t *testing.T) {
	inBothModes(t, func(r *rig) {
		broken, other := r.tree("/t", cache.WithFilter(func(string) bool { panic("oops") })), r.tree("/t")
		r.put("/t/a", "1")
		assert.ErrorContains(r, follow(r.T, broken.Events).end(), "the filter panicked")
		assert.True(r, broken.Stale())
		r.converges(other, "/t")
	})
}

func TestStalledUserCodeDelaysNobodyElse(t *testing.T) {
	inBothModes(t, func(r *rig) {
		stalled, release := make(chan struct{}, 4), make(chan struct{})
		defer close(release)
		stall := func(string) {
			stalled <- struct{}{}
			<-release
		}
		inCodec := openTree(r, "/t", hooked(stall))
		r.tree("/t", cache.WithFilter(func(path string) bool { stall(path); return true }))
		healthy := r.tree("/t")
		go func() {
			for _, err := range healthy.Events(r.Context()) {
				if err == nil {
					stall("")
				}
			}
		}()
		events, stuck := follow(r.T, healthy.Events), follow(r.T, inCodec.Events)
		events.expect("synced")
		stuck.expect("synced")
		r.put("/t/a", "1")
		for range 3 {
			<-stalled
		}
		for event, err := range healthy.Events(r.Context()) {
			require.NoError(r, err)
			_, _, err = r.client.Get(r.Context(), "/t/a")
			require.NoError(r, err, "a call from a subscriber, at %v", event.Type)
			break
		}
		r.converges(healthy, "/t")
		r.link.Refuse()
		for events.next().Type != cache.Stale {
		}
		stuck.expect("stale")
		r.link.Heal()
		r.put("/t/a", "2")
		r.converges(healthy, "/t")

		ctx, cancel := context.WithCancel(r.Context())
		go func() { <-stalled; cancel() }()
		_, err := cache.OpenTree(ctx, r.client, "/t", hooked(stall))
		assert.ErrorIs(r, err, context.Canceled)
		assert.NoError(r, inCodec.Close())
		assert.NoError(r, r.client.Close())
	})
}

func TestAClosedCacheStaysAsItWasThoughARoundWasUnderWay(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := rigOn(t, zktest.NewServer(t, zktest.InMemory()))
		path := r.fill("/t", 2)
		resume := make(chan struct{})
		tree := openTree(r, "/t", codec.New(nil, func(data []byte) (string, error) {
			if string(data) == "slow" {
				<-resume
			}
			return string(data), nil
		}))
		// The first stall gathers the next two changes into one round.
		r.put("/t", "slow")
		synctest.Wait()
		r.put(path(0), "slow")
		r.delete(path(1))
		synctest.Wait()
		resume <- struct{}{}
		synctest.Wait()

		require.NoError(t, tree.Close())
		closed := values(tree)
		close(resume)
		synctest.Wait()
		assert.Equal(t, closed, values(tree))
		assert.Len(t, closed, tree.Len())
		_, ok := tree.Get(path(1))
		assert.True(t, ok)
	})
}

func TestAnUnreadableNodeIsReportedAndHidesNothingElse(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.fill("/t", 30)
		want := r.onServer("/t")
		require.NoError(r, r.writer.AddDigestAuth(r.Context(), "ops", "pw"))
		r.put("/t/private/key", "k")
		tree := r.tree("/t")
		assert.Equal(r, want, values(tree))
		node, ok := tree.Get("/t/private")
		assert.False(r, ok)
		assert.ErrorIs(r, node.Err, framework.ErrNoAuth)
		_, err := cache.OpenTree(r.Context(), r.client, "/t/private", codec.String(), cache.WithRequiredRoot())
		assert.ErrorIs(r, err, framework.ErrNoAuth)

		events := follow(r.T, tree.Events)
		assert.Contains(r, events.untilSynced(), "failed /t/private")
		require.NoError(r, r.client.AddDigestAuth(r.Context(), "ops", "pw"))
		assert.ElementsMatch(r, []string{"stale", "added /t/private ", "added /t/private/key k"}, events.untilSynced())
		r.put("/t/private/key", "k2")
		events.expect("changed /t/private/key k>k2")
	})
}

func TestANodeIsCachedOnceItsACLAllows(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := rigOn(t, zktest.NewServer(t, zktest.InMemory()))
		r.put("/t", "1", framework.NodeACL(framework.WorldACL(framework.PermAdmin)))
		events := follow(t, r.tree("/t").Events)
		events.expect("failed /t", "synced")
		r.link.ResetFrames()
		time.Sleep(20 * time.Second)
		assert.Len(t, r.link.Requests(zktest.Op("getData")), 4, "after 1, 3, 7 and 15 seconds")
		_, err := r.writer.SetACL(t.Context(), "/t", []framework.ACL{framework.WorldACL(framework.PermAll)})
		require.NoError(t, err)
		events.expect("added /t 1")
	})
}

func TestWhatIsTooLargeIsReportedAndCostsNoConnection(t *testing.T) {
	const limit = 64 << 10
	inBothModes(t, func(r *rig) {
		path := r.fill("/t", 30)
		r.put("/t/dir/known", "1")
		r.put("/t/big/child", "1")
		r.put("/t/big", strings.Repeat("x", 2*limit))
		tree := r.tree("/t")
		big, ok := tree.Get("/t/big")
		assert.False(r, ok)
		assert.ErrorIs(r, big.Err, framework.ErrTooLarge)
		assert.Len(r, values(tree), 34)

		long := func(i int) string { return fmt.Sprintf("/t/dir/%01000d", i) }
		each(r, r.writer, 100, func(i int) framework.Op { return framework.CreateOp(long(i), nil) })
		fresh := r.tree("/t")
		dir, ok := fresh.Get("/t/dir")
		assert.True(r, ok)
		assert.ErrorIs(r, dir.Err, framework.ErrTooLarge)

		r.put(path(1), "live")
		r.put("/t/dir/known", "live")
		r.eventually("the rest stays live", func() bool {
			return values(fresh)[path(1)] == "live" && values(tree)["/t/dir/known"] == "live"
		})
		for _, frame := range r.link.Frames() {
			require.Equal(r, 1, frame.Conn)
		}

		each(r, r.writer, 100, func(i int) framework.Op { return framework.DeleteOp(long(i)) })
		r.put("/t/big", "small")
		for _, c := range []*cache.Cache[string]{tree, fresh} {
			r.converges(c, "/t")
			r.eventually("the error passes", func() bool { dir, _ = c.Get("/t/dir"); return dir.Err == nil })
		}
	}, framework.WithMaxReplySize(limit))
}
