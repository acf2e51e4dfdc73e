package line

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
)

func TestOrderIsByArrivalWhateverTheNames(t *testing.T) {
	want := []string{
		"zz__lock__0000000001",
		"_c_b-__WRIT__0000000002",
		"_c_a-__READ__0000000002",
		"ab__rlock__0000000003",
		"_c_a-latch-0000000004",
		"_c_a-lock-2147483647",
		"_c_a-lock--2147483648",
		"_c_a-lock--000000001",
	}
	strays := []string{"config", "0", "zz-lock-", "x__0", "lock-+000000001", "lock-9999999999", "_c_a-__lock__0000000005"}
	children := append([]string{want[7], want[2], want[6], want[0], want[5], want[4], want[1], want[3]}, strays...)
	var got []string
	for _, name := range Order(children) {
		got = append(got, name.Node)
	}
	assert.Equal(t, want, got)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "lock-0000000001", "a__lock__-2147483648", "__READ__-000000001"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, node string) {
		if name, ok := Parse(node); ok {
			assert.Equal(t, node, name.Node)
			assert.True(t, strings.HasSuffix(node, strconv.FormatInt(max(int64(name.Number), -int64(name.Number)), 10)))
			assert.Empty(t, strings.Trim(node[len(node)-9:], "0123456789"))
		}
	})
}

func FuzzTraceInData(f *testing.F) {
	f.Add([]byte("10.0.0.5"))
	f.Add([]byte("x\ntraceparent: 00-zz"))
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, Remote: true})
	ctx := trace.ContextWithSpanContext(context.Background(), span)
	f.Fuzz(func(t *testing.T, data []byte) {
		if rest, found := splitTrace(data); !found.IsValid() {
			assert.Equal(t, data, rest)
		}
		rest, found := splitTrace(WithTrace(ctx, data))
		require.Equal(t, span, found)
		assert.Equal(t, string(data), string(rest))
	})
}
