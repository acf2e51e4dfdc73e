package framework

import (
	"context"
	"iter"
	"log/slog"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/docent-go/docent/internal/telemetry"
)

// State is how a client stands with the ensemble.
type State int

// The states.
const (
	Connecting  State = iota // there has been no session yet
	Connected                // the first connection
	Suspended                // the connection is gone; the session may live
	Reconnected              // a later connection, to the same session or a new one
	Lost                     // the session is gone, and a new one is being opened
	ReadOnly                 // connected to a server without a quorum; see [WithReadOnly]
	Closed                   // for good
)

var stateNames = [...]string{"connecting", "connected", "suspended", "reconnected", "lost", "read-only", "closed"}

func (s State) String() string {
	if s < 0 || int(s) >= len(stateNames) {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return stateNames[s]
}

// IsConnected reports whether the client has a connection to a writable server.
func (s State) IsConnected() bool { return s == Connected || s == Reconnected }

// StateChange is a client's entry into a state.
type StateChange struct {
	State     State
	At        time.Time
	SessionID int64 // zero before the first session
	Err       error // the cause of Suspended, Lost and Closed
}

// The states form a list that each subscriber walks at its own pace. Entries
// that all have passed are garbage.
type stateEntry struct {
	StateChange
	next       *stateEntry
	superseded chan struct{}
}

// State returns the present state.
func (c *Client) State() State { return c.core.presentState().State }

// States yields the state at the time of the call, then every change in order,
// until ctx ends or it has yielded [Closed]. A slow subscriber misses nothing
// and delays nobody.
func (c *Client) States(ctx context.Context) iter.Seq[StateChange] {
	return c.core.presentState().onward(ctx)
}

func (c *core) presentState() *stateEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

func (first *stateEntry) onward(ctx context.Context) iter.Seq[StateChange] {
	return func(yield func(StateChange) bool) {
		for e := first; ctx.Err() == nil && yield(e.StateChange) && e.State != Closed; e = e.next {
			select {
			case <-e.superseded:
			case <-ctx.Done():
				return
			}
		}
	}
}

// enter records a change of state. The caller holds c.mu.
func (c *core) enter(state State, cause error) {
	last := c.state
	if last != nil && last.State == Closed {
		return
	}
	c.state = &stateEntry{StateChange: StateChange{State: state, At: time.Now(), Err: cause}, superseded: make(chan struct{})}
	if last != nil {
		c.state.SessionID = c.current.driver.ID()
		last.next = c.state
		close(last.superseded)
		c.countState(last.State, -1)
	}
	switch state {
	case Closed:
	case Reconnected:
		c.telemetry.Reconnects.Add(c.ctx, 1)
		c.countState(state, 1)
	case Lost:
		c.telemetry.SessionsLost.Add(c.ctx, 1)
		fallthrough
	default:
		c.countState(state, 1)
	}
	c.wake()
}

func (c *core) countState(state State, delta int64) {
	if state == Reconnected {
		state = Connected
	}
	c.telemetry.Clients.Add(c.ctx, delta, metric.WithAttributes(telemetry.State.String(state.String())))
}

// wake has all who wait for a connection look again. The caller holds c.mu.
func (c *core) wake() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// logStates is a subscriber like any other, so a slow log delays no loss signal.
func (c *core) logStates(first *stateEntry) {
	ctx := context.Background()
	for change := range first.onward(ctx) {
		level, attrs := slog.LevelInfo, []slog.Attr{
			slog.String("state", change.State.String()),
			slog.String("session", "0x"+strconv.FormatUint(uint64(change.SessionID), 16)),
		}
		if change.Err != nil && change.Err != ErrClosed { //nolint:errorlint // Only a plain Close is no warning.
			level, attrs = slog.LevelWarn, append(attrs, slog.String("cause", change.Err.Error()))
		}
		c.log.LogAttrs(ctx, level, "zookeeper connection", attrs...)
	}
}
