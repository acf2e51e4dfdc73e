package framework_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

var inNamespace = framework.WithNamespace("/hidden/space/")

func TestNamespaceIsMadeOnTheFirstWrite(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*fixture) error{
		"create":      func(f *fixture) error { return errOf(f.c.Create(f.ctx, "/a", nil)) },
		"put":         func(f *fixture) error { return errOf(f.c.Put(f.ctx, "/a", nil)) },
		"transaction": func(f *fixture) error { return errOf(f.c.Txn(f.ctx, framework.CreateOp("/a", nil))) },
		"hold":        func(f *fixture) error { return errOf(f.c.Contend(f.ctx, soleNode("/a"))) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, inNamespace)
			require.ErrorIs(t, errOfRead(f.c.Get(f.ctx, "/a")), framework.ErrNoNode)
			assert.Empty(t, f.srv.Paths())
			require.NoError(t, write(f))
			require.ErrorIs(t, errOf(f.c.Create(f.ctx, "/b/c", nil)), framework.ErrNoNode, "other parents are not made unasked")
			assert.Equal(t, []string{"/hidden", "/hidden/space", "/hidden/space/a"}, f.srv.Paths())
		})
	}
}

func TestChrootNamespaceAndSubNest(t *testing.T) {
	f := setup(t)
	c, err := framework.Connect(f.ctx, f.srv.Addr()+"/chroot", framework.WithNamespace("ns"))
	require.NoError(t, err)
	defer c.Close()
	sub, err := c.Sub("sub")
	require.NoError(t, err)
	require.NoError(t, errOf(sub.Put(f.ctx, "/", []byte("v"))))
	assert.Equal(t, "v", f.get("/chroot/ns/sub"))
	assert.Equal(t, c.SessionID(), sub.SessionID())
}

func TestNamespaceNeverShows(t *testing.T) {
	f := setup(t, inNamespace)
	root := watching(f.c.WatchExists(f.ctx, "/"))
	assert.Equal(t, "/0000000000", f.create("/", framework.Sequential()))
	f.firesOnce(root, framework.NodeCreated, "/")

	f.link.LoseNextReply(zktest.Frame.Creates)
	assert.Equal(t, "/e", f.create("/e", framework.Ephemeral()))
	results, err := f.c.Txn(f.ctx, framework.CreateOp("/t", nil))
	require.NoError(t, err)
	assert.Equal(t, "/t", results[0].Path)
	paths, err := walk(f.ctx, f.c, "/")
	require.NoError(t, err)
	assert.Equal(t, []string{"/", "/0000000000", "/e", "/t"}, paths)

	w := f.watcher()
	require.NoError(t, w.Recursive(f.ctx, "/"))
	f.put("/hidden/space/t", "")
	f.put("/hidden/spacious", "")
	assert.Equal(t, []string{"data changed /t"}, f.seen(w))

	hold := f.take("/lock")
	f.remove("/hidden/space/lock")
	f.link.LoseNextReply(zktest.Op("setACL"))
	for _, err := range []error{
		errOfRead(f.c.Get(f.ctx, "/x")), errOf(f.c.Put(f.ctx, "/e/x/y", nil)), errOf(f.c.Txn(f.ctx, framework.DeleteOp("/x"))),
		errOf(f.c.Set(f.ctx, "/t", nil, hold.Fence())), errOf(f.c.SetACL(f.ctx, "/t", anyone)), hold.Release(),
	} {
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hidden")
	}
}

func TestNamespaceCannotBeEscaped(t *testing.T) {
	f := setup(t, inNamespace)
	for _, path := range []string{"", "x", "/..", "/../x", "//x", "/a/../../x"} {
		assert.ErrorIs(t, errOf(f.c.Put(f.ctx, path, nil)), framework.ErrInvalidPath, path)
	}
	for _, path := range []string{"", "x", "/../"} {
		assert.ErrorIs(t, errOf(f.c.Create(f.ctx, path, nil, framework.Sequential(), framework.Protected())), framework.ErrInvalidPath, path)
	}
	assert.ErrorIs(t, errOf(f.c.Sub("../x")), framework.ErrInvalidPath)
	assert.Empty(t, f.link.Requests())
}
