package group

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func sameOffers(members, items int) map[string][]string {
	offer, offers := make([]string, items), make(map[string][]string)
	for i := range offer {
		offer[i] = fmt.Sprint("item-", i)
	}
	for m := range members {
		offers[fmt.Sprint("member-", m)] = offer
	}
	return offers
}

func TestSharesDifferByAtMostOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, items := rapid.IntRange(1, 12).Draw(t, "members"), rapid.IntRange(0, 60).Draw(t, "items")
		offers, loads := sameOffers(members, items), make(map[string]int)
		owners := assign(offers)
		require.Len(t, owners, items)
		for _, owner := range owners {
			loads[owner]++
		}
		for member := range offers {
			assert.Contains(t, []int{items / members, items/members + 1}, loads[member])
		}
	})
}

func TestEveryItemGoesToAMemberThatOffersIt(t *testing.T) {
	name := rapid.StringMatching("[a-h]")
	rapid.Check(t, func(t *rapid.T) {
		offers := rapid.MapOf(name, rapid.SliceOf(name)).Draw(t, "offers")
		owners, reordered := assign(offers), maps.Clone(offers)
		for member, offer := range offers {
			for _, item := range offer {
				require.Contains(t, offers[owners[item]], item)
			}
			reordered[member] = slices.Sorted(slices.Values(offer))
		}
		assert.Equal(t, owners, assign(reordered))
	})
}

func TestAJoinMovesFewItems(t *testing.T) {
	const items = 1000
	for _, members := range []int{1, 2, 4, 9, 19} {
		before, after := assign(sameOffers(members, items)), assign(sameOffers(members+1, items))
		moved, least := 0, items/(members+1)
		for item, owner := range before {
			if after[item] != owner {
				moved++
			}
		}
		t.Logf("member %d joins: %d items move, where %d must", members+1, moved, least)
		assert.LessOrEqual(t, moved, 2*least)
	}
}

func BenchmarkAssign(b *testing.B) {
	offers := sameOffers(20, 1000)
	for b.Loop() {
		assign(offers)
	}
}
