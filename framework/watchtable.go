package framework

// watchTable holds a session's watches by path. A cache has one for each of
// its nodes, so they are kept small: one map, and a short list for each path.
type watchTable struct {
	byPath    map[string]*watch
	recursive map[string]int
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
	first := t.byPath[path]
	entry := first
	for entry != nil && entry.watcher != w {
		entry = entry.next
	}
	if entry == nil {
		entry = &watch{path: path, watcher: w, next: first, index: int32(len(w.watches))}
		t.byPath[path], w.watches = entry, append(w.watches, entry)
	}
	if kinds&^entry.kinds&watchRecursive != 0 {
		t.recursive[path]++
	}
	entry.kinds |= kinds
}

// take removes from each watch on path the kinds that choose returns for it.
func (t *watchTable) take(path string, choose func(*watch) watchKinds) {
	first := t.byPath[path]
	head := first
	for link := &head; *link != nil; {
		entry := *link
		taken := choose(entry) & entry.kinds
		if taken&watchRecursive != 0 {
			decrement(t.recursive, path)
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
	switch {
	case head == first:
	case head == nil:
		delete(t.byPath, path)
	default:
		t.byPath[path] = head
	}
}

// wanted returns the kinds of all watches from entry on.
func (entry *watch) wanted() (kinds watchKinds) {
	for ; entry != nil; entry = entry.next {
		kinds |= entry.kinds
	}
	return kinds
}

func decrement(counts map[string]int, path string) {
	if counts[path]--; counts[path] <= 0 {
		delete(counts, path)
	}
}
