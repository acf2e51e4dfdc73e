package line

import (
	"cmp"
	"math"
	"slices"
	"strconv"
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

// ownMarker is what we put before the number, as Curator does.
var ownMarker = [...]string{Mutex: "lock-", Latch: "latch-", Reader: "__READ__", Writer: "__WRIT__"}

const kazooMarker = "__lock__"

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
	const width = 10
	for _, length := range [...]int{width, width + 1} { // -1000000000 and below are longer
		at := len(node) - length
		if at < 0 || node[at] == '+' {
			break
		}
		kind, known := kindOf(node[:at])
		if number, err := strconv.ParseInt(node[at:], 10, 32); known && err == nil {
			twin := strings.HasPrefix(node, "_c_") && strings.HasSuffix(node[:at], "-"+kazooMarker)
			return Name{Node: node, Kind: kind, Number: int32(number), twin: twin}, true
		}
	}
	return Name{}, false
}

func kindOf(prefix string) (Kind, bool) {
	for kind, marker := range ownMarker {
		if strings.HasSuffix(prefix, marker) {
			return Kind(kind), true
		}
	}
	if strings.HasSuffix(prefix, "__rlock__") {
		return Reader, true
	}
	return Mutex, strings.HasSuffix(prefix, kazooMarker)
}

// compare orders by arrival. A server gives negative numbers only after it has
// run out of others, and a downgraded reader has its writer's number.
func (a Name) compare(b Name) int {
	return cmp.Or(cmp.Compare(uint32(a.Number), uint32(b.Number)), cmp.Compare(b.Kind, a.Kind))
}

// exhausted reports whether the number may have been given to others too.
func (a Name) exhausted() bool { return a.Number < 0 || a.Number == math.MaxInt32 }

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
