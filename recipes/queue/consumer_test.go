package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func TestConsumeReturnsAnotherHoldsLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		q := queue.New(srv.Client(t), "/q", codec.String())
		require.NoError(t, q.Put(t.Context(), "x"))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		calls := 0
		err := q.Consume(ctx, func(context.Context, string, framework.Fence) error {
			if calls++; calls == 500 {
				cancel()
			}
			return fmt.Errorf("write under the leader's fence: %w", framework.ErrHoldLost)
		})
		require.Equal(t, 1, calls)
		require.ErrorIs(t, err, framework.ErrHoldLost)
	})
}

func TestItemMendedWhileItIsDecodedIsDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c, operator := srv.Client(t), srv.Client(t)
		require.NoError(t, queue.NewSimple(c, "/q", codec.String()).Put(t.Context(), "bad"))
		q := queue.NewSimple(c, "/q", codec.New(nil, func(data []byte) (string, error) {
			if string(data) != "bad" {
				return string(data), nil
			}
			names, _, err := operator.Children(t.Context(), "/q")
			require.NoError(t, err)
			_, err = operator.Set(t.Context(), "/q/"+names[0], []byte("good"))
			require.NoError(t, err)
			time.Sleep(10 * time.Millisecond)
			return "", errors.New("no")
		}))
		_, err := q.Take(t.Context())
		require.ErrorIs(t, err, queue.ErrUndecodable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		claim, err := q.Take(ctx)
		require.NoError(t, err)
		require.NoError(t, claim.Ack(t.Context()))
	})
}

func TestItemMendedJustAfterItIsReadIsDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c, operator := srv.Client(t), srv.Client(t)
		q := queue.NewSimple(c, "/q", codec.String())
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.NoError(t, q.Put(ctx, "makes the folders"))
		require.NoError(t, take(t, q).Ack(ctx))
		// The reply and the event arrive together, and either may be dealt with first.
		for range 50 {
			read := srv.Link(c).HoldIncoming(func(f zktest.Frame) bool { return f.Op == "getData" && !f.Watch })
			item, err := operator.Create(ctx, "/q/qn-", []byte{0xff}, framework.Sequential(), framework.Parents())
			require.NoError(t, err)
			go func() {
				read.Wait()
				_, err := operator.Set(ctx, item, []byte("good"))
				assert.NoError(t, err)
				synctest.Wait()
				read.Release()
			}()
			_, err = q.Take(ctx)
			require.ErrorIs(t, err, queue.ErrUndecodable)
			claim, err := q.Take(ctx)
			require.NoError(t, err)
			require.NoError(t, claim.Ack(ctx))
		}
	})
}

func TestAckObeysItsContextOnASilentLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t)
		q := queue.New(c, "/q", codec.String())
		require.NoError(t, q.Put(t.Context(), "x"))
		claim := take(t, q)
		srv.Link(c).Hold()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		began := time.Now()
		err := claim.Ack(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, 50*time.Millisecond, time.Since(began))
	})
}
