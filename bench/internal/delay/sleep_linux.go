package delay

import (
	"time"

	"golang.org/x/sys/unix"
)

// sharpenSleep stops the kernel from rounding this thread's sleeps up by 50 µs.
func sharpenSleep() {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0) // The report gives the delay as measured.
}

// sleep may return early. Go's own timers can be a millisecond late on Linux.
func sleep(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil)
}
