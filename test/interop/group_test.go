package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/recipes/group"
)

func TestGroupMembersSeeEachOtherComeChangeAndGo(t *testing.T) {
	s := newScene(t)
	java := s.open(curator, "group", s.path, "java", "a")
	ours, err := group.Join(s.ctx, s.c, s.path, "go", "b", codec.String())
	require.NoError(t, err)
	defer ours.Close()
	weSee := func(want map[string]string) {
		settles(s, want, func() map[string]string {
			payloads := map[string]string{}
			for _, m := range ours.Members() {
				payloads[m.ID] = m.Payload
			}
			return payloads
		})
	}
	weSee(map[string]string{"go": "b", "java": "a"})
	java.comesTo("{go=b, java=a}", "members")

	java.must("set", "ä")
	require.NoError(t, ours.Set(s.ctx, "é"))
	weSee(map[string]string{"go": "é", "java": "ä"})
	java.comesTo("{go=é, java=ä}", "members")

	late := s.open(curator, "group", s.path, "late", "c")
	java.must("close")
	weSee(map[string]string{"go": "é", "late": "c"})
	late.comesTo("{go=é, late=c}", "members")
	require.NoError(t, ours.Close())
	late.comesTo("{late=c}", "members")
}
