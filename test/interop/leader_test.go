package interop

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
)

// Not ASCII, to show that ids are UTF-8 on both sides.
const goID, javaID = "go-é", "java-ü"

func latch(s *scene) contender {
	var l *leader.Latch
	return contender{
		acquire: func() error {
			l = leader.NewLatch(s.c, s.path, goID)
			_, err := l.Await(s.ctx)
			return err
		},
		release: func() error { return l.Close() },
	}
}

func election(s *scene) contender {
	var run call
	leads, resign := make(chan struct{}), make(chan struct{}, 1)
	term := func(ctx context.Context, _ framework.Fence) error {
		select {
		case leads <- struct{}{}:
		case <-ctx.Done():
		}
		select {
		case <-resign:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	return contender{
		acquire: func() error {
			run = s.start(func() error { return leader.New(s.c, s.path, goID).Run(s.ctx, term) })
			select {
			case <-leads:
				return nil
			case err := <-run.result:
				return err
			}
		},
		release: func() error {
			resign <- struct{}{}
			return <-run.result
		},
	}
}

// candidate is a side that can only wait.
func candidate(library func() (*peer, error), kind string) side {
	return func(s *scene) contender {
		c := theirs(library, kind, javaID)(s)
		c.try = nil
		return c
	}
}

func TestLatchWithCurator(t *testing.T) { testExclusion(t, latch, candidate(curator, "latch"), "") }

func TestElectionWithCuratorsSelector(t *testing.T) {
	testExclusion(t, election, candidate(curator, "selector"), "")
}

func TestBothSidesNameTheSameCandidates(t *testing.T) {
	for kind, docent := range map[string]side{"latch": latch, "selector": election} {
		t.Run(kind, func(t *testing.T) {
			s := newScene(t)
			onlooker := s.open(curator, kind, s.path, "onlooker")
			agree := func(first, second string) {
				assert.Equal(t, "[*"+first+", "+second+"]", onlooker.must("participants"))
				candidates, err := leader.NewObserver(s.c, s.path).Candidates(s.ctx)
				require.NoError(t, err)
				require.Len(t, candidates, 2)
				assert.Equal(t, []string{first, second}, []string{candidates[0].ID, candidates[1].ID})
			}

			ours := s.holds(docent(s))
			java := s.queues(candidate(curator, kind)(s), s.path)
			agree(goID, javaID)
			s.releases(ours)
			java.succeeds()
			s.queues(docent(s), s.path)
			agree(javaID, goID)
		})
	}
}
