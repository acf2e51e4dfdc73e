//go:build linux

package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A holdReport is what checkHolds found.
type holdReport struct {
	violations []string
	// margins are the times from a holder being told to the grant that its session's expiry allowed.
	margins []time.Duration
	// paused and starved count the holders that were told late and stopped by their
	// fence: those that the test froze, and those that the machine did.
	paused, starved int
}

// A holdChecker judges the holds of clients with one session timeout.
type holdChecker struct {
	history
	holdReport
	session time.Duration
	writes  map[key][]op // by hold
}

// checkHolds finds holds that overlap, and fenced writes that were applied out of turn.
func checkHolds(h history, session time.Duration) holdReport {
	c := holdChecker{history: h, session: session}
	c.writes = groupBy(h.opsOf(verbFenced), func(o op) key { return key{o.Process, o.Hold} })
	for _, holds := range groupBy(h.holds, func(h hold) string { return h.Lock }) {
		c.checkOverlap(holds)
		if holds[0].Leases == 0 { // A semaphore's holders replace each other in no order.
			c.checkTokens(holds)
			c.measureMargins(holds)
		}
	}
	slices.Sort(c.margins)
	return c.holdReport
}

func (h hold) String() string {
	return fmt.Sprintf("%s (token %#x, %.3f to %.3f)", h.Process, h.Token, h.Granted.Seconds(), h.Ended.Seconds())
}

func excludes(a, b hold) bool { return !a.Shared || !b.Shared }

func tooMany(live []hold) bool {
	return len(live) > 0 && len(live) > max(live[0].Leases, 1) && slices.ContainsFunc(live, func(h hold) bool { return !h.Shared })
}

func (c *holdChecker) checkOverlap(holds []hold) {
	var live []hold
	for _, next := range holds {
		at := next.Granted
		live = append(slices.DeleteFunc(live, func(h hold) bool { return h.Ended <= at }), next)
		for tooMany(live) {
			i := slices.IndexFunc(live, func(h hold) bool { return c.stalledThrough(h, at) && c.fencedOff(h, at) })
			switch {
			case i < 0:
				problem := "overlap"
				if slices.ContainsFunc(live, func(h hold) bool { return c.stalledThrough(h, at) }) {
					problem = "a paused holder's write was not refused"
				}
				c.violations = append(c.violations, fmt.Sprintf("%s: %s: %v", next.Lock, problem, live))
				i = 0
			case c.wasPaused(live[i]):
				c.paused++
			default:
				c.starved++
			}
			live = slices.Delete(live, i, i+1)
		}
	}
}

// stalledThrough reports whether h's process proved that it had stopped running
// before at, for longer than the promised margin, and gave h up on waking.
func (c *holdChecker) stalledThrough(h hold, at instant) bool {
	return slices.ContainsFunc(c.stalls[h.Process], func(s span) bool {
		return s.From <= at && s.To-s.From >= c.session/4 && c.endedOnWaking(h, s)
	})
}

// ranFor is the part of a span in which a process was not stalled.
func (c *holdChecker) ranFor(process string, during span) time.Duration {
	ran := during.To - during.From
	for _, s := range c.stalls[process] {
		ran -= max(0, min(s.To, during.To)-max(s.From, during.From))
	}
	return ran
}

// fencedOff reports whether h tried to write after at, and was refused each time.
func (c *holdChecker) fencedOff(h hold, at instant) bool {
	tried := false
	for _, write := range c.writes[key{h.Process, h.ID}] {
		if write.Called >= at {
			if write.Outcome != refused {
				return false
			}
			tried = true
		}
	}
	return tried
}

// wasPaused reports whether the test had h's process frozen when it should have been told.
func (c *holdChecker) wasPaused(h hold) bool {
	return slices.ContainsFunc(c.pauses[h.Process], func(s span) bool { return s.From <= h.Ended && c.endedOnWaking(h, s) })
}

func (c *holdChecker) endedOnWaking(h hold, from span) bool {
	return c.ranFor(h.Process, span{from.To, h.Ended}) <= c.session/8
}

// checkTokens needs no clock: in the server's own order, no holder writes after its successor.
func (c *holdChecker) checkTokens(holds []hold) {
	type applied struct {
		zxid int64
		by   hold
	}
	var writes []applied
	for _, h := range holds {
		for _, write := range c.writes[key{h.Process, h.ID}] {
			if write.Outcome == done && h.Token != 0 {
				writes = append(writes, applied{write.Result, h})
			}
		}
	}
	slices.SortFunc(writes, func(a, b applied) int { return cmp.Compare(a.zxid, b.zxid) })
	newest := map[bool]hold{} // by whether it is shared
	for _, write := range writes {
		for _, other := range newest {
			if other != write.by && excludes(other, write.by) && other.Token >= write.by.Token {
				c.violations = append(c.violations, fmt.Sprintf("%s: stale token: %v wrote at zxid %#x, after %v", other.Lock, write.by, write.zxid, other))
			}
		}
		if write.by.Token > newest[write.by.Shared].Token {
			newest[write.by.Shared] = write.by
		}
	}
}

// measureMargins leaves out grants that followed a release, which say nothing of the lease.
func (c *holdChecker) measureMargins(holds []hold) {
	for i, h := range holds {
		if !h.Lost || c.wasPaused(h) {
			continue
		}
		later := holds[i+1:]
		if next := slices.IndexFunc(later, func(other hold) bool { return excludes(h, other) }); next >= 0 {
			if at := later[next].Granted; h.Ended <= at && at < h.Released {
				c.margins = append(c.margins, at-h.Ended)
			}
		}
	}
}
