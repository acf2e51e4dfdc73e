package queue_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func distant(b *testing.B, srv *zktest.Server) *queue.Queue[string] {
	c := srv.Client(b)
	srv.Link(c).Delay(2 * time.Millisecond)
	srv.Link(c).StopRecording()
	return open(c)
}

func BenchmarkFill(b *testing.B) {
	for _, batch := range []int{1, 100} {
		b.Run(fmt.Sprintf("by%d", batch), func(b *testing.B) {
			q, values := distant(b, zktest.NewServer(b)), numbers(batch)
			for b.Loop() {
				require.NoError(b, q.Put(b.Context(), values...))
			}
			b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "items/s")
		})
	}
}

func BenchmarkDrain(b *testing.B) {
	for _, shape := range []struct{ clients, goroutines int }{{1, 1}, {1, 16}, {4, 1}, {4, 16}} {
		b.Run(fmt.Sprintf("%dx%d", shape.clients, shape.goroutines), func(b *testing.B) {
			srv := zktest.NewServer(b)
			queues := make([]*queue.Queue[string], shape.clients)
			for i := range queues {
				queues[i] = distant(b, srv)
			}
			for values := range slices.Chunk(numbers(b.N), 1000) {
				require.NoError(b, queues[0].Put(b.Context(), values...))
			}
			b.ResetTimer()
			var started atomic.Int64
			var wg sync.WaitGroup
			for i := range shape.clients * shape.goroutines {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if claim, err := queues[i%shape.clients].Take(b.Context()); assert.NoError(b, err) {
							assert.NoError(b, claim.Ack(b.Context()))
						}
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "items/s")
		})
	}
}
