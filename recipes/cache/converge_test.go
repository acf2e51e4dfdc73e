package cache_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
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

// mirror rebuilds a tree from its events, and checks that they make sense.
func mirror(r *rig, tree *cache.Cache[string], root string) (state func() map[string]string) {
	var mu sync.Mutex
	seen := map[string]string{}
	apply := func(e cache.Event[string]) {
		mu.Lock()
		defer mu.Unlock()
		old, had := seen[e.Path]
		switch e.Type {
		case cache.Added:
			parent, _ := framework.Split(e.Path)
			_, hasParent := seen[parent]
			assert.True(r, !had && (hasParent || e.Path == root), line(e))
			seen[e.Path] = e.New.Value
		case cache.Changed:
			assert.True(r, had && old == e.Old.Value, line(e))
			seen[e.Path] = e.New.Value
		case cache.Removed:
			assert.True(r, had && old == e.Old.Value, line(e))
			delete(seen, e.Path)
			for path := range seen {
				parent, _ := framework.Split(path)
				assert.NotEqual(r, e.Path, parent, "removed before its child")
			}
		case cache.Failed:
			assert.NoError(r, e.Err)
		}
	}
	var subscriber sync.WaitGroup
	subscriber.Go(func() {
		for event, err := range tree.Events(r.Context()) {
			if err == nil {
				apply(event)
			}
		}
	})
	r.Cleanup(subscriber.Wait)
	return func() map[string]string {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(seen)
	}
}

// disturb makes one random write under /t, or breaks the link.
func disturb(r *rig, random *rand.Rand, value string) {
	path := "/t"
	for range random.IntN(4) {
		path += "/" + strconv.Itoa(random.IntN(4))
	}
	var err error
	switch ctx, n := r.Context(), random.IntN(100); {
	case n < 50:
		r.put(path, value)
	case n < 65 && path != "/t", n == 65:
		err = r.writer.Delete(ctx, path, framework.Recursive())
	case n < 78:
		_, err = r.writer.Txn(ctx, framework.DeleteOp(path), framework.CreateOp(path, []byte(value)), framework.CreateOp(path+"/0", nil))
	case n < 86: // Enough at once to be read in batches.
		ops := make([]framework.Op, 24)
		for i := range ops {
			ops[i] = framework.CreateOp(path+"/"+strconv.Itoa(10+i), []byte(value))
		}
		_, err = r.writer.Txn(ctx, ops...)
	case n < 91:
		r.link.Cut()
	case n < 94:
		r.link.LoseNextReply(zktest.Op("multiRead", "setWatches", "addWatch"))
	case n < 96:
		r.link.Expire()
	default:
		_, err = r.client.Session(ctx)
	}
	if !errors.Is(err, framework.ErrNoNode) && !errors.Is(err, framework.ErrNotEmpty) && !errors.Is(err, framework.ErrNodeExists) {
		require.NoError(r, err)
	}
}

func TestEqualsTheServerAfterRandomWritesCutsAndExpiries(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inBothModes(t, func(r *rig) {
				if seed%2 == 1 {
					r.opts = append(r.opts, cache.WithTinyRounds())
				}
				tree := r.tree("/t")
				seen := mirror(r, tree, "/t")
				random := rand.New(rand.NewPCG(seed, 0))
				for step := range 240 {
					disturb(r, random, strconv.Itoa(step))
					if step%30 == 29 {
						want := r.onServer("/t")
						r.holds(tree, want)
						r.eventually("the events add up to the tree", func() bool { return maps.Equal(want, seen()) })
					}
				}
			})
		})
	}
}

func TestSeesWritesBetweenABatchedReadAndItsWatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path := r.fill("/t", 100)
	arming := r.link.Hold(zktest.Op("setWatches"))
	tree, err := cache.NewTree(r.client, "/t", codec.String())
	require.NoError(t, err)
	arming.Wait()
	r.put(path(1), "changed")
	r.put(path(2)+"/child", "new")
	r.delete(path(3))
	arming.Release()
	r.converges(tree, "/t")
}

func TestSeesAWriteBetweenTwoBatchesOfOneLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path := r.fill("/t", 1000)
	var replied sync.Once
	answered := make(chan struct{})
	r.link.OnFrame(func(f zktest.Frame) zktest.Action {
		if f.Kind == zktest.Reply && f.Op == "multiRead" {
			replied.Do(func() {
				// No later batch is sent until a reply has passed.
				_, err := r.writer.Set(r.Context(), f.Steps[0].Path, []byte("changed"))
				assert.NoError(t, err)
				close(answered)
			})
		}
		return zktest.Pass
	})
	tree := r.tree("/t")
	<-answered
	r.converges(tree, "/t")
	r.put(path(999), "last")
	r.converges(tree, "/t")
}

// A large load reads one round while it applies and watches the one before.
func TestWatchesEveryNodeOfALargeTreeThatChangesDuringItsLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const folders, size = 100, 100
	folder := r.fill("/t", folders)
	for i := range folders {
		r.fill(folder(i), size)
	}
	var mu sync.Mutex
	random, left := rand.New(rand.NewPCG(1, 0)), 120
	r.link.OnFrame(func(f zktest.Frame) zktest.Action {
		mu.Lock()
		defer mu.Unlock()
		if f.Kind != zktest.Reply || f.Op != "multiRead" || left == 0 {
			return zktest.Pass
		}
		dir := folder(random.IntN(folders))
		switch left--; left % 3 {
		case 0:
			r.put(f.Steps[0].Path, strconv.Itoa(left))
		case 1:
			r.put(f.Steps[0].Path+"/child", "")
		default:
			r.delete(dir)
			r.fill(dir, size/2)
		}
		return zktest.Pass
	})
	tree := r.tree("/t")
	mu.Lock()
	assert.Less(t, left, 80)
	left = 0
	mu.Unlock()
	r.converges(tree, "/t")

	paths := slices.Collect(maps.Keys(values(tree)))
	each(t, r.writer, len(paths), func(i int) framework.Op { return framework.SetOp(paths[i], []byte("again")) })
	r.converges(tree, "/t")
	each(t, r.writer, len(paths), func(i int) framework.Op { return framework.CreateOp(paths[i]+"/last", nil) })
	r.converges(tree, "/t")
	r.delete("/t")
	r.converges(tree, "/t")
	r.eventually("only the root is watched", func() bool { return r.srv.WatchCount() == 1 })
}

func TestLoadsEveryNodeThoughTheSessionEndsBetweenRounds(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.fill("/t", 5000)
		batch := r.link.Hold(zktest.Op("multiRead"))
		tree, err := cache.NewTree(r.client, "/t", codec.String(), r.opts...)
		require.NoError(r, err)
		batch.Wait()
		r.link.Expire()
		batch.Release()
		require.NoError(r, tree.Wait(r.Context()))
		assert.Equal(r, 5001, tree.Len())
	})
}

func TestCatchesUpWhenTheLinkBreaksAgainWhileWatchesAreRestored(t *testing.T) {
	inBothModes(t, func(r *rig) {
		path := r.fill("/t", 40)
		tree := r.tree("/t")
		r.link.Refuse()
		r.put(path(1), "during the outage")
		again := r.link.LoseNextReply(zktest.Op("setWatches", "addWatch"))
		r.link.Heal()
		again.Wait()
		r.put(path(2), "after the second cut")
		r.delete(path(3))
		r.converges(tree, "/t")
		r.put(path(4), "still live")
		r.converges(tree, "/t")
	})
}

func TestRestoresOverAMegabyteOfWatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const count = 1200
	dir := fmt.Sprintf("/%01000d", 0)
	path := r.fill(dir, count)
	tree := r.tree(dir)
	r.link.Refuse()
	r.eventually("stale", tree.Stale)
	r.link.Heal()
	r.converges(tree, dir)
	each(t, r.writer, count, func(i int) framework.Op { return framework.SetOp(path(i), []byte("1")) })
	r.converges(tree, dir)
}

func TestReportsOnlyTheDifferenceAfterAnOutage(t *testing.T) {
	for name, expire := range map[string]bool{"same session": false, "new session": true} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(r *rig) {
				path := r.fill("/t", 30)
				tree := r.tree("/t")
				events := follow(r.T, tree.Events)
				require.Len(r, events.untilSynced(), 31)

				r.link.Refuse()
				events.expect("stale")
				if expire {
					r.link.Expire()
				}
				r.put(path(1), "1")
				r.put("/t/new", "n")
				r.delete(path(2))
				assert.True(r, tree.Stale())
				assert.Len(r, values(tree), 31, "the last state is served meanwhile")
				r.link.Heal()
				assert.ElementsMatch(r, []string{"changed " + path(1) + " 0>1", "added /t/new n", "removed " + path(2) + " 0"}, events.untilSynced())
				assert.NoError(r, tree.Wait(r.Context()))
			})
		})
	}
}

func TestFollowsAValueOntoAReplacedServer(t *testing.T) {
	t.Parallel()
	first, second := newRig(t), newRig(t)
	first.put("/v", "old")
	second.put("/v", "new")
	c, move := movable(t, first.srv, second.srv)
	events := follow(t, func(ctx context.Context) events { return cache.WatchNode(ctx, c, "/v", codec.String()) })
	events.expect("added /v old", "synced")
	move()
	assert.Equal(t, []string{"stale", "changed /v old>new"}, events.untilSynced())
	second.put("/v", "newest")
	events.expect("changed /v new>newest")
}

func TestReportsTheRemovalAndReturnOfItsAncestorsAndNeverWrites(t *testing.T) {
	inBothModes(t, func(r *rig) {
		events := follow(r.T, r.tree("/a/b/c").Events)
		events.expect("synced")
		for range 2 {
			r.put("/a/b/c", "c")
			events.expect("added /a/b/c c")
			r.put("/a/b/c/d", "d")
			events.expect("added /a/b/c/d d")
			r.delete("/a")
			events.expect("removed /a/b/c/d d", "removed /a/b/c c")
		}
		assert.Empty(r, r.link.Requests(zktest.Frame.Writes))
		assert.Empty(r, r.srv.Paths())
	})
}

// Before 3.9 a server keeps one kind of watch for each path and connection.
func TestRecursiveAndOneShotCachesShareAPath(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"recursive first", "one-shot first"} {
		for closed := range 2 {
			t.Run(fmt.Sprint(order, ", close ", closed), func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				path := r.fill("/t", 20)
				modes := [][]cache.Option{{cache.WithRecursiveWatch()}, nil}
				if order == "one-shot first" {
					modes[0], modes[1] = modes[1], modes[0]
				}
				trees := []*cache.Cache[string]{r.tree("/t", modes[0]...), r.tree("/t", modes[1]...)}
				step := 0
				write := func() {
					for _, target := range []string{"/t", "/t", "/t/x", path(1), "/t/y/z"} {
						step++
						r.put(target, strconv.Itoa(step))
						for _, tree := range trees {
							r.converges(tree, "/t")
						}
					}
					r.delete("/t/x")
				}
				write()
				r.link.Cut()
				write()
				r.link.Expire()
				write()
				require.NoError(t, trees[closed].Close())
				trees = trees[1-closed:][:1]
				write()
				r.delete("/t")
				r.converges(trees[0], "/t")
				write()
			})
		}
	}
}

func TestATreeAboveManyRecursiveCachesComesToRest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := rigOn(t, zktest.NewServer(t, zktest.InMemory()))
		path := r.fill("/t", 40)
		for i := range 40 {
			r.tree(path(i), cache.WithRecursiveWatch())
		}
		r.link.Delay(time.Millisecond)
		tree := r.tree("/t")
		time.Sleep(100 * time.Millisecond)
		r.link.ResetFrames()
		time.Sleep(100 * time.Millisecond)
		assert.Zero(t, len(r.link.Requests()))
		r.put(path(7), "7")
		r.converges(tree, "/t")
	})
}
