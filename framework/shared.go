package framework

import (
	"reflect"
	"sync"
)

// A Scope is a [*Client] or a [*Session].
type Scope interface {
	scope() *view
}

func (v *view) scope() *view { return v }

// Shared returns the one T that a client, or a session, has for path, and makes
// it with create if nobody is using one. It is forgotten when every user has
// called done, and closed then if it has a method Close(). Recipes use it to
// act together when a program makes several values for one path. Views under
// different namespaces share it too.
//
// create must be quick, and must not call Shared.
func Shared[T any](in Scope, path string, create func() *T) (value *T, done func()) {
	v := in.scope()
	all := &v.core.shared
	key := sharedKey{reflect.TypeFor[T](), v.pinned, v.absolute(path)}
	all.mu.Lock()
	defer all.mu.Unlock()
	entry := all.entries.m[key]
	if entry == nil {
		entry = &sharedEntry{value: create()}
		all.entries.put(key, entry)
	}
	entry.users++
	value, _ = entry.value.(*T)
	return value, func() {
		all.mu.Lock()
		entry.users--
		last := entry.users == 0
		if last {
			all.entries.delete(key)
		}
		all.mu.Unlock()
		if closer, ok := entry.value.(interface{ Close() }); ok && last {
			closer.Close()
		}
	}
}

type sharedValues struct {
	mu      sync.Mutex
	entries table[sharedKey, *sharedEntry]
}

type sharedKey struct {
	kind    reflect.Type
	session *session
	path    string
}

type sharedEntry struct {
	value any // a pointer to the key's kind
	users int
}
