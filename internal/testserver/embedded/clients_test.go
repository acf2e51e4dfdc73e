package embedded_test

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGoZookeeperClient(t *testing.T) {
	t.Parallel()
	addr := listen(t)
	connect := func() *zk.Conn {
		c, _, err := zk.Connect([]string{addr}, timeout, zk.WithLogInfo(false))
		require.NoError(t, err)
		t.Cleanup(c.Close)
		return c
	}
	owner, other := connect(), connect()
	open := zk.WorldACL(zk.PermAll)

	require.NoError(t, owner.AddAuth("digest", []byte("alice:secret")))
	_, err := owner.Create("/private", []byte("x"), 0, zk.DigestACL(zk.PermAll, "alice", "secret"))
	require.NoError(t, err)
	_, _, err = other.Get("/private")
	require.ErrorIs(t, err, zk.ErrNoAuth)

	_, err = owner.Multi(
		&zk.SetDataRequest{Path: "/private", Data: []byte("y"), Version: 0},
		&zk.CheckVersionRequest{Path: "/private", Version: 0})
	require.ErrorIs(t, err, zk.ErrBadVersion)
	data, stat, err := owner.Get("/private")
	require.NoError(t, err)
	assert.Equal(t, "x", string(data))
	assert.Zero(t, stat.Version)

	_, err = owner.CreateContainer("/box", nil, zk.FlagContainer, open)
	require.NoError(t, err)
	path, err := owner.Create("/box/n-", nil, zk.FlagEphemeralSequential, open)
	require.NoError(t, err)
	assert.Equal(t, "/box/n-0000000000", path)
	_, _, deleted, err := other.GetW(path)
	require.NoError(t, err)
	_, _, swept, err := other.ExistsW("/box")
	require.NoError(t, err)
	owner.Close()
	for _, events := range []<-chan zk.Event{deleted, swept} {
		select {
		case event := <-events:
			assert.Equal(t, zk.EventNodeDeleted, event.Type)
		case <-time.After(patience):
			t.Fatal("no event")
		}
	}
}

func TestKazooClient(t *testing.T) {
	t.Parallel()
	needReal(t, "Debian's python3-kazoo")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/usr/bin/python3", "testdata/kazoo_client.py", listen(t)).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
