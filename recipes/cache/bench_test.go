package cache_test

import (
	"fmt"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

var payload = make([]byte, 100)

// direct returns a client with no link in the way.
func direct(b *testing.B, srv *zktest.Server) *framework.Client {
	c, err := framework.Connect(b.Context(), srv.Addr())
	require.NoError(b, err)
	b.Cleanup(func() { _ = c.Close() })
	return c
}

// plant makes a tree in which each folder has fanOut children. The server is
// real, so that the heap is the client's alone.
func plant(b *testing.B, nodes, fanOut int) (srv *zktest.Server, path func(i int) string) {
	srv = zktest.NewServer(b, zktest.FullSpeed(), zktest.WithJVMFlags("-Xmx1g"))
	path = func(i int) string {
		switch {
		case i == 0:
			return "/bench"
		case fanOut > 10:
			return fmt.Sprintf("%s/node-%06d", path((i-1)/fanOut), i)
		default:
			return fmt.Sprintf("%s/%d", path((i-1)/fanOut), (i-1)%fanOut)
		}
	}
	each(b, direct(b, srv), nodes, func(i int) framework.Op { return framework.CreateOp(path(i), payload) })
	return srv, path
}

func load(b *testing.B, c *framework.Client) *cache.Cache[[]byte] {
	tree, err := cache.OpenTree(b.Context(), c, "/bench", codec.Bytes())
	require.NoError(b, err)
	return tree
}

func BenchmarkLoad(b *testing.B) {
	for _, size := range [][2]int{{50_000, 250}, {50_000, 50_000}, {500_000, 500_000}, {500_000, 3}} {
		nodes, fanOut := size[0], size[1]
		b.Run(fmt.Sprintf("nodes=%d/fanout=%d", nodes, fanOut), func(b *testing.B) {
			srv, _ := plant(b, nodes, fanOut)
			var held int64
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				c := direct(b, srv)
				before := heap()
				b.StartTimer()
				tree := load(b, c)
				b.StopTimer()
				held = heap() - before
				require.Equal(b, nodes, tree.Len())
				require.NoError(b, c.Close())
				require.NoError(b, tree.Close())
				b.StartTimer()
			}
			b.ReportMetric(float64(held)/float64(nodes), "held-B/node")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*nodes), "ns/node")
		})
	}
}

func BenchmarkGet(b *testing.B) {
	srv, path := plant(b, 50_000, 250)
	tree, key := load(b, direct(b, srv)), path(40_000)
	b.ReportAllocs()
	for b.Loop() {
		if _, ok := tree.Get(key); !ok {
			b.Fatal("missing")
		}
	}
}

// BenchmarkChange runs from the first write until a subscriber has seen the last.
func BenchmarkChange(b *testing.B) {
	const children = 20_000
	srv, path := plant(b, children+1, children)
	c := direct(b, srv)
	next, stop := iter.Pull2(load(b, c).Events(b.Context()))
	defer stop()
	await := func(b *testing.B, kind cache.EventType, count int) {
		for count > 0 {
			event, err, _ := next()
			require.NoError(b, err)
			if event.Type == kind {
				count--
			}
		}
	}
	await(b, cache.Synced, 1)
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint("set=", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				each(b, c, count, func(i int) framework.Op { return framework.SetOp(path(i+1), payload) })
				await(b, cache.Changed, count)
			}
		})
		b.Run(fmt.Sprint("create-and-delete=", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				each(b, c, count, func(i int) framework.Op { return framework.CreateOp(fmt.Sprint("/bench/new-", i), payload) })
				await(b, cache.Added, count)
				each(b, c, count, func(i int) framework.Op { return framework.DeleteOp(fmt.Sprint("/bench/new-", i)) })
				await(b, cache.Removed, count)
			}
		})
	}
}
