package queue

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
)

func FuzzFraming(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x01\x01\x00\x00\x00\x02hi\x02"))
	f.Add([]byte("\x00\x01\x00\x01\x01\xff\xff\xff\xff\x02"))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		if items, err := unframe(data); err == nil {
			require.Equal(t, data, frame(items))
		}
		items, err := unframe(frame([][]byte{data, {}, data}))
		require.NoError(t, err)
		require.Equal(t, [][]byte{data, {}, data}, items)
	})
}

func FuzzNames(f *testing.F) {
	f.Add("a/b|c%7C", int32(-1), int32(10))
	f.Add("", int32(3), int32(3))
	f.Add("queue-|FFFFFFFFFFFFFFFFFF|", int32(-9), int32(-2))
	f.Fuzz(func(t *testing.T, text string, a, b int32) {
		const number = "0000000007"
		name := "queue-" + idLabel(text) + number
		require.NoError(t, framework.ValidatePath("/"+name))
		require.NotContains(t, name, "/")
		id, ok := idOf(name)
		require.True(t, ok)
		require.Equal(t, text, id)
		require.Equal(t, place{text: number}, byID.place(name))

		require.Equal(t, cmp.Compare(a, b), cmp.Compare(priorityLabel(a), priorityLabel(b)))
		due := int64(a) * 1000
		require.Equal(t, place{max(due, 1), number}, byDelay.place("queue-"+dueLabel(time.UnixMilli(due))+number))
		require.GreaterOrEqual(t, byDelay.place(text).due, int64(0))
	})
}
