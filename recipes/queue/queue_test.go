package queue_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	path  = "/app/jobs"
	locks = "/app/jobs-locks"
	first = "/queue-0000000000"
)

func open(c *framework.Client, opts ...queue.Option) *queue.Queue[string] {
	return queue.New(c, path, codec.String(), opts...)
}

func setUp(t *testing.T, opts ...zktest.Option) (*zktest.Server, *framework.Client, *queue.Queue[string]) {
	t.Parallel()
	srv := zktest.NewServer(t, opts...)
	c := srv.Client(t)
	return srv, c, open(c)
}

type source interface {
	Take(context.Context) (*queue.Claim[string], error)
	TryTake(context.Context) (*queue.Claim[string], error)
}

func take(t *testing.T, q source) *queue.Claim[string] {
	t.Helper()
	claim, err := q.Take(t.Context())
	require.NoError(t, err)
	return claim
}

func drain(t *testing.T, q source) (values []string) {
	t.Helper()
	for {
		claim, err := q.TryTake(t.Context())
		if errors.Is(err, queue.ErrEmpty) {
			return values
		}
		require.NoError(t, err)
		values = append(values, claim.Value)
		require.NoError(t, claim.Ack(t.Context()))
	}
}

func numbers(n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = strconv.Itoa(i)
	}
	return values
}

func requireNoClaims(t *testing.T, srv *zktest.Server) {
	t.Helper()
	require.Eventually(t, func() bool { return !strings.Contains(srv.Tree(), "ephemeral") }, time.Minute, 5*time.Millisecond)
}

func TestNodesAreCurators(t *testing.T) {
	_, c, q := setUp(t)
	ctx, text := t.Context(), codec.String()
	require.NoError(t, q.Put(ctx, "hi"))
	require.NoError(t, queue.NewPriority(c, "/p", text).Put(ctx, 10, "hi"))
	require.NoError(t, queue.NewPriority(c, "/p", text).Put(ctx, -1, "hi"))
	require.NoError(t, queue.NewDelay(c, "/d", text).Put(ctx, time.UnixMilli(0x1A3185C5000), "hi"))
	require.NoError(t, queue.NewByID(c, "/i", text).Put(ctx, "order 7", "hi"))
	require.NoError(t, queue.NewSimple(c, "/s", text).Put(ctx, "hi"))
	const framed = "\x00\x01\x00\x01\x01\x00\x00\x00\x02hi\x02"
	for node, want := range map[string]string{
		path + first: framed, "/p/queue-10000000A0000000000": framed, "/p/queue-0FFFFFFFF0000000001": framed,
		"/d/queue-|1A3185C5000|0000000000": framed, "/i/queue-|order 7|0000000000": framed, "/s/qn-0000000000": "hi",
	} {
		data, _, err := c.Get(ctx, node)
		require.NoError(t, err)
		assert.Equal(t, want, string(data))
	}
	take(t, q)
	_, stat, err := c.Get(ctx, locks+first)
	require.NoError(t, err)
	assert.Equal(t, c.SessionID(), stat.EphemeralOwner)
	assert.Equal(t, []string{"hi"}, drain(t, queue.NewSimple(c, "/s", text)))
}

func TestFirstInFirstOutLeavesNothingBehind(t *testing.T) {
	srv, c, q := setUp(t)
	assert.Empty(t, drain(t, q))
	producer := open(srv.Client(t))
	require.NoError(t, producer.Put(t.Context(), "a", ""))
	require.NoError(t, producer.PutGroup(t.Context(), "b", "c", "d"))
	require.NoError(t, producer.Put(t.Context(), "e"))
	_, err := c.Put(t.Context(), path+"/notes", nil)
	require.NoError(t, err)
	n, err := q.Len(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 4, n)

	require.NoError(t, take(t, q).Release())
	assert.Equal(t, []string{"a", "", "b", "c", "d", "e"}, drain(t, q))
	requireNoClaims(t, srv)
	assert.Equal(t, []string{"/app", path, path + "/notes", locks}, srv.Paths())
	require.Eventually(t, func() bool { return srv.WatchCount() == 0 }, time.Minute, 50*time.Millisecond)
}

func TestLowestPriorityGoesFirst(t *testing.T) {
	_, c, _ := setUp(t)
	q := queue.NewPriority(c, path, codec.String())
	require.NoError(t, q.Put(t.Context(), 16, "c", "d"))
	require.NoError(t, q.Put(t.Context(), 2, "b"))
	require.NoError(t, take(t, q).Release())
	require.NoError(t, q.Put(t.Context(), -5, "a"))
	assert.Equal(t, []string{"a", "b", "c", "d"}, drain(t, q))
}

func TestDelayedItemsComeWhenDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := zktest.NewServer(t, zktest.InMemory()).Client(t)
		q, began := queue.NewDelay(c, path, codec.String()), time.Now()
		require.NoError(t, q.Put(t.Context(), began.Add(90*time.Second), "late"))
		require.NoError(t, open(c).Put(t.Context(), "put back by Curator"))
		assert.Equal(t, []string{"put back by Curator"}, drain(t, q))
		time.AfterFunc(time.Second, func() { assert.NoError(t, q.Put(t.Context(), began.Add(5*time.Second), "soon")) })

		assert.Equal(t, "soon", take(t, q).Value)
		assert.Equal(t, 5*time.Second, time.Since(began))
		assert.Equal(t, "late", take(t, q).Value)
		assert.Equal(t, 90*time.Second, time.Since(began))
	})
}

func TestRemoveSparesOtherIDsAndClaimedItems(t *testing.T) {
	srv, c, _ := setUp(t)
	q := queue.NewByID(c, path, codec.String())
	for _, id := range []string{"a/b", "z", "a|b", "a/b", "a_b", "a%2Fb", "", "a/b"} {
		require.NoError(t, q.Put(t.Context(), id, id))
	}
	claim := take(t, q)
	lost := srv.Link(c).LoseNextReply(zktest.Frame.Creates, zktest.Frame.Deletes)
	removed, err := q.Remove(t.Context(), "a/b")
	require.NoError(t, err)
	lost.Wait()
	assert.Equal(t, 2, removed)
	require.NoError(t, claim.Release())
	assert.Equal(t, []string{"a/b", "z", "a|b", "a_b", "a%2Fb", ""}, drain(t, q))
}

func TestABoundIsExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		q := open(srv.Client(t), queue.WithBound(3))
		for _, value := range numbers(8) {
			c := srv.Client(t)
			srv.Link(c).Delay(2 * time.Millisecond)
			go func() { assert.NoError(t, open(c, queue.WithBound(3)).Put(t.Context(), value)) }()
		}
		for left := 8; left > 0; left-- {
			time.Sleep(time.Second)
			n, err := q.Len(t.Context())
			require.NoError(t, err)
			require.Equal(t, min(left, 3), n)
			if n == 3 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				require.ErrorIs(t, q.Put(ctx, "more"), queue.ErrFull)
				cancel()
			}
			require.NoError(t, take(t, q).Ack(t.Context()))
		}
	})
}

func TestUndecodableItemsAreKeptAndReported(t *testing.T) {
	srv, c, q := setUp(t)
	_, err := c.Create(t.Context(), path+"/queue-", []byte("garbage"), framework.Sequential(), framework.Parents())
	require.NoError(t, err)
	raw := queue.New(c, path, codec.Bytes())
	require.NoError(t, raw.PutGroup(t.Context(), []byte{0xff}, []byte("good")))
	require.NoError(t, q.Put(t.Context(), "last"))

	requireReported := func(node string) {
		_, err := q.Take(t.Context())
		require.ErrorIs(t, err, queue.ErrUndecodable)
		bad, _ := errors.AsType[*framework.Error](err)
		require.Equal(t, node, bad.Path)
	}
	requireReported(path + first)
	good := take(t, q)
	assert.Equal(t, "good", good.Value)
	last := take(t, q)
	require.NoError(t, good.Ack(t.Context()))
	requireReported(good.Path)
	assert.Empty(t, drain(t, q))

	_, err = c.Set(t.Context(), path+first, []byte("\x00\x01\x00\x01\x01\x00\x00\x00\x02hi\x02"))
	require.NoError(t, err)
	assert.Equal(t, []string{"hi"}, drain(t, q), "a mended item is delivered")
	require.NoError(t, last.Ack(t.Context()))
	requireNoClaims(t, srv)
	kept, err := raw.Take(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []byte{0xff}, kept.Value)
}

func TestASlowConsumerGetsPastAnUndecodableItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := zktest.NewServer(t, zktest.InMemory()).Client(t)
		require.NoError(t, queue.New(c, path, codec.Bytes()).Put(t.Context(), []byte{0xff}, []byte("good")))
		q := open(c)
		_, err := q.Take(t.Context())
		require.ErrorIs(t, err, queue.ErrUndecodable)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, "good", take(t, q).Value)
	})
}

func TestManyConsumersDrainWithOneListingEach(t *testing.T) {
	srv, _, q := setUp(t)
	const items, clients = 300, 4
	require.NoError(t, q.Put(t.Context(), numbers(items)...))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	got := make(chan string, 2*items)
	var count atomic.Int32
	var links []*zktest.Link
	var wg sync.WaitGroup
	for range clients {
		c := srv.Client(t)
		links = append(links, srv.Link(c))
		for range 3 {
			wg.Go(func() {
				assert.ErrorIs(t, open(c).Consume(ctx, func(_ context.Context, value string, _ framework.Fence) error {
					if got <- value; count.Add(1) == items {
						stop()
					}
					return nil
				}), context.Canceled)
			})
		}
	}
	wg.Wait()
	close(got)
	var values []string
	for value := range got {
		values = append(values, value)
	}
	assert.ElementsMatch(t, numbers(items), values)
	for _, link := range links {
		assert.LessOrEqual(t, len(link.Requests(zktest.Frame.Lists, zktest.Under(path))), 1)
		assert.Less(t, len(link.Requests()), 8*items)
	}
	requireNoClaims(t, srv)
	assert.Empty(t, drain(t, q))
}

func TestConsumeGivesAFailedItemBack(t *testing.T) {
	_, c, q := setUp(t)
	_, err := c.Create(t.Context(), path+"/queue-", []byte("\x00\x01\x00\x01\x02"), framework.Sequential(), framework.Parents())
	require.NoError(t, err)
	require.NoError(t, q.Put(t.Context(), "a"))
	require.ErrorIs(t, q.Consume(t.Context(), func(context.Context, string, framework.Fence) error { return assert.AnError }), assert.AnError)
	assert.Equal(t, "a", take(t, q).Value)
	n, err := q.Len(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, n, "the node without items is gone")
}

func TestBadArguments(t *testing.T) {
	srv, c, _ := setUp(t)
	require.ErrorIs(t, queue.New(c, "jobs", codec.String()).Put(t.Context(), "a"), framework.ErrInvalidPath)
	require.ErrorIs(t, open(c, queue.WithBound(1)).Put(t.Context(), "a", "b"), framework.ErrInvalidArgument)
	require.ErrorIs(t, open(c).Put(t.Context(), strings.Repeat("a", 1<<20)), framework.ErrTooLarge)
	for _, q := range []source{open(c, queue.WithBound(0)), open(c, queue.WithLockPath(path)), queue.New[string](c, path, nil)} {
		_, err := q.Take(t.Context())
		require.ErrorIs(t, err, framework.ErrInvalidArgument)
	}
	assert.Empty(t, srv.Paths())
}

func TestNodesGetTheNamespaceAndTheACL(t *testing.T) {
	srv, _, _ := setUp(t)
	c := srv.Client(t, framework.WithNamespace("new/app"), framework.WithDigestAuth("user", "secret"))
	require.NoError(t, open(c).Put(t.Context(), "a"))
	claim := take(t, open(c))
	assert.Equal(t, path+first, claim.Path)
	for _, node := range []string{"/", "/app", path, locks, path + first, locks + first} {
		acl, _, err := c.GetACL(t.Context(), node)
		require.NoError(t, err)
		require.Len(t, acl, 1)
		assert.Equal(t, "digest", acl[0].Scheme)
	}
	require.NoError(t, claim.Ack(t.Context()))
	_, err := queue.New(srv.Client(t), "/new/app"+path, codec.String()).Take(t.Context())
	require.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestSpansHaveNoTextFromTheCodec(t *testing.T) {
	srv, _, _ := setUp(t)
	spans := tracetest.NewSpanRecorder()
	c := srv.Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	require.NoError(t, open(c).Put(t.Context(), "a"))
	leaky := codec.New(codec.Bytes().Encode, func([]byte) ([]byte, error) { return nil, errors.New("secret") })
	_, err := queue.New(c, path, leaky).Take(t.Context())
	require.ErrorContains(t, err, "secret")
	require.NoError(t, take(t, open(c)).Ack(t.Context()))
	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
		assert.NotContains(t, span.Status().Description, "secret")
	}
	assert.Subset(t, names, []string{"queue.put", "queue.take", "queue.ack"})
}
