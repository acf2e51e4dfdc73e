package main

import (
	"cmp"
	"slices"
	"time"
)

// A result is a row, measured.
type result struct {
	row
	subject figures
	peers   []figures // the best first
	ratios  []float64 // of the subject's speed to the best peer's in each round, sorted
}

// figures are one entrant's. Waits and requests are over all rounds, and the
// rest are medians of the rounds.
type figures struct {
	entrant         entrant
	speeds          []float64 // for each round: units a second, or one over a time in seconds
	speed           float64
	units           float64
	p50, p99, worst time.Duration
	requests        float64 // per unit, like the next two
	bytes, allocs   float64
	share           float64 // the slowest client's operations over the mean
	crossings       float64 // a second
}

func summarize(r row, outcomes map[entrant][]outcome) result {
	res := result{row: r, subject: reduce(r.job.subject, r.job.score, outcomes[r.job.subject])}
	for _, e := range r.job.peers {
		res.peers = append(res.peers, reduce(e, r.job.score, outcomes[e]))
	}
	slices.SortFunc(res.peers, func(a, b figures) int { return cmp.Compare(b.speed, a.speed) })
	if len(res.peers) > 0 {
		for round, speed := range res.subject.speeds {
			res.ratios = append(res.ratios, speed/res.peers[0].speeds[round])
		}
		slices.Sort(res.ratios)
	}
	return res
}

func reduce(e entrant, score scoring, outcomes []outcome) figures {
	f := figures{entrant: e}
	var waits []time.Duration
	var bytes, allocs, shares, crossings []float64
	requests, units := 0, 0
	for _, o := range outcomes {
		f.speeds = append(f.speeds, o.speed(score))
		waits = append(waits, o.Waits...)
		requests, units = requests+o.requests, units+o.units
		bytes = append(bytes, float64(o.bytes)/float64(o.units))
		allocs = append(allocs, float64(o.allocs)/float64(o.units))
		shares = append(shares, slowestShare(o.Done))
		crossings = append(crossings, float64(o.Crossings)/o.Elapsed.Seconds())
	}
	slices.Sort(waits)
	f.p50, f.p99, f.worst = median(waits), waits[(len(waits)*99+99)/100-1], waits[len(waits)-1]
	f.units, f.requests = float64(units)/float64(len(outcomes)), float64(requests)/float64(units)
	f.speed, f.bytes, f.allocs, f.share = median(f.speeds), median(bytes), median(allocs), median(shares)
	f.crossings = median(crossings)
	return f
}

func (o outcome) speed(score scoring) float64 {
	switch score {
	case byWait:
		return 1 / median(o.Waits).Seconds()
	case byTime:
		return 1 / o.Elapsed.Seconds()
	default:
		return float64(o.units) / o.Elapsed.Seconds()
	}
}

func slowestShare(counts []int) float64 {
	total := 0
	for _, n := range counts {
		total += n
	}
	return float64(slices.Min(counts)*len(counts)) / float64(max(total, 1))
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
