package counter_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func BenchmarkAdd(b *testing.B) {
	for _, shape := range []struct{ clients, goroutines int }{{1, 1}, {4, 16}, {16, 1}} {
		b.Run(fmt.Sprintf("%dx%d", shape.clients, shape.goroutines), func(b *testing.B) {
			srv := zktest.NewServer(b)
			counters := make([]*counter.Counter[int64], shape.clients)
			for i := range counters {
				c := srv.Client(b)
				srv.Link(c).Delay(2 * time.Millisecond)
				srv.Link(c).StopRecording()
				counters[i] = counter.New(c, path)
			}
			b.ResetTimer()
			var started atomic.Int64
			var mu sync.Mutex
			shares := make([]float64, shape.clients)
			var wg sync.WaitGroup
			for i := range shape.clients * shape.goroutines {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if _, err := counters[i%shape.clients].Add(b.Context(), 1); err != nil {
							b.Error(err)
						}
						mu.Lock()
						shares[i%shape.clients]++
						mu.Unlock()
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "adds/s")
			b.ReportMetric(slices.Min(shares)/slices.Max(shares), "slowest/fastest")
		})
	}
}
