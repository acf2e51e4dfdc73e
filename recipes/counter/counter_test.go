package counter_test

import (
	"context"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const path = "/stats/visits"

func setUp(t *testing.T, opts ...zktest.Option) (*zktest.Server, *framework.Client, *counter.Counter[int64]) {
	t.Parallel()
	srv := zktest.NewServer(t, opts...)
	c := srv.Client(t)
	return srv, c, counter.New(c, path)
}

func add[N counter.Number](t *testing.T, c *counter.Counter[N], delta N) N {
	t.Helper()
	total, err := c.Add(t.Context(), delta)
	require.NoError(t, err)
	return total
}

func get[N counter.Number](t *testing.T, c *counter.Counter[N]) N {
	t.Helper()
	value, err := c.Get(t.Context())
	require.NoError(t, err)
	return value
}

func requireNoMarks(t *testing.T, srv *zktest.Server) {
	t.Helper()
	require.Eventually(t, func() bool { return !strings.Contains(srv.Tree(), "_c_") }, time.Minute, 5*time.Millisecond)
}

func TestAddsInCuratorsLayout(t *testing.T) {
	srv, c, visits := setUp(t)
	assert.Zero(t, get(t, visits))
	assert.Empty(t, srv.Paths(), "a read makes no node")
	assert.EqualValues(t, 260, add(t, visits, 260))
	assert.EqualValues(t, 258, add(t, visits, -2))
	assert.EqualValues(t, -2, add(t, counter.New32(c, "/small"), -2))

	for node, want := range map[string][]byte{path: {0, 0, 0, 0, 0, 0, 1, 2}, "/small": {255, 255, 255, 254}} {
		data, stat, err := c.Get(t.Context(), node)
		require.NoError(t, err)
		assert.Equal(t, want, data)
		assert.Zero(t, stat.NumChildren)
	}
}

func TestCompareAndSetSeesOtherClients(t *testing.T) {
	srv, _, visits := setUp(t)
	other := counter.New(srv.Client(t), path)
	for i := range int64(30) {
		add(t, visits, 1)

		require.NoError(t, other.Set(t.Context(), 100*i))
		swapped, err := visits.CompareAndSet(t.Context(), 100*i, -1)
		require.NoError(t, err)
		require.True(t, swapped, "a remembered number must not refuse it")
	}
	swapped, err := visits.CompareAndSet(t.Context(), 7, 8)
	require.NoError(t, err)
	assert.False(t, swapped)
	assert.EqualValues(t, -1, get(t, other))
	requireNoMarks(t, srv)
}

func TestOverflowChangesNothing(t *testing.T) {
	_, c, visits := setUp(t)
	add(t, visits, math.MinInt64)
	_, err := visits.Add(t.Context(), -1)
	require.ErrorIs(t, err, counter.ErrOverflow)
	assert.EqualValues(t, int64(math.MinInt64), add(t, visits, 0))

	small := counter.New32(c, "/small")
	add(t, small, math.MaxInt32)
	_, err = small.Add(t.Context(), 1)
	require.ErrorIs(t, err, counter.ErrOverflow)
	assert.EqualValues(t, math.MaxInt32, get(t, small))
}

func TestWrongWidthIsLeftAlone(t *testing.T) {
	srv, c, visits := setUp(t)
	add(t, visits, 5)
	small := counter.New32(c, path)
	_, err := small.Add(t.Context(), 1)
	require.ErrorIs(t, err, counter.ErrWidth)
	require.ErrorIs(t, small.Set(t.Context(), 1), counter.ErrWidth)
	_, err = small.Get(t.Context())
	require.ErrorIs(t, err, counter.ErrWidth)
	assert.EqualValues(t, 5, get(t, visits))
	requireNoMarks(t, srv)
}

func TestBadArguments(t *testing.T) {
	_, c, visits := setUp(t)
	_, err := counter.New(c, "visits").Add(t.Context(), 1)
	require.ErrorIs(t, err, framework.ErrInvalidPath)
	_, err = visits.IDs(0).Next(t.Context())
	require.ErrorIs(t, err, framework.ErrInvalidArgument)
}

func TestEveryCallerGetsItsOwnTotalFromFewWrites(t *testing.T) {
	srv, _, visits := setUp(t)
	const clients, goroutines, each = 4, 16, 10
	totals := make(chan int64, clients*goroutines*each)
	var wg sync.WaitGroup
	var c *framework.Client
	for range clients {
		client := srv.Client(t)
		c = client
		srv.Link(c).Delay(2 * time.Millisecond)
		for range goroutines {
			wg.Go(func() {
				for range each {
					total, err := counter.New(client, path).Add(t.Context(), 1)
					assert.NoError(t, err)
					totals <- total
				}
			})
		}
	}
	wg.Wait()
	close(totals)
	distinct := map[int64]bool{}
	for total := range totals {
		distinct[total] = true
	}
	assert.Len(t, distinct, cap(totals))
	assert.EqualValues(t, cap(totals), get(t, visits))
	_, stat, err := c.Get(t.Context(), path)
	require.NoError(t, err)
	assert.Less(t, int(stat.Version), cap(totals)/3)
	requireNoMarks(t, srv)
}

func TestADistantClientIsNotStarved(t *testing.T) {
	srv, _, near := setUp(t)
	far := srv.Client(t)
	srv.Link(far).Delay(20 * time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		for ctx.Err() == nil {
			_, _ = near.Add(ctx, 1)
		}
	})
	for range 5 {
		add(t, counter.New(far, path), 1)
	}
	assert.Less(t, len(srv.Link(far).Requests(zktest.Op("setData"))), 30)
}

func TestAClientSlowerThanTheLinesPatienceIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		far := srv.Client(t, framework.WithSessionTimeout(30*time.Second))
		srv.Link(far).Delay(400 * time.Millisecond)
		ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		for i := range time.Duration(3) {
			near := srv.Client(t)
			srv.Link(near).Delay(10*time.Millisecond + i*100*time.Microsecond)
			wg.Go(func() {
				for ctx.Err() == nil {
					_, _ = counter.New(near, path).Add(ctx, 1)
				}
			})
		}
		require.NoError(t, counter.New(far, path).Set(ctx, 0))
	})
}

func TestADeadClientsTurnIsRemoved(t *testing.T) {
	srv, _, visits := setUp(t)
	add(t, visits, 1)
	standIns(t, srv.Client(t), 1)
	assert.EqualValues(t, 2, add(t, visits, 1))
	requireNoMarks(t, srv)
}

func TestIDsAreUniqueAndRise(t *testing.T) {
	srv, _, visits := setUp(t)
	a, b := visits.IDs(2), counter.New(srv.Client(t), path).IDs(10)
	var got []int64
	for _, source := range []*counter.IDs[int64]{a, b, a, a, b} {
		id, err := source.Next(t.Context())
		require.NoError(t, err)
		got = append(got, id)
	}
	assert.Equal(t, []int64{1, 3, 2, 13, 4}, got)
}

func TestNodesGetTheNamespaceAndTheACL(t *testing.T) {
	srv, _, _ := setUp(t)
	c := srv.Client(t, framework.WithNamespace("new/app"), framework.WithDigestAuth("user", "secret"))
	assert.EqualValues(t, 1, add(t, counter.New(c, path), 1))
	for _, node := range []string{"/", "/stats", path} {
		acl, _, err := c.GetACL(t.Context(), node)
		require.NoError(t, err)
		require.Len(t, acl, 1)
		assert.Equal(t, "digest", acl[0].Scheme)
	}
	_, err := counter.New(srv.Client(t), "/new/app"+path).Add(t.Context(), 1)
	require.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestAnAddIsOneSpan(t *testing.T) {
	srv, _, _ := setUp(t)
	spans := tracetest.NewSpanRecorder()
	c := srv.Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	add(t, counter.New(c, path), 1)
	require.Len(t, spans.Ended(), 1)
	assert.Equal(t, "counter.add", spans.Ended()[0].Name())
}
