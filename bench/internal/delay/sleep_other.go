//go:build !linux

package delay

import "time"

func sharpenSleep() {}

func sleep(d time.Duration) { time.Sleep(d) }
