package interop

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/recipes/queue"
)

type taker interface {
	Take(context.Context) (*queue.Claim[string], error)
	TryTake(context.Context) (*queue.Claim[string], error)
}

// An item's key is its priority, its due time in epoch milliseconds or its id.
type item struct {
	key   int64
	value string
}

type queueKind struct {
	open  func(*scene) (taker, func(item) error)
	items []item
	want  []string
}

var (
	inOrder      = []item{{3, "first"}, {1, "sécond"}, {2, ""}, {0, "last"}}
	inOrderTaken = []string{"first", "sécond", "", "last"}
)

var queueKinds = map[string]queueKind{
	"fifo": {func(s *scene) (taker, func(item) error) {
		q := s.fifo()
		return q, func(i item) error { return q.Put(s.ctx, i.value) }
	}, inOrder, inOrderTaken},
	"simple": {func(s *scene) (taker, func(item) error) {
		q := queue.NewSimple(s.c, s.path, codec.String())
		return q, func(i item) error { return q.Put(s.ctx, i.value) }
	}, inOrder, inOrderTaken},
	"id": {func(s *scene) (taker, func(item) error) {
		q := queue.NewByID(s.c, s.path, codec.String())
		return q, func(i item) error { return q.Put(s.ctx, fmt.Sprint(i.key), i.value) }
	}, inOrder, inOrderTaken},
	"priority": {
		func(s *scene) (taker, func(item) error) {
			q := queue.NewPriority(s.c, s.path, codec.String())
			return q, func(i item) error { return q.Put(s.ctx, int32(i.key), i.value) }
		},
		[]item{{math.MaxInt32, "h"}, {11, "g"}, {10, "e"}, {10, "f"}, {0, "d"}, {-1, "c"}, {-2, "b"}, {math.MinInt32, "a"}},
		strings.Fields("a b c d e f g h"),
	},
	"delay": {
		func(s *scene) (taker, func(item) error) {
			q := queue.NewDelay(s.c, s.path, codec.String())
			return q, func(i item) error { return q.Put(s.ctx, time.UnixMilli(i.key), i.value) }
		},
		[]item{{fromNow(24 * time.Hour), "not due"}, {fromNow(-time.Minute), "d"}, {fromNow(-time.Hour), "c"}, {0xFF, "b"}, {9, "a"}},
		strings.Fields("a b c d"),
	},
}

func fromNow(d time.Duration) int64 { return time.Now().Add(d).UnixMilli() }

func (s *scene) fifo() *queue.Queue[string] { return queue.New(s.c, s.path, codec.String()) }

func (s *scene) producer(kind string) *actor { return s.open(curator, "producer", s.path, kind) }

// consumer has docent's default lock path. It keeps each item from "take" until "ack".
func (s *scene) consumer(kind string) *actor {
	return s.open(curator, "consumer", s.path, kind, s.path+"-locks")
}

func (s *scene) claim(q taker) *queue.Claim[string] {
	s.Helper()
	claim, err := q.Take(s.ctx)
	require.NoError(s, err)
	return claim
}

func (s *scene) weDrain(q taker, want ...string) {
	s.Helper()
	for _, value := range want {
		claim := s.claim(q)
		require.Equal(s, value, claim.Value)
		require.NoError(s, claim.Ack(s.ctx))
	}
	_, err := q.TryTake(s.ctx)
	require.ErrorIs(s, err, queue.ErrEmpty)
}

func (s *scene) theyDrain(kind string, want ...string) *actor {
	s.Helper()
	java := s.consumer(kind)
	for _, value := range want {
		require.Equal(s, value, java.must("take"))
		java.must("ack")
	}
	return java
}

// The libraries put items in turn, so their names must sort together.
func TestQueuesKeepOrderAcrossLibraries(t *testing.T) {
	for kind, k := range queueKinds {
		fill := func(s *scene, ourTurn int) taker {
			q, put := k.open(s)
			java := s.producer(kind)
			for n, i := range k.items {
				if n%2 == ourTurn {
					require.NoError(s, put(i))
				} else {
					java.must("put", i.key, i.value)
				}
			}
			return q
		}
		for turn := range 2 {
			t.Run(fmt.Sprint(kind, " to docent ", turn), func(t *testing.T) {
				s := newScene(t)
				s.weDrain(fill(s, turn), k.want...)
			})
			t.Run(fmt.Sprint(kind, " to Curator ", turn), func(t *testing.T) {
				s := newScene(t)
				fill(s, turn)
				java := s.theyDrain(kind, k.want...)
				s.start(func() error { return java.do("take") }).waits("no item is ready")
				settles(s, len(k.items)-len(k.want), func() int { return s.children(s.path) })
			})
		}
	}
}

func TestSeveralItemsInOneNode(t *testing.T) {
	s := newScene(t)
	q := s.fifo()
	s.producer("fifo").must("put-multi", "a", "b", "c")
	s.weDrain(q, "a", "b", "c")

	// Curator gets what docent has left of a node.
	require.NoError(t, q.PutGroup(s.ctx, "d", "e", "f"))
	require.NoError(t, s.claim(q).Ack(s.ctx))
	s.theyDrain("fifo", "e", "f")
}

func TestRemovalByID(t *testing.T) {
	s := newScene(t)
	q, java := queue.NewByID(s.c, s.path, codec.String()), s.producer("id")
	require.NoError(t, q.Put(s.ctx, "ours", "a"))
	java.must("put", "theirs", "b")
	java.must("put", "kept", "c")

	assert.Equal(t, "1", java.must("remove", "ours"))
	removed, err := q.Remove(s.ctx, "theirs")
	require.NoError(t, err)
	assert.Equal(t, 1, removed)
	s.weDrain(q, "c")
}

func TestConsumersPassOverEachOthersClaims(t *testing.T) {
	s := newScene(t)
	q := s.fifo()
	require.NoError(t, q.Put(s.ctx, "a", "b", "c"))
	ours := s.claim(q)
	require.Equal(t, "a", ours.Value)
	java := s.consumer("fifo")
	require.Equal(t, "b", java.must("take"))
	s.weDrain(q, "c")

	java.must("ack")
	require.NoError(t, ours.Ack(s.ctx))
	settles(s, 0, func() int { return s.children(s.path) })
}

func TestLimitCuratorWithoutALockPathTakesAClaimedItem(t *testing.T) {
	s := newScene(t)
	q := s.fifo()
	require.NoError(t, q.Put(s.ctx, "a"))
	require.Equal(t, "a", s.claim(q).Value)
	assert.Equal(t, "a", s.open(curator, "consumer", s.path, "fifo").must("take"))
}

func TestMixedConsumersGetEachItemOnce(t *testing.T) {
	s := newScene(t)
	const each = 40
	q, want := s.fifo(), make([]string, 2*each)
	for i := range want {
		want[i] = strconv.Itoa(i)
	}
	// Curator's consumer claims one item ahead of "take", so there is one to spare.
	require.NoError(t, q.Put(s.ctx, append(want, "spare")...))

	java, taken := s.consumer("fifo"), make(chan string, len(want)+1)
	theyTake := func() error {
		value, err := java.ask("take")
		if err != nil {
			return err
		}
		taken <- value
		return java.do("ack")
	}
	s.together(each, theyTake, func() error {
		claim, err := q.Take(s.ctx)
		if err != nil {
			return err
		}
		taken <- claim.Value
		return claim.Ack(s.ctx)
	})
	require.NoError(t, theyTake())
	close(taken)
	var got []string
	for value := range taken {
		got = append(got, value)
	}
	assert.ElementsMatch(t, append(want, "spare"), got)
}
