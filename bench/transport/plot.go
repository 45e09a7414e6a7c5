package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"time"
)

// The frame of a plot.
const left, top, width, height = 70, 50, 470, 270

type svg struct{ bytes.Buffer }

func newSVG(title string) *svg {
	b := new(svg)
	b.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="370" font-family="sans-serif" font-size="13">` + "\n" +
		`<rect width="760" height="370" fill="white"/>` + "\n")
	b.text(left, 28, "start", "#222", title)
	return b
}

func (b *svg) text(x, y float64, anchor, colour, s string) {
	fmt.Fprintf(b, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, s)
}

func (b *svg) column(x float64, label string) {
	fmt.Fprintf(b, `<path d="M%.0f %dv%d" stroke="#ddd"/>`+"\n", x, top, height)
	b.text(x, top+height+18, "middle", "#555", label)
}

func (b *svg) line(y float64, label string) {
	fmt.Fprintf(b, `<path d="M%d %.0fh%d" stroke="#ddd"/>`+"\n", left, y, width)
	b.text(left-8, y+4, "end", "#555", label)
}

func (b *svg) legend(i int, colour, s string) {
	b.text(left+width+14, float64(top+14+22*i), "start", colour, s)
}

func (b *svg) save(file, axis string) error {
	b.text(left+width/2, top+height+38, "middle", "#555", axis)
	b.WriteString("</svg>\n")
	return os.WriteFile(file, b.Bytes(), 0o644)
}

// plotSweep draws each peer's delay against its bytes on each link, as multiples of Muster's on logarithmic axes.
func plotSweep(file string, links [][]cell) error {
	x := func(bytes float64) float64 { return left + width*math.Log2(min(max(bytes, 0.25), 8)*4)/5 }
	y := func(p99 float64) float64 { return top + height - height*math.Log2(min(max(p99, 0.25), 64)*4)/8 }
	b := newSVG(fmt.Sprintf("Each peer's p99 delay ÷ Muster's, on %d links drawn from a seed", len(links)))
	fmt.Fprintf(b, `<path d="M%d %.0fH%.0fV%dH%dz" fill="#fbe3e0"/>`+"\n", left, y(sweepLead), x(1), top+height, left)
	for _, ratio := range []float64{0.25, 0.5, 1, 2, 4, 8} {
		b.column(x(ratio), fmt.Sprint(ratio, "×"))
	}
	for _, ratio := range []float64{0.25, 1, 4, 16, 64} {
		b.line(y(ratio), fmt.Sprint(ratio, "×"))
	}
	const quic, kcp, muster = "#d55e00", "#009e73", "#0072b2"
	dot := func(bytes, p99 float64, radius int, colour string) {
		fmt.Fprintf(b, `<circle cx="%.0f" cy="%.0f" r="%d" fill="%s" opacity=".7"/>`+"\n", x(bytes), y(p99), radius, colour)
	}
	for _, cells := range links {
		for _, c := range cells[1:] {
			colour := kcp
			if c.peer == "quic" {
				colour = quic
			}
			dot(c.perMessage()/cells[0].perMessage(), c.p99()/cells[0].p99(), 2, colour)
		}
	}
	dot(1, 1, 6, muster)
	b.legend(0, muster, "Muster")
	b.legend(1, kcp, "kcp-go, each setting")
	b.legend(2, quic, "quic-go")
	b.legend(3, "#b5483a", "Shaded: faster on fewer bytes")
	return b.save(file, "wire bytes a message ÷ Muster's")
}

// plotTails draws the share of messages that took longer than each delay, on logarithmic axes.
func plotTails(file string, w workload, cells []cell) error {
	x := func(ms float64) float64 { return left + width*math.Log(min(max(ms, 20), 2000)/20)/math.Log(100) }
	y := func(share float64) float64 { return top - height*math.Log10(share)/3 }
	b := newSVG(fmt.Sprintf("Messages later than a given delay: %d bytes at %d Hz, 10%% loss, 25 ms one way", w.size, time.Second/w.tick))
	for _, ms := range []float64{25, 50, 100, 250, 500, 1000, 2000} {
		b.column(x(ms), fmt.Sprint(ms))
	}
	for _, percent := range []float64{100, 10, 1, 0.1} {
		b.line(y(percent/100), fmt.Sprint(percent, "%"))
	}
	for i, line := range []struct{ peer, label, colour string }{
		{"muster", "Muster", "#0072b2"}, {"kcp-10+3", "kcp-go 10+3", "#009e73"}, {"quic", "quic-go", "#d55e00"}, {"enet", "ENet", "#8a5aa5"},
	} {
		c, ok := pick(cells, line.peer)
		if !ok {
			continue
		}
		fmt.Fprintf(b, `<polyline fill="none" stroke="%s" stroke-width="2" points="`, line.colour)
		for step := range 121 {
			share := math.Pow(10, -float64(step)/40)
			fmt.Fprintf(b, "%.0f,%.0f ", x(quantile(c.latencies, 1-share)), y(share))
		}
		b.WriteString(`"/>` + "\n")
		b.legend(i, line.colour, fmt.Sprintf("%s, %.0f B a message", line.label, c.perMessage()))
	}
	return b.save(file, "one-way delay, ms")
}
