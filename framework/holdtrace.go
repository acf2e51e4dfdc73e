package framework

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/internal/telemetry"
)

// holdRecord is the spans and measurements of one claim, from its wait to its release.
type holdRecord struct {
	t      *telemetry.Telemetry
	claim  *Claim
	recipe []attribute.KeyValue

	caller   context.Context
	waitCtx  context.Context
	wait     trace.Span
	began    time.Time
	counted  bool // among the waiters
	holdCtx  context.Context
	hold     trace.Span
	acquired time.Time
}

func (r *holdRecord) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, r.recipe...)...)
}

func (c *core) recordWait(ctx context.Context, claim *Claim) (context.Context, *holdRecord) {
	r := &holdRecord{t: c.telemetry, claim: claim, caller: ctx, recipe: telemetry.Recipe(claim.Kind, claim.Name), began: time.Now()}
	if claim.Term {
		r.waitCtx, r.wait = r.t.StartRoot(ctx, telemetry.LeaderCampaign, claim.Path, r.recipe...)
	} else {
		r.waitCtx, r.wait = r.t.Start(ctx, telemetry.LockAcquire, claim.Path, r.recipe...)
	}
	if r.counted = r.t.Waiters.Enabled(ctx); r.counted {
		r.t.Waiters.Add(ctx, 1, r.labels())
	}
	return r.waitCtx, r
}

// end closes the wait.
func (r *holdRecord) end(err error) {
	outcome := telemetry.Outcome.String(waitOutcome(err))
	if r.counted {
		r.t.Waiters.Add(r.waitCtx, -1, r.labels())
	}
	if !r.claim.Term && r.t.WaitDuration.Enabled(r.waitCtx) {
		r.t.WaitDuration.Record(r.waitCtx, time.Since(r.began).Seconds(), r.labels(outcome))
	}
	r.wait.SetAttributes(outcome)
	// A try that finds the lock taken, and a candidate that withdraws, have not failed.
	if outcome.Value.AsString() == "busy" || r.claim.Term && (errors.Is(err, context.Canceled) || errors.Is(err, ErrClosed)) {
		err = nil
	}
	telemetry.End(r.wait, err)
}

func waitOutcome(err error) string {
	switch {
	case err == nil:
		return "granted"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, ErrBusy):
		return "busy"
	case errors.Is(err, ErrClosed):
		return "closed"
	case errors.Is(err, context.Canceled):
		return "canceled"
	default:
		return "error"
	}
}

// granted starts the hold's span, and returns the context for work under it.
func (r *holdRecord) granted(grant Grant) context.Context {
	r.acquired = time.Now()
	work := telemetry.Detach(r.caller)
	if r.claim.Term {
		r.holdCtx, r.hold = r.t.StartRoot(r.waitCtx, telemetry.LeaderTerm, r.claim.Path, r.recipe...)
		r.countTerm(1)
	} else {
		r.holdCtx, r.hold = r.t.Start(r.caller, telemetry.LockHold, r.claim.Path, r.recipe...)
		work = r.holdCtx
	}
	if r.hold.IsRecording() && len(grant.Nodes) > 0 {
		_, node := Split(grant.Nodes[0])
		r.hold.SetAttributes(telemetry.Token.Int64(grant.Token), telemetry.Node.String(node))
	}
	return work
}

func (r *holdRecord) countTerm(delta int64) {
	r.t.Leading.Add(r.holdCtx, delta, r.labels())
	r.t.LeaderChanges.Add(r.holdCtx, 1, r.labels())
}

// ended is the moment that the holder is told.
func (r *holdRecord) ended(cause error) {
	if r.claim.Term {
		r.countTerm(-1)
	}
	if errors.Is(cause, ErrHoldLost) {
		r.t.HoldsLost.Add(r.holdCtx, 1, r.labels(endReason(cause)))
		r.hold.AddEvent("lost")
	}
}

func (r *holdRecord) released(lost error) {
	if !r.claim.Term && r.t.HoldDuration.Enabled(r.holdCtx) {
		r.t.HoldDuration.Record(r.holdCtx, time.Since(r.acquired).Seconds(), r.labels(endReason(lost)))
	}
	r.hold.SetAttributes(endReason(lost))
	telemetry.End(r.hold, lost)
}

func endReason(lost error) attribute.KeyValue {
	reason := "lease_lapsed"
	switch {
	case lost == nil:
		reason = "released"
	case errors.Is(lost, ErrClosed):
		reason = "closed"
	case errors.Is(lost, ErrSessionLost):
		reason = "session_lost"
	case errors.Is(lost, errNodeDeleted):
		reason = "node_deleted"
	}
	return telemetry.EndReason.String(reason)
}
