package framework_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// patience bounds every wait. It allows for a very busy machine.
const patience = time.Minute

// A fixture is the client under test, and another with a healthy link, no namespace and no credentials.
type fixture struct {
	*testing.T
	ctx   context.Context
	srv   *zktest.Server
	c     *framework.Client
	link  *zktest.Link
	other *framework.Client
}

func newFixture(t *testing.T, srv *zktest.Server, opts ...framework.Option) *fixture {
	t.Helper()
	c, other := srv.Client(t, opts...), srv.Client(t, framework.WithSessionTimeout(patience))
	return &fixture{T: t, ctx: within(t, patience), srv: srv, c: c, link: srv.Link(c), other: other}
}

// setup makes a parallel test on the server that the environment chooses. Its
// session timeout is long, so that a busy machine does not look like a silent server.
func setup(t *testing.T, opts ...framework.Option) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t, zktest.NewServer(t), append([]framework.Option{framework.WithSessionTimeout(patience)}, opts...)...)
}

// inFakeTime runs test in memory, where sleeping is free and durations are exact.
func inFakeTime(t *testing.T, test func(f *fixture), opts ...framework.Option) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, zktest.NewServer(t, zktest.InMemory()), opts...)
		f.ctx = within(t, time.Hour)
		test(f)
	})
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// put writes through the other client.
func (f *fixture) put(path, value string) {
	f.Helper()
	_, err := f.other.Put(f.ctx, path, []byte(value))
	require.NoError(f, err)
}

// get reads through the other client.
func (f *fixture) get(path string) string {
	f.Helper()
	data, _, err := f.other.Get(f.ctx, path)
	require.NoError(f, err)
	return string(data)
}

func (f *fixture) stat(path string) framework.Stat {
	f.Helper()
	_, stat, err := f.other.Get(f.ctx, path)
	require.NoError(f, err)
	return stat
}

func (f *fixture) remove(path string) {
	f.Helper()
	require.NoError(f, f.other.Delete(f.ctx, path))
}

// create writes through the client under test.
func (f *fixture) create(path string, opts ...framework.WriteOption) string {
	f.Helper()
	made, err := f.c.Create(f.ctx, path, nil, opts...)
	require.NoError(f, err)
	return made
}

// catchUp returns when the client has had the events of all earlier writes.
func (f *fixture) catchUp() {
	f.Helper()
	require.NoError(f, f.c.Sync(f.ctx, "/"))
}

func (f *fixture) session() *framework.Session {
	f.Helper()
	s, err := f.c.Session(f.ctx)
	require.NoError(f, err)
	return s
}

// disconnect returns when the client knows that it has no connection.
func (f *fixture) disconnect() {
	f.Helper()
	f.link.Refuse()
	awaitState(f.T, f.c, framework.Suspended)
}

// dropAll cuts the connection in place of each frame of op, until stop.
func (f *fixture) dropAll(op string) (stop func()) {
	return f.link.OnFrame(func(frame zktest.Frame) zktest.Action {
		if frame.Op == op {
			return zktest.Drop
		}
		return zktest.Pass
	})
}

// expire returns when the client has its next session.
func (f *fixture) expire() {
	f.Helper()
	old := f.session()
	f.link.Expire()
	receive(f.T, old.Done())
	f.session()
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	require.Eventually(f, holds, patience, 5*time.Millisecond, what)
}

func (f *fixture) eventuallyGone(path string) {
	f.Helper()
	f.eventually(path+" is gone", func() bool {
		found, _, err := f.other.Exists(f.ctx, path)
		return err == nil && !found
	})
}

func (f *fixture) eventuallyWatches(n int) {
	f.Helper()
	f.eventually("the server's count of watches", func() bool { return f.srv.WatchCount() == n })
}

func awaitState(t *testing.T, c *framework.Client, want framework.State) framework.StateChange {
	t.Helper()
	for change := range c.States(within(t, patience)) {
		if change.State == want {
			return change
		}
	}
	require.FailNow(t, "the client did not become "+want.String(), "it is %v", c.State())
	return framework.StateChange{}
}

func receive[T any](t *testing.T, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

func background(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

func errOf[T any](_ T, err error) error { return err }

func errOfRead[T any](_ T, _ framework.Stat, err error) error { return err }

// soleNode is the simplest claim: one ephemeral node, for which all race.
func soleNode(path string) framework.Claim {
	return framework.Claim{Kind: "sole", Path: path, Wait: func(ctx context.Context, s *framework.Session) (framework.Grant, error) {
		w := s.NewWatcher()
		defer w.Close()
		for {
			results, err := s.Pipeline(ctx, framework.CreateOp(path, nil, framework.Ephemeral()), framework.ExistsOp(path).Watch(w))
			if err != nil {
				return framework.Grant{}, err
			}
			if results[0].Err == nil {
				return framework.Grant{Nodes: []string{path}, Token: results[0].Stat.Czxid}, nil
			}
			if results[1].Err != nil {
				continue
			}
			if _, err := w.Next(ctx); err != nil {
				return framework.Grant{}, err
			}
		}
	}}
}

func (f *fixture) take(path string) *framework.Hold {
	f.Helper()
	hold, err := f.c.Contend(f.ctx, soleNode(path))
	require.NoError(f, err)
	return hold
}
