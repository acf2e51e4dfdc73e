// Package codec turns a node's bytes into typed values and back.
//
//	tree, err := cache.OpenTree(ctx, c, "/config", codec.JSON[Config]())
//
// Use [Bytes] for data that must come back exactly, [String] for text, [JSON]
// or [StrictJSON] for structures, [Gzip] around any of them, or [New] for a
// format of your own.
//
// Text and JSON are UTF-8. What a Windows editor saved, with a byte-order mark
// and CRLF, decodes like the clean form. Errors say where a value went wrong
// and never quote it, as nodes may hold secrets.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// ErrEmpty means that a node holds no data, and the codec has no value for
// that. Parents made on the way to a node are empty.
var ErrEmpty = errors.New("node is empty")

// A Codec converts between values and node data. It must be safe for
// concurrent use. Decode must neither change nor keep the bytes it is given.
type Codec[T any] interface {
	Encode(T) ([]byte, error)
	Decode([]byte) (T, error)
}

// New makes a Codec from two functions. If an empty node means nothing in the
// format, decode should return ErrEmpty for it. Their errors may reach logs,
// so they should not quote the data.
func New[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) Codec[T] {
	return funcs[T]{encode, decode}
}

type funcs[T any] struct {
	encode func(T) ([]byte, error)
	decode func([]byte) (T, error)
}

func (f funcs[T]) Encode(v T) ([]byte, error)    { return f.encode(v) }
func (f funcs[T]) Decode(data []byte) (T, error) { return f.decode(data) }

// Bytes passes data through unchanged. Decode returns a copy.
func Bytes() Codec[[]byte] { return verbatim{} }

type verbatim struct{}

func (verbatim) Encode(v []byte) ([]byte, error)    { return v, nil }
func (verbatim) Decode(data []byte) ([]byte, error) { return bytes.Clone(data), nil }

// String holds UTF-8 text, and refuses anything else. Decode drops a leading
// byte-order mark and turns CRLF into LF; use Bytes to keep them. An empty
// node is the empty string.
func String() Codec[string] {
	return New(
		func(v string) ([]byte, error) {
			data := []byte(v)
			if err := checkUTF8(data); err != nil {
				return nil, fmt.Errorf("encode text: %w", err)
			}
			return data, nil
		},
		func(data []byte) (string, error) {
			if err := checkUTF8(data); err != nil {
				return "", fmt.Errorf("decode text: %w", err)
			}
			return strings.ReplaceAll(string(trimBOM(data)), "\r\n", "\n"), nil
		},
	)
}

func trimBOM(data []byte) []byte {
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}

func checkUTF8(data []byte) error {
	if utf8.Valid(data) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("byte %d is not valid UTF-8; save the value as UTF-8", at)
		}
		at += size
	}
}
