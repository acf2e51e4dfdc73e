package steps

import (
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// checkServer waits for the server to have no watches, and only the nodes that are kept.
func (r *run) checkServer(when string) {
	r.eventually(func() string {
		left := slices.DeleteFunc(r.server.Paths(), func(node string) bool {
			return slices.ContainsFunc(r.kept, func(pattern string) bool {
				matches, _ := path.Match(pattern, node)
				return matches
			})
		})
		if len(left) > 0 {
			return fmt.Sprintf("nodes left %s: %q", when, left)
		}
		if n := r.server.WatchCount(); n > 0 {
			return fmt.Sprintf("watches left %s: %d", when, n)
		}
		return ""
	})
}

// checkGoroutines waits for there to be no more goroutines of any origin than there were.
func (r *run) checkGoroutines(when string, were map[string]int) {
	r.eventually(func() string {
		for origin, n := range census() {
			if n > were[origin] {
				return fmt.Sprintf("goroutines left %s: %d, up from %d, that run %s", when, n, were[origin], origin)
			}
		}
		return ""
	})
}

var dumps = sync.Pool{New: func() any { return new([1 << 20]byte) }}

// census counts the goroutines that run the library, by their outermost function
// in it. In a bubble it counts that bubble's alone, so runs can go in parallel.
func census() map[string]int {
	for {
		// A goroutine that is helping the collector shows as outside its bubble.
		if bubbleOf(string(debug.Stack())) != "" {
			synctest.Wait()
		}
		if counts, still := glance(); still {
			return counts
		}
		time.Sleep(roundTrip)
	}
}

// glance reports whether all were waiting. One that is yet to start shows no origin.
func glance() (counts map[string]int, still bool) {
	dump := dumps.Get().(*[1 << 20]byte)
	defer dumps.Put(dump)
	stacks := strings.Split(string(dump[:runtime.Stack(dump[:], true)]), "\n\n")
	counts = map[string]int{}
	for _, stack := range stacks[1:] { // The first is the caller's.
		if bubbleOf(stack) != bubbleOf(stacks[0]) {
			continue
		}
		if strings.Contains(stack, "[runnable") {
			return nil, false
		}
		if origin := originOf(stack); origin != "" {
			counts[origin]++
		}
	}
	return counts, true
}

func bubbleOf(stack string) string {
	header, _, _ := strings.Cut(stack, "\n")
	_, bubble, _ := strings.Cut(header, "synctest bubble")
	return bubble
}

func originOf(stack string) (origin string) {
	for line := range strings.Lines(stack) {
		if strings.HasPrefix(line, "github.com/docent-go/") || strings.HasPrefix(line, "github.com/go-zookeeper/") {
			origin = line[:strings.LastIndex(line, "(")]
		}
	}
	if strings.Contains(origin, "/testserver") || strings.Contains(origin, "/zktest") {
		return ""
	}
	return origin
}
