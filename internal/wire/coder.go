package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrMalformed means that a frame does not hold the record it should.
var ErrMalformed = errors.New("malformed frame")

// A coder moves fields to or from a frame. When decoding, the first error
// sticks and later fields stay zero.
type coder struct {
	buf      []byte
	decoding bool
	err      error
	offered  *[]byte // the whole frame, if a value may keep it
}

// take consumes n bytes, or fails.
func (c *coder) take(n int) ([]byte, bool) {
	if c.err != nil || n < 0 || n > len(c.buf) {
		c.err = ErrMalformed
		return nil, false
	}
	b := c.buf[:n:n]
	c.buf = c.buf[n:]
	return b, true
}

func (c *coder) int32(v *int32) {
	if !c.decoding {
		c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(*v))
	} else if b, ok := c.take(4); ok {
		*v = int32(binary.BigEndian.Uint32(b))
	}
}

func (c *coder) int64(v *int64) {
	if !c.decoding {
		c.buf = binary.BigEndian.AppendUint64(c.buf, uint64(*v))
	} else if b, ok := c.take(8); ok {
		*v = int64(binary.BigEndian.Uint64(b))
	}
}

func (c *coder) bool(v *bool) {
	switch {
	case c.decoding:
		b, ok := c.take(1)
		*v = ok && b[0] != 0
	case *v:
		c.buf = append(c.buf, 1)
	default:
		c.buf = append(c.buf, 0)
	}
}

// bytes keeps nil apart from empty.
func (c *coder) bytes(v *[]byte) {
	n := int32(len(*v))
	if *v == nil {
		n = -1
	}
	c.int32(&n)
	if !c.decoding {
		c.buf = append(c.buf, *v...)
	} else if n != -1 {
		b, _ := c.take(int(n))
		*v = c.keep(b)
	}
}

// keep copies b out of the frame, unless b may have the frame and wastes little of it.
func (c *coder) keep(b []byte) []byte {
	if c.offered == nil || len(b) <= cap(*c.offered)/16*15 {
		return bytes.Clone(b)
	}
	*c.offered, c.offered = nil, nil
	return b
}

func (c *coder) string(v *string) {
	n := int32(len(*v))
	c.int32(&n)
	if !c.decoding {
		c.buf = append(c.buf, *v...)
	} else if n != -1 {
		b, _ := c.take(int(n))
		*v = string(b)
	}
}

func (c *coder) strings(v *[]string) {
	for i := range vector(c, v, 4) {
		c.string(&(*v)[i])
	}
}

func (c *coder) acls(v *[]ACL) {
	for i := range vector(c, v, 12) {
		acl := &(*v)[i]
		c.int32(&acl.Perms)
		c.string(&acl.Scheme)
		c.string(&acl.ID)
	}
}

// vector codes a list's length and returns it. An element takes at least
// minSize bytes, which bounds what a length can make us allocate.
func vector[T any](c *coder, v *[]T, minSize int) int {
	n := int32(len(*v))
	c.int32(&n)
	if c.decoding && n != 0 && n != -1 {
		if n < 0 || int(n) > len(c.buf)/minSize {
			c.err = ErrMalformed
			return 0
		}
		*v = make([]T, n)
	}
	return len(*v)
}
