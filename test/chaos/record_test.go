//go:build linux

package chaos

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/docent-go/docent/framework"
)

// An instant is a reading of the machine's monotonic clock, as Java's System.nanoTime is.
type instant = time.Duration

func now() instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
		panic(err)
	}
	return instant(ts.Nano())
}

type span struct{ From, To instant }

// A record is one line from a client. A hold or an op is sent again each time it
// changes, so that a process that is killed has told all it knew.
type record struct {
	Hold  *hold  `json:",omitempty"`
	Op    *op    `json:",omitempty"`
	Stall *span  `json:",omitempty"`
	Error string `json:",omitempty"` // one that no fault explains
	Reply *reply `json:",omitempty"`
}

// A reply ends a command.
type reply struct{ Views map[string]view }

// A view is a tree's values by path.
type view map[string]string

// A hold is the time for which a process believed that it had a lock.
type hold struct {
	ID       int64
	Process  string `json:"-"`
	Lock     string
	Shared   bool // a reader
	Leases   int  // a semaphore's size; zero for other locks
	Token    int64
	Granted  instant
	Ended    instant // when it was told, or had finished
	Lost     bool    // whether it was told
	Released instant // when it began to give its node up
}

// An op is one call to the library.
type op struct {
	ID       int64
	Process  string `json:"-"`
	Workload string
	Verb     verb
	Node     string
	Hold     int64  // whose fence it carries
	Value    string // written or read
	Expected int64  // the version that a swap asks for
	Result   int64  // a total, a version or a zxid
	Outcome  outcome
	Called   instant
	Returned instant
}

type verb string

const (
	verbFenced verb = "fenced write"
	verbAdd    verb = "add"
	verbTotal  verb = "total"
	verbSet    verb = "set"
	verbSwap   verb = "swap"
	verbRead   verb = "read"
	verbPut    verb = "put"
	verbAck    verb = "ack"
	verbChurn  verb = "churn"
)

type outcome int

const (
	unknown outcome = iota // it may have been applied, or may yet be
	done
	refused // by its fence or its version
	failed  // not applied, for any other reason
)

var (
	lastID  atomic.Int64
	emitted sync.Mutex
)

func emit(r record) {
	emitted.Lock()
	defer emitted.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		panic(err)
	}
}

func (h *hold) grant() {
	h.ID, h.Granted = lastID.Add(1), now()
	emit(record{Hold: h})
}

func (h *hold) end(lost bool) {
	h.Ended, h.Lost = now(), lost
	emit(record{Hold: h})
}

func (h *hold) release() {
	h.Released = now()
	emit(record{Hold: h})
}

// perform records o around call, which fills in what it learns.
func perform(o op, call func(o *op) error) op {
	o.ID, o.Called = lastID.Add(1), now()
	emit(record{Op: &o})
	err := call(&o)
	o.Returned = now()
	switch {
	case err == nil:
		o.Outcome = done
	case errors.Is(err, framework.ErrUnknownOutcome):
	case errors.Is(err, framework.ErrHoldLost), errors.Is(err, framework.ErrBadVersion):
		o.Outcome = refused
	default:
		o.Outcome = failed
		expect(o.Workload, err)
	}
	emit(record{Op: &o})
	return o
}

// expect reports err, unless an outage or the end of the run explains it.
func expect(workload string, err error) {
	for _, usual := range []error{
		nil, context.Canceled, context.DeadlineExceeded,
		framework.ErrHoldLost, framework.ErrConnectionLost, framework.ErrSessionLost, framework.ErrUnknownOutcome,
	} {
		if errors.Is(err, usual) {
			return
		}
	}
	emit(record{Error: fmt.Sprint(workload, ": ", err)})
}

// reportStalls is a process's evidence that it did not run for a while.
func reportStalls() {
	const step = 20 * time.Millisecond
	for last := now(); ; {
		time.Sleep(step)
		woke := now()
		if woke-last > 5*step {
			emit(record{Stall: &span{last + step, woke}})
		}
		last = woke
	}
}

// obey replies once to say that the process is ready, and then to each command
// until its input ends.
func obey(do func(command, argument string) reply) error {
	emit(record{Reply: &reply{}})
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		command, argument, _ := strings.Cut(lines.Text(), " ")
		emit(record{Reply: new(do(command, argument))})
	}
	return lines.Err()
}
