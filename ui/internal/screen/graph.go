package screen

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

// graphSamples is a minute, at one a second.
const graphSamples = 60

// A graph is a minute of one figure, with the newest at the right.
type graph struct {
	title, tip string
	floor      float64 // the least that the scale reaches, so that noise on a good link stays flat
	format     func(float64) string
	values     []float64
	second     []float64 // drawn as a thin line with no fill; may be nil
}

func series(history []health.Sample, figure func(health.Sample) float64) []float64 {
	values := make([]float64, len(history))
	for i, s := range history {
		values[i] = figure(s)
	}
	return values
}

func linkGraphs(history []health.Sample) (rtt, jitter, loss, traffic graph) {
	rtt = graph{tr("Round trip"), explainRTT(), 10, formatMilliseconds, series(history, func(s health.Sample) float64 { return milliseconds(s.RTT) }), nil}
	jitter = graph{tr("Jitter"), explainJitter(), 10, formatMilliseconds, series(history, func(s health.Sample) float64 { return milliseconds(s.Jitter) }), nil}
	loss = graph{tr("Loss in"), explainLoss(), 0.1, formatPercent, series(history, func(s health.Sample) float64 { return s.Loss }), nil}
	traffic = graph{
		tr("Data in"), tr("Bytes a second from this player, as the filled line. The thin line is what you send them."), 1000, formatRate,
		series(history, func(s health.Sample) float64 { return s.Received }),
		series(history, func(s health.Sample) float64 { return s.Sent }),
	}
	return rtt, jitter, loss, traffic
}

// top returns the least of 1, 2, 5, 10, 20 and so on that no value exceeds.
func (g graph) top() float64 {
	highest := slices.Max(slices.Concat(g.values, g.second, []float64{g.floor}))
	decade := math.Pow(10, math.Floor(math.Log10(highest)))
	for _, step := range []float64{1, 2, 5} {
		if step*decade >= highest {
			return step * decade
		}
	}
	return 10 * decade
}

func (g graph) latest(values []float64) string {
	if len(values) == 0 {
		return "–"
	}
	return g.format(values[len(values)-1])
}

// tile is the graph with its title and its latest value. Its scale is an axis, so as not to pass for a reading.
func (g graph) tile() *kit.Box {
	c := look.Colours()
	var second string
	if g.second != nil {
		second = trf("out %s", g.latest(g.second))
	}
	scale := func(text string) kit.Node { return kit.Note(text).Size(9.5) }
	top := strings.Replace(g.format(g.top()), ".0", "", 1)
	axis := kit.Column(scale(top), kit.Space(), scale("0")).Across(kit.End)
	return kit.Row(kit.Pressable{Name: g.title, Tip: g.tip, Fill: c.Background, Radius: 8, Content: kit.Column(
		kit.Row(kit.Row(caption(g.title)).Grow(1), kit.Row(kit.Text(g.latest(g.values)).Size(13).Bold())),
		kit.If(second != "", kit.Row(kit.Note(second).Size(10.5)).Along(kit.End)),
		kit.Row(axis, kit.Layers(g.plot(c.Link))).Gap(4).Across(kit.Stretch).Grow(1),
	).Gap(1).Pad(8, 6).Grow(1)}).Across(kit.Stretch)
}

func explainRTT() string {
	return tr("Round trip: how long a packet takes there and back. Under 120 ms feels prompt; from 250 ms it drags.")
}

func explainJitter() string {
	return tr("Jitter: how much the round trip varies. From 20 ms games stutter; Wi-Fi and uploads are the usual causes.")
}

func explainLoss() string {
	return tr("Loss: the share of their packets that did not reach you in the last ten seconds. Under 3% it is repaired unnoticed.")
}

func graphRow(a, b graph) *kit.Box {
	return kit.Row(a.tile().Grow(1), b.tile().Grow(1)).Gap(6).Across(kit.Stretch)
}

func (g graph) plot(tone color.NRGBA) kit.Node {
	return kit.Drawing{Name: g.title, Version: fmt.Sprint(g.values, g.second), Draw: func(c *paint.Canvas) {
		colours, size := look.Colours(), c.Size()
		for _, y := range []float32{0, size.Y / 2, size.Y - 1} {
			c.Rect(paint.Pt(0, y), paint.Pt(size.X, y+1), look.Fade(colours.Line, 0.7))
		}
		second := g.points(g.second, size)
		for i := 1; i < len(second); i++ {
			c.Line(second[i-1], second[i], 1, colours.Muted)
		}
		line := g.points(g.values, size)
		if len(line) == 0 {
			return
		}
		last := line[len(line)-1]
		c.Polygon(append(slices.Clone(line), paint.Pt(last.X, size.Y), paint.Pt(line[0].X, size.Y)), look.Fade(tone, 0.16))
		for i := 1; i < len(line); i++ {
			c.Line(line[i-1], line[i], 1.5, tone)
		}
		c.Disc(last, 2.5, tone)
	}}
}

func (g graph) points(values []float64, size paint.Point) []paint.Point {
	const inset = 3 // room for the dot on the newest value
	top := g.top()
	points := make([]paint.Point, len(values))
	for i, v := range values {
		age := float32(len(values)-1-i) / (graphSamples - 1)
		points[i] = paint.Pt((size.X-inset)*(1-age), inset+(size.Y-2*inset)*float32(1-v/top))
	}
	return points
}
