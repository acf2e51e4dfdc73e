package proxy

import (
	"slices"
	"sync"
)

// An Action is what happens to a frame.
type Action int

// The actions. When hooks disagree, the later in this list wins.
const (
	// Pass sends the frame on.
	Pass Action = iota
	// LoseReply sends a request on, and cuts the connection in place of its
	// reply. For any other frame it is CutBefore.
	LoseReply
	// CutBefore cuts the connection in place of the frame.
	CutBefore
	// Hold keeps the frame, and those behind it, until Release. It is for Arm alone.
	Hold
)

// A Fault waits for one frame, and acts on it.
type Fault struct {
	link     *Link
	action   Action
	match    func(Frame) bool
	struck   chan struct{}
	released chan struct{}
	release  sync.Once
}

// Arm applies action to the next frame that matches, in either direction.
// Faults are tried in the order in which they were armed, and one frame uses up one.
func (l *Link) Arm(action Action, match func(Frame) bool) *Fault {
	f := &Fault{link: l, action: action, match: match, struck: make(chan struct{}), released: make(chan struct{})}
	l.update(func() { l.faults = append(slices.Clip(l.faults), f) })
	return f
}

// Struck is closed once the connection is cut, or the frame is being held.
func (f *Fault) Struck() <-chan struct{} { return f.struck }

// Release lets a held frame go on, and disarms a fault that has met no frame.
func (f *Fault) Release() {
	f.disarm()
	f.release.Do(func() { close(f.released) })
}

// disarm reports whether the fault was still armed.
func (f *Fault) disarm() (armed bool) {
	f.link.update(func() {
		armed = slices.Contains(f.link.faults, f)
		f.link.faults = without(f.link.faults, f)
	})
	return armed
}

// claim takes the first of faults that wants frame.
func claim(faults []*Fault, frame Frame) *Fault {
	for _, f := range faults {
		if f.match(frame) && f.disarm() {
			return f
		}
	}
	return nil
}

type hook struct{ call func(Frame) Action }

// Hook calls fn before each frame passes, until remove is called. The frame and
// those behind it wait for fn, which may use any method of the link but Close.
// The two directions call fn concurrently.
func (l *Link) Hook(fn func(Frame) Action) (remove func()) {
	h := &hook{fn}
	l.update(func() { l.hooks = append(slices.Clip(l.hooks), h) })
	return func() { l.update(func() { l.hooks = without(l.hooks, h) }) }
}

// without copies list, which others may be reading, leaving out item.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}
