package main

import (
	"fmt"
	"image/color"
	"math"
	"strings"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/muster/muster/examples/blaster/rules"
)

var colours = []color.RGBA{
	{240, 100, 80, 255}, {80, 160, 250, 255}, {90, 210, 120, 255}, {240, 210, 80, 255},
	{200, 120, 240, 255}, {80, 220, 220, 255}, {250, 150, 200, 255}, {220, 220, 220, 255},
}

func (b *blaster) Layout(int, int) (int, int) { return rules.Width, rules.Height }

func (b *blaster) Draw(screen *ebiten.Image) {
	if !b.now.Playing {
		b.drawLobby(screen)
		return
	}
	if me, ok := b.me(); ok {
		vector.DrawFilledCircle(screen, me.Pos.X, me.Pos.Y, rules.Sight, color.RGBA{28, 34, 44, 255}, false)
	}
	for _, p := range rules.Pillars {
		vector.DrawFilledCircle(screen, p.X, p.Y, rules.PillarRadius, color.RGBA{80, 86, 98, 255}, false)
	}
	board := fmt.Sprintf("First to %d  (%v, %d ms ahead)", rules.Goal, b.now.Report.Phase, b.now.Report.Lead.Milliseconds())
	for _, s := range b.seen {
		who, x, y := b.now.Match.Player(s.Owner), s.Pos.X, s.Pos.Y
		colour := colours[who.Colour%len(colours)]
		switch s.Kind {
		case rules.Avatar:
			sin, cos := math.Sincos(float64(s.Heading))
			vector.DrawFilledCircle(screen, x, y, rules.Radius, colour, false)
			vector.DrawFilledCircle(screen, x+8*float32(cos), y+8*float32(sin), 4, color.Black, false)
			vector.DrawFilledRect(screen, x-rules.Radius, y+rules.Radius+4, 2*rules.Radius*s.Props[0]/rules.FullHealth, 3, colour, false)
			ebitenutil.DebugPrintAt(screen, who.Name, int(x)-3*len([]rune(who.Name)), int(y)-rules.Radius-18)
		case rules.Bolt:
			vector.StrokeLine(screen, x, y, s.Props[0], s.Props[1], 3, colour, false)
		case rules.Score:
			board += fmt.Sprintf("   %s: %.0f", who.Name, s.Props[0])
		}
	}
	for _, s := range b.sparks {
		vector.StrokeCircle(screen, s.pos.X, s.pos.Y, 4+16*float32(time.Since(s.at))/float32(sparkTime), 2, color.White, false)
	}
	ebitenutil.DebugPrintAt(screen, board, 8, 4)
}

func (b *blaster) drawLobby(screen *ebiten.Image) {
	lines := []string{b.outcome(), "Game ID: " + b.now.Lobby.ID, ""}
	for _, m := range b.now.Lobby.Members {
		state := map[bool]string{true: "ready", false: "not ready"}[m.Ready || m.Host]
		lines = append(lines, fmt.Sprintf("  %s (%s)", m.Name, state))
	}
	lines = append(lines, "", "Space: get ready or, as the host, start. Arrows or WASD steer, and a click fires.")
	ebitenutil.DebugPrintAt(screen, strings.Join(lines, "\n"), 16, 16)
}

func (b *blaster) outcome() string {
	if b.now.Err != nil {
		return b.now.Err.Error()
	}
	for _, s := range b.seen {
		if s.Kind == rules.Score && s.Props[0] == rules.Goal {
			return b.now.Match.Player(s.Owner).Name + " won."
		}
	}
	return ""
}
