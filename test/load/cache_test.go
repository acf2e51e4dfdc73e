package load

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

const (
	// The tree has folders of this many nodes, the folder included.
	folderSize = 1000
	// In each round of churn, each folder has this many nodes written, and as many replaced under new names.
	churned = 5
	rounds  = 6
)

func folder(i int) string { return "/tree/" + strconv.Itoa(i) }

// leaf gives the path and value of a folder's nth node after a round.
func leaf(i, n, round int) (path, value string) {
	switch {
	case n < churned:
		return fmt.Sprintf("%s/%d.%d", folder(i), n, round), "new"
	case n < 2*churned:
		return folder(i) + "/" + strconv.Itoa(n), strconv.Itoa(round)
	}
	return folder(i) + "/" + strconv.Itoa(n), "still"
}

func TestALargeCacheUnderChurnWithASubscriberThatNeverReads(t *testing.T) {
	t.Run("one-shot watches", func(t *testing.T) { churn(t, scaled(500)) })
	t.Run("recursive watch", func(t *testing.T) { churn(t, scaled(100), cache.WithRecursiveWatch()) })
}

func churn(t *testing.T, folders int, opts ...cache.Option) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	srv := zktest.NewServer(t)
	writer, reader := connect(t, srv), connect(t, srv)
	m := newMeter(t)
	_, err := writer.Create(ctx, "/tree", nil)
	require.NoError(t, err)
	each(t, folders, func(i int) error {
		ops := []framework.Op{framework.CreateOp(folder(i), nil)}
		for n := range folderSize - 1 {
			path, value := leaf(i, n, 0)
			ops = append(ops, framework.CreateOp(path, []byte(value)))
		}
		_, err := writer.Txn(ctx, ops...)
		return err
	})
	m.note(fmt.Sprint(folders*folderSize+1, " nodes written"))

	// In a function, so that nothing refers to the cache afterwards.
	func() {
		tree, err := cache.OpenTree(ctx, reader, "/tree", codec.String(), opts...)
		require.NoError(t, err)
		defer func() { assert.NoError(t, tree.Close()) }()
		require.Equal(t, folders*folderSize+1, tree.Len())
		m.note("loaded")
		defer stall(ctx, t, tree)()

		var afterOne int64
		for round := 1; round <= rounds; round++ {
			each(t, folders, func(i int) error { return rewrite(ctx, writer, i, round) })
			eventually(t, patience, func() string { return differences(tree, folders, 2*churned, round) })
			if round == 1 {
				afterOne = m.note("churned once")
			}
		}
		// A backlog that kept each change would take well over 100 bytes for it.
		changes := int64((rounds - 1) * folders * 3 * churned)
		assert.Less(t, m.note(fmt.Sprint("after ", changes, " more changes"))-afterOne, slack+50*changes, "the backlog grows")
		assert.Empty(t, differences(tree, folders, folderSize-1, rounds))
	}()
	m.comesBack(srv, slack)
}

// stall subscribes, and stops at the first event until it is released.
func stall(ctx context.Context, t *testing.T, tree *cache.Cache[string]) (release func()) {
	subscribed, released := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for _, err := range tree.Events(ctx) {
			assert.NoError(t, err)
			close(subscribed)
			<-released
			return
		}
	})
	<-subscribed
	return func() { close(released); wg.Wait() }
}

func rewrite(ctx context.Context, c *framework.Client, i, round int) error {
	var ops []framework.Op
	for n := range 2 * churned {
		old, _ := leaf(i, n, round-1)
		if path, value := leaf(i, n, round); path == old {
			ops = append(ops, framework.SetOp(path, []byte(value)))
		} else {
			ops = append(ops, framework.DeleteOp(old), framework.CreateOp(path, []byte(value)))
		}
	}
	_, err := c.Txn(ctx, ops...)
	return err
}

// differences compares the cache's size, and the first leaves of each folder, with what a round has left.
func differences(tree *cache.Cache[string], folders, leaves, round int) string {
	for i := range folders {
		for n := range leaves {
			path, want := leaf(i, n, round)
			if node, _ := tree.Get(path); node.Value != want {
				return fmt.Sprintf("%s is %q, not %q", path, node.Value, want)
			}
		}
	}
	return complain(tree.Len() != folders*folderSize+1, fmt.Sprint("the cache has ", tree.Len(), " nodes"))
}
