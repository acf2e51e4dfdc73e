package line

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// NumberAfter returns the number that a server put at the end of node, if marker comes just before it.
func NumberAfter(marker, node string) (int32, bool) {
	const width = 10
	for _, length := range [...]int{width, width + 1} { // -1000000000 and below are longer
		at := len(node) - length
		if at >= 0 && node[at] != '+' && strings.HasSuffix(node[:at], marker) {
			number, err := strconv.ParseInt(node[at:], 10, 32)
			return int32(number), err == nil
		}
	}
	return 0, false
}

// Exhausted reports whether a server may have given the number to others too.
func Exhausted(number int32) bool { return number < 0 || number == math.MaxInt32 }

// byArrival orders numbers. A server gives negative ones only after it has run out of others.
func byArrival(a, b int32) int { return cmp.Compare(uint32(a), uint32(b)) }

// InSequence returns the children that end in marker and a number, oldest first.
func InSequence(marker string, children []string) []string {
	numbers := make(map[string]int32, len(children))
	var nodes []string
	for _, node := range children {
		if number, ok := NumberAfter(marker, node); ok {
			numbers[node], nodes = number, append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b string) int { return byArrival(numbers[a], numbers[b]) })
	return nodes
}
