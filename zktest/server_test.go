package zktest_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/zktest"
)

func TestStopKeepsNodesSessionsAndTheAddress(t *testing.T) {
	t.Parallel()
	srv, link, p := setUp(t)
	addr := srv.Addr()
	p.do(ephemeral("/mine"))

	srv.Stop()
	srv.Stop()
	assert.Zero(t, p.drain())
	_, err := link.Dial(t.Context(), "tcp", addr)
	require.Error(t, err)

	srv.Start()
	srv.Start()
	resume(t, link, addr, p.granted).do(watch("/mine"))
}

func TestTreeShowsShapeButNoData(t *testing.T) {
	t.Parallel()
	srv, _, p := setUp(t)
	config, hidden := persistent("/app/config"), persistent("/hidden")
	config.Data = []byte("secret")
	hidden.ACL = []wire.ACL{{Perms: 31, Scheme: "digest", ID: "nobody:x"}}
	p.do(hidden, persistent("/app"), ephemeral("/app/leader"), config)
	assert.Equal(t, "/\n  app\n    config (6 B)\n    leader (ephemeral)\n  hidden (no access)\n", srv.Tree())
}

func TestEachServerStartsEmptyAndApart(t *testing.T) {
	t.Parallel()
	for range 3 {
		one, _, p := setUp(t)
		two := zktest.NewServer(t)
		assert.Empty(t, one.Paths())
		assert.Zero(t, one.WatchCount())
		p.do(persistent("/a"), ephemeral("/a/b"), watch("/a"))
		assert.Empty(t, two.Paths())
		require.NoError(t, errors.Join(one.Close(), two.Close()))
	}
}

func TestSetCountersStartsANodeNearTheLimits(t *testing.T) {
	t.Parallel()
	srv, _, p := setUp(t, zktest.Embedded())
	p.do(persistent("/a"))
	require.NoError(t, srv.SetCounters("/a", math.MaxInt32-1, 7))
	p.do(create("/a/n", wire.ModePersistentSequential), wire.Request{Op: wire.OpSetData, Path: "/a", Version: 7})
	assert.Contains(t, srv.Paths(), "/a/n2147483646")
}

func TestExternalServersTakeLinkFaultsButAreNeverStopped(t *testing.T) {
	t.Parallel()
	theirs := zktest.NewServer(t)
	srv, err := zktest.Start(zktest.External(theirs.Addr()))
	require.NoError(t, err)
	link := srv.NewLink()
	connect(t, link, theirs.Addr()).do(ephemeral("/mine"), persistent("/kept"))
	link.Expire()
	assert.Equal(t, []string{"/kept"}, srv.Paths())
	require.NoError(t, srv.Err())

	srv.Stop()
	require.ErrorIs(t, srv.Close(), errors.ErrUnsupported)
	assert.Equal(t, []string{"/kept"}, theirs.Paths())
}

func TestFaultThatCannotBeCarriedOutFailsTheTest(t *testing.T) {
	t.Parallel()
	assert.Contains(t, outcome(t, func(spy testing.TB) {
		srv := zktest.NewServer(spy)
		link := srv.NewLink()
		connect(t, link, srv.Addr())
		srv.Stop()
		link.Expire()
	}), "error: zktest: expire the session")
}

func TestEnvironmentChoosesTheServer(t *testing.T) {
	newServer := func(opts ...zktest.Option) string {
		return outcome(t, func(spy testing.TB) { zktest.NewServer(spy, opts...) })
	}
	t.Setenv("ZOOKEEPER_HOME", t.TempDir())

	t.Setenv(zktest.Env, "")
	assert.Empty(t, newServer())
	assert.Equal(t, "skip: needs real ZooKeeper: set DOCENT_TEST_SERVER=real", newServer(zktest.Real()))
	assert.Contains(t, outcome(t, func(spy testing.TB) { zktest.NewEnsemble(spy) }), "skip:")

	t.Setenv(zktest.Env, " Real\r\n")
	assert.Regexp(t, "^fatal: .*(ZOOKEEPER_HOME|Java)", newServer(zktest.WithSweepInterval(time.Minute)))
	assert.Empty(t, newServer(zktest.Embedded()))

	t.Setenv(zktest.Env, "rael")
	assert.Contains(t, newServer(), `fatal: zktest: DOCENT_TEST_SERVER is "rael"`)
}

func TestClashingOptionsAreRefused(t *testing.T) {
	for want, opts := range map[string][]zktest.Option{
		"both the in-memory and the real": {zktest.InMemory(), zktest.WithSettings("tickTime=50")},
		"needs an ensemble":               {zktest.WithReadOnlyMode()},
		"at least 1ms":                    {zktest.WithSweepInterval(0)},
		"take no settings":                {zktest.External("127.0.0.1:1"), zktest.WithSweepInterval(time.Second)},
	} {
		_, err := zktest.Start(opts...)
		assert.ErrorContains(t, err, want)
	}
}
