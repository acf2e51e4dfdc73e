package group

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
)

// assign gives each item to one of the members that offer it. Every member
// computes this from the same offers, so the result must depend on them alone,
// and must not change between versions of the library.
//
// Each pair of member and item has a fixed, random-looking score, and pairs are
// matched best first while the member has room. So shares differ by at most one
// when all offer the same, and a change to the group leaves most pairs matched.
func assign(offers map[string][]string) (owners map[string]string) {
	type pair struct {
		score        uint64
		member, item int
	}
	members := slices.Sorted(maps.Keys(offers))
	hashes := make(map[string]uint64)
	for _, offer := range offers {
		for _, item := range offer {
			if _, known := hashes[item]; !known {
				hashes[item] = hash(item)
			}
		}
	}
	items := slices.Sorted(maps.Keys(hashes))
	var pairs []pair
	for m, member := range members {
		seed := mix(hash(member))
		for _, item := range offers[member] {
			i, _ := slices.BinarySearch(items, item)
			pairs = append(pairs, pair{mix(seed ^ hashes[item]), m, i})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(a.score, b.score), a.member-b.member, a.item-b.item)
	})

	owners = make(map[string]string, len(items))
	loads, taken := make([]int, len(members)), make([]bool, len(items))
	// The room grows until all is placed: once for the remainder, and more only
	// for items that few members offer.
	for room := len(items) / max(len(members), 1); len(pairs) > 0; room++ {
		for _, p := range pairs {
			if !taken[p.item] && loads[p.member] < room {
				owners[items[p.item]], taken[p.item] = members[p.member], true
				loads[p.member]++
			}
		}
		pairs = slices.DeleteFunc(pairs, func(p pair) bool { return taken[p.item] })
	}
	return owners
}

func hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// mix lets every bit of x affect every bit of the result, with SplitMix64's constants.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
