package load

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

const (
	// patience bounds every wait, and allows for a very busy machine.
	patience = 3 * time.Minute
	// slack is the memory that may stay with an open client: buffers at their
	// working size, and the error of sampling.
	slack = 512 << 10
	// sampleRate is the mean number of bytes between the allocations that are seen.
	sampleRate = 8 << 10
)

func TestMain(m *testing.M) {
	runtime.MemProfileRate = sampleRate
	goleak.VerifyTestMain(m)
}

func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

// connect returns a client without a link, which would only add to the load.
func connect(t *testing.T, srv *zktest.Server) *framework.Client {
	c, err := framework.Connect(t.Context(), srv.Addr(), framework.WithSessionTimeout(time.Minute))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

// usage is an amount of bytes or goroutines, by the library function that it is due to.
type usage map[string]int64

func (u usage) total() (sum int64) {
	for _, n := range u {
		sum += n
	}
	return sum
}

// largest names the functions that have gained most since before.
func (u usage) largest(before usage) string {
	gain := func(name string) int64 { return u[name] - before[name] }
	names := slices.SortedFunc(maps.Keys(u), func(a, b string) int { return cmp.Compare(gain(b), gain(a)) })
	var lines strings.Builder
	for _, name := range names[:min(len(names), 6)] {
		fmt.Fprintf(&lines, "\n%+d %s", gain(name), name)
	}
	return lines.String()
}

// owner returns the innermost library function in a stack. The embedded server
// shares the process, so whatever is its own has no owner.
func owner(stack []uintptr) (name string) {
	frames := runtime.CallersFrames(stack)
	for more := len(stack) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		switch fn := f.Function; {
		// The runtime keeps the descriptors of dead goroutines for good.
		case strings.Contains(fn, "/testserver"), strings.Contains(fn, "/zktest"), strings.HasPrefix(fn, "runtime.newproc"):
			return ""
		case name != "", strings.Contains(fn, "/test/load."):
		case strings.HasPrefix(fn, "github.com/docent-go/"), strings.HasPrefix(fn, "github.com/go-zookeeper/"):
			name = fmt.Sprint(fn, ":", f.Line)
		}
	}
	return name
}

// profile calls one of the runtime's profile functions with enough room.
func profile[T any](read func([]T) (int, bool)) []T {
	for n := 0; ; {
		records := make([]T, n+100)
		var ok bool
		if n, ok = read(records); ok {
			return records[:n]
		}
	}
}

// memory estimates the library's live heap from the allocation profile.
func memory() usage {
	runtime.GC()
	runtime.GC() // The first only demotes what is in pools.
	u := usage{}
	for _, r := range profile(func(to []runtime.MemProfileRecord) (int, bool) { return runtime.MemProfile(to, false) }) {
		if name := owner(r.Stack()); name != "" && r.InUseObjects() > 0 {
			bytes := float64(r.InUseBytes())
			chance := 1 - math.Exp(-bytes/float64(r.InUseObjects())/sampleRate)
			u[name] += int64(bytes / chance)
		}
	}
	return u
}

func goroutines() usage {
	u := usage{}
	for _, r := range profile(runtime.GoroutineProfile) {
		if name := owner(r.Stack()); name != "" {
			u[name]++
		}
	}
	return u
}

// A meter remembers what the library was using when a load began.
type meter struct {
	t                  *testing.T
	began              time.Time
	memory, goroutines usage
}

func newMeter(t *testing.T) *meter { return &meter{t, time.Now(), memory(), goroutines()} }

// note logs the use over that at the beginning, and returns the bytes.
func (m *meter) note(when string) int64 {
	m.t.Helper()
	elapsed := time.Since(m.began)
	bytes := memory().total() - m.memory.total()
	m.t.Logf("%s, after %.1f s: %+d KiB, %+d goroutines", when, elapsed.Seconds(), bytes>>10, goroutines().total()-m.goroutines.total())
	return bytes
}

// comesBack waits for the server to have no watches, and the library to use what it did.
func (m *meter) comesBack(srv *zktest.Server, slack int64) {
	m.t.Helper()
	eventually(m.t, patience, func() string { return complain(srv.WatchCount() > 0, "watches are left") })
	eventually(m.t, patience/10, func() string {
		if now := goroutines(); now.total() > m.goroutines.total() {
			return "goroutines are left:" + now.largest(m.goroutines)
		}
		now := memory()
		return complain(now.total() > m.memory.total()+slack, "memory is left:"+now.largest(m.memory))
	})
	m.note("at the end")
}

func complain(wrong bool, complaint string) string {
	if wrong {
		return complaint
	}
	return ""
}

// eventually waits until complaint has none. Unlike testify's, it starts no goroutine.
func eventually(t *testing.T, limit time.Duration, complaint func() string) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		problem := complaint()
		if problem == "" {
			return
		}
		require.True(t, time.Now().Before(deadline), problem)
		time.Sleep(wait)
	}
}

func TestTheMeterSeesWhatIsKept(t *testing.T) {
	srv := zktest.NewServer(t)
	c := connect(t, srv)
	_, err := c.Put(t.Context(), "/small", make([]byte, 200))
	require.NoError(t, err)
	m := newMeter(t)
	var kept [][]byte
	for range 10_000 {
		data, _, err := c.Get(t.Context(), "/small")
		require.NoError(t, err)
		kept = append(kept, data)
	}
	assert.Greater(t, m.note("with 2 MB kept"), int64(3*slack))
	runtime.KeepAlive(kept)
	m.comesBack(srv, slack)

	connect(t, srv)
	assert.Greater(t, goroutines().total(), m.goroutines.total())
}
