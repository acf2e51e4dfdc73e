package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// HeaderSize is the length of a reply's header.
const HeaderSize = 16

// A Record is what one frame holds.
type Record interface {
	code(c *coder)
}

// Append adds r to buf as one frame, with its length.
func Append(buf []byte, r Record) []byte {
	c := coder{buf: append(buf, 0, 0, 0, 0)}
	r.code(&c)
	binary.BigEndian.PutUint32(c.buf[len(buf):], uint32(len(c.buf)-len(buf)-4))
	return c.buf
}

// AppendFrame adds an encoded frame to buf, with its length.
func AppendFrame(buf, frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(buf, uint32(len(frame))), frame...)
}

// SetXid changes the xid of a request or reply that Append has encoded.
func SetXid(encoded []byte, xid int32) {
	binary.BigEndian.PutUint32(encoded[4:], uint32(xid))
}

// Decode fills the zero record r from a frame without its length. Nothing in r
// shares the frame's memory. A Response needs its Op set first, because the
// frame does not carry it.
func Decode(frame []byte, r Record) error {
	c := coder{buf: frame, decoding: true}
	r.code(&c)
	return c.err
}

// Consume is [Decode], except that a value that fills nearly all of the frame's
// memory takes that memory, and leaves the frame nil.
func Consume(frame *[]byte, r Record) error {
	c := coder{buf: *frame, decoding: true, offered: frame}
	r.code(&c)
	return c.err
}

// TooLargeError means that a frame is over the reader's limit. Only its length
// has been read.
type TooLargeError struct {
	Size, Limit int
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("frame of %d bytes is over the limit of %d", e.Size, e.Limit)
}

// ReadFrame reads one frame of at most limit bytes, and returns it without its length.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	size, err := ReadLength(r, limit)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if err := ReadBody(r, frame); err != nil {
		return nil, err
	}
	return frame, nil
}

// ReadLength is the first half of [ReadFrame].
func ReadLength(r io.Reader, limit int) (int, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix[:])))
	if size < 0 {
		return 0, ErrMalformed
	}
	if size > limit {
		return 0, &TooLargeError{Size: size, Limit: limit}
	}
	return size, nil
}

// ReadBody is the second half, into the caller's memory.
func ReadBody(r io.Reader, body []byte) error {
	_, err := io.ReadFull(r, body)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF // The length has promised a body.
	}
	return err
}
