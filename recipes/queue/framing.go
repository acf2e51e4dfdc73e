package queue

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Curator's framing: a header, then each item behind a mark and its length, then a trailer.
const (
	frameHeader  = "\x00\x01\x00\x01"
	frameItem    = 0x01
	frameTrailer = 0x02
	itemOverhead = 5
)

var errFraming = errors.New("it is not in Curator's queue format")

func frame(items [][]byte) []byte {
	data := []byte(frameHeader)
	for _, item := range items {
		data = binary.BigEndian.AppendUint32(append(data, frameItem), uint32(len(item)))
		data = append(data, item...)
	}
	return append(data, frameTrailer)
}

// unframe returns the items in data, which they share.
func unframe(data []byte) ([][]byte, error) {
	rest, ok := bytes.CutPrefix(data, []byte(frameHeader))
	if !ok {
		return nil, errFraming
	}
	var items [][]byte
	for len(rest) >= itemOverhead && rest[0] == frameItem {
		size := binary.BigEndian.Uint32(rest[1:])
		if rest = rest[itemOverhead:]; uint64(size) > uint64(len(rest)) {
			return nil, errFraming
		}
		items, rest = append(items, rest[:size:size]), rest[size:]
	}
	if len(rest) != 1 || rest[0] != frameTrailer {
		return nil, errFraming
	}
	return items, nil
}
