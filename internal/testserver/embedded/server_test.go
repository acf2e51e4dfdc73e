package embedded_test

import (
	"fmt"
	"math"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/testserver/embedded"
	"github.com/docent-go/docent/internal/wire"
)

const timeout = 30 * time.Second

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func pipe(s *embedded.Server) net.Conn {
	client, server := net.Pipe()
	s.ServeConn(server)
	return client
}

// inBubble runs test on fake time, with a server and one session on it.
func inBubble(t *testing.T, test func(*testing.T, *embedded.Server, *peer)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := embedded.New(embedded.Config{})
		defer s.Close()
		test(t, s, shake(t, pipe(s), newSession(timeout)))
	})
}

func TestSessionExpiresOneTimeoutAfterItsLastRequest(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, owner *peer) {
		owner.must(create("/e", wire.ModeEphemeral))
		watcher := shake(t, pipe(s), newSession(2*timeout))
		watcher.must(watch("/e"))
		time.Sleep(timeout / 2)
		owner.must(wire.Request{Op: wire.OpPing})

		start := time.Now()
		var event wire.Event
		require.NoError(t, wire.Decode(watcher.frame(), &event))
		assert.Equal(t, wire.NodeDeleted, event.Type)
		assert.Equal(t, timeout+100*time.Millisecond, time.Since(start), "the first tick after the timeout")
		owner.requireDropped()
		assert.Zero(t, shake(t, pipe(s), owner.again()).granted.SessionID)
	})
}

func TestTimeoutIsNegotiated(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		assert.EqualValues(t, 30_000, p.granted.TimeoutMs)
		assert.EqualValues(t, 200, shake(t, pipe(s), newSession(0)).granted.TimeoutMs)
		assert.EqualValues(t, 60_000, shake(t, pipe(s), newSession(time.Hour)).granted.TimeoutMs)
	})
}

func TestExpireEndsOneSessionAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, owner *peer) {
		other := shake(t, pipe(s), newSession(timeout))
		owner.must(create("/gone", wire.ModeEphemeral))
		other.must(create("/kept", wire.ModeEphemeral))
		s.Expire(owner.granted.SessionID)
		s.Expire(owner.granted.SessionID)
		owner.requireDropped()
		assert.False(t, other.exists("/gone"))
		assert.True(t, other.exists("/kept"))
	})
}

func TestRestartKeepsSessionsAndRenewsTheirTimeouts(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		p.must(create("/e", wire.ModeEphemeral))
		shake(t, pipe(s), newSession(timeout)).must(create("/abandoned", wire.ModeEphemeral))
		s.Stop()
		p.requireDropped()
		require.Error(t, (&peer{link: pipe(s)}).write([]byte{0}), "a stopped server took a connection")
		time.Sleep(10 * timeout)

		s.Start()
		time.Sleep(timeout - time.Second)
		p = shake(t, pipe(s), p.again())
		assert.True(t, p.exists("/abandoned"))
		time.Sleep(2 * time.Second)
		assert.False(t, p.exists("/abandoned"))
		assert.True(t, p.exists("/e"))
	})
}

func TestClosedServerStaysClosed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		s.Close()
		p.requireDropped()
		s.Start()
		require.Error(t, (&peer{link: pipe(s)}).write([]byte{0}))
	})
}

func TestTTLCountsFromTheLastWrite(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *embedded.Server, p *peer) {
		p.must(createTTL("/ttl", 10*time.Second))
		time.Sleep(9 * time.Second)
		p.must(set("/ttl", nil))
		time.Sleep(9 * time.Second)
		assert.True(t, p.exists("/ttl"))
		time.Sleep(2 * time.Second)
		assert.False(t, p.exists("/ttl"))
	})
}

func TestClientThatDoesNotReadStallsNobody(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, writer *peer) {
		const writes = 2000
		writer.must(create("/n", wire.ModePersistent))
		slow := shake(t, pipe(s), newSession(timeout))
		slow.must(wire.Request{Op: wire.OpAddWatch, Path: "/n"})
		for range writes {
			writer.must(set("/n", nil))
		}
		slow.must(wire.Request{Op: wire.OpPing})
		assert.Len(t, slow.takeEvents(), writes)
	})
}

func TestWatchCountFollowsEventsAndConnections(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		p.must(create("/n", wire.ModePersistent))
		p.must(watch("/n"))
		p.must(watch("/n"))
		assert.Equal(t, 1, s.WatchCount())
		p.must(wire.Request{Op: wire.OpAddWatch, Path: "/", Mode: wire.AddRecursive})
		assert.Equal(t, 3, s.WatchCount())
		p.must(set("/n", nil))
		assert.Equal(t, 2, s.WatchCount())
		require.NoError(t, p.link.Close())
		synctest.Wait()
		assert.Zero(t, s.WatchCount())
	})
}

func TestSequenceSticksAtItsLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		require.Error(t, s.SetCounters("/q", 0, 0))
		p.must(create("/q", wire.ModePersistent))
		require.NoError(t, s.SetCounters("/q", math.MaxInt32-1, 0))
		next := func(name string) wire.Request { return create("/q/"+name, wire.ModePersistentSequential) }

		last := p.must(next("a"))
		assert.Equal(t, "/q/a2147483646", last.Path)
		assert.Equal(t, "/q/a2147483647", p.must(next("a")).Path)
		assert.Equal(t, wire.NodeExists, p.do(next("a")).Err)

		results := p.must(multi(next("b"), next("b"))).Results
		assert.Equal(t, "/q/b2147483647", results[0].Path)
		assert.Equal(t, "/q/b-2147483648", results[1].Path)

		req := next("c")
		require.NoError(t, p.write(wire.Append(wire.Append(nil, &req), &req)))
		assert.Equal(t, "/q/c2147483647", p.reply(req.Op).Path)
		assert.Equal(t, "/q/c-2147483648", p.reply(req.Op).Path)

		assert.Equal(t, "/q/d2147483647", p.must(next("d")).Path)
		assert.Equal(t, last.Zxid, p.must(watch("/q")).Stat.Pzxid)
	})
}

func TestVersionWraps(t *testing.T) {
	inBubble(t, func(t *testing.T, s *embedded.Server, p *peer) {
		for version, next := range map[int32]int32{math.MaxInt32: math.MinInt32, -2: -1} {
			require.NoError(t, s.SetCounters("/", 0, version))
			assert.Equal(t, next, p.must(wire.Request{Op: wire.OpSetData, Path: "/", Version: version}).Stat.Version)
		}
	})
}

func TestOtherRequestsAreUnimplemented(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *embedded.Server, p *peer) {
		const reconfig, getEphemerals = 16, 103
		for _, op := range []wire.Op{wire.OpSASL, wire.OpCheck, reconfig, getEphemerals} {
			assert.Equal(t, wire.Unimplemented, p.do(wire.Request{Op: op}).Err, op)
		}
	})
}

// BenchmarkStart times a new server up to its first session, and its Close.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		s := embedded.New(embedded.Config{})
		shake(b, pipe(s), newSession(timeout))
		s.Close()
	}
}

func BenchmarkFill500000Nodes(b *testing.B) {
	for b.Loop() {
		s := embedded.New(embedded.Config{})
		p := shake(b, pipe(s), newSession(timeout))
		for folder := range 500 {
			steps := []wire.Request{create(fmt.Sprint("/", folder), wire.ModePersistent)}
			for i := range 999 {
				steps = append(steps, create(fmt.Sprint("/", folder, "/", i), wire.ModePersistent))
			}
			require.Equal(b, wire.OK, p.must(multi(steps...)).Results[999].Err)
		}
		s.Close()
	}
}

// BenchmarkWake1000Waiters times setting the watches and delivering the events.
func BenchmarkWake1000Waiters(b *testing.B) {
	s := embedded.New(embedded.Config{})
	defer s.Close()
	waiters := make([]*peer, 1000)
	for i := range waiters {
		waiters[i] = shake(b, pipe(s), newSession(timeout))
	}
	for b.Loop() {
		for _, p := range waiters {
			p.must(watch("/"))
		}
		waiters[0].must(set("/", nil))
		for _, p := range waiters[1:] {
			p.frame()
		}
	}
}
