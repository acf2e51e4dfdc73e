package main

import (
	"fmt"
	"strings"
	"time"
)

// A row is one line of the report: a job, its shape and its network.
type row struct {
	title string
	job   job
	net   network
	spec  spec
	goal  float64 // the least ratio over the best peer; zero for none

	group    string
	maxBytes float64 // the most heap per unit; zero for no goal
	rounds   int     // the most rounds, for a slow row
	stretch  int     // how many times the usual time a round lasts
}

type group struct {
	name, heading string
	rows          []row
}

// The groups that the chart shows.
const (
	goals    = "goals"
	features = "features"
)

var groups = []group{
	{goals, "The goals", []row{
		on(far, "The limit: one serial write per round trip", limit, shape(1, 1), 0),
		on(near, "The limit: one serial write per round trip", limit, shape(1, 1), 0),
		on(far, "Mutex, 1×1", mutex, shape(1, 1), 1.4),
		on(far, "Mutex, 16×1", mutex, shape(16, 1), 1.8).noisy(),
		on(far, "Mutex, 4×16", mutex, shape(4, 16), 3).long(),
		on(far, "Mutex, 1×64", mutex, shape(1, 64), 20).slow(),
		on(near, "Mutex, 1×64", mutex, shape(1, 64), 4).noisy(),
		on(far, "Semaphore of 8, 4×16", semaphore, shape(4, 16).of(8), 3).long(),
		on(far, "Counter, 4×16", add, shape(4, 16), 10).slow(),
		on(near, "Load 50,000 nodes of 100 B", load, solo(1).tree(50_000, 250, 100), 20).within(450),
		on(near, "Read from a cache of 1,000", read, solo(1).tree(1000, 250, 100), 1),
		on(far, "Read while 50,000 nodes reload", readInReload, solo(1).tree(50_000, 250, 100).of(100), 0).slow(),
	}},
	{"plain", "Plain operations", []row{
		on(near, "Get 100 B, 1×1", get, shape(1, 1).sized(100), 0.9),
		on(near, "Get 100 B, 1×64", get, shape(1, 64).sized(100), 0.9).noisy(),
		on(far, "Get 100 B, 1×64", get, shape(1, 64).sized(100), 0.9).noisy(),
		on(near, "Set 100 B, 1×1", set, shape(1, 1).sized(100), 0.9),
		on(near, "Set an empty value, 1×64", set, shape(1, 64), 0.9).noisy(),
		on(near, "Create and delete, 1×1", create, shape(1, 1).sized(100), 0.9),
		on(near, "Transaction of 10 sets, 1×1", txn, shape(1, 1).sized(100).of(10), 0.9),
		on(near, "Get 500 KB, 1×1", get, shape(1, 1).sized(500_000), 0.9),
		on(far, "Set 500 KB, 1×1", set, shape(1, 1).sized(500_000), 0.9).noisy(),
	}},
	{features, "Other features", []row{
		on(far, "Delete a tree of 300", prune, solo(1).tree(300, 10, 100), 1).slow(),
		on(far, "Herd lock, 1×1", herd, shape(1, 1), 1),
		on(far, "Herd lock, 16×1", herd, shape(16, 1), 1).slow(),
		on(far, "Read lock, 4×16", readWrite, shape(4, 16), 1),
		on(far, "Read-write lock, a tenth writes, 4×16", readWrite, shape(4, 16).of(10), 1).slow(),
		on(far, "Keyed lock on new paths, 1×1", keyed, shape(1, 1), 1),
		on(far, "Keyed lock on new paths, 4×16", keyed, shape(4, 16), 1),
		on(far, "Lead and resign, 8×1", term, shape(8, 1), 1),
		on(far, "Fail-over when the leader's client closes", failover, solo(1), 1),
		on(far, "Lift a barrier for 100 on 10 clients", lift, solo(10).of(100), 1),
		on(far, "Double barrier, 10×10", double, shape(10, 10), 1),
		on(far, "A change reaches a cache", change, solo(2).tree(100, 10, 100), 1),
		on(far, "A burst of 10,000 reaches a cache", burst, solo(1).tree(10_000, 250, 100).of(10_000), 1).slow(),
		on(far, "A change among 20,000 children", change, solo(2).flat(20_000), 1).slow(),
		on(far, "A new child among 20,000", newChild, solo(2).flat(20_000), 1).slow(),
		on(far, "A new child among 20,000, recursive watch", newChildByTree, solo(2).flat(20_000), 1).slow(),
		on(far, "Resync 10,000 nodes after a lost session", resync, solo(1).tree(10_000, 250, 100).of(100), 1).slow(),
		on(far, "Register and withdraw an instance, 1×1", register, shape(1, 1), 1),
		on(far, "List 100 instances", list, solo(1).of(100), 1),
		on(far, "Pick one of 100 instances", pick, solo(1).of(100), 1).slow(),
		on(far, "Put an item in a queue, 1×1", put, shape(1, 1), 1),
		on(far, "Fill a queue with 5,000", putMany, solo(1).of(5000), 1),
		on(far, "Drain a queue of 100, one consumer", drain, solo(1).of(100), 1).slow(),
		on(far, "Drain a queue of 200, four consumers", drain, solo(4).of(200), 1).slow(),
	}},
	{"telemetry", "Telemetry", []row{
		on(far, "Mutex, 1×1, unset global providers", mutexOnGlobals, shape(1, 1), 0.97),
		on(near, "Mutex, 1×64, unset global providers", mutexOnGlobals, shape(1, 64), 0.97).noisy(),
		on(far, "Mutex, 1×1, with the SDK", mutexOnSDK, shape(1, 1), 0),
		on(near, "Mutex, 1×64, with the SDK", mutexOnSDK, shape(1, 64), 0).noisy(),
	}},
	{"shapes", "Other shapes and sizes", []row{
		on(near, "Mutex, 1×1", mutex, shape(1, 1), 1),
		on(near, "Mutex, 16×1", mutex, shape(16, 1), 1),
		on(far, "Mutex, 2×1", mutex, shape(2, 1), 1),
		on(far, "Mutex, 8×4", mutex, shape(8, 4), 1).slow(),
		on(far, "Mutex, 4×16, arriving client by client", mutex, shape(4, 16).apart(5*time.Millisecond), 1).slow(),
		on(near, "Mutex, 1×640", mutex, shape(1, 640), 1).slow(),
		on(far, "Semaphore of 3 held for 10 ms, 8×1", semaphore, shape(8, 1).of(3).held(10*time.Millisecond), 1),
		on(near, "Herd lock, 16×1", herd, shape(16, 1), 1).slow(),
		on(near, "Put an item in a queue, 1×1", put, shape(1, 1), 1),
		on(far, "Counter, 1×1", add, shape(1, 1), 1),
		on(far, "Counter, 6×1", add, shape(6, 1), 1),
		on(near, "Counter, 6×1", add, shape(6, 1), 1),
		on(far, "Counter, 16×1", add, shape(16, 1), 1),
		on(near, "Counter, 16×1", add, shape(16, 1), 1),
		on(far, "Counter, 16×1, pausing for 5 ms", add, shape(16, 1).pause(5*time.Millisecond), 1).slow(),
		on(near, "Load 5,000 nodes of 100 B", load, solo(1).tree(5000, 250, 100), 1),
		on(far, "Load a flat tree of 10,000 empty nodes", load, solo(1).flat(10_000).sized(0), 1).slow(),
		on(far, "Load a tree 13 deep, of 10,000", load, solo(1).tree(10_000, 2, 100), 1).slow(),
		on(far, "Load 100 nodes of 500 KB", load, solo(1).tree(100, 10, 500_000), 1),
		on(near, "Delete a tree of 1,000", prune, solo(1).tree(1000, 10, 100), 1),
		on(near, "Delete a tree of 10,000", prune, solo(1).tree(10_000, 10, 100), 1).slow(),
		on(near, "Drain a queue of 200", drain, solo(1).of(200), 1).slow(),
		on(near, "Drain a queue of 2,000", drain, solo(1).of(2000), 1).slow(),
		on(near, "Load 500,000 nodes of 100 B", alone(load), solo(1).tree(500_000, 250, 100), 0).slow(),
	}},
	{"ensemble", "Three servers", []row{
		on(farEnsemble, "The limit: one serial write per round trip", limit, shape(1, 1), 0),
		on(farEnsemble, "Mutex, 1×1", mutex, shape(1, 1), 1),
		on(farEnsemble, "Mutex, 15×1", mutex, shape(15, 1), 1),
		on(farEnsemble, "Mutex, 3×16", mutex, shape(3, 16), 1).slow(),
		on(farEnsemble, "Counter, 3×16", add, shape(3, 16), 1).slow(),
	}},
}

// warmUps bring the server's and Curator's common code to the JVM's best compiler.
var warmUps = []row{
	on(near, "Get", between(get, curator), shape(1, 8).sized(100), 0),
	on(near, "Mutex", between(mutex, curator), shape(2, 4), 0),
	on(near, "Load", between(load, curator), solo(1).tree(20_000, 100, 100), 0),
	on(near, "Load in batches", alone(load), solo(1).tree(20_000, 100, 100), 0),
}

func on(net network, title string, j job, s spec, goal float64) row {
	if j.subject == "" {
		j.subject = ours
	}
	s.Work = j.work
	return row{title: title, job: j, net: net, spec: s, goal: goal, stretch: 1}
}

func (r row) slow() row                { r.rounds = 3; return r }
func (r row) within(bytes float64) row { r.maxBytes = bytes; return r }

// long gives a slow line of waiters the time to go round a few times.
func (r row) long() row { r.stretch = 3; return r.slow() }

// noisy is for a row of which a short round says little.
func (r row) noisy() row { r.stretch = 3; return r }

// id is what -run matches. It is easy to type.
func (r row) id() string {
	return strings.ReplaceAll(fmt.Sprintf("%s/%s, %s", r.group, r.title, r.net), "×", "x")
}

// shape is so many clients, with so many goroutines or threads each.
func shape(clients, each int) spec { return spec{Clients: clients, Workers: clients * each} }

// solo is one worker, whose operation uses all the clients.
func solo(clients int) spec { return spec{Clients: clients, Workers: 1} }

func (s spec) of(count int) spec          { s.Count = count; return s }
func (s spec) apart(d time.Duration) spec { s.Stagger = d; return s }
func (s spec) sized(bytes int) spec       { s.Size = bytes; return s }
func (s spec) held(d time.Duration) spec  { s.Hold = d; return s }
func (s spec) pause(d time.Duration) spec { s.Pause = d; return s }
func (s spec) flat(children int) spec     { return s.tree(children+1, children, 100) }

func (s spec) tree(nodes, fanout, size int) spec {
	s.Nodes, s.Fanout, s.Size = nodes, fanout, size
	return s
}
