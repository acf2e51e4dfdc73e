package line

import (
	"cmp"
	"slices"
	"strings"
)

// Kind is what a contender asks for. Readers share; all others exclude everyone.
type Kind int

// The kinds.
const (
	Mutex Kind = iota
	Latch
	Reader
	Writer
)

// markers are what stands before the number. We write Curator's, which come
// first, in the order of the kinds.
var markers = [...]struct {
	text string
	kind Kind
}{
	{"lock-", Mutex}, {"latch-", Latch}, {"__READ__", Reader}, {"__WRIT__", Writer},
	{kazooMarker, Mutex}, {"__rlock__", Reader},
}

const kazooMarker = "__lock__"

func (k Kind) marker() string { return markers[k].text }

// HerdNode is the node that a herd lock keeps in its folder.
const HerdNode = "holder"

// A Name is a contender's node name, taken apart.
type Name struct {
	Node   string
	Kind   Kind
	Number int32
	twin   bool // the second node of one of our contenders, there for kazoo to see
}

// Parse reads the name of a Curator, kazoo or go-zookeeper contender.
func Parse(node string) (Name, bool) {
	for _, marker := range markers {
		if number, ok := NumberAfter(marker.text, node); ok {
			twin := marker.text == kazooMarker && strings.HasPrefix(node, "_c_")
			return Name{Node: node, Kind: marker.kind, Number: number, twin: twin}, true
		}
	}
	return Name{}, false
}

// compare orders by arrival. A downgraded reader has its writer's number.
func (a Name) compare(b Name) int {
	return cmp.Or(byArrival(a.Number, b.Number), cmp.Compare(b.Kind, a.Kind))
}

// Order returns the contenders among a folder's children, first come first.
func Order(children []string) []Name {
	var names []Name
	for _, child := range children {
		if name, ok := Parse(child); ok && !name.twin {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, Name.compare)
	return names
}
