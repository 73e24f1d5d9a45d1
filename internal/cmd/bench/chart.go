package main

import (
	"fmt"
	"html"
	"strings"
)

// A ratio is Gadwall's time for some work over a rival's.
type ratio struct {
	work, rival string
	value       float64
}

// chart draws a bar for each ratio, as SVG.
func chart(ratios []ratio) []byte {
	const left, unit, line = 560, 150, 22 // pixels: before the bars, for a ratio of 1, for each bar
	var bars strings.Builder
	y, longest := 2*line, 1.0
	for _, r := range ratios {
		label := html.EscapeString(strings.ReplaceAll(r.work+" / "+r.rival, "`", ""))
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, label)
		fmt.Fprintf(&bars, `<rect x="%d" y="%d" width="%.0f" height="14" fill="#4c86b8"/>`, left, y-11, r.value*unit)
		fmt.Fprintf(&bars, `<text x="%.0f" y="%d">%s</text>`+"\n", left+r.value*unit+8, y, rough(r.value))
		y, longest = y+line, max(longest, r.value)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="12">
<rect width="%[1]d" height="%[2]d" fill="white"/>
<text x="%[3]d" y="%[4]d" text-anchor="middle">equal time</text>
<path d="M%[3]d %[5]dV%[2]d" stroke="#999" stroke-dasharray="3"/>
%[6]s</svg>
`, left+int(longest*unit)+2*line, y, left+unit, line-4, line, bars.String())
}
