// Package cores keeps servers and clients on different cores.
//
// A ZooKeeper server passes each request through several threads. Where the
// kernel happens to put those, among a client's, changes the server's cost for
// a request twofold from one second to the next, whatever the client.
package cores

// A Set holds the numbers of some cores.
type Set []int

// Halves divides the set. With under two cores both halves are empty.
func (s Set) Halves() (Set, Set) {
	if len(s) < 2 {
		return nil, nil
	}
	return s[:len(s)/2], s[len(s)/2:]
}

// Enter keeps this process to the set, and so the processes that it starts from
// now on. The empty set changes nothing.
func (s Set) Enter() error {
	if len(s) == 0 {
		return nil
	}
	return s.enter()
}
