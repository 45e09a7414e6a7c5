package main

import (
	"fmt"
	"image/color"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/muster/muster/examples/coins/rules"
)

var colours = []color.RGBA{{230, 80, 70, 255}, {70, 140, 240, 255}, {80, 200, 110, 255}, {190, 110, 230, 255}}

func (c *coins) Draw(screen *ebiten.Image) {
	if !c.now.Playing {
		text := fmt.Sprintf("%s\nGame ID: %s\n%s (the host changes this with G)\n\n", c.outcome(), c.now.Lobby.ID, c.now.Lobby.Settings.Label)
		for _, m := range c.now.Lobby.Members {
			role := "not ready"
			if m.Host {
				role = "host"
			} else if m.Ready {
				role = "ready"
			}
			text += fmt.Sprintf("  %-10s %s\n", role, m.Name)
		}
		ebitenutil.DebugPrintAt(screen, text+"\nSpace: get ready or, as the host, start", 16, 16)
		return
	}
	vector.DrawFilledCircle(screen, float32(c.world.Coin.X.Float()), float32(c.world.Coin.Y.Float()), 8, color.RGBA{255, 215, 0, 255}, true)
	for i, p := range c.world.Players {
		who, alpha := c.now.Match.Players[i], c.now.Report.Alpha
		x, y := p.Prev.X.Float()+(p.Pos.X-p.Prev.X).Float()*alpha, p.Prev.Y.Float()+(p.Pos.Y-p.Prev.Y).Float()*alpha
		vector.DrawFilledCircle(screen, float32(x), float32(y), rules.Radius, colours[who.Colour%len(colours)], true)
		ebitenutil.DebugPrintAt(screen, fmt.Sprintf("%s %d", who.Name, p.Score), int(x)-rules.Radius, int(y)+rules.Radius)
	}
	ebitenutil.DebugPrint(screen, fmt.Sprintf("%s - %v", c.now.Match.Settings.Label, c.now.Report.Phase))
}

func (c *coins) outcome() string {
	switch {
	case c.now.Err != nil:
		return c.now.Err.Error()
	case c.world != nil && c.world.Over():
		return c.now.Match.Players[c.world.Winner()].Name + " won."
	}
	return ""
}

func (c *coins) Layout(int, int) (int, int) { return rules.Width, rules.Height }
