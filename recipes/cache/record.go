package cache

import (
	"errors"
	"hash/maphash"
	"slices"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// A record is what readers see of a node. It never changes once published, so
// snapshots and subscribers share it. A nil record is a missing node.
type record[T any] struct {
	value   T
	stat    framework.Stat
	version uint64 // the value's fingerprint, or zero for no value
	fault   *fault
}

func (r *record[T]) hasValue() bool { return r != nil && r.version != 0 }

func (r *record[T]) node(path string) (node Node[T]) {
	r.fill(&node, path)
	return node
}

// fill writes in place, since each copy of a Node costs as much as finding it.
func (r *record[T]) fill(node *Node[T], path string) {
	if r == nil {
		return
	}
	node.Path, node.Value = path, r.value
	node.Stat = r.stat
	if r.fault != nil {
		node.Err = r.fault
	}
}

// faults returns a copy of the record's fault, which may be empty.
func (r *record[T]) faults() fault {
	if r == nil || r.fault == nil {
		return fault{}
	}
	return *r.fault
}

// with returns the record with another fault.
func (r *record[T]) with(f fault) *record[T] {
	next := new(record[T])
	if r != nil {
		*next = *r
	}
	next.fault = nil
	if f.value != nil || f.list != nil {
		next.fault = new(f)
	}
	return next
}

// A fault is what is wrong with a node.
type fault struct {
	value, list error
	rejected    uint64 // the fingerprint of the data that failed to decode
}

func (f *fault) Unwrap() error { return errors.Join(f.value, f.list) }
func (f *fault) Error() string { return f.Unwrap().Error() }

func sameError(a, b error) bool {
	return (a == nil) == (b == nil) && (a == nil || a.Error() == b.Error())
}

var seed = maphash.MakeSeed()

// fingerprint tells one version of a node from another, and is never zero. The
// zxids alone would not do: they start again on an ensemble that was replaced.
func fingerprint(r *framework.Result) uint64 {
	sum := maphash.Comparable(seed, [2]int64{r.Stat.Czxid, r.Stat.Mzxid}) + maphash.Bytes(seed, r.Data)
	for _, name := range r.Children {
		sum += maphash.String(seed, name)
	}
	return sum | 1
}

// A decoder makes a value of what was read.
type decoder[T any] func(*framework.Result) (T, error)

func decoding[T any](cod codec.Codec[T]) decoder[T] {
	if cod == nil {
		return nil
	}
	// What was read is the cache's own, and need not be copied again.
	if same, ok := any(decoder[[]byte](dataOf)).(decoder[T]); ok && any(cod) == codec.Bytes() {
		return same
	}
	return func(r *framework.Result) (T, error) { return cod.Decode(r.Data) }
}

func dataOf(r *framework.Result) ([]byte, error) { return r.Data, nil }

func sortedNames(r *framework.Result) ([]string, error) {
	slices.Sort(r.Children)
	return r.Children, nil
}
