package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/node"
)

const spanJoin = "group.join"

// A Member is this process's place in a group, with a [View] of the group.
// Curator calls it GroupMember. It is safe for many goroutines.
type Member[T any] struct {
	*View[T]
	node  *node.Node
	codec codec.Codec[T]
}

// Join enters the group at path under id, which may be any text but the empty
// one. It returns once the member is in its own view. The context bounds this
// call alone. If another session has the same id, Join waits for it to go, and
// fails with [node.ErrTaken] if ctx ends first.
func Join[T any](ctx context.Context, c *framework.Client, path, id string, payload T, cod codec.Codec[T]) (_ *Member[T], err error) {
	if cod == nil {
		return nil, &framework.Error{Op: "join", Path: path, Err: errNilCodec}
	}
	data, err := cod.Encode(payload)
	if id == "" {
		err = fmt.Errorf("%w: the member has no id", framework.ErrInvalidArgument)
	}
	if err := errors.Join(err, framework.ValidatePath(path)); err != nil {
		return nil, &framework.Error{Op: "join", Path: path, Err: err}
	}
	ctx, span := telemetry.From(c.Context()).Start(ctx, spanJoin, path, telemetry.Recipe("group", "")...)
	defer func() { telemetry.End(span, err) }()
	n, err := node.Keep(ctx, c, framework.Join(path, framework.Escape(id)), data)
	if err != nil {
		return nil, err
	}
	// The view is read after the node is made, so it has the node.
	view, err := Watch(ctx, c, path, cod)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return &Member[T]{View: view, node: n, codec: cod}, nil
}

// Set replaces the member's payload, as [node.Node.Set] does. Views, this
// member's included, show it a moment later.
func (m *Member[T]) Set(ctx context.Context, payload T) error {
	data, err := m.codec.Encode(payload)
	if err != nil {
		return &framework.Error{Op: "encode", Path: m.node.Path(), Err: err}
	}
	return m.node.Set(ctx, data)
}

// Err is nil while the member is in the group as far as the client knows; see [node.Node.Err].
func (m *Member[T]) Err() error { return m.node.Err() }

// Close leaves the group and closes the view; see [node.Node.Close].
func (m *Member[T]) Close() error { return errors.Join(m.View.Close(), m.node.Close()) }
