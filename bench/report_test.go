package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rounds are one second each, in which two clients did the given operations.
func rounds(wait time.Duration, counts ...[]int) (outcomes []outcome) {
	for _, done := range counts {
		n := done[0] + done[1]
		s := sample{Elapsed: time.Second, Waits: slices.Repeat([]time.Duration{wait}, n), Done: done}
		outcomes = append(outcomes, outcome{sample: s, units: n, requests: 3 * n})
	}
	return outcomes
}

func contest() result {
	r := on(far, "A & B", mutex, shape(2, 1), 3)
	r.group = goals
	return summarize(r, map[entrant][]outcome{
		ours:    rounds(time.Millisecond, []int{1000, 1000}, []int{900, 900}, []int{2000, 2000}),
		curator: rounds(time.Second, []int{5, 5}, []int{5, 5}, []int{5000, 5000}),
		zkLock:  rounds(4*time.Millisecond, []int{250, 750}, []int{300, 900}, []int{250, 750}),
	})
}

func TestARowComparesEachRoundWithTheBestPeers(t *testing.T) {
	assert.Equal(t, "| A & B | 2 ms | 2,000/s | zk.Lock 1,000/s<br>Curator 10.0/s | **2.00×** (1.50–4.00) | 3× **missed** "+
		"| 1 ms / 1 ms<br>4 ms / 4 ms | 3.00<br>3.00 | 100%<br>50% |", contest().line())
}

func TestPublishingReplacesOnlyTheResults(t *testing.T) {
	dir := t.TempDir()
	o := options{page: filepath.Join(dir, "page.md"), chart: filepath.Join(dir, "chart.svg")}
	require.NoError(t, os.WriteFile(o.page, []byte("before\n"+beginMarker+"\nold\n"+endMarker+"\nafter\n"), 0o600))
	require.NoError(t, publish(o, "new\n", []result{contest()}))

	page, err := os.ReadFile(o.page)
	require.NoError(t, err)
	assert.Equal(t, "before\n"+beginMarker+"\n\n![docent's speed over its best peer's](chart.svg)\n\nnew\n\n"+endMarker+"\nafter\n", string(page))

	data, err := os.ReadFile(o.chart)
	require.NoError(t, err)
	var svg struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(data, &svg))
	assert.Subset(t, svg.Texts, []string{"A & B, 2 ms", "2.00×"})
}

func TestThePageHasItsMarkers(t *testing.T) {
	_, err := pageWith("../docs/performance.md", "")
	assert.NoError(t, err)
}

func TestBadFlagsFailBeforeAnythingStarts(t *testing.T) {
	good := plan{rounds: 1, time: time.Second}
	for want, o := range map[string]options{
		"must be positive": {},
		"no row matches":   {plan: good, pattern: "nonesuch"},
		"missing closing":  {plan: good, pattern: "("},
		beginMarker:        {plan: good, page: "go.mod"},
	} {
		assert.ErrorContains(t, run(t.Context(), o), want)
	}
}

func TestRowsAreChosenAsTypedOrAsPrinted(t *testing.T) {
	for _, pattern := range []string{"goals/mutex, 16x1", "Mutex, 1×640, loopback"} {
		rows, err := choose(pattern)
		require.NoError(t, err)
		assert.Len(t, rows, 1, pattern)
	}
}
