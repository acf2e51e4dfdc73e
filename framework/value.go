package framework

import (
	"context"
	"errors"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/internal/wire"
)

// Value is one node, read and written as a T.
type Value[T any] struct {
	client *Client
	path   string
	codec  codec.Codec[T]
}

// NewValue returns the value at path. It sends no request.
func NewValue[T any](c *Client, path string, cod codec.Codec[T]) *Value[T] {
	return &Value[T]{client: c, path: path, codec: cod}
}

// Get reads and decodes the value. It fails with [ErrNoNode] or the codec's error.
func (v *Value[T]) Get(ctx context.Context) (T, Stat, error) {
	var zero T
	data, stat, err := v.client.Get(ctx, v.path)
	if err != nil {
		return zero, stat, err
	}
	value, err := v.codec.Decode(data)
	if err != nil {
		return zero, stat, &Error{Op: "decode", Path: v.path, Err: err}
	}
	return value, stat, nil
}

// Put creates or replaces the value, as [Client.Put] does.
func (v *Value[T]) Put(ctx context.Context, value T, opts ...WriteOption) (Stat, error) {
	data, err := v.encode(value)
	if err != nil {
		return Stat{}, err
	}
	return v.client.Put(ctx, v.path, data, opts...)
}

func (v *Value[T]) encode(value T) ([]byte, error) {
	data, err := v.codec.Encode(value)
	if err != nil {
		return nil, &Error{Op: "encode", Path: v.path, Err: err}
	}
	return data, nil
}

// Update replaces the value with what change makes of it, and returns that. If
// another writer comes between, it reads and calls change again. A node that is
// missing or has no value yet is the zero T; one that cannot be decoded is an
// error, and is left alone. Update takes a [Fence].
func (v *Value[T]) Update(ctx context.Context, change func(T) (T, error), opts ...WriteOption) (T, error) {
	var zero T
	if err := writeOp(wire.OpSetData, v.path, nil, opts, optFence).err; err != nil {
		return zero, &Error{Op: "update", Path: v.path, Err: err}
	}
	for {
		value, stat, err := v.Get(ctx)
		missing := errors.Is(err, ErrNoNode)
		if err != nil && !missing && !errors.Is(err, codec.ErrEmpty) {
			return zero, err
		}
		if value, err = change(value); err != nil {
			return zero, err
		}
		data, err := v.encode(value)
		if err != nil {
			return zero, err
		}
		if missing {
			_, err = v.client.Create(ctx, v.path, data, append([]WriteOption{Parents()}, opts...)...)
		} else {
			_, err = v.client.Set(ctx, v.path, data, append([]WriteOption{IfVersion(stat.Version)}, opts...)...)
		}
		switch {
		case err == nil:
			return value, nil
		case !errors.Is(err, ErrBadVersion) && !errors.Is(err, ErrNodeExists) && !errors.Is(err, ErrNoNode):
			return zero, err
		}
	}
}
