package framework_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// watching returns the channel of a one-shot watch that must have been set.
func watching[T any](_ T, _ framework.Stat, events <-chan framework.Event, err error) <-chan framework.Event {
	if err != nil {
		panic(err)
	}
	return events
}

func (f *fixture) firesOnce(events <-chan framework.Event, kind framework.EventType, path string) {
	f.Helper()
	assert.Equal(f, framework.Event{Type: kind, Path: path}, receive(f.T, events))
	assert.Zero(f, receive(f.T, events), "the channel is closed")
}

func (f *fixture) watcher() *framework.Watcher {
	w := f.session().NewWatcher()
	f.Cleanup(w.Close)
	return w
}

// seen returns what w has been told of the writes so far.
func (f *fixture) seen(w *framework.Watcher) []string {
	f.Helper()
	f.catchUp()
	var seen []string
	for _, event := range w.Drain() {
		seen = append(seen, strings.TrimSpace(event.Type.String()+" "+event.Path))
	}
	return seen
}

func TestOneShotWatchesFireOnce(t *testing.T) {
	t.Parallel()
	// Each scenario does something to the link before and after the changes.
	for name, scenario := range map[string]func(f *fixture, change func()){
		"connected":         func(_ *fixture, change func()) { change() },
		"after a reconnect": func(f *fixture, change func()) { f.link.Cut(); f.catchUp(); change() },
		"during an outage":  func(f *fixture, change func()) { f.disconnect(); change(); f.link.Heal() },
		"with cuts while they are restored": func(f *fixture, change func()) {
			f.disconnect()
			change()
			f.link.CutBefore(zktest.Op("setWatches"))
			lost := f.link.HoldIncoming(func(frame zktest.Frame) bool { return frame.Kind == zktest.Notification })
			f.link.Heal()
			lost.Wait()
			f.link.Cut()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.put("/data", "")
			f.put("/doomed", "")
			f.put("/folder", "")
			changed, twin := watching(f.c.WatchData(f.ctx, "/data")), watching(f.c.WatchExists(f.ctx, "/data"))
			deleted, emptied := watching(f.c.WatchData(f.ctx, "/doomed")), watching(f.c.WatchChildren(f.ctx, "/doomed"))
			created, listed := watching(f.c.WatchExists(f.ctx, "/new")), watching(f.c.WatchChildren(f.ctx, "/folder"))
			scenario(f, func() {
				f.put("/data", "1")
				f.put("/data", "2")
				f.remove("/doomed")
				f.put("/new", "")
				f.put("/folder", "data is not a child")
				f.put("/folder/child", "")
			})
			f.firesOnce(changed, framework.DataChanged, "/data")
			f.firesOnce(twin, framework.DataChanged, "/data")
			f.firesOnce(deleted, framework.NodeDeleted, "/doomed")
			f.firesOnce(emptied, framework.NodeDeleted, "/doomed")
			f.firesOnce(created, framework.NodeCreated, "/new")
			f.firesOnce(listed, framework.ChildrenChanged, "/folder")
			f.eventuallyWatches(0)
		})
	}
}

func TestReplyBetweenRestoredBatchesHidesNoChange(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		w := f.watcher()
		var paths, want []string
		for i := range 6 {
			path := fmt.Sprintf("/%0300d", i)
			paths, want = append(paths, path), append(want, "data changed "+path)
			f.put(path, "")
			require.NoError(f, errOfRead(w.Get(f.ctx, path)))
		}
		f.disconnect()
		for _, path := range paths {
			f.put(path, "new")
		}
		// The first batch's reply, with a zxid past all the changes, arrives. The second batch does not.
		batches := 0
		second := f.link.Hold(zktest.Op("setWatches"), func(zktest.Frame) bool { batches++; return batches == 2 })
		f.link.Heal()
		second.Wait()
		synctest.Wait()
		f.link.Cut()
		assert.ElementsMatch(f, want, f.seen(w))
	}, framework.WithMaxRequestSize(1024))
}

func TestWatchesOverTheRequestLimitAreRestored(t *testing.T) {
	f := setup(t)
	var missing []string
	for i := range 1200 {
		missing = append(missing, fmt.Sprintf("/%01000d", i))
	}
	w := f.watcher()
	require.NoError(t, w.Arm(f.ctx, 0, framework.Watches{Missing: missing}))
	f.link.Cut()
	f.catchUp()
	f.eventuallyWatches(len(missing))
	f.put(missing[7], "")
	assert.Equal(t, []string{"node created " + missing[7]}, f.seen(w))
	w.Close()
	f.eventuallyWatches(0)
}

func TestCancelledWatchLeavesNothingOnTheServer(t *testing.T) {
	f := setup(t)
	f.put("/a", "")
	ctx, cancel := context.WithCancel(f.ctx)
	ended := []<-chan framework.Event{
		watching(f.c.WatchData(ctx, "/a")), watching(f.c.WatchChildren(ctx, "/a")), watching(f.c.WatchExists(ctx, "/b")),
	}
	_, _, _, err := f.c.WatchData(ctx, "/missing")
	require.ErrorIs(t, err, framework.ErrNoNode)
	require.Equal(t, 3, f.srv.WatchCount())

	held := f.link.HoldIncoming(zktest.Under("/c"))
	late := background(func() error { _, _, _, err := f.c.WatchExists(ctx, "/c"); return err })
	held.Wait()
	cancel()
	require.ErrorIs(t, receive(t, late), context.Canceled)
	held.Release()
	for _, events := range ended {
		event := receive(t, events)
		assert.Equal(t, framework.WatchEnded, event.Type)
		assert.ErrorIs(t, event.Err, context.Canceled)
	}
	f.eventuallyWatches(0)
}

func TestDroppingOneWatchKeepsOthersOnThePath(t *testing.T) {
	f := setup(t)
	f.put("/a", "")
	kept := watching(f.c.WatchData(f.ctx, "/a"))
	w := f.watcher()
	require.NoError(t, errOfRead(w.Get(f.ctx, "/a")))
	require.NoError(t, errOfRead(w.Children(f.ctx, "/a")))
	w.Forget("/a")
	f.eventuallyWatches(1)
	f.put("/a", "new")
	f.firesOnce(kept, framework.DataChanged, "/a")
	assert.Empty(t, f.seen(w))
}

func TestCutWhileWatchesAreRemovedHidesNoChange(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		kept, dropped := f.watcher(), f.watcher()
		for _, path := range []string{"/a", "/b"} {
			f.put(path, "")
			require.NoError(f, errOfRead(kept.Get(f.ctx, path)))
			require.NoError(f, errOfRead(dropped.Children(f.ctx, path)))
		}
		removals := 0
		second := f.link.Hold(zktest.Op("removeWatches"), func(zktest.Frame) bool { removals++; return removals == 2 })
		dropped.Close()
		second.Wait()
		f.put("/a", "new")
		f.put("/b", "new")
		rest := f.link.Hold(zktest.Op("setWatches"))
		second.Release()
		rest.Wait()
		synctest.Wait()
		f.link.Cut()
		assert.ElementsMatch(f, []string{"data changed /a", "data changed /b"}, f.seen(kept))
	})
}

func TestWatchesEndWithTheSession(t *testing.T) {
	f := setup(t)
	events, w := watching(f.c.WatchExists(f.ctx, "/a")), f.watcher()
	f.expire()
	event := receive(t, events)
	assert.Equal(t, framework.WatchEnded, event.Type)
	assert.ErrorIs(t, event.Err, framework.ErrSessionLost)
	assert.ErrorIs(t, errOf(w.Next(f.ctx)), framework.ErrSessionLost)
	assert.ErrorIs(t, errOfRead(w.Exists(f.ctx, "/a")), framework.ErrSessionLost)
}

func TestArmReportsWhatChangedSinceTheRead(t *testing.T) {
	f := setup(t)
	for _, path := range []string{"/same", "/changed", "/deleted", "/folder"} {
		f.put(path, "")
	}
	read, err := f.c.Read(f.ctx, framework.GetOp("/same"))
	require.NoError(t, err)
	f.put("/changed", "new")
	f.remove("/deleted")
	f.put("/folder/child", "")
	f.put("/created", "")
	f.catchUp()

	w := f.watcher()
	cut := f.link.CutBefore(zktest.Op("setWatches"))
	require.NoError(t, w.Arm(f.ctx, read[0].Zxid, framework.Watches{
		Data: []string{"/same", "/changed", "/deleted"}, Children: []string{"/same", "/folder"}, Missing: []string{"/created", "/absent"},
	}))
	cut.Wait()
	seen := map[string]bool{} // The cut may repeat an event.
	for _, event := range f.seen(w) {
		seen[event] = true
	}
	assert.Equal(t, map[string]bool{
		"data changed /changed": true, "node deleted /deleted": true, "children changed /folder": true, "node created /created": true,
	}, seen)

	f.put("/same/child", "")
	f.put("/same", "new")
	f.put("/absent", "")
	assert.Equal(t, []string{"children changed /same", "data changed /same", "node created /absent"}, f.seen(w))
}

// Before 3.9 a server keeps one mode of watch for each path.
func TestRecursiveWatchLivesBesideOneShots(t *testing.T) {
	f := setup(t)
	f.put("/r", "")
	tree, single := f.watcher(), f.watcher()
	setOneShots := func() {
		require.NoError(t, errOfRead(single.Get(f.ctx, "/r")))
		require.NoError(t, errOfRead(single.Children(f.ctx, "/r")))
	}
	check := func(when string, recursive bool) {
		f.catchUp()
		tree.Drain()
		f.put("/r", "")
		f.put("/r/a/b", "")
		f.put("/r", "")
		f.remove("/r/a/b")
		f.remove("/r/a")
		assert.Equal(t, []string{"data changed /r", "children changed /r"}, f.seen(single), when)
		var want []string
		if recursive {
			want = []string{
				"data changed /r", "node created /r/a", "node created /r/a/b", "data changed /r", "node deleted /r/a/b", "node deleted /r/a",
			}
		}
		assert.Equal(t, want, f.seen(tree), when)
	}
	setOneShots()
	require.NoError(t, tree.Recursive(f.ctx, "/r"))
	check("one-shots first", true)
	setOneShots()
	check("recursive first", true)
	setOneShots()
	f.link.Cut()
	check("after a reconnect", true)
	setOneShots()
	removal := f.link.Hold(zktest.Op("removeWatches"))
	tree.Close()
	removal.Wait()
	removal.Release()
	check("after the recursive watch is closed", false)
	f.eventuallyWatches(0)
}

func TestFollowerHearsOfOutagesAndNewCredentials(t *testing.T) {
	f := setup(t)
	w := f.watcher()
	w.Follow()
	require.NoError(t, errOfRead(w.Exists(f.ctx, "/a")))
	f.disconnect()
	f.put("/a", "")
	f.link.Heal()
	require.NoError(t, f.c.AddDigestAuth(f.ctx, "app", "secret"))
	assert.ElementsMatch(t, []string{"watches suspended", "node created /a", "watches resumed", "access changed"}, f.seen(w))
}

func TestArmOnARecursivelyWatchedPathFiresOnlyWhatIsDue(t *testing.T) {
	f := setup(t)
	f.put("/same", "")
	f.put("/changed", "")
	f.put("/deleted", "")
	tree, single := f.watcher(), f.watcher()
	for _, path := range []string{"/same", "/changed", "/deleted", "/created", "/absent"} {
		require.NoError(t, tree.Recursive(f.ctx, path))
	}
	read, err := f.c.Read(f.ctx, framework.GetOp("/same"))
	require.NoError(t, err)
	f.put("/changed", "new")
	f.remove("/deleted")
	f.put("/created", "")
	f.seen(tree)
	require.NoError(t, single.Arm(f.ctx, read[0].Zxid, framework.Watches{
		Data: []string{"/same", "/changed", "/deleted"}, Missing: []string{"/created", "/absent"},
	}))
	assert.ElementsMatch(t, []string{"data changed /changed", "node deleted /deleted", "node created /created"}, f.seen(single))
	tree.Drain() // It may have been told again.

	f.put("/same", "new")
	f.put("/absent", "")
	f.put("/same/child", "")
	assert.Equal(t, []string{"data changed /same", "node created /absent"}, f.seen(single))
	assert.Equal(t, []string{"data changed /same", "node created /absent", "node created /same/child"}, f.seen(tree))
}
