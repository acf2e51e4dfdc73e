package lock_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// Until the old holder's node is deleted, its fence still passes on the server.
func TestASuccessorGoesAheadOfTheDeleteOnlyIfNoFencedWriteIsUnderWay(t *testing.T) {
	t.Parallel()
	locks := map[string]func(*framework.Client) anyLock{
		"mutex": exclusiveLocks["mutex"], "reentrant": exclusiveLocks["reentrant"], "writer": exclusiveLocks["writer"],
		"semaphore": func(c *framework.Client) anyLock { return lock.NewSemaphore(c, lockPath, 1) },
	}
	for kind, open := range locks {
		for _, write := range []string{"answered", "slow", "unanswered"} {
			t.Run(kind+", "+write, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					srv := zktest.NewServer(t, zktest.InMemory())
					c, other := srv.Client(t), srv.Client(t)
					_, err := c.Put(t.Context(), "/row", nil)
					require.NoError(t, err)
					old := acquire(t, open(c))
					next := acquireLater(t.Context(), open(c))

					var slow *zktest.Fault
					switch write {
					case "slow":
						slow = srv.Link(other).Hold(zktest.Frame.Writes)
					case "unanswered":
						srv.Link(other).LoseNextReply(zktest.Frame.Writes)
					}
					written := make(chan error, 1)
					go func() {
						_, err := other.Set(t.Context(), "/row", nil, old.Fence())
						written <- err
					}()
					synctest.Wait()

					deleting := srv.Link(c).Hold(zktest.Frame.Deletes)
					require.NoError(t, old.Release())
					assert.Equal(t, write == "answered", len(next) == 1, "granted before the delete")
					deleting.Release()
					require.NoError(t, granted(t, next).Release())
					if slow != nil {
						slow.Release()
						assert.ErrorIs(t, <-written, framework.ErrHoldLost)
					}
				})
			})
		}
	}
}
