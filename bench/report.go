package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The results go between these lines of a page.
const (
	beginMarker = "<!-- begin results -->"
	endMarker   = "<!-- end results -->"
)

// splice returns page with text between its markers.
func splice(page, text string) (string, error) {
	before, rest, _ := strings.Cut(page, beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", errors.New("the page needs the lines " + beginMarker + " and " + endMarker)
	}
	return before + beginMarker + "\n\n" + text + "\n" + endMarker + after, nil
}

// tables returns the results in Markdown, with a table for each group.
func tables(results []result) string {
	var out strings.Builder
	for _, g := range groups {
		heading := "\n### " + g.heading + "\n\n" +
			"| Work | Network | docent | Peers | Ratio (spread) | Goal | Wait p50 / p99 | Requests | Slowest client |\n" +
			"|---|---|---|---|---|---|---|---|---|\n"
		for _, r := range results {
			if r.group == g.name {
				out.WriteString(heading + r.line() + "\n")
				heading = ""
			}
		}
	}
	return out.String()
}

func (r result) line() string {
	subject, ratio, waits, share := r.figure(r.subject), "", "", ""
	var peers []string
	for _, p := range r.peers {
		peers = append(peers, string(p.entrant)+" "+r.figure(p))
	}
	if r.job.subject == driver {
		subject, peers = "", []string{string(driver) + " " + subject}
	}
	if len(r.ratios) > 0 {
		ratio = fmt.Sprintf("**%s×** (%s–%s)", number(median(r.ratios)), number(r.ratios[0]), number(r.ratios[len(r.ratios)-1]))
	}
	if r.job.score != byTime {
		waits = r.versus(func(f figures) string { return duration(f.p50) + " / " + duration(f.p99) })
	}
	if r.job.score == byRate && r.spec.Clients > 1 {
		share = r.versus(func(f figures) string { return fmt.Sprintf("%.0f%%", 100*f.share) })
	}
	requests := r.versus(func(f figures) string { return number(f.requests) })
	cells := []string{r.title, r.net.String(), subject, strings.Join(peers, "<br>"), ratio, r.verdict(), waits, requests, share}
	return "| " + strings.Join(cells, " | ") + " |"
}

// versus puts the best peer's figure under the subject's.
func (r result) versus(format func(figures) string) string {
	if len(r.peers) == 0 {
		return format(r.subject)
	}
	return format(r.subject) + "<br>" + format(r.peers[0])
}

func (r result) figure(f figures) string {
	period := time.Duration(float64(time.Second) / f.speed)
	text := duration(period)
	switch r.job.score {
	case byRate:
		text = number(f.speed) + "/s"
	case byTime:
		text += fmt.Sprintf(" (%s/%s)", duration(period/time.Duration(f.units)), r.job.unit)
	}
	if r.job.weigh {
		text += fmt.Sprintf(", %s B/%s", number(f.bytes), r.job.unit)
	}
	if r.job.allocs && f.entrant == ours {
		text += fmt.Sprintf(", %.3f allocations each", f.allocs)
	}
	if r.job.mixing && f.entrant == ours && r.spec.Clients > 1 && r.spec.Workers > r.spec.Clients {
		text += fmt.Sprintf(", of which %s/s between clients", number(f.crossings))
	}
	if r.job.worst {
		text += ", longest wait " + duration(f.worst)
	}
	return text
}

func (r result) verdict() string {
	var parts []string
	judge := func(goal string, met bool) {
		if met {
			parts = append(parts, goal+" met")
		} else {
			parts = append(parts, goal+" **missed**")
		}
	}
	if r.goal > 0 {
		judge(fmt.Sprint(r.goal, "×"), median(r.ratios) >= r.goal)
	}
	if r.maxBytes > 0 {
		judge(fmt.Sprint(r.maxBytes, " B"), r.subject.bytes <= r.maxBytes)
	}
	if r.job.allocs {
		// The benchmark's own few are in the count too.
		judge("no allocation", r.subject.allocs < 1.0/readsPerOp)
	}
	return strings.Join(parts, "<br>")
}

// number gives three digits or more, with commas.
func number(x float64) string {
	switch size := math.Abs(x); {
	case size < 0.00005:
		return "0"
	case size < 0.1:
		return strconv.FormatFloat(x, 'f', 4, 64)
	case size < 10:
		return strconv.FormatFloat(x, 'f', 2, 64)
	case size < 100:
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func duration(d time.Duration) string {
	unit, name := time.Millisecond, " ms"
	if d.Abs() < time.Millisecond {
		unit, name = time.Microsecond, " µs"
	}
	return strings.TrimSuffix(number(float64(d)/float64(unit)), ".00") + name
}
