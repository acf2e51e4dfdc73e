package cache

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// applyValue takes in the result of reading a node's value.
func (g *engine[T]) applyValue(e *entry[T], result *framework.Result) {
	old := e.record.Load()
	f := old.faults()
	if result.Err != nil {
		g.refused[e] = struct{}{}
		if !sameError(f.value, result.Err) {
			g.fail(e, old, fault{value: result.Err, list: f.list})
		}
		return
	}
	version := fingerprint(result)
	if f.rejected == version || old != nil && old.version == version && f.value == nil {
		return
	}
	next := &record[T]{stat: result.Stat}
	switch value, err := g.decodeSafely(e.path, result); {
	case err == nil:
		next.value, next.version = value, version
	case !errors.Is(err, codec.ErrEmpty):
		// A node that took another's place inherits no value.
		if old.hasValue() && old.stat.Czxid == result.Stat.Czxid {
			next = old
		}
		g.fail(e, next, fault{value: &framework.Error{Op: "decode", Path: e.path, Err: err}, list: f.list, rejected: version})
		return
	}
	if f.value == nil && old != nil {
		next.fault = old.fault
	} else if f.list != nil {
		next.fault = &fault{list: f.list}
	}
	g.store.publish(e, next)
}

// applyList takes in the result of listing a node.
func (g *engine[T]) applyList(e *entry[T], result *framework.Result) error {
	old := e.record.Load()
	f := old.faults()
	switch {
	case old == nil && g.shape != children:
		// The root was found missing, and has come since.
		g.mark(e, needAll)
		return nil
	case result.Err != nil:
		// The children that are known stay, and keep their own watches.
		g.refused[e] = struct{}{}
		if !sameError(f.list, result.Err) && !errors.Is(f.value, framework.ErrNoAuth) {
			f.list = result.Err
			g.fail(e, old, f)
		}
		return nil
	case old == nil || f.list != nil:
		f.list = nil
		g.store.publish(e, old.with(f))
	}
	return g.setChildren(e, result.Children)
}

func (g *engine[T]) setChildren(parent *entry[T], names []string) error {
	known := len(g.store.children[parent])
	if known+len(names) == 0 {
		return nil
	}
	prefix := []byte(framework.Join(parent.path, ""))
	path := prefix
	for _, name := range names {
		path = append(path[:len(prefix)], name...)
		if child := g.store.entries.get(string(path)); child != nil {
			child.listed = true
		} else if _, err := g.adopt(parent, string(path)); err != nil {
			return err
		}
	}
	// Backwards, because a removal moves the last child.
	for i := known - 1; i >= 0; i-- {
		if child := g.store.children[parent][i]; child.listed {
			child.listed = false
		} else {
			g.remove(child)
		}
	}
	return nil
}

// remove takes out e and all below it, children first.
func (g *engine[T]) remove(e *entry[T]) {
	for _, child := range slices.Backward(g.store.children[e]) {
		g.remove(child)
	}
	g.store.publish(e, nil)
	delete(g.refused, e)
	if e == g.store.root {
		return
	}
	e.gone = true
	above, _ := framework.Split(e.path)
	g.store.unlink(g.store.entries.get(above), e)
	if !g.recursive {
		g.watcher.Forget(e.path)
	}
}

// fail publishes r with a new fault.
func (g *engine[T]) fail(e *entry[T], r *record[T], f fault) {
	g.store.publish(e, r.with(f))
	g.log.Warn("zookeeper cache cannot use a node", "path", e.path, "error", f.Error())
}

func (g *engine[T]) decodeSafely(path string, result *framework.Result) (value T, err error) {
	defer g.contain("codec", path, &err)
	return g.decode(result)
}

// contain turns a panic in the user's code into an error. Its value may quote
// the node's data, so only its type and the stack are told.
func (g *engine[T]) contain(what, path string, err *error) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("the %s panicked with a %T", what, v)
		g.log.Error("zookeeper cache recovered from a panic", "path", path, "error", *err, "stack", string(debug.Stack()))
	}
}
