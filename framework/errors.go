package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/docent-go/docent/internal/wire"
)

// What a server can refuse. Test for these, and for those below, with [errors.Is].
var (
	ErrNoNode          = refusal(wire.NoNode, "node does not exist")
	ErrNodeExists      = refusal(wire.NodeExists, "node already exists")
	ErrBadVersion      = refusal(wire.BadVersion, "node has another version")
	ErrNotEmpty        = refusal(wire.NotEmpty, "node has children")
	ErrEphemeralParent = refusal(wire.NoChildrenForEphemerals, "an ephemeral node cannot have children")
	ErrNoAuth          = refusal(wire.NoAuth, "the ACL does not allow this")
	ErrInvalidACL      = refusal(wire.InvalidACL, "invalid ACL")
	ErrAuthFailed      = refusal(wire.AuthFailed, "authentication failed")
	ErrReadOnly        = refusal(wire.NotReadOnly, "the server is read-only")
	ErrUnimplemented   = refusal(wire.Unimplemented, "the server does not offer this, or has it turned off")
)

// What the client finds by itself.
var (
	// ErrInvalidPath and ErrInvalidArgument mean that nothing was sent.
	ErrInvalidPath     = sentinel("invalid_path", "invalid path")
	ErrInvalidArgument = sentinel("invalid_argument", "invalid argument")
	// ErrTooLarge means that a request, value or reply is over its limit.
	ErrTooLarge = sentinel("too_large", "too large")
	// ErrUnknownOutcome means that a write may or may not have been applied.
	// Any other error from a single write means that it was not.
	ErrUnknownOutcome = sentinel("unknown_outcome", "the write may or may not have been applied")
	// ErrConnectionLost means that no server could be reached in time.
	ErrConnectionLost = sentinel("connection_lost", "no connection to a server")
	// ErrSessionLost means that the [Session] has ended.
	ErrSessionLost = sentinel("session_lost", "session lost")
	// ErrClosed means that the client is closed, or is shutting down and takes no new holds.
	ErrClosed = sentinel("closed", "client closed")
	// ErrHoldLost means that a [Hold] has ended. It wraps the reason.
	ErrHoldLost = sentinel("hold_lost", "hold lost")
	// ErrReleased is why the context of a hold that was given up has ended.
	ErrReleased = sentinel("released", "hold released")
	// ErrBusy means that a claim would have had to wait, or to wait longer.
	ErrBusy = sentinel("busy", "held by another")
)

// Error names the operation and the path that failed.
type Error struct {
	Op   string
	Path string // without the namespace; empty if the operation has none
	Err  error
}

func (e *Error) Error() string {
	switch {
	case e.Path == "":
		return fmt.Sprintf("%s: %v", e.Op, e.Err)
	case wire.ValidatePath(e.Path) != nil:
		return fmt.Sprintf("%s %q: %v", e.Op, e.Path, e.Err)
	default:
		return fmt.Sprintf("%s %s: %v", e.Op, e.Path, e.Err)
	}
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// kindError is a sentinel that knows its error.type.
type kindError struct{ kind, text string }

func (e *kindError) Error() string     { return e.text }
func (e *kindError) ErrorType() string { return e.kind }

func sentinel(kind, text string) error { return &kindError{kind, text} }

var refusals = map[wire.Code]error{}

func refusal(code wire.Code, text string) error {
	refusals[code] = sentinel(strconv.Itoa(int(code)), text)
	return refusals[code]
}

func codeError(code wire.Code) error {
	switch code {
	case wire.OK:
		return nil
	case wire.AuthRequired:
		return fmt.Errorf("%w: the server requires a login", ErrAuthFailed)
	}
	if err, ok := refusals[code]; ok {
		return err
	}
	kind := strconv.Itoa(int(code))
	return sentinel(kind, "the server refused with code "+kind)
}

func invalid(reason string) error { return fmt.Errorf("%w: %s", ErrInvalidArgument, reason) }

// ContextError is ctx.Err with [context.Cause], so that [errors.Is] finds either.
// A cause that is the outcome of some other call, as an errgroup's or a lost
// hold's is, is only quoted: it must not pass for this call's.
func ContextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case isOutcome(cause):
		return fmt.Errorf("%s: %w", cause.Error(), err)
	case errors.Is(cause, err):
		return cause
	default:
		return fmt.Errorf("%w: %w", cause, err)
	}
}

// isOutcome reports whether cause is an error of ours, other than those with
// which we end the context of a wait, a session or a client.
func isOutcome(cause error) bool {
	if _, ok := errors.AsType[*Error](cause); ok {
		return true
	}
	kind, ok := errors.AsType[*kindError](cause)
	return ok && !slices.Contains([]error{ErrBusy, ErrSessionLost, ErrClosed}, error(kind))
}
