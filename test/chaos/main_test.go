//go:build linux

package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"
)

var (
	seed      = flag.Uint64("seed", 1, "chooses the faults")
	duration  = flag.Duration("duration", 0, "go on for at least this long; without it, until every kind of fault on the servers has run")
	minFaults = flag.Int("faults", 0, "go on for at least this many faults")
	trials    = flag.Int("trials", 1, "how often to repeat each fault beside Curator")
	session   = flag.Duration("session", 4*time.Second, "the clients' session timeout")
	tick      = flag.Duration("tick", 100*time.Millisecond, "the servers' tickTime")
	// Over the session timeout, so that a server still answers clients whose sessions have expired.
	syncLimit = flag.Duration("sync-limit", 6*time.Second, "how long a server bears with a silent peer")
)

// roleEnv carries a role to the process that is to play it.
const roleEnv = "DOCENT_CHAOS_ROLE"

// A role is what one client process does: run workloads, or take a lock on command.
type role struct {
	Name      string
	Servers   string
	Session   time.Duration
	Workloads []string
	Library   library
}

type library string

const (
	docent  library = "docent"
	zkLock  library = "zk.Lock"
	curator library = "Curator"
)

func TestMain(m *testing.M) {
	text, isClient := os.LookupEnv(roleEnv)
	if !isClient {
		os.Exit(m.Run())
	}
	var r role
	err := json.Unmarshal([]byte(text), &r)
	if err == nil {
		go reportStalls()
		if r.Library != "" {
			err = contend(r)
		} else {
			err = work(r)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, r.Name, err)
		os.Exit(1)
	}
}
