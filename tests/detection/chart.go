package main

import (
	"bytes"
	"fmt"
	"html"
	"math"

	"tocsin/tests/detection/synthetic"
)

// The layout of a chart, in pixels.
const (
	chartWidth, leftMargin, plotWidth = 760, 44, 704
	titleHeight, axisHeight           = 26, 22
	legendHeight, plotHeight          = 22, 104
)

var lineColors = []string{"#1f5fa8", "#c2570c", "#5b7f1d"}

// chart draws panels one below another, over the same rows.
type chart struct {
	svg  bytes.Buffer
	rows int
	// top is where the next panel starts.
	top float64
}

// line has a value for each row, or NaN where it is broken.
type line struct {
	name   string
	values []float64
}

func newChart(title string, panels, rows int) *chart {
	c := &chart{rows: rows, top: titleHeight}
	height := titleHeight + panels*(legendHeight+plotHeight) + axisHeight
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="12" fill="#333">`, chartWidth, height)
	c.printf(`<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>`, html.EscapeString(title))
	c.printf(`<text x="%d" y="18" font-size="14" font-weight="bold">%s</text>`, leftMargin, html.EscapeString(title))
	return c
}

func (c *chart) printf(format string, args ...any) { fmt.Fprintf(&c.svg, format+"\n", args...) }

func (c *chart) x(row int) float64 { return leftMargin + plotWidth*float64(row)/float64(c.rows) }

// addPanel draws lines, with a dashed one at limit unless that is 0, and shades rows [from, to].
func (c *chart) addPanel(lines []line, limit float64, from, to int) {
	low, high := math.Inf(1), math.Inf(-1)
	if limit != 0 {
		low, high = limit, limit
	}
	for _, l := range lines {
		for _, v := range l.values {
			if !math.IsNaN(v) {
				low, high = min(low, math.Floor(v)), max(high, math.Ceil(v))
			}
		}
	}
	top := c.top + legendHeight
	y := func(v float64) float64 { return top + plotHeight*(high-v)/(high-low) }
	label := func(v float64) {
		c.printf(`<text x="%d" y="%.0f" text-anchor="end">%g</text>`, leftMargin-5, y(v)+4, v)
	}
	c.printf(`<rect x="%.1f" y="%g" width="%.1f" height="%d" fill="#fbe9d0"/>`, c.x(from), top, c.x(to)-c.x(from), plotHeight)
	c.printf(`<rect x="%d" y="%g" width="%d" height="%d" fill="none" stroke="#bbb"/>`, leftMargin, top, plotWidth, plotHeight)
	if limit != 0 {
		c.printf(`<path d="M%d %.1fh%d" stroke="#b3261e" stroke-dasharray="5 4"/>`, leftMargin, y(limit), plotWidth)
		label(limit)
	}
	for _, v := range []float64{low, high} {
		if limit == 0 || math.Abs(y(v)-y(limit)) > 12 {
			label(v)
		}
	}
	var legend []byte
	for i, l := range lines {
		legend = fmt.Appendf(legend, `<tspan dx="%d" fill="%s">%s</tspan>`, min(i, 1)*20, lineColors[i], html.EscapeString(l.name))
		var path []byte
		command := 'M'
		for row, v := range l.values {
			if math.IsNaN(v) {
				command = 'M'
			} else {
				path, command = fmt.Appendf(path, "%c%.1f %.0f", command, c.x(row), y(v)), ' '
			}
		}
		c.printf(`<path d="%s" fill="none" stroke="%s" stroke-linejoin="round"/>`, path, lineColors[i])
	}
	c.printf(`<text x="%d" y="%g" font-family="monospace">%s</text>`, leftMargin, top-6, legend)
	c.top = top + plotHeight
}

// finish marks the days, and returns the file.
func (c *chart) finish() []byte {
	for row := 0; row < c.rows; row += synthetic.Day {
		c.printf(`<path d="M%.0f %gv5" stroke="#888"/><text x="%.0[1]f" y="%[3]g">day %d</text>`, c.x(row), c.top, c.top+17, 1+row/synthetic.Day)
	}
	c.printf("</svg>")
	return c.svg.Bytes()
}
