package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

const (
	// patience bounds a test. Only one that fails uses it up.
	patience = 90 * time.Second
	// grace is how long a call must stay blocked to count as waiting. On a busy
	// machine it can miss a fault, but never invents one.
	grace = 200 * time.Millisecond
)

// All tests share one server and one process of each peer, started at first use.
var (
	server  = shared(func() (*zktest.Server, error) { return zktest.Start(zktest.Real()) }, (*zktest.Server).Close)
	curator = sharedPeer(startCurator)
	kazoo   = sharedPeer(startKazoo)

	stopsMu sync.Mutex
	stops   []func() error
)

func shared[T any](start func() (T, error), stop func(T) error) func() (T, error) {
	return sync.OnceValues(func() (T, error) {
		value, err := start()
		if err == nil {
			stopsMu.Lock()
			defer stopsMu.Unlock()
			stops = append(stops, func() error { return stop(value) })
		}
		return value, err
	})
}

func sharedPeer(start func(servers string) (*peer, error)) func() (*peer, error) {
	return shared(func() (*peer, error) {
		srv, err := server()
		if err != nil {
			return nil, err
		}
		return start(srv.Addr())
	}, (*peer).stop)
}

func TestMain(m *testing.M) {
	code := m.Run()
	for i := len(stops) - 1; i >= 0; i-- {
		if err := stops[i](); err != nil {
			fmt.Fprintln(os.Stderr, "stop:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// A scene is one test, with a docent client and a path of its own.
type scene struct {
	*testing.T
	ctx     context.Context
	servers string
	c       *framework.Client
	path    string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	if os.Getenv(zktest.Env) != "real" {
		t.Skipf("needs real ZooKeeper, Curator and kazoo: set %s=real", zktest.Env)
	}
	t.Parallel()
	srv, err := server()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c := srv.Client(t, framework.WithSessionTimeout(time.Minute))
	return &scene{t, ctx, srv.Addr(), c, "/" + framework.NewID() + "/recipe"}
}

// children counts the nodes in a folder, which may be missing.
func (s *scene) children(folder string) int {
	s.Helper()
	names, _, err := s.c.Children(s.ctx, folder)
	if !errors.Is(err, framework.ErrNoNode) {
		require.NoError(s, err)
	}
	return len(names)
}

func (s *scene) exists(path string) bool {
	s.Helper()
	found, _, err := s.c.Exists(s.ctx, path)
	require.NoError(s, err)
	return found
}

// settles waits until get returns want.
func settles[T any](s *scene, want T, get func() T) {
	s.Helper()
	deadline, _ := s.ctx.Deadline()
	got := get()
	// Stop short of the deadline, so that the failure shows the value.
	for !assert.ObjectsAreEqual(want, got) && time.Until(deadline) > 5*time.Second {
		time.Sleep(5 * time.Millisecond)
		got = get()
	}
	require.Equal(s, want, got)
}

// A call runs in the background.
type call struct {
	*scene
	result chan error
}

func (s *scene) start(fn func() error) call {
	c := call{s, make(chan error, 1)}
	go func() { c.result <- fn() }()
	return c
}

func (c call) waits(why string) {
	c.Helper()
	select {
	case err := <-c.result:
		require.Failf(c, "did not wait", "%s, yet the call returned %v", why, err)
	case <-time.After(grace):
	}
}

func (c call) succeeds() {
	c.Helper()
	select {
	case err := <-c.result:
		require.NoError(c, err)
	case <-c.ctx.Done():
		require.Fail(c, "the call never returned")
	}
}

// together runs each step so many times, all steps at once.
func (s *scene) together(times int, steps ...func() error) {
	s.Helper()
	var calls []call
	for _, step := range steps {
		calls = append(calls, s.start(func() (err error) {
			for i := 0; i < times && err == nil; i++ {
				err = step()
			}
			return err
		}))
	}
	for _, c := range calls {
		c.succeeds()
	}
}
