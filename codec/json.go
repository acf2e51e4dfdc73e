package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
)

const jsonSpace = " \t\r\n"

var errNull = errors.New("null is not a value")

// syntaxContext finds the part of a syntax error that follows the quoted character.
var syntaxContext = regexp.MustCompile(` (looking for|after|in) [a-z: -]+$`)

// JSON holds one JSON value, and ignores fields that T lacks. A node that is
// empty or blank gives ErrEmpty.
//
// A bare null is an error, because it would pass for T's zero value. So Encode
// writes a nil map or slice as an empty one, and refuses a nil pointer.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

// StrictJSON is like JSON, but refuses a field that T lacks, such as a
// misspelt one. The error names the field.
func StrictJSON[T any]() Codec[T] { return jsonCodec[T]{strict: true} }

type jsonCodec[T any] struct{ strict bool }

func (jsonCodec[T]) Encode(v T) ([]byte, error) {
	data, err := json.Marshal(nonNil(v))
	if err == nil && string(data) == "null" {
		err = errNull
	}
	if err != nil {
		return nil, fmt.Errorf("encode %v as JSON: %w", reflect.TypeFor[T](), err)
	}
	return data, nil
}

// nonNil turns a nil map or slice into an empty one.
func nonNil[T any](v T) T {
	switch r := reflect.ValueOf(&v).Elem(); {
	case r.Kind() == reflect.Map && r.IsNil():
		r.Set(reflect.MakeMap(r.Type()))
	case r.Kind() == reflect.Slice && r.IsNil():
		r.Set(reflect.MakeSlice(r.Type(), 0, 0))
	}
	return v
}

func (c jsonCodec[T]) Decode(data []byte) (T, error) {
	var v, zero T
	if err := c.decode(data, &v); err != nil {
		return zero, fmt.Errorf("decode JSON as %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

func (c jsonCodec[T]) decode(data []byte, v *T) error {
	// encoding/json would replace bad bytes silently.
	if err := checkUTF8(data); err != nil {
		return err
	}
	data = trimBOM(data)
	switch string(bytes.Trim(data, jsonSpace)) {
	case "":
		return ErrEmpty
	case "null":
		return errNull
	}
	// A Decoder stops after the first value, so only Unmarshal can judge the syntax.
	if !c.strict || !json.Valid(data) {
		return redact(json.Unmarshal(data, v), data)
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return redact(dec.Decode(v), data)
}

// redact says where err arose without the values that encoding/json, and the
// Unmarshal methods that it calls, put in their messages.
func redact(err error, data []byte) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.HasPrefix(e.Error(), "unexpected end") {
			return io.ErrUnexpectedEOF
		}
		return fmt.Errorf("syntax error at %s%s", position(data, e.Offset), syntaxContext.FindString(e.Error()))
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(e.Value, " ") // "number 12" quotes the number.
		where := position(data, e.Offset)
		if e.Field != "" {
			where = fmt.Sprintf("field %q, %s", e.Field, where)
		}
		return fmt.Errorf("the %s at %s does not fit %v", kind, where, e.Type)
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("unknown field %.80s", name)
	}
	return fmt.Errorf("a field's type refused its value (%T)", err)
}

// position names the last of the first n bytes, as an editor would.
func position(data []byte, n int64) string {
	before := data[:max(min(int(n), len(data))-1, 0)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, len(bytes.Runes(line))+1)
}
