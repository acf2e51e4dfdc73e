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
func Codec[N Number]() codec.Codec[N] { return codec.New(encode[N], decode[N]) }

func encode[N Number](value N) ([]byte, error) { return binary.Append(nil, binary.BigEndian, value) }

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

// numberIn returns what a read of a counter found.
func numberIn[N Number](read framework.Result) (N, error) {
	if read.Err != nil && !errors.Is(read.Err, framework.ErrNoNode) {
		return 0, read.Err
	}
	return decode[N](read.Data)
}
