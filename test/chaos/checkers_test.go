//go:build linux

package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The histories here are made up, one for each rule of the checkers. They need no server.

const second = time.Second

func assertFinds(t *testing.T, problem string, violations []string) {
	t.Helper()
	if problem == "" {
		assert.Empty(t, violations)
	} else if assert.Len(t, violations, 1) {
		assert.Contains(t, violations[0], problem)
	}
}

func held(process string, token int64, from, to instant) hold {
	return hold{Process: process, Lock: "l", Token: token, Granted: from, Ended: to}
}

func TestHoldChecker(t *testing.T) {
	a, b, c := held("a", 1, 0, 10*second), held("b", 2, 8*second, 12*second), held("c", 3, 9*second, 11*second)
	shared := func(h hold) hold { h.Shared = true; return h }
	leased := func(h hold) hold { h.Leases = 2; return h }
	stall := func(from, to instant) map[string][]span { return map[string][]span{"a": {{from, to}}} }
	write := func(process string, result outcome, zxid int64) op {
		return op{Process: process, Verb: verbFenced, Outcome: result, Result: zxid, Called: 10 * second}
	}
	inTurn, both, fenced := []hold{a, held("b", 2, 10*second, 12*second)}, []hold{a, b}, []op{write("a", refused, 0)}
	for name, test := range map[string]struct {
		history
		problem string
	}{
		"in turn":                  {history{holds: inTurn}, ""},
		"at once":                  {history{holds: both}, "overlap"},
		"two readers":              {history{holds: []hold{shared(a), shared(b)}}, ""},
		"reader and writer":        {history{holds: []hold{shared(a), b}}, "overlap"},
		"full semaphore":           {history{holds: []hold{leased(a), leased(b)}}, ""},
		"overfull semaphore":       {history{holds: []hold{leased(a), leased(b), leased(c)}}, "overlap"},
		"stalled and fenced":       {history{holds: both, ops: fenced, stalls: stall(5*second, 10*second)}, ""},
		"fenced but not stalled":   {history{holds: both, ops: fenced}, "overlap"},
		"stalled within a margin":  {history{holds: []hold{held("a", 1, 0, 8*second+1), b}, ops: fenced, stalls: stall(7*second+1, 8*second)}, "overlap"},
		"stalled after the grant":  {history{holds: both, ops: fenced, stalls: stall(9*second, 10*second)}, "overlap"},
		"ran on after its stall":   {history{holds: both, ops: fenced, stalls: stall(5*second, 9*second)}, "overlap"},
		"stalled, and no write":    {history{holds: both, stalls: stall(5*second, 10*second)}, "not refused"},
		"stalled, and not fenced":  {history{holds: both, ops: []op{write("a", unknown, 0)}, stalls: stall(5*second, 10*second)}, "not refused"},
		"writes in order":          {history{holds: inTurn, ops: []op{write("a", done, 1), write("b", done, 2)}}, ""},
		"write after a successor":  {history{holds: inTurn, ops: []op{write("a", done, 2), write("b", done, 1)}}, "stale token"},
		"token that does not rise": {history{holds: []hold{a, held("b", 1, 10*second, 12*second)}, ops: []op{write("a", done, 1), write("b", done, 2)}}, "stale token"},
	} {
		t.Run(name, func(t *testing.T) { assertFinds(t, test.problem, checkHolds(test.history, 4*second).violations) })
	}
}

func TestMarginCountsOnlyGrantsBeforeTheRelease(t *testing.T) {
	margins := func(released instant) []time.Duration {
		told := held("a", 1, 0, 5*second)
		told.Lost, told.Released = true, released
		return checkHolds(history{holds: []hold{told, held("b", 2, 7*second, 9*second)}}, 4*second).margins
	}
	assert.Equal(t, []time.Duration{2 * second}, margins(8*second))
	assert.Empty(t, margins(6*second))
}

func TestDataCheckers(t *testing.T) {
	add := func(result outcome, total int64) op { return op{Verb: verbAdd, Outcome: result, Result: total} }
	item := func(v verb, result outcome, node string) op { return op{Verb: v, Outcome: result, Node: node} }
	set, put := op{Verb: verbSet, Outcome: done, Value: "x", Result: 1}, item(verbPut, done, "")
	for name, test := range map[string]struct {
		check   func(history) []string
		ops     []op // one after another
		problem string
	}{
		"unknown add that counts late":  {checkCounters, []op{add(unknown, 0), add(done, 1), add(done, 3)}, ""},
		"unknown add that never counts": {checkCounters, []op{add(unknown, 0), add(done, 1)}, ""},
		"unknown add that counts twice": {checkCounters, []op{add(unknown, 0), add(done, 3)}, "Illegal"},
		"failed add that counts":        {checkCounters, []op{add(failed, 0), add(done, 2)}, "Illegal"},
		"stale total":                   {checkCounters, []op{add(done, 1), {Verb: verbTotal, Outcome: done}}, "Illegal"},
		"swap that loses":               {checkRegisters, []op{set, {Verb: verbSwap, Outcome: refused}}, ""},
		"swap refused for no reason":    {checkRegisters, []op{{Verb: verbSwap, Outcome: refused}, set}, "Illegal"},
		"swap of an old version":        {checkRegisters, []op{set, {Verb: verbSwap, Outcome: done, Result: 2}}, "Illegal"},
		"stale read":                    {checkRegisters, []op{set, {Verb: verbRead, Outcome: done}}, "Illegal"},
		"item delivered again":          {checkQueue, []op{put, item(verbAck, refused, "1"), item(verbAck, done, "1")}, ""},
		"item lost":                     {checkQueue, []op{put, item(verbAck, refused, "1")}, "lost"},
		"item of a failed put":          {checkQueue, []op{item(verbPut, failed, ""), item(verbAck, done, "1")}, "put failed"},
		"item in two nodes":             {checkQueue, []op{put, item(verbAck, unknown, "1"), item(verbAck, done, "2")}, "put twice"},
		"item acknowledged twice":       {checkQueue, []op{put, item(verbAck, done, "1"), item(verbAck, done, "1")}, "acknowledged twice"},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range test.ops {
				test.ops[i].Called, test.ops[i].Returned = instant(2*i), instant(2*i+1)
			}
			assertFinds(t, test.problem, test.check(history{ops: test.ops}))
		})
	}
}
