package framework_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func TestDiscardsThatGoTogetherAllEndWhateverBecomesOfTheRequest(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		trouble func(f *fixture)
		deletes int
		err     error
		left    []string
	}{
		"no trouble":   {func(*fixture) {}, 1, nil, nil},
		"one is gone":  {func(f *fixture) { f.remove("/d/b") }, 4, nil, nil},
		"a lost reply": {func(f *fixture) { f.link.LoseNextReply(zktest.Frame.Deletes) }, 4, nil, nil},
		"one is guarded": {func(f *fixture) {
			require.NoError(f, errOf(f.other.SetACL(f.ctx, "/d", []framework.ACL{framework.WorldACL(framework.PermRead)})))
		}, 4, framework.ErrNoAuth, []string{"/d/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.put("/d", "")
			paths := []string{"/a", "/d/b", "/c"}
			for _, path := range paths {
				f.create(path, framework.Ephemeral())
			}
			s, err := f.c.Session(f.ctx)
			require.NoError(t, err)
			tc.trouble(f)

			cleanup := s.Discard(paths...)
			<-cleanup.Done()
			assert.ErrorIs(t, cleanup.Wait(f.ctx), tc.err)
			assert.Equal(t, append([]string{"/d"}, tc.left...), f.srv.Paths())
			assert.Len(t, f.link.Requests(zktest.Frame.Deletes), tc.deletes)
		})
	}
}
