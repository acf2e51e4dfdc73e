package framework

// watchTable holds a session's watches by path. A cache has one for each of
// its nodes, so they are kept small: one map, and a short list for each path.
type watchTable struct {
	byPath    table[string, *watch]
	recursive counts
}

// A watch is what one Watcher wants of one path.
type watch struct {
	path    string
	watcher *Watcher
	next    *watch // on the same path
	index   int32  // in the Watcher's own list
	kinds   watchKinds
}

func (t *watchTable) put(w *Watcher, path string, kinds watchKinds) {
	first := t.byPath.m[path]
	entry := first
	for entry != nil && entry.watcher != w {
		entry = entry.next
	}
	if entry == nil {
		entry = &watch{path: path, watcher: w, next: first, index: int32(len(w.watches))}
		t.byPath.put(path, entry)
		w.watches = append(w.watches, entry)
	}
	if kinds&^entry.kinds&watchRecursive != 0 {
		t.recursive.add(path, 1)
	}
	entry.kinds |= kinds
}

// take removes from each watch on path the kinds that choose returns for it.
func (t *watchTable) take(path string, choose func(*watch) watchKinds) {
	first := t.byPath.m[path]
	head := first
	for link := &head; *link != nil; {
		entry := *link
		taken := choose(entry) & entry.kinds
		if taken&watchRecursive != 0 {
			t.recursive.add(path, -1)
		}
		if entry.kinds &^= taken; entry.kinds != 0 {
			link = &entry.next
			continue
		}
		*link = entry.next
		own := entry.watcher.watches
		last := len(own) - 1
		own[last].index = entry.index
		own[entry.index] = own[last]
		own[last], entry.watcher.watches = nil, own[:last]
	}
	switch head {
	case first:
	case nil:
		t.byPath.delete(path)
	default:
		t.byPath.put(path, head)
	}
}

// wanted returns the kinds of all watches from entry on.
func (entry *watch) wanted() (kinds watchKinds) {
	for ; entry != nil; entry = entry.next {
		kinds |= entry.kinds
	}
	return kinds
}

// counts are by path. None is zero.
type counts struct{ table[string, int] }

func (c *counts) add(path string, delta int) {
	if n := c.m[path] + delta; n > 0 {
		c.put(path, n)
	} else {
		c.delete(path)
	}
}
