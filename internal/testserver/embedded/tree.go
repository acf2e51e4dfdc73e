package embedded

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// reserved lists the nodes that a server starts with, parents first. They
// cannot be deleted.
var reserved = []string{"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"}

type node struct {
	data      []byte
	acl       []wire.ACL // replaced, never changed in place
	meta      wire.Stat  // without the fields that stat derives
	children  map[string]struct{}
	container bool
	ttl       int64 // milliseconds, or 0

	// creates counts the children ever made, and sticks at its maximum.
	// nextSequence equals it, except that it wraps among requests in flight.
	creates, nextSequence int32
}

func (n *node) stat() wire.Stat {
	stat := n.meta
	stat.DataLength = int32(len(n.data))
	stat.NumChildren = int32(len(n.children))
	stat.Cversion = 2*n.creates - stat.NumChildren // creates plus deletes
	return stat
}

// childNames has no order, as clients may rely on none.
func (n *node) childNames() []string {
	return slices.AppendSeq(make([]string, 0, len(n.children)), maps.Keys(n.children))
}

type tree struct {
	zxid       int64
	nodes      map[string]*node
	ephemerals map[int64]map[string]struct{} // paths by session
	sweepable  map[string]struct{}           // paths worth a look at the next sweep
	wrapped    []*node                       // whose nextSequence has left creates behind
}

func newTree() *tree {
	t := &tree{
		nodes:      map[string]*node{"/": {data: []byte{}, acl: openACL}},
		ephemerals: make(map[int64]map[string]struct{}),
		sweepable:  make(map[string]struct{}),
	}
	for _, path := range reserved[1:] {
		t.link(path, &node{data: []byte{}, acl: openACL})
	}
	config := t.nodes["/zookeeper/config"]
	config.acl, config.meta.Aversion = []wire.ACL{anyone(permRead)}, -1
	return t
}

// get returns nil for a missing node. The empty path also names the root.
func (t *tree) get(path string) *node {
	if path == "" {
		path = "/"
	}
	return t.nodes[path]
}

// split needs a path with a slash in it.
func split(path string) (parent, name string) {
	at := strings.LastIndexByte(path, '/')
	if at == 0 {
		return "/", path[1:]
	}
	return path[:at], path[at+1:]
}

// link puts n in the tree, and touches no counter.
func (t *tree) link(path string, n *node) {
	parentPath, name := split(path)
	parent := t.nodes[parentPath]
	t.nodes[path] = n
	parent.children = with(parent.children, name)
	if owner := n.meta.EphemeralOwner; owner != 0 {
		t.ephemerals[owner] = with(t.ephemerals[owner], path)
	}
}

// unlink undoes link.
func (t *tree) unlink(path string) {
	parentPath, name := split(path)
	owner := t.nodes[path].meta.EphemeralOwner
	delete(t.nodes, path)
	delete(t.nodes[parentPath].children, name)
	delete(t.ephemerals[owner], path)
	if len(t.ephemerals[owner]) == 0 {
		delete(t.ephemerals, owner)
	}
}

// with adds key to a set that may be nil.
func with(set map[string]struct{}, key string) map[string]struct{} {
	if set == nil {
		set = make(map[string]struct{})
	}
	set[key] = struct{}{}
	return set
}

// settle marks the end of a run of requests that were in flight together.
func (t *tree) settle() {
	for _, n := range t.wrapped {
		n.nextSequence = n.creates
	}
	t.wrapped = nil
}

// spent lists the childless containers that have had a child, and the
// childless TTL nodes whose time is up.
func (t *tree) spent() []string {
	now := time.Now().UnixMilli()
	var paths []string
	for path := range t.sweepable {
		switch n := t.nodes[path]; {
		case n == nil || len(n.children) > 0:
			delete(t.sweepable, path)
		case n.container && n.creates > 0, n.ttl > 0 && now-n.meta.Mtime > n.ttl:
			paths = append(paths, path)
		case n.ttl == 0:
			delete(t.sweepable, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// sweep removes each spent node in a transaction of its own.
func (s *Server) sweep() {
	for _, path := range s.tree.spent() {
		tx := s.tree.begin(nil)
		tx.remove(path)
		s.watches.fire(tx.changes)
	}
}
