package codec_test

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
)

type config struct {
	Name   string          `json:"name"`
	Port   int8            `json:"port"`
	Count  int             `json:"count,string"`
	Since  time.Time       `json:"since"`
	Host   netip.Addr      `json:"host"`
	Limits map[string]int8 `json:"limits"`
	ByID   map[int]string  `json:"byID"`
}

var jsonCodecs = []codec.Codec[config]{codec.JSON[config](), codec.StrictJSON[config]()}

func roundTrip[T any](t *testing.T, c codec.Codec[T], v T) T {
	t.Helper()
	data, err := c.Encode(v)
	require.NoError(t, err)
	back, err := c.Decode(data)
	require.NoError(t, err)
	return back
}

func TestValuesComeBack(t *testing.T) {
	v := config{Name: "小王 <a>", Port: 80, Limits: map[string]int8{"x": 1}}
	assert.Equal(t, v, roundTrip(t, codec.JSON[config](), v))
	assert.Equal(t, v, roundTrip(t, codec.Gzip(codec.StrictJSON[config]()), v))
	assert.Equal(t, "é\n", roundTrip(t, codec.String(), "é\n"))
	assert.Empty(t, roundTrip(t, codec.Gzip(codec.String()), ""))
	assert.Equal(t, []int{}, roundTrip(t, codec.JSON[[]int](), nil))
	assert.Equal(t, map[string]int{}, roundTrip(t, codec.JSON[map[string]int](), nil))
}

func TestBytesAreExactAndUnshared(t *testing.T) {
	data := []byte("\uFEFFa\r\n\xff")
	v, err := codec.Bytes().Decode(data)
	require.NoError(t, err)
	require.Equal(t, data, v)
	v[0] = 'x'
	assert.NotEqual(t, data, v)
}

func TestWhatWindowsSavedDecodesLikeCleanText(t *testing.T) {
	text, err := codec.String().Decode([]byte("\uFEFFone\r\ntwo\r\n"))
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo\n", text)
	for _, c := range jsonCodecs {
		v, err := c.Decode([]byte("\uFEFF{\r\n  \"name\": \"a\"\r\n}\r\n"))
		require.NoError(t, err)
		assert.Equal(t, config{Name: "a"}, v)
	}
}

func TestTextMustBeUTF8(t *testing.T) {
	_, err := codec.String().Decode([]byte("caf\xe9"))
	require.ErrorContains(t, err, "byte 3 is not valid UTF-8")
	_, err = codec.String().Encode("caf\xe9")
	assert.ErrorContains(t, err, "byte 3 is not valid UTF-8")
}

func TestNothingPassesForAZeroValue(t *testing.T) {
	for _, c := range jsonCodecs {
		for _, empty := range []string{"", " \r\n", "\uFEFF"} {
			_, err := c.Decode([]byte(empty))
			require.ErrorIs(t, err, codec.ErrEmpty)
		}
		_, err := c.Decode([]byte(" null\n"))
		require.ErrorContains(t, err, "null is not a value")
	}
	_, err := codec.JSON[*config]().Encode(nil)
	require.ErrorContains(t, err, "null is not a value")
	_, err = codec.Gzip(codec.String()).Decode(nil)
	assert.ErrorIs(t, err, codec.ErrEmpty)
}

func TestJSONErrorsSayWhereAndQuoteNothing(t *testing.T) {
	for data, want := range map[string]string{
		"{\n\"name\": Z777}":       "syntax error at line 2, column 9 looking for beginning of value",
		`{"name": "Z777"} Z777`:    "syntax error at line 1, column 18",
		`{"name": "Z777"}{}`:       "syntax error",
		`{"name": "Z777`:           "unexpected EOF",
		"{\"name\": \"Z777\xe9\"}": "not valid UTF-8",
		`{"port": 777}`:            `the number at field "port"`,
		`{"port": "Z777"}`:         "does not fit int8",
		`{"limits": {"Z": 777}}`:   `field "limits"`,
		`{"byID": {"Z777": ""}}`:   `field "byID"`,
		`{"count": "Z777"}`:        "decode JSON as codec_test.config",
		`{"since": "Z777"}`:        "time.ParseError",
		`{"host": "Z777"}`:         "refused its value",
	} {
		for _, c := range jsonCodecs {
			v, err := c.Decode([]byte(data))
			require.ErrorContains(t, err, want, data)
			assert.NotRegexp(t, "Z|777", err.Error())
			assert.Zero(t, v)
		}
	}
}

func TestOnlyStrictJSONRefusesAnUnknownField(t *testing.T) {
	data := []byte(`{"prot": 80}`)
	_, err := codec.JSON[config]().Decode(data)
	require.NoError(t, err)
	_, err = codec.StrictJSON[config]().Decode(data)
	assert.ErrorContains(t, err, `unknown field "prot"`)
}

func TestGzipWritesCuratorsHeaderAndRefusesDamage(t *testing.T) {
	c := codec.Gzip(codec.String())
	data, err := c.Encode("hello")
	require.NoError(t, err)
	assert.Equal(t, []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0}, data[:10])

	_, err = c.Decode(data[:len(data)-1])
	require.Error(t, err)
	_, err = c.Decode([]byte("plain old text"))
	assert.ErrorContains(t, err, "not gzip")
}

func TestGzipCapsTheUnpackedSizeBothWays(t *testing.T) {
	big := make([]byte, codec.DefaultMaxUnpacked+1)
	bomb, err := codec.Gzip(codec.Bytes(), codec.WithMaxUnpacked(math.MaxInt)).Encode(big)
	require.NoError(t, err)
	_, err = codec.Gzip(codec.Bytes()).Decode(bomb)
	require.ErrorIs(t, err, codec.ErrUnpackedTooLarge)
	_, err = codec.Gzip(codec.Bytes()).Encode(big)
	require.ErrorIs(t, err, codec.ErrUnpackedTooLarge)

	assert.Len(t, roundTrip(t, codec.Gzip(codec.Bytes(), codec.WithMaxUnpacked(5)), big[:5]), 5)
}

func ExampleStrictJSON() {
	type Limits struct{ MaxConns int }
	_, err := codec.StrictJSON[Limits]().Decode([]byte(`{"MaxCons": 10}`))
	fmt.Println(err)
	// Output: decode JSON as codec_test.Limits: unknown field "MaxCons"
}

func ExampleNew() {
	flag := codec.New(
		func(on bool) ([]byte, error) { return strconv.AppendBool(nil, on), nil },
		func(data []byte) (bool, error) {
			if len(data) == 0 {
				return false, codec.ErrEmpty
			}
			return bytes.Equal(data, []byte("true")), nil
		},
	)
	fmt.Println(flag.Decode([]byte("true")))
	// Output: true <nil>
}
