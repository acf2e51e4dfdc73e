package framework_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/zktest"
)

func walk(ctx context.Context, c *framework.Client, root string) (paths []string, err error) {
	for node, err := range c.Walk(ctx, root) {
		if err != nil {
			return paths, err
		}
		paths = append(paths, node.Path)
	}
	return paths, nil
}

// fill gives folder n children, each with its path as its data.
func (f *fixture) fill(folder string, n int) (paths []string) {
	f.Helper()
	f.put(folder, "")
	var ops []framework.Op
	for i := range n {
		path := fmt.Sprintf("%s/child-%04d", folder, i)
		paths, ops = append(paths, path), append(ops, framework.CreateOp(path, []byte(path)))
	}
	require.NoError(f, errOf(f.other.Txn(f.ctx, ops...)))
	return paths
}

func TestReadBatchesAndAnswersInOrder(t *testing.T) {
	f := setup(t)
	paths := f.fill("/d", 1000)
	require.NoError(t, errOf(f.other.Create(f.ctx, "/hidden", nil, framework.NodeACL(framework.WorldACL(framework.PermAdmin)))))
	ops := []framework.Op{framework.GetOp("/missing"), framework.GetOp("/hidden"), framework.ChildrenOp("/d")}
	for _, path := range paths {
		ops = append(ops, framework.GetOp(path))
	}
	cut := f.link.LoseNextReply(zktest.Under(paths[500]))
	results, err := f.c.Read(f.ctx, ops...)
	require.NoError(t, err)
	cut.Wait()
	assert.ErrorIs(t, results[0].Err, framework.ErrNoNode)
	assert.ErrorIs(t, results[1].Err, framework.ErrNoAuth)
	assert.Len(t, results[2].Children, len(paths))
	for i, path := range paths {
		require.Equal(t, path, string(results[3+i].Data))
	}
	assert.Less(t, len(f.link.Requests()), 50)
}

func TestWalkGoesParentsFirstAndSkipsWhatIsDeleted(t *testing.T) {
	f := setup(t)
	f.put("/r/a/x", "")
	f.put("/r/b/y", "")
	wide := f.fill("/r/c", 600)
	var paths []string
	for node, err := range f.c.Walk(f.ctx, "/r") {
		require.NoError(t, err)
		if paths = append(paths, node.Path); node.Path == "/r/b" {
			require.NoError(t, f.other.Delete(f.ctx, "/r/b", framework.Recursive()))
		}
	}
	assert.Equal(t, append([]string{"/r", "/r/a", "/r/b", "/r/c", "/r/a/x"}, wide...), paths)

	f.link.ResetFrames()
	for _, err := range f.c.Walk(f.ctx, "/r") {
		require.NoError(t, err)
		break
	}
	assert.Len(t, f.link.Requests(), 1)
	assert.ErrorIs(t, errOf(walk(f.ctx, f.c, "/missing")), framework.ErrNoNode)
}

func TestRecursiveDeleteIsBatchedAndChecksTheVersionFirst(t *testing.T) {
	f := setup(t)
	f.fill("/r/wide", 1500)
	f.put("/rest", "")
	require.ErrorIs(t, f.c.Delete(f.ctx, "/r", framework.Recursive(), framework.IfVersion(3)), framework.ErrBadVersion)
	assert.EqualValues(t, 1500, f.stat("/r/wide").NumChildren)
	require.NoError(t, f.c.Delete(f.ctx, "/r", framework.Recursive(), framework.IfVersion(0)))
	assert.Equal(t, []string{"/rest"}, f.srv.Paths())
	assert.Len(t, f.link.Requests(zktest.Frame.Deletes), 3)
}

func TestRecursiveDeleteCopesWithOtherWriters(t *testing.T) {
	f := setup(t)
	paths, meddled := f.fill("/r/a", 40), 0
	f.link.OnFrame(func(frame zktest.Frame) zktest.Action {
		if frame.Kind == zktest.Request && frame.Deletes() && meddled < 10 {
			meddled++
			_ = f.other.Delete(f.ctx, paths[meddled*3]) // It may be gone already.
			assert.NoError(t, errOf(f.other.Put(f.ctx, fmt.Sprint(paths[meddled*3+1], "/late/deep"), nil)))
		}
		return zktest.Pass
	})
	require.NoError(t, f.c.Delete(f.ctx, "/r", framework.Recursive()))
	assert.Empty(t, f.srv.Paths())
}

func TestRequestOverTheLimitLeavesTheConnectionUp(t *testing.T) {
	f := setup(t)
	const largest = wire.MaxFrame - wire.HeaderSize - 4 - wire.StatSize
	require.NoError(t, errOf(f.c.Put(f.ctx, "/a", make([]byte, largest))))
	require.NoError(t, errOfRead(f.c.Get(f.ctx, "/a")))
	assert.True(t, slices.ContainsFunc(f.link.Frames(), func(frame zktest.Frame) bool { return frame.Size == wire.MaxFrame }),
		"the reply is the largest that a Java client reads")

	half := framework.SetOp("/a", make([]byte, wire.MaxFrame/2))
	for _, err := range []error{
		errOf(f.c.Set(f.ctx, "/a", make([]byte, largest+1))), errOf(f.c.Txn(f.ctx, half, half)),
		errOfRead(f.c.Get(f.ctx, "/"+strings.Repeat("a", wire.MaxFrame))),
	} {
		assert.True(t, errors.Is(err, framework.ErrTooLarge) && !errors.Is(err, framework.ErrUnknownOutcome))
	}
	f.catchUp()
	assert.Equal(t, framework.Connected, f.c.State())
}

func TestReplyOverTheLimitFailsOneCall(t *testing.T) {
	f := setup(t, framework.WithMaxReplySize(2048))
	hold := f.take("/lock")
	paths := f.fill("/d", 300)
	_, _, _, err := f.c.WatchChildren(f.ctx, "/d")
	require.ErrorIs(t, err, framework.ErrTooLarge)
	assert.ErrorContains(t, err, "2048")

	results, err := f.c.Read(f.ctx, framework.GetOp(paths[0]), framework.ChildrenOp("/d"), framework.GetOp(paths[1]))
	require.NoError(t, err)
	assert.ErrorIs(t, results[1].Err, framework.ErrTooLarge)
	assert.Equal(t, paths[1], string(results[2].Data))

	assert.NoError(t, hold.Release())
	assert.Equal(t, framework.Connected, f.c.State())
	f.eventuallyWatches(0)
}

func TestWriteWithAnOversizedReplyIsNotCalledUnapplied(t *testing.T) {
	f := setup(t, framework.WithMaxReplySize(1024))
	f.put("/a", "")
	_, err := f.c.Txn(f.ctx, slices.Repeat([]framework.Op{framework.SetOp("/a", nil)}, 50)...)
	require.EqualValues(t, 50, f.stat("/a").Version)
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
}

func TestListingOfOverAMegabyteWorksByDefault(t *testing.T) {
	f := setup(t)
	for i := range 12 {
		f.put(fmt.Sprintf("/d/%0100000d", i), "")
	}
	names, _, err := f.c.Children(f.ctx, "/d")
	require.NoError(t, err)
	assert.Len(t, names, 12)
	require.NoError(t, f.c.Delete(f.ctx, "/d", framework.Recursive()))
	assert.Empty(t, f.srv.Paths())
}

func increment(n int) (int, error) { return n + 1, nil }

func TestConcurrentUpdatesAllCount(t *testing.T) {
	f := setup(t)
	var writers sync.WaitGroup
	for _, c := range []*framework.Client{f.c, f.c, f.other, f.other} {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, errOf(framework.NewValue(c, "/new/n", codec.JSON[int]()).Update(f.ctx, increment)))
			}
		})
	}
	writers.Wait()
	assert.Equal(t, "40", f.get("/new/n"))
}

func TestValueLeavesWhatItCannotDecode(t *testing.T) {
	f := setup(t)
	value := framework.NewValue(f.c, "/n", codec.JSON[int]())
	require.ErrorIs(t, errOfRead(value.Get(f.ctx)), framework.ErrNoNode)
	require.NoError(t, errOf(value.Put(f.ctx, 3)))
	assert.ErrorIs(t, errOf(value.Update(f.ctx, func(int) (int, error) { return 9, assert.AnError })), assert.AnError)
	assert.Equal(t, "3", f.get("/n"))

	for saved, want := range map[string]int{"": 1, "\uFEFF7\r\n": 8} {
		f.put("/n", saved)
		got, err := value.Update(f.ctx, increment)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}

	f.put("/n", "hunter2")
	_, err := value.Update(f.ctx, increment)
	require.ErrorContains(t, err, "decode /n")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Equal(t, "hunter2", f.get("/n"))
}

func TestUpdateIsNotRepeatedAfterALostReply(t *testing.T) {
	f := setup(t)
	f.put("/n", "0")
	f.link.LoseNextReply(zktest.Frame.Writes)
	assert.ErrorIs(t, errOf(framework.NewValue(f.c, "/n", codec.JSON[int]()).Update(f.ctx, increment)), framework.ErrUnknownOutcome)
	assert.Equal(t, "1", f.get("/n"))
}

func TestUpdateRefusesOptionsThatDoNotApply(t *testing.T) {
	f := setup(t)
	value := framework.NewValue(f.c, "/n", codec.JSON[int]())
	require.ErrorIs(t, errOf(value.Update(f.ctx, increment, framework.Sequential())), framework.ErrInvalidArgument)
	f.put("/n", "0")
	assert.ErrorIs(t, errOf(value.Update(f.ctx, increment, framework.IfVersion(5))), framework.ErrInvalidArgument)
}
