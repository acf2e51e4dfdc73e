//go:build linux

package chaos

import (
	"fmt"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"
)

// counterModel adds one at a time. Its input is the whole op.
var counterModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		total, o := state.(int64), input.(op)
		if o.Verb == verbAdd {
			total++
		}
		return o.Outcome == unknown || o.Result == total, total
	},
}

type register struct {
	value   string
	version int64
}

var registerModel = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, input, _ any) (bool, any) {
		r, o := state.(register), input.(op)
		switch {
		case o.Verb == verbRead:
			return r == register{o.Value, o.Result}, r
		case o.Verb == verbSwap && o.Expected != r.version:
			return o.Outcome != done, r
		}
		next := register{o.Value, r.version + 1}
		return o.Outcome == unknown || o.Outcome == done && o.Result == next.version, next
	},
}

func checkCounters(h history) []string {
	return checkLinearizable(counterModel, h.opsOf(verbAdd, verbTotal))
}

func checkRegisters(h history) []string {
	return checkLinearizable(registerModel, h.opsOf(verbSet, verbSwap, verbRead))
}

// checkLinearizable leaves out what the library said it had not applied, so that
// a false denial shows as a gap. A write of unknown outcome never returns: it may
// take effect at any later time, or after everything else, which is never.
func checkLinearizable(model porcupine.Model, ops []op) (violations []string) {
	ops = slices.DeleteFunc(ops, func(o op) bool {
		return o.Outcome == failed || o.Outcome == unknown && (o.Verb == verbRead || o.Verb == verbTotal)
	})
	for node, ops := range groupBy(ops, func(o op) string { return o.Node }) {
		var operations []porcupine.Operation
		for _, o := range ops {
			if o.Outcome == unknown {
				o.Returned = math.MaxInt64
			}
			operations = append(operations, porcupine.Operation{Input: o, Call: int64(o.Called), Return: int64(o.Returned)})
		}
		if verdict := porcupine.CheckOperationsTimeout(model, operations, patience); verdict != porcupine.Ok {
			violations = append(violations, fmt.Sprintf("%s: not shown linearizable (%s): %+v", node, verdict, ops))
		}
	}
	return violations
}

// checkQueue judges a queue that has been emptied.
func checkQueue(h history) (violations []string) {
	acks := groupBy(h.opsOf(verbAck), func(o op) string { return o.Value })
	for _, put := range h.opsOf(verbPut) {
		acks := acks[put.Value]
		complain := func(problem string) {
			violations = append(violations, fmt.Sprintf("item %s: %+v, then %+v", problem, put, acks))
		}
		switch {
		case put.Outcome == done && !slices.ContainsFunc(acks, func(ack op) bool { return ack.Outcome == done || ack.Outcome == unknown }):
			complain("lost")
		case put.Outcome == failed && len(acks) > 0:
			complain("delivered, though its put failed")
		case len(groupBy(acks, func(ack op) string { return ack.Node })) > 1:
			complain("put twice")
		case len(groupBy(acks, func(ack op) outcome { return ack.Outcome })[done]) > 1:
			complain("acknowledged twice")
		}
	}
	return violations
}
