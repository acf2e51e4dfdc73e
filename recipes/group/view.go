package group

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

var errNilCodec = fmt.Errorf("%w: the codec is nil", framework.ErrInvalidArgument)

// A Peer is a member as a [View] shows it. All readers share its payload, and must not change it.
type Peer[T any] struct {
	ID        string
	SessionID int64
	Payload   T
	// Err says why there is no Payload. The peer is a member all the same.
	Err error
}

// A View is the members of a group, kept current until it or its client is
// closed. Its reads never wait for the network. It is safe for many goroutines.
type View[T any] struct {
	path  string
	nodes *cache.Cache[Peer[T]]
}

// Watch returns a view of the group at path, which need not exist, without
// joining it. The context bounds the first load alone. A group that may not be
// listed gives [framework.ErrNoAuth].
func Watch[T any](ctx context.Context, c *framework.Client, path string, cod codec.Codec[T]) (*View[T], error) {
	if cod == nil {
		return nil, &framework.Error{Op: "watch group", Path: path, Err: errNilCodec}
	}
	// The cache would leave out a node that does not decode.
	peers := codec.New(nil, func(data []byte) (Peer[T], error) {
		payload, err := cod.Decode(data)
		return Peer[T]{Payload: payload, Err: err}, nil
	})
	nodes, err := cache.OpenChildren(ctx, c, path, peers, cache.WithName("group"))
	if err != nil {
		return nil, err
	}
	if folder, _ := nodes.Get(path); folder.Err != nil {
		return nil, errors.Join(folder.Err, nodes.Close())
	}
	return &View[T]{path: path, nodes: nodes}, nil
}

// peerAt reports false for a node that is not ephemeral: no process stands behind it.
func peerAt[T any](node cache.Node[Peer[T]]) (Peer[T], bool) {
	if node.Stat.EphemeralOwner == 0 {
		return Peer[T]{}, false
	}
	_, name := framework.Split(node.Path)
	peer := node.Value
	peer.ID, peer.SessionID = framework.Unescape(name), node.Stat.EphemeralOwner
	return peer, true
}

// Get returns the member with this id.
func (v *View[T]) Get(id string) (Peer[T], bool) {
	node, ok := v.nodes.Get(framework.Join(v.path, framework.Escape(id)))
	if !ok {
		// Curator does not escape ids.
		node, _ = v.nodes.Get(framework.Join(v.path, id))
	}
	if peer, ok := peerAt(node); ok && peer.ID == id {
		return peer, true
	}
	return Peer[T]{}, false
}

// Members returns the members, sorted by id.
func (v *View[T]) Members() []Peer[T] {
	peers := make([]Peer[T], 0, v.nodes.Len())
	for _, node := range v.nodes.All() {
		if peer, ok := peerAt(node); ok {
			peers = append(peers, peer)
		}
	}
	slices.SortFunc(peers, func(a, b Peer[T]) int { return strings.Compare(a.ID, b.ID) })
	return peers
}

// Changes yields Members now and after each change, until ctx ends or the view
// or its client is closed. A slow loop skips to the latest, and delays nobody.
func (v *View[T]) Changes(ctx context.Context) iter.Seq[[]Peer[T]] {
	return func(yield func([]Peer[T]) bool) {
		for v.yieldAndWait(ctx, yield) {
		}
	}
}

// yieldAndWait subscribes anew each time, so that a burst of changes is one.
func (v *View[T]) yieldAndWait(ctx context.Context, yield func([]Peer[T]) bool) (changed bool) {
	yielded := false
	for event, err := range v.nodes.Events(ctx) {
		switch status := event.Type == cache.Synced || event.Type == cache.Stale; {
		case err != nil:
			return false
		case yielded && !status:
			return true
		case !yielded && status:
			if yielded = yield(v.Members()); !yielded {
				return false
			}
		}
	}
	return false
}

// Stale reports whether the view has lost touch, and shows the last members that it knew.
func (v *View[T]) Stale() bool { return v.nodes.Stale() }

// Close stops following the group. It may be called again.
func (v *View[T]) Close() error { return v.nodes.Close() }
