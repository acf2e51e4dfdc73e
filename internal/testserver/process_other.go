//go:build !unix

package testserver

import (
	"errors"
	"os"
)

// diesWithParent is false because only Close stops a server on this system.
const diesWithParent = false

type reaper struct{}

func startReaper(string) (*reaper, error) { return &reaper{}, nil }

func (*reaper) watch(*os.Process) {}

func (*reaper) unwatch() {}

func (*reaper) close() {}

func pause(*os.Process) error { return errors.ErrUnsupported }

func resume(*os.Process) error { return errors.ErrUnsupported }
