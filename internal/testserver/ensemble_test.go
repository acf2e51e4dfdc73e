package testserver

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/wire"
)

func startEnsemble(t *testing.T, cfg EnsembleConfig) *Ensemble {
	t.Helper()
	e, err := StartEnsemble(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

func leaderOf(t *testing.T, e *Ensemble) int {
	t.Helper()
	leader, err := e.Leader(t.Context())
	require.NoError(t, err)
	return leader
}

func awaitMode(t *testing.T, s *Server, want Mode) {
	t.Helper()
	require.NoError(t, poll(t.Context(), func(ctx context.Context) (bool, error) {
		mode, err := s.Mode(ctx)
		return mode == want && err == nil, nil
	}))
}

func TestIsolatedMemberStaysReachableAndCatchesUp(t *testing.T) {
	needReal(t)
	e := startEnsemble(t, EnsembleConfig{ReadOnly: true})
	for path, how := range map[string]Break{"/silent": Silently, "/reset": WithReset} {
		old := leaderOf(t, e)
		require.NoError(t, e.Isolate(old, how))
		next := leaderOf(t, e)
		require.NotEqual(t, old, next)
		require.NoError(t, open(t, e.Member(next)).Must(create(path)))

		awaitMode(t, e.Member(old), ReadOnly)
		reader, err := probe.Resume(t.Context(), dialTCP, e.Member(old).Addr(),
			wire.ConnectResponse{TimeoutMs: 30000, Password: make([]byte, 16), ReadOnly: true})
		require.NoError(t, err)
		reply, err := reader.Do(wire.Request{Op: wire.OpExists, Path: path})
		require.NoError(t, err)
		assert.Equal(t, wire.NoNode, reply.Err, "the write crossed the partition")

		e.Heal()
		leaderOf(t, e)
		require.NoError(t, open(t, e.Member(old)).Must(wire.Request{Op: wire.OpExists, Path: path}))
	}
}

func TestEnsembleWithReconfigPublishesTrueAddresses(t *testing.T) {
	needReal(t)
	e := startEnsemble(t, EnsembleConfig{Reconfig: true})
	require.Error(t, e.Isolate(0, Silently))

	conf, err := e.Member(0).Word(t.Context(), "conf")
	require.NoError(t, err)
	assert.Contains(t, conf, e.MemberLine(2))

	// A member rewrites its own zoo.cfg, and must be able to start from that.
	e.Member(0).Stop()
	require.NoError(t, e.Start(t.Context()))
	assert.NoError(t, open(t, e.Member(0)).Must(create("/after")))
}

func TestElectionGreetingNamesTheRelay(t *testing.T) {
	greeting := func(addr string) []byte {
		const versionAndID = "vvvvvvvviiiiiiii"
		return append(wire.AppendFrame([]byte(versionAndID), []byte(addr)), "vote"...)
	}
	near, far := net.Pipe()
	go func() {
		conn := &electionConn{Conn: near, callBack: "127.0.0.1:40000"}
		for part := range slices.Chunk(greeting("127.0.0.1:3888"), 3) {
			_, _ = conn.Write(part)
		}
		_ = conn.Close()
	}()
	sent, err := io.ReadAll(far)
	require.NoError(t, err)
	assert.Equal(t, greeting("127.0.0.1:40000"), sent)
}
