package discovery_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/discovery"
)

type meta struct {
	Zone string `json:"zone"`
}

// fromCurator is what Curator 5.4.0 wrote for an instance.
const fromCurator = `{"name":"api","id":"i1","address":"10.0.0.5","port":8080,"sslPort":null,` +
	`"payload":{"@class":"L$Meta","zone":"a"},"registrationTimeUTC":1798880197722,"serviceType":"DYNAMIC",` +
	`"uriSpec":{"parts":[{"value":"scheme","variable":true},{"value":"://","variable":false},` +
	`{"value":"address","variable":true},{"value":":","variable":false},{"value":"port","variable":true}]}}`

func TestJSONIsCuratorsByteForByte(t *testing.T) {
	in, err := discovery.Codec[meta]().Decode([]byte(fromCurator))
	require.NoError(t, err)
	assert.Equal(t, discovery.Instance[meta]{
		Name: "api", ID: "i1", Address: "10.0.0.5", Port: 8080, Payload: meta{"a"}, PayloadClass: "L$Meta",
		Registered: time.UnixMilli(1798880197722), Type: discovery.Dynamic, URISpec: "{scheme}://{address}:{port}",
	}, in)
	data, err := discovery.Codec[meta]().Encode(in)
	require.NoError(t, err)
	assert.Equal(t, fromCurator, string(data))

	in.Disabled = true
	data, err = discovery.Codec[meta]().Encode(in)
	require.NoError(t, err)
	assert.Equal(t, fromCurator[:len(fromCurator)-1]+`,"enabled":false}`, string(data))
}

func checkPayload[T any](t *testing.T, payload T, class, want string) {
	t.Helper()
	data, err := discovery.Codec[T]().Encode(discovery.Instance[T]{ID: "i", Payload: payload, PayloadClass: class})
	require.NoError(t, err)
	assert.Contains(t, string(data), `"payload":`+want+`,`)
	in, err := discovery.Codec[T]().Decode(data)
	require.NoError(t, err)
	assert.Equal(t, payload, in.Payload)
}

func TestPayloadsAreMarkedAsJacksonMarksThem(t *testing.T) {
	type classed struct {
		Class string `json:"@class"`
	}
	checkPayload(t, discovery.NoPayload{}, "", `null`)
	checkPayload(t, (*meta)(nil), "x.Meta", `null`)
	checkPayload(t, "text", "", `"text"`)
	checkPayload(t, int64(5), "java.lang.Long", `["java.lang.Long",5]`)
	checkPayload(t, []string{"a", "b"}, "", `["java.util.ArrayList",["a","b"]]`)
	checkPayload(t, map[string]int{"k": 1}, "java.util.HashMap", `{"@class":"java.util.HashMap","k":1}`)
	checkPayload(t, struct{}{}, "x.Empty", `{"@class":"x.Empty"}`)
	checkPayload(t, meta{"a"}, "", `{"zone":"a"}`)
	checkPayload(t, classed{"x.Own"}, "", `{"@class":"x.Own"}`)
}

func TestDecodingIsLenientButNeverQuotesTheNode(t *testing.T) {
	in, err := discovery.Codec[meta]().Decode([]byte("\ufeff{ \"address\": \"h\",\r\n \"new\": 1, \"payload\": { \"zone\": \"a\" } }\r\n"))
	require.NoError(t, err)
	assert.Equal(t, discovery.Instance[meta]{Address: "h", Payload: meta{"a"}, Type: discovery.Dynamic}, in)

	for _, bad := range []string{``, `null`, `{}`, `secret`, `{"id":"i","port":"secret"}`, `{"id":"i","payload":"secret"}`} {
		_, err := discovery.Codec[meta]().Decode([]byte(bad))
		require.Error(t, err, bad)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAddresses(t *testing.T) {
	in := discovery.Instance[meta]{Name: "api", Address: "::1", SSLPort: 443, URISpec: "{scheme}://{address}:{ssl-port}/{ name }{other}{[}{]}"}
	assert.Equal(t, "https://[::1]:443/api{}", in.URI())
	assert.Equal(t, "[::1]:443", in.HostPort())
	in.Port = 80
	assert.Equal(t, "[::1]:80", in.HostPort())
}

// Whatever decodes can be written again, and then reads as the same instance.
func FuzzInstanceJSON(f *testing.F) {
	f.Add([]byte(fromCurator))
	f.Add([]byte(`{"id":"i","payload":["java.util.ArrayList",["k"]],"enabled":false,"uriSpec":{"parts":[{"value":"{"}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = discovery.Codec[meta]().Decode(data)
		raw := discovery.Codec[json.RawMessage]()
		first, err := raw.Decode(data)
		if err != nil {
			return
		}
		data, err = raw.Encode(first)
		require.NoError(t, err)
		second, err := raw.Decode(data)
		require.NoError(t, err)
		assert.Equal(t, first.URI(), second.URI())
		// An unmarked list gains a class, and a payload's spacing and escapes may change.
		first.Payload, first.PayloadClass = second.Payload, second.PayloadClass
		assert.Equal(t, first, second)
	})
}
