//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// curatorJars are where Debian's libcurator-recipes-java puts them.
var curatorJars = []string{
	"/usr/share/java/curator-recipes.jar", "/usr/share/java/curator-framework.jar", "/usr/share/java/curator-client.jar",
	"/usr/share/java/zookeeper.jar", "/usr/share/java/guava.jar", "/usr/share/java/slf4j-nop.jar",
}

// A bout has a duel for each library, so that one fault strikes them all.
type bout struct {
	*rig
	duels   []duel
	margins map[string][]time.Duration // by fault and policy
}

// policy says what ends a hold. The Java program reports each of its holds twice,
// under a lock name that ends with the state: SUSPENDED, as Curator advises, or LOST.
func policy(d duel, h hold) string {
	_, state, _ := strings.Cut(h.Lock, " ")
	return strings.TrimSpace(string(d.holder.role.Library) + " " + state)
}

// Curator's figures are reported, and only docent's are judged.
func TestHolderIsToldFirstBesideCurator(t *testing.T) {
	b := bout{rig: newRig(t, *syncLimit), margins: map[string][]time.Duration{}}
	require.FileExists(t, curatorJars[0], "install Debian's libcurator-recipes-java")
	b.duels = []duel{b.newDuel(docent), b.newDuel(curator)}
	kept := map[string]int{}
	for trial := range *trials {
		for _, c := range cuts {
			member := c.victim(b.rig, 1+trial%2)
			b.measure(c.String(), member, func(holders []*route, meanwhile func()) { c.during(b.rig, member, holders, meanwhile) })
		}
		b.measure("blackhole the holder", b.leader(), func(holders []*route, meanwhile func()) {
			for _, r := range holders {
				r.blackhole(true)
				defer r.blackhole(false)
			}
			meanwhile()
		})
		b.countKept(kept)
	}

	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.margins)) {
		fmt.Fprintf(&report, "\n%s: %s", name, spread(b.margins[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		fmt.Fprintf(&report, "\n%s: %s: kept %d of %d", rollingRestart, name, kept[name], *trials)
	}
	t.Logf("from the holder being told to its rival's grant; session timeout %v, tick %v, sync limit %v%s", *session, *tick, *syncLimit, &report)

	h := b.journal.history()
	h.holds = slices.DeleteFunc(h.holds, func(h hold) bool { return strings.HasPrefix(h.Process, string(curator)) })
	assert.Empty(t, checkHolds(h, *session).violations)
	assert.Empty(t, h.errors)
}

// engage gives each holder a lock and a rival, and returns the holds by duel.
func (b *bout) engage() (held [][]hold) {
	for _, d := range b.duels {
		d.rival.acquire(d.take())
	}
	time.Sleep(about(*session / 3)) // The fault may come at any point between two pings.
	for _, d := range b.duels {
		held = append(held, b.journal.holding(d.holder))
	}
	return held
}

// measure keeps a fault up until every rival has been granted, and every holder told.
func (b *bout) measure(name string, member int, fault func(holders []*route, meanwhile func())) {
	var holders []*route
	for _, d := range b.duels {
		d.place(member)
		holders = append(holders, d.holder.route)
	}
	held := b.engage()
	fault(holders, func() {
		for i, d := range b.duels {
			granted := d.rival.awaitGrant()
			d.holder.awaitTold()
			for _, h := range held[i] {
				row := name + ": " + policy(d, h)
				b.margins[row] = append(b.margins[row], granted-b.journal.latest(h).Ended)
			}
		}
	})
	b.disengage()
}

func (b *bout) countKept(kept map[string]int) {
	held := b.engage()
	b.restartInTurn()
	time.Sleep(*session) // A session that the restart has doomed ends in this time.
	for i, d := range b.duels {
		for _, h := range held[i] {
			name := policy(d, h)
			kept[name] += 0
			if b.journal.latest(h).Ended == 0 {
				kept[name]++
			}
		}
	}
	b.disengage()
}

func (b *bout) disengage() {
	for _, d := range b.duels {
		d.release()
	}
}
