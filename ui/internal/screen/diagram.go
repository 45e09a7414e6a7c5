package screen

import (
	"fmt"
	"math"
	"slices"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

const (
	// mostNamed is how many names fit round the diagram in a small window.
	mostNamed = 10
	// mostLabelled is how many links can show their round trip before the labels collide.
	mostLabelled = 6
)

// A vertex is one end of links in the diagram.
type vertex struct {
	key    transport.Key
	name   string
	livery int
}

// vertices lists the members, and after them a dedicated server, which is none.
func vertices(room *app.Room) []vertex {
	var list []vertex
	for _, m := range room.Members {
		list = append(list, vertex{m.Key, m.Name, liveryOf(room, m.Key)})
	}
	if room.Dedicated {
		list = append(list, vertex{room.Host, tr("Server"), -1})
	}
	return list
}

func liveryOf(room *app.Room, key transport.Key) int {
	if m, ok := room.Member(key); ok && !m.Spectator {
		return m.Colour
	}
	return -1
}

func relayed(p transport.Path) bool {
	return p == transport.PathPlayerRelay || p == transport.PathServerRelay
}

// drawLink shows quality by the kind of line as well as by its colour, and a relay by a ring on it.
func drawLink(c *paint.Canvas, a, b paint.Point, q health.Quality, relay bool, width float32) {
	tone := qualityTone(q)
	switch q {
	case health.Good:
		c.Line(a, b, width, tone)
	case health.Fair:
		c.Dashes(a, b, width, 7, 6, tone)
	case health.Poor:
		c.Dashes(a, b, width+1, 0.1, 6, tone)
	case health.Down:
		const arm = 3.5
		bad, at := look.Colours().Bad, a.Toward(b, 0.5)
		c.Line(a, b, 1, look.Fade(bad, 0.5))
		c.Line(at.Add(paint.Pt(-arm, -arm)), at.Add(paint.Pt(arm, arm)), 2, bad)
		c.Line(at.Add(paint.Pt(-arm, arm)), at.Add(paint.Pt(arm, -arm)), 2, bad)
	}
	if relay {
		at := a.Toward(b, 0.78)
		c.Disc(at, 4, look.Colours().Surface)
		c.Ring(at, 4, 1.5, tone)
	}
}

// ringPlace returns the ith of n places on a ring, within -1 and 1 each way.
func ringPlace(i, n int) paint.Point {
	step := 2 * math.Pi / float64(n)
	switch {
	case n == 3:
		return [...]paint.Point{{Y: -0.85}, {X: 0.9, Y: 0.85}, {X: -0.9, Y: 0.85}}[i]
	case n == 4:
		return paint.Polar(step*(float64(i)-0.5), 1.3) // a square would leave the corners empty
	case n%2 == 0:
		return paint.Polar(step*(float64(i)-0.5), 1) // level, rather than standing on one corner
	default:
		return paint.Polar(step*float64(i), 1)
	}
}

// diagram draws every pair's link, with everyone on a ring.
func diagram(room *app.Room, chosen transport.Key) kit.Node {
	return kit.Sized(func(size fyne.Size) kit.Node {
		c, pairs, ends := look.Colours(), room.Health.Pairs, vertices(room)
		centre := paint.Pt(size.Width, size.Height).Mul(0.5)
		radius := min(16, 200/float32(len(ends)))
		places := map[transport.Key]paint.Point{}
		labels := make([]kit.Node, 0, len(ends)+mostLabelled)
		for i, v := range ends {
			way := ringPlace(i, len(ends))
			at := centre.Add(paint.Pt(way.X*(centre.X-50), way.Y*(centre.Y-40)))
			places[v.key] = at
			if len(ends) <= mostNamed || v.key == chosen {
				below := radius + 11
				if way.Y < -0.01 {
					below = -below
				}
				name := kit.Row(kit.Row(kit.Name(v.name).Size(12)).Pad(3, 0).Fill(look.Fade(c.Surface, 0.85), 4).Shrink()).Width(96).Along(kit.Middle)
				labels = append(labels, kit.At(fyne.NewPos(at.X, at.Y+below), name))
			}
		}
		pairs = slices.DeleteFunc(slices.Clone(pairs), func(p health.Pair) bool {
			return places[p.A] == paint.Point{} || places[p.B] == paint.Point{}
		})
		// The worst are drawn last, on top.
		slices.SortStableFunc(pairs, func(a, b health.Pair) int { return int(a.Quality) - int(b.Quality) })
		for _, p := range pairs {
			if len(pairs) <= mostLabelled {
				at := places[p.A].Toward(places[p.B], 0.5)
				if len(ends) > 2 && at.Sub(centre).Len() < 1 { // diagonals cross there
					at = places[p.A].Toward(places[p.B], 0.28)
				}
				labels = append(labels, kit.At(fyne.NewPos(at.X, at.Y), pairLabel(p, size.Width < 300)))
			}
		}
		picture := kit.Drawing{Name: "diagram", Version: diagramVersion(ends, pairs, chosen), Draw: func(canvas *paint.Canvas) {
			for _, p := range pairs {
				if len(ends) > mostNamed && p.Quality == health.Good && p.A != chosen && p.B != chosen {
					canvas.Line(places[p.A], places[p.B], 0.5, look.Fade(c.Good, 0.2)) // in a crowd, trouble must stand out
					continue
				}
				drawLink(canvas, places[p.A], places[p.B], p.Quality, relayed(p.Path), min(2, 0.8+5/float32(len(ends))))
			}
			for _, v := range ends {
				canvas.Disc(places[v.key], radius, c.Raised)
				canvas.Ring(places[v.key], radius, 1, c.Faint)
				if v.key == chosen {
					canvas.Ring(places[v.key], radius, 2.5, c.Link)
				}
				look.Player(v.livery).Draw(canvas, places[v.key], radius*0.52)
			}
		}}
		return kit.Layers(append([]kit.Node{picture}, labels...)...)
	})
}

func diagramVersion(ends []vertex, pairs []health.Pair, chosen transport.Key) string {
	version := fmt.Append(nil, ends, chosen)
	for _, p := range pairs {
		version = append(append(append(version, p.A[:4]...), p.B[:4]...), byte(p.Path), byte(p.Quality))
	}
	return string(version)
}

func pairLabel(p health.Pair, brief bool) kit.Node {
	var text string
	switch {
	case p.Quality == health.Down:
		text = tr("No link")
	case brief:
		text = formatDelay(p.RTT)
	default:
		text = dotted(formatDelay(p.RTT), when(p.Path == transport.PathLAN, pathName(p.Path)), when(p.Loss >= 0.01, formatPercent(p.Loss)))
	}
	c := look.Colours()
	return kit.Row(kit.Text(text).Size(11)).Pad(6, 1).Fill(c.Raised, 6).Border(c.Line)
}

func legend() kit.Node {
	key := func(label string, q health.Quality, relay bool) kit.Node {
		return kit.Row(kit.Drawing{Name: label, Size: fyne.NewSize(24, 12), Draw: func(c *paint.Canvas) {
			drawLink(c, paint.Pt(2, 6), paint.Pt(22, 6), q, relay, 2)
		}}, kit.Note(label).Size(11)).Gap(4)
	}
	return kit.Explained("legend", tr("A link is graded by its worst figure. Fair: from 120 ms round trip, 20 ms jitter or 3% loss. Poor: from 250 ms, 50 ms or 10%."), kit.Row(
		key(tr("Good"), health.Good, false), key(tr("Fair"), health.Fair, false), key(tr("Poor"), health.Poor, false),
		key(tr("Down"), health.Down, false), key(tr("Relayed"), health.Good, true),
	).Gap(8).Flow())
}
