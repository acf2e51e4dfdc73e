package driver

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/wire"
)

func TestOnlyDiscardsInARowShareARequest(t *testing.T) {
	play(t, func(s *stage) {
		calls := []*Call{NewDiscard("/a"), NewDiscard("/b"), deleting("/plain"), NewDiscard("/c")}
		s.link.Send(calls...)
		assert.Equal(s, []wire.Request{deleteOf("/a"), deleteOf("/b")}, s.answer(1).Ops)
		assert.Equal(s, "/plain", s.answer(2).Path)
		assert.Equal(s, "/c", s.answer(3).Path)
		for _, call := range calls {
			assert.NoError(s, outcome(call))
		}
	})
}

func TestJoinedDiscardsFitTheSmallestLimits(t *testing.T) {
	for _, path := range []string{"/", "/" + strings.Repeat("x", 200), "/" + strings.Repeat("x", 900)} {
		play(t, func(s *stage) {
			calls := make([]*Call, 200)
			for i := range calls {
				calls[i] = NewDiscard(path)
			}
			s.link.Send(calls...)
			for left := len(calls); left > 0; {
				req := s.answer(1)
				assert.LessOrEqual(s, len(wire.Append(nil, &req)), smallestLimit)
				left -= max(len(req.Ops), 1)
			}
			for _, call := range calls {
				assert.NoError(s, outcome(call))
			}
		})
	}
}
