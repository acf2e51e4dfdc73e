package driver

import (
	"errors"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

var errSilent = errors.New("the server stopped answering")

// An answer from a server does not show that the ensemble has heard from us. A
// server cut off from its quorum still answers pings, and a follower reports
// its clients' activity to the leader only every half tick. So a beat counts
// once a write that was sent a beat interval after its answer has committed.
// A handshake is checked by the leader itself, so any later commit confirms it.

// touches are the times at which a link renewed the session on its server.
// After the handshake only the link's reader uses them.
type touches struct {
	confirmable time.Time // the send time of the newest that any commit confirms
	recent      []touch
}

type touch struct{ sent, answered time.Time }

// asOf returns the send time of the newest touch answered by limit.
func (t *touches) asOf(limit time.Time) time.Time {
	newest := t.confirmable
	for _, touch := range t.recent {
		if !touch.answered.After(limit) {
			newest = touch.sent
		}
	}
	return newest
}

// add records a beat. Replies come in order, so writes that are yet to be
// answered were queued after this beat was, and confirm whatever it could.
func (t *touches) add(beat touch, interval time.Duration) {
	for len(t.recent) > 0 && !t.recent[0].answered.After(beat.sent.Add(-interval)) {
		t.confirmable, t.recent = t.recent[0].sent, t.recent[1:]
	}
	t.recent = append(t.recent, beat)
}

func (s *Session) beatInterval() time.Duration { return s.Timeout() / 6 }

// confirm extends the lease after a write, queued at the given time, has committed.
func (l *Link) confirm(queuedAt time.Time) {
	s := l.session
	s.extend(l.touches.asOf(queuedAt.Add(-s.beatInterval())).Add(s.Timeout() * 3 / 4))
}

// startBeating sends the first beat at once if the lease is claimed, ahead of
// whatever the listener sends to restore its state.
func (l *Link) startBeating() {
	var first *Call
	if l.session.claims.Load() > 0 {
		first = l.sendBeat()
	}
	l.workers.Go(func() { l.beat(first) })
}

func (l *Link) beat(call *Call) {
	s := l.session
	for {
		if call != nil && s.outlast(s.beatInterval, call.Done(), l.ctx.Done()) {
			l.drop(errSilent)
		}
		select {
		case <-time.After(s.beatInterval()):
			call = l.sendBeat()
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *Link) sendBeat() *Call {
	var call *Call
	if l.session.claims.Load() > 0 && !l.ReadOnly() {
		call = NewBarrier()
	} else {
		call = NewCall(&wire.Request{Op: wire.OpPing})
	}
	call.Then = func(call *Call) {
		if call.Err == nil {
			l.touches.add(touch{sent: call.queuedAt, answered: time.Now()}, l.session.beatInterval())
		}
	}
	l.Send(call)
	return call
}
