package interop

import (
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
)

func TestCounterWithCuratorsLong(t *testing.T) {
	testCounter(t, counter.New, math.MinInt64+7, curator, "long")
}

func TestCounter32WithCuratorsInteger(t *testing.T) {
	testCounter(t, counter.New32, math.MinInt32+7, curator, "integer")
}

func TestCounter32WithKazoo(t *testing.T) {
	testCounter(t, counter.New32, math.MinInt32+7, kazoo, "counter")
}

func testCounter[N counter.Number](
	t *testing.T, newCounter func(*framework.Client, string) *counter.Counter[N], extreme N, library func() (*peer, error), kind string,
) {
	get := func(s *scene) N {
		n, err := newCounter(s.c, s.path).Get(s.ctx)
		require.NoError(s, err)
		return n
	}
	t.Run("sign and width", func(t *testing.T) {
		s := newScene(t)
		theirs := s.open(library, kind, s.path)
		require.Equal(t, "0", theirs.must("get")) // kazoo leaves an empty node.
		require.Zero(t, get(s))
		require.NoError(t, newCounter(s.c, s.path).Set(s.ctx, extreme))
		assert.Equal(t, fmt.Sprint(extreme), theirs.must("get"))
		theirs.must("add", 258)
		assert.Equal(t, extreme+258, get(s))
	})
	t.Run("contention", func(t *testing.T) {
		s := newScene(t)
		var totals sync.Map
		unique := func(add func() (string, error)) func() error {
			return func() error {
				total, err := add()
				if _, seen := totals.LoadOrStore(total, true); seen && err == nil {
					return fmt.Errorf("two additions made %s", total)
				}
				return err
			}
		}
		var steps []func() error
		for range 2 {
			theirs := s.open(library, kind, s.path)
			steps = append(steps, unique(func() (string, error) { return theirs.ask("add", 1) }), unique(func() (string, error) {
				total, err := newCounter(s.c, s.path).Add(s.ctx, 1)
				return fmt.Sprint(total), err
			}))
		}
		s.together(50, steps...)
		assert.EqualValues(t, 200, get(s))
		assert.Equal(t, "200", s.open(library, kind, s.path).must("get"))
	})
}

func TestCounterOfTheOtherWidthIsLeftAlone(t *testing.T) {
	s := newScene(t)
	long, integer := s.open(curator, "long", s.path+"/long"), s.open(curator, "integer", s.path+"/integer")
	long.must("add", 5)
	integer.must("add", 6)

	_, err := counter.New32(s.c, s.path+"/long").Add(s.ctx, 1)
	require.ErrorIs(t, err, counter.ErrWidth)
	_, err = counter.New(s.c, s.path+"/integer").Add(s.ctx, 1)
	require.ErrorIs(t, err, counter.ErrWidth)
	assert.Equal(t, "5", long.must("get"))
	assert.Equal(t, "6", integer.must("get"))
}

func shows[T any](s *scene, v *counter.Shared[T], want T) {
	s.Helper()
	settles(s, want, func() T {
		node, _ := v.Get()
		return node.Value
	})
}

func TestSharedValue(t *testing.T) {
	s := newScene(t)
	theirs := s.open(curator, "shared-value", s.path, "Java's seed")
	ours, err := counter.OpenShared(s.ctx, s.c, s.path, codec.String(), "Go's seed")
	require.NoError(t, err)
	defer ours.Close()
	stale, _ := ours.Get()
	require.Equal(t, "Java's seed", stale.Value)

	theirs.must("set", "grüezi")
	shows(s, ours, "grüezi")
	swapped, err := ours.CompareAndSet(s.ctx, stale, "late")
	require.NoError(t, err)
	assert.False(t, swapped)

	require.NoError(t, ours.Set(s.ctx, "héllo"))
	theirs.comesTo("héllo", "get")
}

func TestSharedCountLosesNoUpdate(t *testing.T) {
	s := newScene(t)
	ours, err := counter.OpenSharedCount(s.ctx, s.c, s.path, -10)
	require.NoError(t, err)
	defer ours.Close()
	theirs := s.open(curator, "shared-count", s.path, 99)
	require.Equal(t, "-10", theirs.must("get"))

	s.together(50, func() error { return theirs.do("add", 1) }, func() error {
		_, err := ours.Update(s.ctx, func(n int32) (int32, error) { return n + 1, nil })
		return err
	})
	shows(s, ours, 90)
	theirs.comesTo("90", "get")
}

func TestGzipValues(t *testing.T) {
	s := newScene(t)
	ours, theirs := framework.NewValue(s.c, s.path, codec.Gzip(codec.String())), s.open(curator, "gzip", s.path)
	for _, text := range []string{"", "é", fmt.Sprintf("%030000d", 7)} {
		_, err := ours.Put(s.ctx, text)
		require.NoError(t, err)
		assert.Equal(t, text, theirs.must("get"))

		theirs.must("set", text+"!")
		got, _, err := ours.Get(s.ctx)
		require.NoError(t, err)
		assert.Equal(t, text+"!", got)
	}
}
