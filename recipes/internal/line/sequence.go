package line

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docent-go/docent/framework"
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

// Created returns the nodes of a write that only makes sequential ones in one
// folder, and their Czxid. After a lost reply only the first is known, but the
// numbers are consecutive.
func Created(write framework.Result) (nodes []string, czxid int64) {
	if write.Steps == nil {
		return []string{write.Path}, write.Stat.Czxid
	}
	first, _ := NumberAfter("", write.Steps[0].Path)
	for i, step := range write.Steps {
		if write.Recovered && i > 0 {
			step.Path += fmt.Sprintf("%010d", first+int32(i))
		}
		nodes = append(nodes, step.Path)
	}
	return nodes, write.Steps[0].Stat.Czxid
}
