package discovery_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/zktest"
)

func inBubble(t *testing.T, test func(t *testing.T, srv *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

// registerThree registers a, b and c.
func registerThree(t *testing.T, c *framework.Client) map[string]*discovery.Registration[meta] {
	return map[string]*discovery.Registration[meta]{
		"a": register(t, c, api("a")), "b": register(t, c, api("b")), "c": register(t, c, api("c")),
	}
}

func pick(t *testing.T, p *discovery.Provider[meta]) instance {
	t.Helper()
	in, err := p.Pick()
	require.NoError(t, err)
	return in
}

// tally counts 600 picks by id.
func tally(t *testing.T, p *discovery.Provider[meta]) map[string]int {
	counts := map[string]int{}
	for range 600 {
		counts[pick(t, p).ID]++
	}
	return counts
}

func TestPicksSpreadOverEnabledInstances(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	p := watch(t, c)
	_, err := p.Pick()
	require.ErrorIs(t, err, discovery.ErrNoInstance)

	regs := registerThree(t, c)
	awaitEnabled(t, p, "a", "b", "c")
	assert.Equal(t, map[string]int{"a": 200, "b": 200, "c": 200}, tally(t, p))
	assert.Len(t, tally(t, watch(t, c, discovery.WithStrategy(discovery.Random))), 3)

	require.NoError(t, regs["b"].Disable(t.Context()))
	awaitEnabled(t, p, "a", "c")
	assert.Equal(t, map[string]int{"a": 300, "c": 300}, tally(t, p))
	require.NoError(t, regs["b"].Enable(t.Context()))
	awaitEnabled(t, p, "a", "b", "c")
}

func TestMarkedDownIsPassedOverForAWhile(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		regs := registerThree(t, c)
		p := watch(t, c, discovery.WithDownTime(time.Minute))
		p.MarkDown(regs["a"].Instance())
		time.Sleep(59 * time.Second)
		assert.Equal(t, map[string]int{"b": 300, "c": 300}, tally(t, p))
		time.Sleep(2 * time.Second)
		assert.Len(t, tally(t, p), 3)

		for _, reg := range regs {
			p.MarkDown(reg.Instance())
		}
		assert.Len(t, tally(t, p), 3, "with all down, any is better than none")

		require.NoError(t, regs["a"].Close())
		register(t, c, api("a"))
		synctest.Wait()
		assert.Equal(t, map[string]int{"a": 600}, tally(t, p), "a restarted instance is not the one that failed")
	})
}

func TestStickyMovesOnlyWhenItMust(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		regs := registerThree(t, c)
		p := watch(t, c, discovery.WithStrategy(discovery.Sticky))
		first := pick(t, p)
		for i := range 20 {
			require.NoError(t, regs[first.ID].Update(t.Context(), func(in *instance) { in.Port = i + 1 }))
			synctest.Wait()
			assert.Equal(t, map[string]int{first.ID: 600}, tally(t, p))
			assert.Equal(t, i+1, pick(t, p).Port)
		}
		require.NoError(t, regs[first.ID].Close())
		synctest.Wait()
		for range 5 {
			failed := pick(t, p)
			assert.NotEqual(t, first.ID, failed.ID)
			p.MarkDown(failed)
			assert.NotEqual(t, failed.ID, pick(t, p).ID)
		}
	})
}

func TestProviderStartsAndGoesOnWithoutAServer(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		register(t, srv.Client(t), api("a"))
		c := srv.Client(t)
		srv.Link(c).Refuse()
		p, err := registry(c).StartWatch("api")
		require.NoError(t, err)
		defer p.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range p.Listings(ctx) {
			assert.Fail(t, "a provider that has not loaded gave a listing")
		}
		require.ErrorIs(t, p.Wait(ctx), framework.ErrConnectionLost)

		srv.Link(c).Heal()
		require.NoError(t, p.Wait(t.Context()))
		assert.Equal(t, "a", pick(t, p).ID)
		srv.Link(c).Refuse()
		time.Sleep(time.Minute)
		assert.True(t, p.Stale())
		assert.Equal(t, "a", pick(t, p).ID)
	})
}

func TestPickAllocatesNothing(t *testing.T) {
	c := zktest.NewServer(t).Client(t)
	registerThree(t, c)
	for _, strategy := range []discovery.Strategy{discovery.RoundRobin, discovery.Random, discovery.Sticky} {
		p := watch(t, c, discovery.WithStrategy(strategy))
		assert.Zero(t, testing.AllocsPerRun(1000, func() { _, _ = p.Pick() }))
	}
}

func BenchmarkPick(b *testing.B) {
	c := zktest.NewServer(b).Client(b)
	for i := range 100 {
		register(b, c, api(fmt.Sprint(i)))
	}
	p := watch(b, c)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := p.Pick(); err != nil {
			b.Fatal(err)
		}
	}
}
