package discovery

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
)

const (
	spanRegister = "discovery.register"
	spanUpdate   = "discovery.update"
	spanList     = "discovery.list"
	spanWatch    = "discovery.watch"
)

// A Registry is the services under one path, whose payloads are of type T.
// Curator calls it ServiceDiscovery. It is safe for many goroutines.
type Registry[T any] struct {
	client *framework.Client
	base   string
}

// New returns the registry at base. It sends no request, and a bad path is an
// error from the first call.
func New[T any](c *framework.Client, base string) *Registry[T] {
	return &Registry[T]{client: c, base: base}
}

// folder returns the path of a service.
func (r *Registry[T]) folder(name string) (string, error) {
	if name == "" {
		return "", errs.Invalid("the service has no name")
	}
	return framework.Join(r.base, framework.Escape(name)), framework.ValidatePath(r.base)
}

func (r *Registry[T]) trace(ctx context.Context, name, path string) (context.Context, trace.Span) {
	return telemetry.From(r.client.Context()).Start(ctx, name, path, telemetry.Recipe("discovery", "")...)
}

// Names returns the names of the services, sorted. One whose last instance has
// gone is listed until its folder is swept.
func (r *Registry[T]) Names(ctx context.Context) ([]string, error) {
	names, err := r.children(ctx, r.base)
	for i, name := range names {
		names[i] = framework.Unescape(name)
	}
	slices.Sort(names)
	return names, err
}

func (r *Registry[T]) children(ctx context.Context, path string) ([]string, error) {
	names, _, err := r.client.Children(ctx, path)
	if errors.Is(err, framework.ErrNoNode) {
		return nil, nil
	}
	return names, err
}

// Get reads one instance, enabled or not, or fails with [framework.ErrNoNode].
// A [DynamicSequential] one is found only by [Registry.List].
func (r *Registry[T]) Get(ctx context.Context, name, id string) (Instance[T], error) {
	folder, err := r.folder(name)
	if err != nil {
		return Instance[T]{}, &framework.Error{Op: "get instance", Path: r.base, Err: err}
	}
	path := framework.Join(folder, framework.Escape(id))
	in, _, err := framework.NewValue(r.client, path, Codec[T]()).Get(ctx)
	if err != nil {
		return in, err
	}
	return in.at(path), nil
}

// A Listing is the instances of one service, each list sorted by id.
type Listing[T any] struct {
	Enabled, Disabled []Instance[T]
	// Unreadable has a [*framework.Error] for each node that is not a readable instance.
	Unreadable []error
}

// List reads the instances of a service. An unknown service has none. A bad
// instance does not fail the call. For repeated use, see [Registry.Watch].
func (r *Registry[T]) List(ctx context.Context, name string) (listing Listing[T], err error) {
	folder, err := r.folder(name)
	if err != nil {
		return listing, &framework.Error{Op: "list instances", Path: r.base, Err: err}
	}
	ctx, span := r.trace(ctx, spanList, folder)
	defer func() { telemetry.End(span, err) }()
	nodes, err := r.children(ctx, folder)
	if len(nodes) == 0 {
		return listing, err
	}
	reads := make([]framework.Op, len(nodes))
	for i, node := range nodes {
		reads[i] = framework.GetOp(framework.Join(folder, node))
	}
	results, err := r.client.Read(ctx, reads...)
	for _, result := range results {
		if result.Err == nil {
			in, err := decode[T](result.Data)
			listing.add(result.Path, in, err)
		} else if !errors.Is(result.Err, framework.ErrNoNode) {
			listing.Unreadable = append(listing.Unreadable, result.Err)
		}
	}
	listing.sort()
	return listing, err
}

// at fills in from the node's path what its JSON left out.
func (in Instance[T]) at(path string) Instance[T] {
	if in.Name == "" || in.ID == "" {
		folder, id := framework.Split(path)
		_, name := framework.Split(folder)
		in.Name, in.ID = cmp.Or(in.Name, framework.Unescape(name)), cmp.Or(in.ID, framework.Unescape(id))
	}
	return in
}

// add takes what decode made of the node at path.
func (l *Listing[T]) add(path string, in Instance[T], err error) {
	switch {
	case err != nil:
		l.Unreadable = append(l.Unreadable, &framework.Error{Op: "decode", Path: path, Err: err})
	case in.Disabled:
		l.Disabled = append(l.Disabled, in.at(path))
	default:
		l.Enabled = append(l.Enabled, in.at(path))
	}
}

func (l *Listing[T]) sort() {
	byID := func(a, b Instance[T]) int {
		if a.ID == b.ID {
			return a.Registered.Compare(b.Registered)
		}
		return cmp.Compare(a.ID, b.ID)
	}
	slices.SortFunc(l.Enabled, byID)
	slices.SortFunc(l.Disabled, byID)
}
