package cache_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 60 * time.Second
	tick     = 5 * time.Millisecond
)

// A rig has a client for caches, behind link, and another that writes.
type rig struct {
	*testing.T
	srv    *zktest.Server
	client *framework.Client
	link   *zktest.Link
	writer *framework.Client
	opts   []cache.Option
}

func newRig(t *testing.T, opts ...framework.Option) *rig {
	return rigOn(t, zktest.NewServer(t), opts...)
}

func rigOn(t *testing.T, srv *zktest.Server, opts ...framework.Option) *rig {
	c := srv.Client(t, opts...)
	return &rig{T: t, srv: srv, client: c, link: srv.Link(c), writer: srv.Client(t)}
}

// inBothModes runs test with one-shot watches and with a recursive one.
func inBothModes(t *testing.T, test func(r *rig), opts ...framework.Option) {
	t.Parallel()
	for name, mode := range map[string][]cache.Option{"one-shot": nil, "recursive": {cache.WithRecursiveWatch()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, opts...)
			r.opts = mode
			test(r)
		})
	}
}

func (r *rig) put(path, data string, opts ...framework.WriteOption) {
	r.Helper()
	_, err := r.writer.Put(r.Context(), path, []byte(data), opts...)
	require.NoError(r, err)
}

func (r *rig) delete(path string) {
	r.Helper()
	require.NoError(r, r.writer.Delete(r.Context(), path, framework.Recursive()))
}

// each applies op to 0..n-1, in transactions.
func each(t testing.TB, c *framework.Client, n int, op func(i int) framework.Op) {
	t.Helper()
	var ops []framework.Op
	for i := range n {
		if ops = append(ops, op(i)); len(ops) == 250 || i == n-1 {
			_, err := c.Txn(t.Context(), ops...)
			require.NoError(t, err)
			ops = nil
		}
	}
}

// fill makes dir with n children, and returns their paths by number.
func (r *rig) fill(dir string, n int) func(i int) string {
	r.put(dir, "")
	path := func(i int) string { return fmt.Sprintf("%s/n%06d", dir, i) }
	each(r, r.writer, n, func(i int) framework.Op { return framework.CreateOp(path(i), []byte("0")) })
	return path
}

func (r *rig) tree(root string, opts ...cache.Option) *cache.Cache[string] {
	r.Helper()
	return openTree(r, root, codec.String(), opts...)
}

func openTree[T any](r *rig, root string, cod codec.Codec[T], opts ...cache.Option) *cache.Cache[T] {
	r.Helper()
	tree, err := cache.OpenTree(r.Context(), r.client, root, cod, append(opts, r.opts...)...)
	require.NoError(r, err)
	r.Cleanup(func() { _ = tree.Close() })
	return tree
}

func (r *rig) eventually(what string, condition func() bool) {
	r.Helper()
	require.Eventually(r, condition, patience, tick, what)
}

func values[T any](c *cache.Cache[T]) map[string]T {
	all := map[string]T{}
	for path, node := range c.All() {
		all[path] = node.Value
	}
	return all
}

// onServer reads root and all below it.
func (r *rig) onServer(root string) map[string]string {
	all := map[string]string{}
	if exists, _, err := r.writer.Exists(r.Context(), root); !exists {
		require.NoError(r, err)
		return all
	}
	for node, err := range r.writer.Walk(r.Context(), root) {
		require.NoError(r, err)
		all[node.Path] = string(node.Data)
	}
	return all
}

func (r *rig) holds(c *cache.Cache[string], want map[string]string) {
	r.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(tick) {
		if !c.Stale() && c.Len() == len(want) && maps.Equal(want, values(c)) {
			return
		}
	}
	assert.False(r, c.Stale())
	assert.Equal(r, want, values(c))
	require.FailNow(r, "the cache did not converge", "Len is %d", c.Len())
}

func (r *rig) converges(c *cache.Cache[string], root string) {
	r.Helper()
	r.holds(c, r.onServer(root))
}

// A feed is a subscription that is read on demand.
type feed[T any] struct {
	t    *testing.T
	pull func() (cache.Event[T], error, bool)
}

func follow[T any](t *testing.T, events func(context.Context) iter.Seq2[cache.Event[T], error]) feed[T] {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	pull, stop := iter.Pull2(events(ctx))
	t.Cleanup(func() { cancel(); stop() })
	return feed[T]{t, pull}
}

func (f feed[T]) next() cache.Event[T] {
	f.t.Helper()
	event, err, ok := f.pull()
	require.NoError(f.t, err)
	require.True(f.t, ok)
	return event
}

func line[T any](e cache.Event[T]) string {
	switch e.Type {
	case cache.Added:
		return fmt.Sprintf("added %s %v", e.Path, e.New.Value)
	case cache.Changed:
		return fmt.Sprintf("changed %s %v>%v", e.Path, e.Old.Value, e.New.Value)
	case cache.Removed:
		return fmt.Sprintf("removed %s %v", e.Path, e.Old.Value)
	case cache.Failed:
		return "failed " + e.Path
	default:
		return e.Type.String()
	}
}

func (f feed[T]) expect(lines ...string) {
	f.t.Helper()
	for _, want := range lines {
		require.Equal(f.t, want, line(f.next()))
	}
}

// untilSynced returns the events before the next Synced.
func (f feed[T]) untilSynced() (lines []string) {
	f.t.Helper()
	for event := f.next(); event.Type != cache.Synced; event = f.next() {
		lines = append(lines, line(event))
	}
	return lines
}

// end returns the subscription's last error.
func (f feed[T]) end() (last error) {
	for _, err, ok := f.pull(); ok; _, err, ok = f.pull() {
		last = err
	}
	return last
}

type (
	events = iter.Seq2[cache.Event[string], error]
	names  = iter.Seq2[cache.Event[[]string], error]
)

// movable returns a client of one server, and a function that puts another in its place.
func movable(t *testing.T, from, to *zktest.Server) (c *framework.Client, move func()) {
	var moved atomic.Bool
	before, after := from.NewLink(), to.NewLink()
	c, err := framework.Connect(t.Context(), from.Addr(), framework.WithSessionTimeout(4*time.Second),
		framework.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			if moved.Load() {
				return after.Dial(ctx, network, to.Addr())
			}
			return before.Dial(ctx, network, addr)
		}))
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c, func() {
		moved.Store(true)
		before.Refuse()
	}
}
