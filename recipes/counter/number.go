package counter

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// ErrWidth means that a node holds something other than a number of the
// counter's size. Its data is left as it is.
var ErrWidth = errors.New("the node is not a counter of this width")

// Number is what a counter can hold.
type Number interface{ int32 | int64 }

// Codec is the form in which a counter stores its number. An empty node is zero.
func Codec[N Number]() codec.Codec[N] {
	return codec.New(func(value N) ([]byte, error) { return encode(value), nil }, decode[N])
}

func encode[N Number](values ...N) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, values) // Every Number has a fixed size.
	return data
}

func decode[N Number](data []byte) (value N, err error) {
	switch width := binary.Size(value); len(data) {
	case 0:
	case width:
		_, err = binary.Decode(data, binary.BigEndian, &value)
	default:
		err = fmt.Errorf("%w: it has %d bytes, not %d", ErrWidth, len(data), width)
	}
	return value, err
}

func sum[N Number](value, delta N) (N, error) {
	if total := value + delta; total > value == (delta > 0) {
		return total, nil
	}
	return 0, ErrOverflow
}

// numberIn returns what a read of a counter found.
func numberIn[N Number](read framework.Result) (N, error) {
	if read.Err != nil && !errors.Is(read.Err, framework.ErrNoNode) {
		return 0, read.Err
	}
	return decode[N](read.Data)
}
