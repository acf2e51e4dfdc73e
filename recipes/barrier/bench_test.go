package barrier_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/zktest"
)

// BenchmarkDoubleOf100 times a whole round, with a session for each member.
func BenchmarkDoubleOf100(b *testing.B) {
	srv := zktest.NewServer(b)
	members := make([]*barrier.Double, 100)
	for i := range members {
		c := srv.Client(b)
		srv.Link(c).StopRecording()
		members[i] = barrier.NewDouble(c, "/b", len(members))
	}
	for b.Loop() {
		var all sync.WaitGroup
		for _, double := range members {
			all.Go(func() {
				if member, err := double.Enter(b.Context()); assert.NoError(b, err) {
					assert.NoError(b, member.Leave(b.Context()))
				}
			})
		}
		all.Wait()
	}
}
