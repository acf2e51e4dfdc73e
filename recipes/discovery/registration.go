package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/node"
)

// A Registration keeps one instance registered until Close, through deletions
// and lost sessions. It is safe for many goroutines.
type Registration[T any] struct {
	registry *Registry[T]
	node     *node.Node
	updating chan struct{} // a lock that a context can give up on
	instance atomic.Pointer[Instance[T]]
}

// Register publishes an instance, which needs a Name and an Address. The
// context bounds this call alone. If another session has the same id, Register
// waits for it to go, and fails with [node.ErrTaken] if ctx ends first.
func (r *Registry[T]) Register(ctx context.Context, in Instance[T]) (*Registration[T], error) {
	if in.ID == "" {
		in.ID = framework.NewID()
	}
	if in.Registered.IsZero() {
		in.Registered = time.Now()
	}
	folder, err := r.folder(in.Name)
	opts, typeErr := nodeOptions(in.Type)
	data, dataErr := in.prepare()
	if err := errors.Join(err, typeErr, dataErr); err != nil {
		return nil, &framework.Error{Op: "register", Path: r.base, Err: err}
	}
	path := framework.Join(folder, framework.Escape(in.ID))
	ctx, span := r.trace(ctx, spanRegister, path)
	n, err := node.Keep(ctx, r.client, path, data, opts...)
	telemetry.End(span, err)
	if err != nil {
		return nil, err
	}
	reg := &Registration[T]{registry: r, node: n, updating: make(chan struct{}, 1)}
	reg.instance.Store(&in)
	return reg, nil
}

func nodeOptions(t Type) ([]node.Option, error) {
	switch t {
	case "", Dynamic:
		return nil, nil
	case DynamicSequential:
		return []node.Option{node.Sequential()}, nil
	case Static, Permanent:
		return []node.Option{node.Persistent()}, nil
	}
	return nil, errs.Invalid(fmt.Sprintf("unknown Type %q", t))
}

// prepare checks the instance, puts it in the form that readers will see, and encodes it.
func (in *Instance[T]) prepare() ([]byte, error) {
	in.Type, in.Registered = cmp.Or(in.Type, Dynamic), time.UnixMilli(millis(in.Registered))
	in.Address = strings.Trim(strings.TrimSpace(in.Address), "[]")
	_, notIP := netip.ParseAddr(in.Address)
	switch {
	case !utf8.ValidString(in.Name) || !utf8.ValidString(in.ID):
		return nil, errs.Invalid("the Name and the ID must be UTF-8")
	case in.Address == "":
		return nil, errs.Invalid("the instance has no Address")
	case notIP != nil && strings.Contains(in.Address, ":"):
		return nil, errs.Invalid("the Address must be a host alone, without a scheme or a port")
	case min(in.Port, in.SSLPort) < 0 || max(in.Port, in.SSLPort) > math.MaxUint16:
		return nil, errs.Invalid("a port must be between 0 and 65535")
	}
	return encode(*in)
}

// Instance returns the instance as registered or last updated, with its ID.
func (r *Registration[T]) Instance() Instance[T] { return *r.instance.Load() }

// Update publishes what change makes of the instance. Its Name, ID and Type must
// stay. Readers may share a payload's maps and slices, so replace those instead
// of changing them. If ctx ends first, the client still publishes it when it can.
func (r *Registration[T]) Update(ctx context.Context, change func(*Instance[T])) error {
	select {
	case r.updating <- struct{}{}:
	default:
		select {
		case r.updating <- struct{}{}:
		case <-ctx.Done():
			return r.failure(fmt.Errorf("not applied, as an earlier update is unfinished: %w", framework.ContextError(ctx)))
		}
	}
	defer func() { <-r.updating }()
	old := r.Instance()
	in := old
	change(&in)
	data, err := in.prepare()
	if in.Name != old.Name || in.ID != old.ID || in.Type != old.Type {
		err = errs.Invalid("the Name, ID and Type of an instance cannot change")
	}
	if err != nil {
		return r.failure(err)
	}
	ctx, span := r.registry.trace(ctx, spanUpdate, r.node.Path())
	err = r.node.Set(ctx, data)
	telemetry.End(span, err)
	if !errors.Is(err, framework.ErrTooLarge) {
		r.instance.Store(&in)
	}
	return err
}

func (r *Registration[T]) failure(err error) error {
	return &framework.Error{Op: "update instance", Path: r.node.Path(), Err: err}
}

// Disable has providers stop choosing the instance, as before a shutdown.
func (r *Registration[T]) Disable(ctx context.Context) error {
	return r.Update(ctx, func(in *Instance[T]) { in.Disabled = true })
}

// Enable undoes Disable.
func (r *Registration[T]) Enable(ctx context.Context) error {
	return r.Update(ctx, func(in *Instance[T]) { in.Disabled = false })
}

// Err is nil while the instance is registered as far as the client knows; see [node.Node.Err].
func (r *Registration[T]) Err() error { return r.node.Err() }

// Close unregisters the instance, whatever its Type; see [node.Node.Close].
func (r *Registration[T]) Close() error { return r.node.Close() }
