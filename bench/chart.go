package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 900
	plotLeft   = 380
	plotWidth  = 450
	plotTop    = 76
	barPitch   = 20
)

// chart draws the goals' and the features' ratios as bars on a log scale.
func chart(results []result) (string, error) {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool {
		return len(r.ratios) == 0 || r.group != goals && r.group != features
	})
	if len(results) == 0 {
		return "", errors.New("no row of the goals or the features has a ratio to draw")
	}
	low, high := 0.5, 2.0
	for _, r := range results {
		low, high = min(low, r.ratios[0]), max(high, r.goal, slices.Max(r.ratios))
	}
	x := func(ratio float64) float64 { return plotLeft + plotWidth*math.Log(ratio/low)/math.Log(high/low) }
	bottom := plotTop + barPitch*len(results)

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#1f2328">`, chartWidth, bottom+16)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="24" font-size="16" font-weight="bold">docent's speed over its best peer's</text>`)
	draw(`<text x="16" y="44" fill="#59636e">Bars are medians, on a log scale. Lines span the rounds, and diamonds mark goals.</text>`)
	for _, tick := range []float64{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000} {
		if low <= tick && tick <= high {
			draw(`<path d="M%.1f %dV%d" stroke="#d1d9e0"/>`, x(tick), plotTop-4, bottom)
			draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%g×</text>`, x(tick), plotTop-10, tick)
		}
	}
	for i, r := range results {
		y, ratio, best := plotTop+barPitch*i+barPitch/2, median(r.ratios), slices.Max(r.ratios)
		color := "#54aeff"
		if ratio < 1 {
			color = "#fb8f44"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s, %s</text>`, plotLeft-10, y+4, html.EscapeString(r.title), r.net)
		draw(`<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, x(min(1, ratio)), y-7, math.Abs(x(ratio)-x(1)), color)
		draw(`<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, x(r.ratios[0]), y, x(best))
		if r.goal > 1 {
			draw(`<path d="M%.1f %dl4 4-4 4-4-4z"/>`, x(r.goal), y-4)
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s×</text>`, chartWidth-12, y+4, number(ratio))
	}
	draw(`</svg>`)
	return svg.String(), nil
}
