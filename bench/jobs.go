package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
)

// A job is a kind of work: who does it, what it needs on the server, and how
// the server shows that it was done. Each library has the work under its name.
type job struct {
	work    string
	subject entrant // docent, unless set
	peers   []entrant
	score   scoring
	unit    string         // what a trial handles many of, if not operations
	units   func(spec) int // how many of them an operation handles

	shared  bool                          // the work leaves the nodes fit for the next trial
	build   step                          // makes the nodes
	arrange step                          // runs once the library is ready, untimed
	provoke step                          // runs beside the timed part
	check   func(s stage, done int) error // runs once the clients have closed

	weigh  bool // report the heap per unit
	allocs bool // report allocations per unit
	worst  bool // report the longest wait
	mixing bool // report the hand-overs between clients, if some are within one
}

type step func(stage) error

type scoring int

const (
	byRate scoring = iota // repeat for the round's time, and count
	byWait                // repeat for the round's time, and take the median wait
	byTime                // do it once
)

var (
	curatorOnly = []entrant{curator}
	lockPeers   = []entrant{curator, zkLock}
	plainPeers  = []entrant{driver, curator}
)

func nodes(s spec) int { return s.Nodes }
func count(s spec) int { return s.Count }
func batch(spec) int   { return readsPerOp }

var (
	limit  = job{work: "set", subject: driver, build: oneNode, check: written}
	get    = job{work: "get", peers: plainPeers, build: oneNode}
	set    = job{work: "set", peers: plainPeers, build: oneNode, check: written}
	txn    = job{work: "txn", peers: plainPeers, build: oneNode, check: written}
	create = job{work: "create", peers: plainPeers, build: oneNode, check: cameAndWent("")}
	prune  = job{work: "delete", peers: curatorOnly, score: byTime, unit: "node", units: nodes, build: wholeTree, check: gone}

	mutex     = job{work: "mutex", peers: lockPeers, build: oneNode, check: cameAndWent(""), mixing: true}
	herd      = job{work: "herd", peers: lockPeers, build: oneNode, check: cameAndWent("")}
	keyed     = job{work: "keyed", peers: lockPeers, build: oneNode, check: madeFolders}
	readWrite = job{work: "rw", peers: curatorOnly, build: oneNode, check: cameAndWent("")}
	semaphore = job{work: "semaphore", peers: curatorOnly, build: folders("/locks", "/leases"), check: cameAndWent("/leases")}
	add       = job{work: "counter", peers: plainPeers, build: zeroCounter, check: counted}
	term      = job{work: "term", peers: curatorOnly, build: oneNode, check: cameAndWent("")}
	failover  = job{work: "failover", peers: curatorOnly, score: byWait, build: oneNode, check: cameAndWent("")}
	lift      = job{work: "barrier", peers: curatorOnly, score: byWait, build: oneNode, check: cameAndWent("")}
	double    = job{work: "double", peers: curatorOnly, score: byTime, unit: "member", build: oneNode, check: cameAndWent("")}

	load           = onTree(job{work: "load", score: byTime, unit: "node", units: nodes, weigh: true})
	read           = onTree(job{work: "read", units: batch, allocs: true})
	readInReload   = alone(onTree(job{work: "reload", units: batch, arrange: loseSession, provoke: reconnect, worst: true}))
	change         = onTree(job{work: "change", score: byWait})
	newChild       = onTree(job{work: "child", score: byWait})
	newChildByTree = onTree(job{work: "child-recursive", score: byWait})
	burst          = onTree(job{work: "follow", score: byTime, unit: "change", units: count, provoke: rewrite})
	resync         = onTree(job{work: "follow", score: byTime, unit: "node", units: nodes, arrange: loseSession, provoke: reconnect})

	register = job{work: "register", peers: curatorOnly, build: folders("/" + service), check: cameAndWent("/" + service)}
	list     = job{work: "list", peers: curatorOnly, score: byWait, shared: true, build: instances}
	pick     = job{work: "pick", peers: curatorOnly, units: batch, shared: true, build: instances}
	put      = job{work: "put", peers: curatorOnly, build: emptyQueue, check: queued}
	putMany  = job{work: "fill", peers: curatorOnly, score: byTime, unit: "item", units: count, build: emptyQueue, check: queued}
	drain    = job{work: "drain", peers: curatorOnly, score: byTime, unit: "item", units: count, build: fullQueue, check: drained}

	mutexOnGlobals = between(mutex, ours, oursOnNoop)
	mutexOnSDK     = between(mutex, oursOnSDK, oursOnNoop)
)

func onTree(j job) job {
	j.peers, j.shared, j.build = curatorOnly, true, wholeTree
	return j
}

func alone(j job) job { return between(j, ours) }

func between(j job, subject entrant, peers ...entrant) job {
	j.subject, j.peers = subject, peers
	return j
}

func oneNode(s stage) error {
	_, err := s.admin.Put(s.ctx, s.Path, make([]byte, s.Size))
	return err
}

func zeroCounter(s stage) error {
	s.Size = 8
	return oneNode(s)
}

// folders are persistent, so that their counts of children outlast the trial.
func folders(names ...string) step {
	return func(s stage) error {
		for _, name := range names {
			if _, err := s.admin.Put(s.ctx, s.Path+name, nil); err != nil {
				return err
			}
		}
		return nil
	}
}

var emptyQueue = folders("/items", "/claims")

func fullQueue(s stage) error {
	if err := emptyQueue(s); err != nil {
		return err
	}
	return fill(s.ctx, newQueue(s.admin, s.Path), s.Count)
}

func wholeTree(s stage) error {
	if err := oneNode(s); err != nil {
		return err
	}
	value := make([]byte, s.Size)
	return s.write(s.Nodes-1, func(i int) framework.Op { return framework.CreateOp(s.node(i+1), value) })
}

func instances(s stage) error {
	for i := range s.Count {
		in := newInstance(strconv.Itoa(i))
		in.Type = discovery.Static
		node := framework.NewValue(s.admin, s.Path+"/"+service+"/"+in.ID, discovery.Codec[discovery.NoPayload]())
		if _, err := node.Put(s.ctx, in); err != nil {
			return err
		}
	}
	return nil
}

// rewrite sets Count nodes from all over the tree, once each.
func rewrite(s stage) error {
	value := make([]byte, s.Size)
	return s.write(s.Count, func(i int) framework.Op { return framework.SetOp(s.node(s.Nodes-1-i*s.Nodes/s.Count), value) })
}

func loseSession(s stage) error { return errors.Join(s.proxy.Expire(), rewrite(s)) }
func reconnect(s stage) error   { return s.proxy.Resume() }

func written(s stage, done int) error {
	stat, err := s.stat("")
	return expect("writes", int(stat.Version), done*max(1, s.Count), err)
}

func counted(s stage, done int) error {
	data, _, err := s.admin.Get(s.ctx, s.Path)
	if err != nil {
		return err
	}
	return expect("the counter", int(binary.BigEndian.Uint64(data)), done, nil)
}

// created works out how many children a node has ever had. Its Cversion counts
// both creates and deletes.
func created(stat framework.Stat) int { return int(stat.Cversion+stat.NumChildren) / 2 }

func madeFolders(s stage, done int) error {
	stat, err := s.stat("")
	return expect("folders made", created(stat), done, err)
}

// cameAndWent checks that each operation had a node of its own in the folder.
func cameAndWent(folder string) func(stage, int) error {
	return func(s stage, done int) error {
		stat, err := s.stat(folder)
		if err == nil && created(stat) < done {
			return fmt.Errorf("%d operations made only %d nodes", done, created(stat))
		}
		return expect("nodes left", int(stat.NumChildren), 0, err)
	}
}

func gone(s stage, _ int) error {
	exists, _, err := s.admin.Exists(s.ctx, s.Path)
	if exists {
		return errors.New("the tree is still there")
	}
	return err
}

func queued(s stage, done int) error {
	stat, err := s.stat("/items")
	return expect("items", int(stat.NumChildren), done, err)
}

// drained allows each consumer one item that was delivered as it stopped.
func drained(s stage, _ int) error {
	stat, err := s.stat("/items")
	if int(stat.NumChildren) > s.Clients {
		return fmt.Errorf("%d items are left", stat.NumChildren)
	}
	return err
}
