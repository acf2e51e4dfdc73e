package codec

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
)

// DefaultMaxUnpacked is the most that Gzip unpacks unless told otherwise. A
// node of 1 MB can unpack to 1 GB.
const DefaultMaxUnpacked = 16 << 20

// ErrUnpackedTooLarge means that a value is over Gzip's cap on the unpacked size.
var ErrUnpackedTooLarge = errors.New("unpacked value is too large")

// A GzipOption changes how Gzip works.
type GzipOption func(*gzipConfig)

type gzipConfig struct{ maxUnpacked int }

// WithMaxUnpacked caps a value's unpacked size at n bytes. The default is DefaultMaxUnpacked.
func WithMaxUnpacked(n int) GzipOption {
	return func(c *gzipConfig) { c.maxUnpacked = min(n, math.MaxInt-1) }
}

// Gzip compresses what inner encodes, in the form of Curator's
// GzipCompressionProvider. An empty node gives ErrEmpty. A value over the cap
// gives ErrUnpackedTooLarge, from Encode too, so that nothing is written that
// could not be read back.
func Gzip[T any](inner Codec[T], opts ...GzipOption) Codec[T] {
	cfg := gzipConfig{maxUnpacked: DefaultMaxUnpacked}
	for _, opt := range opts {
		opt(&cfg)
	}
	return New(
		func(v T) ([]byte, error) {
			plain, err := inner.Encode(v)
			if err != nil {
				return nil, err
			}
			data, err := cfg.pack(plain)
			if err != nil {
				return nil, fmt.Errorf("encode gzip: %w", err)
			}
			return data, nil
		},
		func(data []byte) (T, error) {
			plain, err := cfg.unpack(data)
			if err != nil {
				var zero T
				return zero, fmt.Errorf("decode gzip: %w", err)
			}
			return inner.Decode(plain)
		},
	)
}

// A writer's tables take most of a megabyte.
var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func (c gzipConfig) pack(plain []byte) ([]byte, error) {
	if err := c.checkSize(plain); err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&buf)
	w.OS = 0 // As in Curator's header.
	_, err := w.Write(plain)
	err = errors.Join(err, w.Close())
	return buf.Bytes(), err
}

func (c gzipConfig) unpack(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, ErrEmpty
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("not gzip data: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(r, int64(c.maxUnpacked)+1))
	if err != nil {
		return nil, err
	}
	return plain, c.checkSize(plain)
}

func (c gzipConfig) checkSize(plain []byte) error {
	if len(plain) > c.maxUnpacked {
		return fmt.Errorf("%w: the cap is %d bytes (see WithMaxUnpacked)", ErrUnpackedTooLarge, c.maxUnpacked)
	}
	return nil
}
