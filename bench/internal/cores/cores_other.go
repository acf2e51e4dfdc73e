//go:build !linux

package cores

import "errors"

// Allowed returns the empty set: only Linux can keep a process to some cores.
func Allowed() (Set, error) { return nil, nil }

func (Set) enter() error { return errors.ErrUnsupported }
