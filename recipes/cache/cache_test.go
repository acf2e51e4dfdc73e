package cache_test

import (
	"context"
	"fmt"
	"strconv"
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

func TestEventsGiveTheStateThenSyncedThenChanges(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.put("/t", "root")
		r.put("/t/a", "1")
		tree := r.tree("/t")
		assert.Equal(r, 2, tree.Len())
		assert.False(r, tree.Stale())
		events := follow(r.T, tree.Events)
		events.expect("added /t root", "added /t/a 1", "synced")
		r.put("/t/a", "2")
		events.expect("changed /t/a 1>2")

		node, ok := tree.Get("/t/a")
		_, stat, err := r.writer.Get(r.Context(), "/t/a")
		require.NoError(r, err)
		assert.True(r, ok)
		assert.Equal(r, cache.Node[string]{Path: "/t/a", Value: "2", Stat: stat}, node)

		r.delete("/t/a")
		events.expect("removed /t/a 2")
		_, ok = tree.Get("/t/a")
		assert.False(r, ok)
	})
}

func TestHoldsOnlyWhatItsShapeDepthAndFilterAllow(t *testing.T) {
	inBothModes(t, func(r *rig) {
		children, err := cache.OpenChildren(r.Context(), r.client, "/t", codec.String(), r.opts...)
		require.NoError(r, err)
		node, err := cache.OpenNode(r.Context(), r.client, "/t", codec.String(), r.opts...)
		require.NoError(r, err)
		keep := cache.WithFilter(func(path string) bool { return path != "/t/skip" })
		live := r.tree("/t", cache.WithDepth(2), keep)
		for _, path := range []string{"/t/a/b/too-deep", "/t/skip/below", "/tt", "/t/skip", "/t/a/b", "/t/a", "/t"} {
			r.put(path, "v")
		}
		want := map[string]string{"/t": "v", "/t/a": "v", "/t/a/b": "v"}
		r.holds(live, want)
		r.holds(r.tree("/t", cache.WithDepth(2), keep), want)
		r.holds(children, map[string]string{"/t/a": "v", "/t/skip": "v"})
		r.holds(node, map[string]string{"/t": "v"})
		assert.Empty(r, r.link.Requests(zktest.Under("/t/a/b/too-deep")))
		assert.Empty(r, r.link.Requests(zktest.Under("/t/skip/below")))

		r.delete("/t")
		r.holds(children, map[string]string{})
		r.put("/t/again", "v")
		r.holds(children, map[string]string{"/t/again": "v"})
	})
}

func TestCachesTheRootOfANamespaceThatDoesNotExistYet(t *testing.T) {
	inBothModes(t, func(r *rig) {
		tree := r.tree("/", cache.WithDepth(1))
		assert.Zero(r, tree.Len())
		r.put("/app/a/too-deep", "")
		r.put("/app/小王", "1")
		r.holds(tree, map[string]string{"/": "", "/a": "", "/小王": "1"})
	}, framework.WithNamespace("/app"))
}

func TestARequiredRootMustExistAtFirstOnly(t *testing.T) {
	inBothModes(t, func(r *rig) {
		_, err := cache.OpenChildren(r.Context(), r.client, "/t", codec.String(), append(r.opts, cache.WithRequiredRoot())...)
		require.ErrorIs(r, err, framework.ErrNoNode)
		assert.ErrorContains(r, err, "/t")
		r.eventually("no watch is left", func() bool { return r.srv.WatchCount() == 0 })

		r.put("/t", "1")
		tree := r.tree("/t", cache.WithRequiredRoot())
		r.delete("/t")
		r.converges(tree, "/t")
		r.put("/t", "2")
		r.converges(tree, "/t")
	})
}

func TestRefusesBadArguments(t *testing.T) {
	t.Parallel()
	c, text := newRig(t).client, codec.String()
	refused := func(_ *cache.Cache[string], err error) error { return err }
	assert.ErrorIs(t, refused(cache.NewTree(c, "t/", text)), framework.ErrInvalidPath)
	for reason, err := range map[string]error{
		"codec is nil":      refused(cache.NewTree[string](c, "/t", nil)),
		"depth is negative": refused(cache.NewTree(c, "/t", text, cache.WithDepth(-1))),
		"filter is nil":     refused(cache.NewTree(c, "/t", text, cache.WithFilter(nil))),
		"takes a depth":     refused(cache.NewChildren(c, "/t", text, cache.WithDepth(2))),
		"takes no filter":   refused(cache.NewNode(c, "/t", text, cache.WithFilter(func(string) bool { return true }))),
		"no recursive watch": follow(t, func(ctx context.Context) names {
			return cache.WatchChildren(ctx, c, "/t", cache.WithRecursiveWatch())
		}).end(),
	} {
		assert.ErrorIs(t, err, framework.ErrInvalidArgument)
		assert.ErrorContains(t, err, reason)
	}
}

func TestStartsWithoutAServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put("/t/a", "1")
	r.link.Refuse()
	tree, err := cache.NewTree(r.client, "/t", codec.String())
	require.NoError(t, err)
	assert.True(t, tree.Stale())

	r.eventually("suspended", func() bool { return !r.client.State().IsConnected() })
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = cache.OpenTree(brief, r.client, "/t", codec.String())
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorIs(t, err, framework.ErrConnectionLost)
	assert.ErrorIs(t, tree.Wait(brief), context.DeadlineExceeded)

	r.link.Heal()
	require.NoError(t, tree.Wait(t.Context()))
	assert.Equal(t, r.onServer("/t"), values(tree))
}

func TestOutlivesTheContextThatOpenedIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	tree, err := cache.OpenTree(ctx, r.client, "/t", codec.String())
	cancel()
	require.NoError(t, err)
	r.put("/t", "1")
	r.converges(tree, "/t")
}

func TestGetAllocatesNothingAndWaitsForNoReload(t *testing.T) {
	r := newRig(t)
	path := r.fill("/t", 50)(7)
	tree := r.tree("/t")
	reload := r.link.Hold(zktest.Op("multiRead"))
	r.link.Expire()
	reload.Wait()
	assert.True(t, tree.Stale())
	var node cache.Node[string]
	assert.Zero(t, testing.AllocsPerRun(10_000, func() { node, _ = tree.Get(path) }))
	assert.Equal(t, "0", node.Value)
	reload.Release()
}

func TestAChangeCostsOneRoundTrip(t *testing.T) {
	inBothModes(t, func(r *rig) {
		path := r.fill("/t", 50)(7)
		events := follow(r.T, r.tree("/t").Events)
		events.untilSynced()
		r.link.ResetFrames()
		for i := range 3 {
			r.put(path, strconv.Itoa(i+1))
			events.expect(fmt.Sprintf("changed %s %d>%d", path, i, i+1))
		}
		assert.Len(r, r.link.Requests(), 3)
	})
}

func TestLoadsAndBurstsAreReadInBatches(t *testing.T) {
	inBothModes(t, func(r *rig) {
		const count = 5000
		path := r.fill("/t", count)
		tree := r.tree("/t")
		assert.Less(r, len(r.link.Requests()), count/50)
		assert.Len(r, r.link.Requests(zktest.Frame.Lists), 1, "a childless node is not listed")

		r.link.ResetFrames()
		reads := r.link.Hold()
		each(r, r.writer, count, func(i int) framework.Op { return framework.SetOp(path(i), []byte("1")) })
		reads.Release()
		r.converges(tree, "/t")
		assert.Less(r, len(r.link.Requests()), count/20)

		r.link.ResetFrames()
		r.put("/t/new", "1")
		r.converges(tree, "/t")
		assert.LessOrEqual(r, len(r.link.Requests()), 3, "the siblings of a new node are not read")
	})
}

func TestASlowSubscriberGetsChangesMergedByPath(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put("/t/a", "0")
	r.put("/t/dir/child", "0")
	tree := r.tree("/t")
	events := follow(t, tree.Events)
	events.untilSynced()
	for _, step := range []func(){
		func() { r.put("/t/dir", "1") },
		func() { r.put("/t/a", "1") },
		func() { r.put("/t/brief", "1") },
		func() { r.put("/t/a", "2") },
		func() { r.delete("/t/brief") },
		func() { r.delete("/t/dir") },
		func() { r.put("/t/last", "1") },
	} {
		step()
		r.converges(tree, "/t")
	}
	events.expect("changed /t/a 0>2", "removed /t/dir/child 0", "removed /t/dir ", "added /t/last 1")
}

func TestAChildSubscriptionReadsNoDataAndIgnoresIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	events := follow(t, func(ctx context.Context) names { return cache.WatchChildren(ctx, r.client, "/t") })
	events.expect("synced")
	r.put("/t", "")
	events.expect("added /t []")
	r.put("/t/b", "1")
	events.expect("changed /t []>[b]")
	r.put("/t/b", "2")
	r.put("/t", "2")
	r.put("/t/b/below", "2")
	r.link.Expire()
	assert.Equal(t, []string{"stale"}, events.untilSynced())
	r.put("/t/a", "1")
	events.expect("changed /t [b]>[a b]")
	_, err := r.writer.Txn(t.Context(), framework.DeleteOp("/t/b/below"), framework.DeleteOp("/t/b"),
		framework.DeleteOp("/t/a"), framework.DeleteOp("/t"))
	require.NoError(t, err)
	events.expect("removed /t [a b]")
	assert.Empty(t, r.link.Requests(zktest.Op("getData")))
}

func TestASubscriptionEndsWithItsContextOrItsLoop(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unwatched := func() bool { return r.srv.WatchCount() == 0 }
	for _, err := range cache.WatchNode(t.Context(), r.client, "/v", codec.String()) {
		require.NoError(t, err)
		assert.False(t, unwatched())
		break
	}
	r.eventually("break drops the watch", unwatched)

	ctx, cancel := context.WithCancel(t.Context())
	events := follow(t, func(context.Context) events { return cache.WatchNode(ctx, r.client, "/v", codec.String()) })
	events.expect("synced")
	cancel()
	r.eventually("the watch goes though nobody reads", unwatched)
	assert.ErrorIs(t, events.end(), context.Canceled)
}

func TestEndsWithItsOwnCloseOrItsClients(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.put("/t/a", "1")
		for i, want := range []error{cache.ErrClosed, framework.ErrClosed} {
			tree := r.tree("/t")
			events := follow(r.T, tree.Events)
			events.untilSynced()
			if i == 0 {
				require.NoError(r, tree.Close())
			} else {
				require.NoError(r, r.client.Close())
			}
			assert.ErrorIs(r, events.end(), want)
			assert.ErrorIs(r, tree.Wait(r.Context()), want)
			assert.True(r, tree.Stale())
			assert.Equal(r, r.onServer("/t"), values(tree))
			r.eventually("no watch is left", func() bool { return r.srv.WatchCount() == 0 })
		}
		_, err := cache.OpenTree(r.Context(), r.client, "/t", codec.String())
		assert.ErrorIs(r, err, framework.ErrClosed)
	})
}

func TestAnIdleCacheSendsNothing(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := rigOn(t, zktest.NewServer(t, zktest.InMemory()))
		r.fill("/t", 30)
		r.tree("/t")
		r.tree("/missing")
		r.link.ResetFrames()
		time.Sleep(5 * time.Minute)
		assert.Empty(t, r.link.Requests())
	})
}
