package driver

import (
	"sync"
	"sync/atomic"
	"time"
)

// Lease is the time until which the ensemble cannot have expired the session.
type Lease struct {
	lapsed func()
	claims atomic.Int64

	mu      sync.Mutex
	until   time.Time
	timer   *time.Timer
	revoked bool
	renewed chan struct{} // made by the first to wait
}

// Claim keeps the lease renewed until Unclaim. Renewal costs the ensemble a
// write each beat, which an idle client spares it.
func (l *Lease) Claim() { l.claims.Add(1) }

// Unclaim undoes one Claim.
func (l *Lease) Unclaim() { l.claims.Add(-1) }

// Live reports whether the lease runs. If not, renewed is closed when it may again.
func (l *Lease) Live() (live bool, renewed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return true, nil
	}
	if l.renewed == nil {
		l.renewed = make(chan struct{})
	}
	return false, l.renewed
}

func (l *Lease) extend(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revoked || !until.After(l.until) {
		return
	}
	l.until = until
	if l.timer == nil {
		l.timer = time.AfterFunc(time.Until(until), l.lapse)
	} else {
		l.timer.Reset(time.Until(until))
	}
	if l.renewed != nil {
		close(l.renewed)
		l.renewed = nil
	}
}

func (l *Lease) lapse() {
	if live, _ := l.Live(); !live {
		l.lapsed()
	}
}

func (l *Lease) revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.revoked, l.until = true, time.Time{}
	if l.timer != nil {
		l.timer.Stop()
	}
}
