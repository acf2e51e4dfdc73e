package wire_test

import (
	"bytes"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wire"
)

var (
	data   = []byte("data")
	acl    = []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}, {Perms: 1, Scheme: "ip", ID: "10.0.0.0/8"}}
	header = wire.Header{Xid: 7, Zxid: 1 << 40}
	stat   = wire.Stat{
		Czxid: 1, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, Cversion: 6, Aversion: 7,
		EphemeralOwner: 8, DataLength: 9, NumChildren: 10, Pzxid: 11,
	}

	requests = []wire.Request{
		{Xid: wire.XidPing, Op: wire.OpPing},
		{Op: wire.OpClose},
		{Op: wire.OpCreate, Path: "/é", Data: data, ACL: acl, Mode: wire.ModeEphemeral},
		{Op: wire.OpCreate2, Path: "/nil", ACL: acl},
		{Op: wire.OpCreateContainer, Path: "/empty", Data: []byte{}, ACL: acl, Mode: wire.ModeContainer},
		{Op: wire.OpCreateTTL, Path: "/a", ACL: acl, Mode: wire.ModeTTL, TTL: 1 << 39},
		{Op: wire.OpDelete, Path: "/a", Version: wire.AnyVersion},
		{Op: wire.OpExists, Path: "/a", Watch: true},
		{Op: wire.OpGetData, Path: "/a"},
		{Op: wire.OpGetChildren, Path: "/a", Watch: true},
		{Op: wire.OpGetChildren2, Path: "/a", Watch: true},
		{Op: wire.OpSetData, Path: "/a", Data: data, Version: 3},
		{Op: wire.OpGetACL, Path: "/a"},
		{Op: wire.OpSetACL, Path: "/a", ACL: acl, Version: 2},
		{Op: wire.OpSync, Path: "/a"},
		{Op: wire.OpAddWatch, Path: "/a", Mode: wire.AddRecursive},
		{Op: wire.OpRemoveWatches, Path: "/a", Mode: wire.RemoveAny},
		{Xid: wire.XidAuth, Op: wire.OpAuth, Scheme: "digest", Data: data},
		{Op: wire.OpSASL, Data: data},
		{Op: wire.OpSetWatches, Watches: &wire.Watches{Zxid: 5, Data: []string{"/a", "/b"}, Child: []string{"/c"}}},
		{Op: wire.OpSetWatches2, Watches: &wire.Watches{
			Exist: []string{"/a"}, Persistent: []string{"/b"}, Recursive: []string{"/c"},
		}},
		{Op: wire.OpMulti},
		{Op: wire.OpMulti, Ops: []wire.Request{
			{Op: wire.OpCheck, Path: "/a", Version: 1}, {Op: wire.OpCreate, Path: "/b", Data: data, ACL: acl},
		}},
		{Op: wire.OpMultiRead, Ops: []wire.Request{{Op: wire.OpGetData, Path: "/a"}, {Op: wire.OpGetChildren, Path: "/b"}}},
	}

	responses = []wire.Response{
		{Header: wire.Header{Xid: 1, Zxid: 2, Err: wire.NoNode}, Op: wire.OpGetData},
		{Header: header, Op: wire.OpDelete},
		{Header: header, Op: wire.OpAddWatch},
		{Header: header, Op: wire.OpCreate, Path: "/a"},
		{Header: header, Op: wire.OpCreate2, Path: "/a", Stat: stat},
		{Header: header, Op: wire.OpExists, Stat: stat},
		{Header: header, Op: wire.OpGetData, Data: data, Stat: stat},
		{Header: header, Op: wire.OpGetACL, ACL: acl, Stat: stat},
		{Header: header, Op: wire.OpGetChildren, Children: []string{"a", "b"}},
		{Header: header, Op: wire.OpGetChildren2, Children: []string{"a"}, Stat: stat},
		{Header: header, Op: wire.OpSASL, Data: data},
		{Header: header, Op: wire.OpMulti, Results: []wire.Response{
			{Op: wire.OpCheck}, {Op: wire.OpCreate2, Path: "/a", Stat: stat}, {Op: wire.OpSetData, Stat: stat},
		}},
		{Header: header, Op: wire.OpMultiRead, Results: []wire.Response{
			{Op: wire.OpError, Header: wire.Header{Err: wire.NoAuth}}, {Op: wire.OpGetData, Data: data, Stat: stat},
		}},
	}

	event           = wire.Event{Header: header, Type: wire.NodeDeleted, State: wire.StateConnected, Path: "/a"}
	connectRequest  = wire.ConnectRequest{LastZxid: 1, TimeoutMs: 2, SessionID: 3, Password: data, ReadOnly: true}
	connectResponse = wire.ConnectResponse{TimeoutMs: 2, SessionID: 3, Password: data, ReadOnly: true}
)

// encode returns r's frame without its length.
func encode(r wire.Record) []byte {
	return wire.Append(nil, r)[4:]
}

func TestRecordsRoundTripAndRefuseTruncation(t *testing.T) {
	check := func(want wire.Record, blank func() wire.Record) {
		frame := encode(want)
		got := blank()
		reused := slices.Clone(frame)
		require.NoError(t, wire.Decode(reused, got))
		clear(reused)
		assert.Equal(t, want, got)
		for n := range frame {
			require.ErrorIs(t, wire.Decode(frame[:n], blank()), wire.ErrMalformed, "%d bytes of %+v", n, want)
		}
	}
	for _, req := range requests {
		check(&req, func() wire.Record { return new(wire.Request) })
	}
	for _, res := range responses {
		check(&res, func() wire.Record { return &wire.Response{Op: res.Op} })
	}
	check(&event, func() wire.Record { return new(wire.Event) })
}

func TestAValueTakesOnlyAFrameThatItFills(t *testing.T) {
	for _, tc := range []struct {
		size, room int
		taken      bool
	}{{100_000, 101_000, true}, {100_000, 120_000, false}, {100, 200, false}} {
		want := &wire.Response{Header: header, Op: wire.OpGetData, Data: bytes.Repeat([]byte{7}, tc.size), Stat: stat}
		frame := append(make([]byte, 0, tc.room), encode(want)...)
		got := &wire.Response{Op: want.Op}
		require.NoError(t, wire.Consume(&frame, got))
		assert.Equal(t, tc.taken, frame == nil, "%+v", tc)
		clear(frame)
		assert.Equal(t, want, got)
	}
}

func TestHandshakeMayOmitReadOnly(t *testing.T) {
	for cut, readOnly := range []bool{true, false} {
		var req wire.ConnectRequest
		wantReq, frame := connectRequest, encode(&connectRequest)
		wantReq.ReadOnly = readOnly
		require.NoError(t, wire.Decode(frame[:len(frame)-cut], &req))
		assert.Equal(t, wantReq, req)

		var res wire.ConnectResponse
		wantRes, frame := connectResponse, encode(&connectResponse)
		wantRes.ReadOnly = readOnly
		require.NoError(t, wire.Decode(frame[:len(frame)-cut], &res))
		assert.Equal(t, wantRes, res)
	}
}

// A round trip cannot notice a layout that is wrong in both directions.
func TestEncodedBytes(t *testing.T) {
	multi := wire.Append([]byte{0xaa}, &wire.Request{Op: wire.OpMulti, Ops: []wire.Request{
		{Op: wire.OpSetData, Path: "/a", Version: 3},
	}})
	wire.SetXid(multi[1:], 9)
	want := "aa 00000028 00000009 0000000e" +
		"00000005 00 ffffffff 00000002 2f61 ffffffff 00000003" +
		"ffffffff 01 ffffffff"
	assert.Equal(t, strings.ReplaceAll(want, " ", ""), hex.EncodeToString(multi))
	assert.Len(t, encode(&header), wire.HeaderSize)
	assert.Len(t, encode(&stat), wire.StatSize)
}

func TestReadFrame(t *testing.T) {
	stream := wire.AppendFrame(wire.AppendFrame(nil, data), []byte("longer"))
	r := bytes.NewReader(stream)
	frame, err := wire.ReadFrame(r, len(data))
	require.NoError(t, err)
	assert.Equal(t, data, frame)

	_, err = wire.ReadFrame(r, 5)
	assert.Equal(t, &wire.TooLargeError{Size: 6, Limit: 5}, err)
	assert.Equal(t, 6, r.Len(), "only the length is read")

	for input, want := range map[string]error{
		"":                  io.EOF,
		"\x00\x00":          io.ErrUnexpectedEOF,
		"\x00\x00\x00\x02":  io.ErrUnexpectedEOF,
		"\x00\x00\x00\x02a": io.ErrUnexpectedEOF,
		"\xff\xff\xff\xff":  wire.ErrMalformed,
	} {
		_, err = wire.ReadFrame(strings.NewReader(input), wire.MaxFrame)
		assert.ErrorIs(t, err, want, "%q", input)
	}
}

func TestValidatePath(t *testing.T) {
	for _, path := range []string{"/", "/a/b", "/a b", "/é/世界", "/...", "/.a", "/a.", "/\u00a0\ud7ff\uf900\uffef"} {
		require.NoError(t, wire.ValidatePath(path), "%q", path)
	}
	for _, path := range []string{
		"", "a", "/a/", "//a", "/.", "/a/../b", "/\x00", "/\x1f", "/\x7f", "/\u009f",
		"/\ue000", "/\uf8ff", "/\ufff0", "/\U0001f600", "/\xff",
	} {
		require.Error(t, wire.ValidatePath(path), "%q", path)
	}
}
