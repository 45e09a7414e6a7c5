package screen

import (
	"fyne.io/fyne/v2"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/ui/internal/kit"
)

// A glance is the small window that keeps each link's figures in sight above a shared game.
type glance struct {
	w       *Window
	window  fyne.Window // nil while closed
	surface *kit.Surface
	rows    int
}

const glanceWidth, glanceRow, glanceRows = 260, 24, 12

func (g *glance) toggle() {
	if g.window != nil {
		g.window.Close()
		return
	}
	g.window, g.rows = g.w.app.NewWindow(tr("Muster's links")), 0
	g.surface = kit.NewSurface(fyne.NewSize(glanceWidth, glanceRow), g.build)
	g.surface.OnKey = func(e *fyne.KeyEvent) {
		if e.Name == fyne.KeyEscape {
			g.toggle()
		}
	}
	g.window.Canvas().SetOnTypedKey(g.surface.OnKey)
	g.window.SetOnClosed(func() { g.window = nil; g.w.presence.pace(); g.w.update() })
	g.window.SetPadded(false)
	g.window.SetContent(g.surface)
	if g.update(); g.window != nil {
		g.w.presence.pace()
		g.w.presence.desktop.ShowOnTop(g.window)
	}
}

func (g *glance) update() {
	switch room := g.w.view.Room; {
	case g.window == nil:
	case room == nil:
		g.window.Close()
	default:
		if rows := min(max(len(room.Health.Peers), 1), glanceRows); rows != g.rows {
			g.rows = rows
			g.window.Resize(fyne.NewSize(glanceWidth, float32(rows)*glanceRow+12))
		}
		g.surface.Update()
	}
}

func (g *glance) build() kit.Node {
	room, list := g.w.view.Room, kit.Column().Pad(10, 6)
	if room == nil || len(room.Health.Peers) == 0 {
		return list.Add(kit.Row(kit.Note(tr("No one else is here yet."))).Height(glanceRow))
	}
	for _, p := range room.Health.Peers {
		rtt, loss := formatDelay(p.Health.RTT), trf("%s loss", formatPercent(p.Health.Loss))
		if p.Quality == health.Down {
			rtt, loss = "", linkName(p)
		}
		list.Add(kit.Row(
			signal(p.Quality), kit.Row(kit.Name(p.Name).Size(12.5)).Grow(1),
			cell(52, kit.Text(rtt).Size(12.5)).Along(kit.End), cell(68, kit.Note(loss)).Along(kit.End),
		).Gap(7).Height(glanceRow))
	}
	return kit.Scroll{Name: "links", Content: list}
}
