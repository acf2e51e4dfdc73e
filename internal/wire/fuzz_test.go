package wire_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wire"
)

// hugeLength claims 16 million elements.
var hugeLength = []byte{1, 0, 0, 0}

// requireFrugal fails if work allocates out of proportion to size bytes of
// input. A nine-byte step becomes a struct in a growing slice, hence the factor.
func requireFrugal(t *testing.T, size int, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20+256*size))
}

// checkDecode also requires that what decodes survives a round trip.
func checkDecode(t *testing.T, frame []byte, first, second wire.Record) {
	t.Helper()
	var err error
	requireFrugal(t, len(frame), func() { err = wire.Decode(frame, first) })
	if err != nil {
		require.ErrorIs(t, err, wire.ErrMalformed)
		return
	}
	require.NoError(t, wire.Decode(encode(first), second))
	require.Equal(t, encode(first), encode(second))
}

func FuzzClientFrame(f *testing.F) {
	for _, req := range requests {
		f.Add(encode(&req))
	}
	f.Add(encode(&connectRequest))
	f.Add(append(encode(&wire.Request{Op: wire.OpSetWatches})[:16], hugeLength...))
	f.Fuzz(func(t *testing.T, frame []byte) {
		checkDecode(t, frame, new(wire.Request), new(wire.Request))
		checkDecode(t, frame, new(wire.ConnectRequest), new(wire.ConnectRequest))
	})
}

func FuzzServerFrame(f *testing.F) {
	for _, res := range responses {
		f.Add(int32(res.Op), encode(&res))
	}
	f.Add(int32(0), encode(&event))
	f.Add(int32(0), encode(&connectResponse))
	for _, op := range []wire.Op{wire.OpGetChildren, wire.OpGetACL, wire.OpGetData} {
		f.Add(int32(op), append(encode(&header), hugeLength...))
	}
	f.Fuzz(func(t *testing.T, op int32, frame []byte) {
		checkDecode(t, frame, &wire.Response{Op: wire.Op(op)}, &wire.Response{Op: wire.Op(op)})
		checkDecode(t, frame, new(wire.Event), new(wire.Event))
		checkDecode(t, frame, new(wire.ConnectResponse), new(wire.ConnectResponse))
	})
}

func FuzzReadFrame(f *testing.F) {
	const limit = 1024
	f.Add(wire.Append(nil, &event))
	f.Add(hugeLength)
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, stream []byte) {
		var frame []byte
		var err error
		requireFrugal(t, 0, func() { frame, err = wire.ReadFrame(bytes.NewReader(stream), limit) })
		if err == nil {
			require.LessOrEqual(t, len(frame), limit)
			require.Equal(t, stream[:4+len(frame)], wire.AppendFrame(nil, frame))
		}
	})
}
