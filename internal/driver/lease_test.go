package driver

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/docent-go/docent/internal/wire"
)

func (l *Lease) runs() bool {
	live, _ := l.Live()
	return live
}

func TestLeaseOnlyGrowsUntilItIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lapses atomic.Int32
		l := &Lease{lapsed: func() { lapses.Add(1) }}
		live, renewed := l.Live()
		assert.False(t, live)

		l.extend(time.Now().Add(time.Second))
		<-renewed
		l.extend(time.Now().Add(3 * time.Second))
		l.extend(time.Now().Add(2 * time.Second))
		time.Sleep(3*time.Second - 1)
		assert.True(t, l.runs())
		assert.Zero(t, lapses.Load())
		time.Sleep(time.Nanosecond)
		assert.False(t, l.runs())
		synctest.Wait()
		assert.EqualValues(t, 1, lapses.Load())

		l.extend(time.Now().Add(time.Second))
		assert.True(t, l.runs())
		l.revoke()
		l.extend(time.Now().Add(time.Hour))
		assert.False(t, l.runs())
	})
}

func TestWriteConfirmsTheNewestBeatThatIsOldEnough(t *testing.T) {
	const interval = 100
	rapid.Check(t, func(t *rapid.T) {
		handshake := time.Unix(0, 0)
		now, kept := handshake, touches{confirmable: handshake}
		pass := func(least, most int) time.Time {
			now = now.Add(time.Duration(rapid.IntRange(least, most).Draw(t, "pause")))
			return now
		}
		var all []touch
		for range rapid.IntRange(1, 30).Draw(t, "beats") {
			beat := touch{sent: pass(interval, 2*interval), answered: pass(0, 2*interval)}
			all = append(all, beat)
			kept.add(beat, interval)

			limit := beat.sent.Add(time.Duration(rapid.IntRange(0, 4*interval).Draw(t, "write")) - interval)
			want := handshake
			for _, earlier := range all {
				if !earlier.answered.After(limit) {
					want = earlier.sent
				}
			}
			assert.Equal(t, want, kept.asOf(limit))
			assert.LessOrEqual(t, len(kept.recent), 2)
		}
	})
}

func TestOnlyAVerdictOfTheQuorumIsACommit(t *testing.T) {
	refusal := func(op wire.Op, code wire.Code) wire.Response {
		return wire.Response{Op: op, Header: wire.Header{Err: code}}
	}
	failedStep := func(code wire.Code) wire.Response {
		return wire.Response{Op: wire.OpMulti, Results: []wire.Response{refusal(wire.OpError, code)}}
	}
	for want, responses := range map[bool][]wire.Response{
		true: {{Op: wire.OpSetData}, refusal(wire.OpCreate2, wire.NodeExists), failedStep(wire.BadVersion), failedStep(wire.NoAuth)},
		false: {
			{Op: wire.OpPing}, {Op: wire.OpSync}, {Op: wire.OpMultiRead}, refusal(wire.OpSetData, wire.NoAuth),
			refusal(wire.OpMulti, wire.NotReadOnly), refusal(wire.OpMulti, wire.Throttled), failedStep(wire.SessionExpired),
		},
	} {
		for _, response := range responses {
			assert.Equal(t, want, (&Call{Response: response}).Committed(), "%+v", response)
		}
	}
	assert.False(t, (&Call{Response: wire.Response{Op: wire.OpSetData}, Err: ErrReplyLost}).Committed())
}
