package cache_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

// These tests measure the whole process, so none is parallel.

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestChurnLeavesNothingBehindThoughASubscriberNeverReads(t *testing.T) {
	r := newRig(t)
	r.link.StopRecording()
	r.srv.Link(r.writer).StopRecording()
	r.put("/t", "")
	trees := []*cache.Cache[string]{r.tree("/t"), r.tree("/t", cache.WithRecursiveWatch())}
	for _, tree := range trees {
		follow(t, tree.Events).untilSynced()
	}
	const batch = 200
	churn := func(from, to int) {
		for round := from; round < to; round++ {
			path := func(i int) string { return fmt.Sprintf("/t/%0100d-%d", round, i) }
			each(t, r.writer, batch, func(i int) framework.Op { return framework.CreateOp(path(i), nil) })
			r.eventually("filled", func() bool { return trees[0].Len()+trees[1].Len() == 2*batch+2 })
			brief, err := cache.OpenTree(t.Context(), r.client, "/t", codec.String())
			require.NoError(t, err)
			require.NoError(t, brief.Close())
			each(t, r.writer, batch, func(i int) framework.Op { return framework.DeleteOp(path(i)) })
			r.eventually("emptied", func() bool { return trees[0].Len()+trees[1].Len() == 2 })
		}
	}
	churn(0, 5)
	before := heap()
	churn(5, 30)
	assert.Less(t, heap()-before, int64(25*batch*100), "less than the paths alone would take")
	for _, tree := range trees {
		require.NoError(t, tree.Close())
	}
	r.eventually("no watch is left", func() bool { return r.srv.WatchCount() == 0 })
}

func TestClosingAClientNeedsNoReaderAndLeavesNoGoroutine(t *testing.T) {
	r := newRig(t)
	r.fill("/t", 30)
	r.srv.WatchCount()
	running := goleak.IgnoreCurrent()
	for i := range 10 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			c := r.srv.Client(t)
			tree, err := cache.OpenTree(t.Context(), c, "/t", codec.String())
			require.NoError(t, err)
			follow(t, tree.Events).next()
			follow(t, func(ctx context.Context) names { return cache.WatchChildren(ctx, c, "/t") }).next()
			_, err = cache.NewTree(c, "/t", codec.String(), cache.WithRecursiveWatch())
			require.NoError(t, err)
			r.put(fmt.Sprint("/t/unread", i), "")
			require.NoError(t, c.Close())
		})
	}
	goleak.VerifyNone(t, running)
}
