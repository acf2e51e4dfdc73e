package framework_test

import (
	"bytes"
	"context"
	"iter"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

func namesOf(changes iter.Seq[framework.StateChange]) (names []string) {
	for change := range changes {
		names = append(names, change.State.String())
	}
	return names
}

func TestSubscriberThatReadsLateMissesNoState(t *testing.T) {
	f := setup(t)
	changes, want := f.c.States(f.ctx), []string{"connected"}
	first := f.c.SessionID()
	for range 5 {
		f.link.Cut()
		f.catchUp()
		want = append(want, "suspended", "reconnected")
	}
	assert.Equal(t, first, f.c.SessionID())
	f.expire()
	assert.NotContains(t, []int64{0, first}, f.c.SessionID())
	require.NoError(t, f.c.Close())
	assert.Equal(t, append(want, "suspended", "lost", "reconnected", "closed"), namesOf(changes))
}

func TestSilenceLosesTheSessionByTheNegotiatedTimeout(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		granted := f.session().Timeout()
		require.Less(f, granted, 10*time.Minute, "the server cuts the timeout down")
		changes, start := f.c.States(f.ctx), time.Now()
		f.link.Partition()
		time.Sleep(5 * granted)
		assert.Zero(f, f.c.SessionID())
		f.link.Heal()
		f.catchUp()
		require.NoError(f, f.c.Close())

		require.Equal(f, []string{"connected", "suspended", "lost", "reconnected", "closed"}, namesOf(changes))
		all := slices.Collect(changes)
		assert.LessOrEqual(f, all[1].At.Sub(start), granted/3)
		assert.ErrorIs(f, all[1].Err, framework.ErrConnectionLost)
		assert.Equal(f, granted, all[2].At.Sub(start))
		assert.ErrorIs(f, all[2].Err, framework.ErrSessionLost)
		assert.Equal(f, all[0].SessionID, all[2].SessionID)
	}, framework.WithSessionTimeout(time.Hour))
}

func TestIdleClientKeepsItsConnection(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		time.Sleep(20 * timeout)
		assert.Equal(f, framework.Connected, f.c.State())
	})
}

func TestNewClientWaitsForAServerThatStartsLater(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		link := f.srv.NewLink()
		link.Refuse()
		c, err := framework.New(f.srv.Addr(), framework.WithDialer(link.Dial))
		require.NoError(f, err)
		defer c.Close()
		changes := c.States(f.ctx)
		time.AfterFunc(20*time.Second, link.Heal)
		require.NoError(f, errOf(c.Put(f.ctx, "/a", nil)))
		require.NoError(f, c.Close())
		assert.Equal(f, []string{"connecting", "connected", "closed"}, namesOf(changes))
	})
}

func TestRetryPolicyAndContextBoundTheWaitForAServer(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		policy retry.Policy
		wait   time.Duration
		want   error
	}{
		"never":   {retry.Never(), 0, framework.ErrConnectionLost},
		"3 times": {retry.NTimes(3, time.Second), 3 * time.Second, framework.ErrConnectionLost},
		"forever": {retry.Forever(time.Second, time.Minute), 5 * time.Minute, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(f *fixture) {
				f.disconnect()
				start := time.Now()
				_, err := f.c.Create(within(f.T, 5*time.Minute), "/a", nil)
				assert.ErrorIs(f, err, tc.want)
				assert.NotErrorIs(f, err, framework.ErrUnknownOutcome)
				assert.Equal(f, tc.wait, time.Since(start))
			}, framework.WithRetry(tc.policy))
		})
	}
}

func TestReconnectionCutsARetryPauseShort(t *testing.T) {
	inFakeTime(t, func(f *fixture) {
		f.disconnect()
		time.AfterFunc(time.Second, f.link.Heal)
		assert.NoError(f, f.c.Sync(within(f.T, 2*time.Second), "/"))
	}, framework.WithRetry(retry.NTimes(1, time.Minute)))
}

func TestInSessionStartsAgainWithTheNextSession(t *testing.T) {
	f := setup(t, framework.WithRetry(retry.Never()))
	var sessions []int64
	require.NoError(t, f.c.InSession(f.ctx, func(ctx context.Context, s *framework.Session) error {
		if sessions = append(sessions, s.ID()); len(sessions) == 1 {
			f.expire()
		}
		f.link.CutBefore(zktest.Frame.Creates)
		return errOf(s.Create(ctx, "/e", nil, framework.Ephemeral()))
	}))
	require.Len(t, sessions, 2)
	assert.Equal(t, sessions[1], f.stat("/e").EphemeralOwner)
}

// everyCall returns each way to reach the server.
func (f *fixture) everyCall(ctx context.Context) map[string]func() error {
	c, open := f.c, []framework.ACL{framework.WorldACL(framework.PermAll)}
	return map[string]func() error{
		"Get":           func() error { return errOfRead(c.Get(ctx, "/a")) },
		"Exists":        func() error { return errOfRead(c.Exists(ctx, "/a")) },
		"Children":      func() error { return errOfRead(c.Children(ctx, "/a")) },
		"GetACL":        func() error { return errOfRead(c.GetACL(ctx, "/a")) },
		"SetACL":        func() error { return errOf(c.SetACL(ctx, "/a", open, framework.Recursive())) },
		"Create":        func() error { return errOf(c.Create(ctx, "/a", nil)) },
		"Set":           func() error { return errOf(c.Set(ctx, "/a", nil)) },
		"Put":           func() error { return errOf(c.Put(ctx, "/a", nil)) },
		"Delete":        func() error { return c.Delete(ctx, "/a", framework.Recursive()) },
		"Txn":           func() error { return errOf(c.Txn(ctx, framework.CheckOp("/a"))) },
		"Read":          func() error { return errOf(c.Read(ctx, framework.GetOp("/a"))) },
		"Walk":          func() error { return errOf(walk(ctx, c, "/a")) },
		"Sync":          func() error { return c.Sync(ctx, "/") },
		"AddDigestAuth": func() error { return c.AddDigestAuth(ctx, "app", "secret") },
		"Contend":       func() error { return errOf(c.Contend(ctx, soleNode("/a"))) },
		"WatchExists":   func() error { _, _, _, err := c.WatchExists(ctx, "/a"); return err },
	}
}

func forEachOutage(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	for name, outage := range map[string]func(*fixture){
		"refused":     (*fixture).disconnect,
		"partitioned": func(f *fixture) { f.link.Partition() },
		"lost":        func(f *fixture) { f.link.Partition(); time.Sleep(2 * timeout) },
	} {
		t.Run(name, func(t *testing.T) { inFakeTime(t, func(f *fixture) { outage(f); test(f) }) })
	}
}

func (f *fixture) startEveryCall(ctx context.Context) map[string]<-chan error {
	calls := map[string]<-chan error{}
	for name, call := range f.everyCall(ctx) {
		calls[name] = background(call)
	}
	synctest.Wait()
	return calls
}

func TestEveryCallObeysItsContext(t *testing.T) {
	forEachOutage(t, func(f *fixture) {
		start := time.Now()
		for name, done := range f.startEveryCall(within(f.T, time.Second)) {
			assert.ErrorIs(f, receive(f.T, done), context.DeadlineExceeded, name)
		}
		assert.Equal(f, time.Second, time.Since(start))
	})
}

func TestCloseEndsEveryCallWithoutAServer(t *testing.T) {
	forEachOutage(t, func(f *fixture) {
		blocked, start := f.startEveryCall(f.ctx), time.Now()
		for _, done := range []<-chan error{background(f.c.Close), background(f.c.Close)} {
			assert.NoError(f, receive(f.T, done))
		}
		for name, call := range f.everyCall(f.ctx) {
			assert.ErrorIs(f, receive(f.T, blocked[name]), framework.ErrClosed, name)
			assert.ErrorIs(f, call(), framework.ErrClosed, name)
		}
		assert.ErrorIs(f, f.c.Delete(f.ctx, "/a", framework.Guaranteed()), framework.ErrClosed)
		assert.NoError(f, f.c.Shutdown(f.ctx))
		assert.Equal(f, []string{"closed"}, namesOf(f.c.States(f.ctx)))
		assert.LessOrEqual(f, time.Since(start), time.Second)
	})
}

func TestCloseNeedsNoReaderAndLeavesNothing(t *testing.T) {
	f := setup(t)
	for range 20 {
		c := f.srv.Client(t)
		unread := watching(c.WatchExists(f.ctx, "/never"))
		require.NoError(t, errOf(c.Contend(f.ctx, soleNode("/lock"))))
		require.NoError(t, c.Close())
		assert.ErrorIs(t, receive(t, unread).Err, framework.ErrClosed)
	}
	f.eventuallyGone("/lock")
	f.eventuallyWatches(0)
}

func TestLogHasStatesAndNoSecrets(t *testing.T) {
	var log bytes.Buffer
	f := setup(t, framework.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), framework.WithDigestAuth("app", "hunter2"))
	require.NoError(t, errOf(f.c.Put(f.ctx, "/a", []byte("hunter2"))))
	f.expire()
	require.NoError(t, f.c.Close())
	for _, line := range []string{"INFO.*state=connected", "WARN.*state=suspended.*cause=", "WARN.*state=lost.*expired", "INFO.*state=closed"} {
		assert.Regexp(t, line, log.String())
	}
	assert.NotContains(t, log.String(), "hunter2")
	assert.False(t, f.other.Logger().Enabled(f.ctx, slog.LevelError), "a client is quiet by default")
}

func TestBadOptionsAreNamed(t *testing.T) {
	for reason, opt := range map[string]framework.Option{
		"session timeout": framework.WithSessionTimeout(30), "close grace": framework.WithCloseGrace(-1),
		"retry policy": framework.WithRetry(nil), "TLS": framework.WithTLS(nil), "resolver": framework.WithResolver(nil),
		"size limit": framework.WithMaxReplySize(0), "logger": framework.WithLogger(nil), "ACL": framework.WithACL(),
		"digest user": framework.WithDigestAuth("a:b", "c"), "SASL": framework.WithSASL(nil), "namespace": framework.WithNamespace("a/../b"),
	} {
		assert.ErrorContains(t, errOf(framework.New("zk.test", opt, framework.WithDialer(refuseAll))), reason)
	}
}
