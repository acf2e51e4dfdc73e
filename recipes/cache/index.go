package cache

import (
	"hash/maphash"
	"sync/atomic"
)

// An index finds entries by path, for one writer and any number of readers.
// Readers write to no shared memory, so they slow neither each other nor a
// reload. A sync.Map would do as well, but takes more room.
type index[T any] struct {
	table atomic.Pointer[table[T]]

	// Only the writer uses these.
	live int
	used int // slots, with those whose entry has been removed
}

// A table is a hash table with linear probing. An entry never moves, and a
// slot that has been used keeps a tag, so no probe ends short of its entry.
type table[T any] struct {
	tags    []atomic.Uint32 // zero for a slot that was never used
	entries []atomic.Pointer[entry[T]]
}

const minSlots = 8

// tagOf is a path's hash, and never zero.
func tagOf(path string) uint32 { return uint32(maphash.String(seed, path)) | 1 }

// home is where the probe for a tag starts.
func (t *table[T]) home(tag uint32) int { return int(uint64(tag) * uint64(len(t.tags)) >> 32) }

func (t *table[T]) after(slot int) int {
	if slot++; slot == len(t.tags) {
		return 0
	}
	return slot
}

func (t *table[T]) find(path string) (slot int, e *entry[T]) {
	tag := tagOf(path)
	for slot = t.home(tag); ; slot = t.after(slot) {
		switch t.tags[slot].Load() {
		case 0:
			return slot, nil
		case tag:
			if e = t.entries[slot].Load(); e != nil && e.path == path {
				return slot, e
			}
		}
	}
}

// place puts e in the first free slot, and reports whether that was never used.
func (t *table[T]) place(tag uint32, e *entry[T]) (fresh bool) {
	slot := t.home(tag)
	for t.entries[slot].Load() != nil {
		slot = t.after(slot)
	}
	t.entries[slot].Store(e)
	return t.tags[slot].Swap(tag) == 0
}

func newIndex[T any](first *entry[T]) *index[T] {
	x := new(index[T])
	x.table.Store(new(table[T]))
	x.add(first)
	return x
}

func (x *index[T]) get(path string) *entry[T] {
	_, e := x.table.Load().find(path)
	return e
}

// add takes an entry whose path is not in the index.
func (x *index[T]) add(e *entry[T]) {
	if x.live++; x.used >= len(x.table.Load().tags)*3/4 {
		x.rebuild()
	}
	if x.table.Load().place(tagOf(e.path), e) {
		x.used++
	}
}

// remove takes an entry that is in the index.
func (x *index[T]) remove(e *entry[T]) {
	t := x.table.Load()
	slot, _ := t.find(e.path)
	t.entries[slot].Store(nil)
	if x.live--; x.live < len(t.tags)/16 {
		x.rebuild()
	}
}

// rebuild moves to a table with room for as many again. Readers finish in the old one.
func (x *index[T]) rebuild() {
	slots := max(minSlots, x.live*8/3)
	old, t := x.table.Load(), &table[T]{make([]atomic.Uint32, slots), make([]atomic.Pointer[entry[T]], slots)}
	x.used = 0
	for slot := range old.entries {
		if e := old.entries[slot].Load(); e != nil {
			t.place(old.tags[slot].Load(), e)
			x.used++
		}
	}
	x.table.Store(t)
}
