package cores

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Allowed returns the cores on which this process may run.
func Allowed() (Set, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil {
		return nil, fmt.Errorf("read the affinity: %w", err)
	}
	var s Set
	for core := 0; len(s) < mask.Count(); core++ {
		if mask.IsSet(core) {
			s = append(s, core)
		}
	}
	return s, nil
}

func (s Set) enter() error {
	var mask unix.CPUSet
	for _, core := range s {
		mask.Set(core)
	}
	// Each thread has its own affinity, and one that is yet to move may start another.
	moved := map[string]bool{}
	for before := -1; len(moved) > before; {
		before = len(moved)
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(id, &mask); err != nil && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("set the affinity: %w", err)
			}
			moved[thread.Name()] = true
		}
	}
	runtime.SetDefaultGOMAXPROCS()
	return nil
}
