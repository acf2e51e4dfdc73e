package embedded_test

import (
	"encoding/binary"
	"math"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/internal/wire"
)

// TestProtocol holds both servers to what random requests do not reach.
func TestProtocol(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T, func() net.Conn, *peer){
		"wrong password is told expired":      wrongPassword,
		"client ahead of server is refused":   clientAhead,
		"oversize request drops the link":     sizeLimit,
		"unknown auth scheme drops the link":  unknownScheme,
		"malformed body keeps the link":       malformedBody,
		"spent containers and TTL nodes go":   sweeps,
		"silent session expires":              silentSession,
		"reserved nodes exist and stay":       reservedNodes,
		"pipelined requests keep their order": pipelining,
	}
	for name, start := range map[string]func(*testing.T) string{
		"embedded": listen,
		"real":     func(t *testing.T) string { return startReal(t, testserver.Config{}).Addr() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := start(t)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					connect := func() net.Conn {
						link := dial(t, addr)
						t.Cleanup(func() { _ = link.Close() })
						return link
					}
					test(t, connect, shake(t, connect(), newSession(timeout)))
				})
			}
		})
	}
}

func wrongPassword(t *testing.T, connect func() net.Conn, p *peer) {
	hello := p.again()
	hello.Password = make([]byte, 16)
	refused := shake(t, connect(), hello)
	assert.Equal(t, wire.ConnectResponse{Password: make([]byte, 16)}, refused.granted)
	refused.requireDropped()
	p.requireDropped()
	assert.Equal(t, p.granted, shake(t, connect(), p.again()).granted)
}

func clientAhead(t *testing.T, connect func() net.Conn, p *peer) {
	hello := p.again()
	hello.LastZxid = math.MaxInt64
	greet(t, connect(), hello).requireDropped()
	hello.LastZxid = p.must(create("/ahead", wire.ModePersistent)).Zxid
	assert.Equal(t, p.granted, shake(t, connect(), hello).granted)
}

func sizeLimit(t *testing.T, connect func() net.Conn, p *peer) {
	const path, room = "/big", wire.MaxFrame - 20 - len("/big")
	p.must(create(path, wire.ModeEphemeral))
	p.must(set(path, make([]byte, room)))
	require.NoError(t, p.write(binary.BigEndian.AppendUint32(nil, wire.MaxFrame+1)))
	p.requireDropped()
	assert.Len(t, shake(t, connect(), p.again()).must(watch(path)).Data, room)
}

func unknownScheme(t *testing.T, _ func() net.Conn, p *peer) {
	res := p.do(wire.Request{Op: wire.OpAuth, Scheme: "unknown"})
	assert.Equal(t, wire.Header{Xid: p.xid, Err: wire.AuthFailed}, res.Header)
	p.requireDropped()
}

func malformedBody(t *testing.T, _ func() net.Conn, p *peer) {
	for _, req := range []wire.Request{set("/", nil), watch("/")} {
		encoded := wire.Append(nil, &req)
		require.NoError(t, p.write(wire.AppendFrame(nil, encoded[4:len(encoded)-1])))
		assert.Equal(t, wire.MarshallingError, p.reply(req.Op).Err, req.Op)
	}
	nullList := wire.Append(nil, &wire.Request{Op: wire.OpSetWatches})
	binary.BigEndian.PutUint32(nullList[len(nullList)-4:], math.MaxUint32)
	require.NoError(t, p.write(nullList))
	assert.Equal(t, wire.MarshallingError, p.reply(wire.OpSetWatches).Err)
	assert.True(t, p.exists("/"))
}

// awaitDeletion returns once path is gone.
func awaitDeletion(t *testing.T, p *peer, path string) {
	t.Helper()
	if p.do(watch(path)).Err == wire.NoNode {
		return
	}
	var event wire.Event
	require.NoError(t, wire.Decode(p.frame(), &event))
	require.Equal(t, path, event.Path)
	require.Equal(t, wire.NodeDeleted, event.Type)
}

func sweeps(t *testing.T, _ func() net.Conn, p *peer) {
	p.must(create("/unused", wire.ModeContainer))
	p.must(multi(createTTL("/parent", time.Millisecond), create("/parent/child", wire.ModePersistent)))
	p.must(create("/outer", wire.ModeContainer))
	p.must(create("/outer/inner", wire.ModeContainer))
	p.must(create("/outer/inner/child", wire.ModePersistent))
	p.must(remove("/outer/inner/child"))
	awaitDeletion(t, p, "/outer")
	assert.True(t, p.exists("/unused"))
	p.must(remove("/parent/child"))
	awaitDeletion(t, p, "/parent")
}

func silentSession(t *testing.T, connect func() net.Conn, p *peer) {
	silent := shake(t, connect(), newSession(timeout))
	silent.must(create("/silent", wire.ModeEphemeral))
	hello := silent.again()
	hello.TimeoutMs = 1 // Resuming negotiates afresh.
	greet(t, connect(), hello)
	awaitDeletion(t, p, "/silent")
	assert.Zero(t, shake(t, connect(), hello).granted.SessionID)
}

func reservedNodes(t *testing.T, _ func() net.Conn, p *peer) {
	res := p.must(wire.Request{Op: wire.OpGetChildren2, Path: "/zookeeper"})
	assert.ElementsMatch(t, []string{"config", "quota"}, res.Children)
	assert.Equal(t, wire.Stat{Cversion: -2, NumChildren: 2}, res.Stat)
	assert.Equal(t, wire.NoAuth, p.do(set("/zookeeper/config", nil)).Err)
	assert.Equal(t, wire.NodeExists, p.do(create("/", wire.ModePersistent)).Err)
	for _, path := range []string{"", "/", "/zookeeper", "/zookeeper/quota"} {
		assert.True(t, p.exists(path), path)
		assert.Equal(t, wire.BadArguments, p.do(remove(path)).Err, path)
	}
}

func pipelining(t *testing.T, _ func() net.Conn, p *peer) {
	requests := []wire.Request{create("/piped", wire.ModePersistent), watch("/piped"), set("/piped", nil), remove("/piped")}
	var frames []byte
	for i, req := range requests {
		req.Xid = int32(i)
		frames = wire.Append(frames, &req)
	}
	require.NoError(t, p.write(frames))
	var eventsBefore []int
	for i, req := range requests {
		res := p.reply(req.Op)
		require.Equal(t, wire.OK, res.Err)
		assert.EqualValues(t, i, res.Xid)
		eventsBefore = append(eventsBefore, len(p.takeEvents()))
	}
	assert.Equal(t, []int{0, 0, 1, 0}, eventsBefore)
}
