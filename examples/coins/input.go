package main

import (
	"fmt"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/muster/muster/lobby"
)

func (c *coins) readKeys() {
	switch room := c.now.Lobby; {
	case c.now.Fresh:
		var held byte
		for bit, key := range []ebiten.Key{ebiten.KeyLeft, ebiten.KeyRight, ebiten.KeyUp, ebiten.KeyDown} {
			if ebiten.IsKeyPressed(key) {
				held |= 1 << bit
			}
		}
		_ = c.session.Submit([]byte{held}) // fails only for someone who is not playing
	case inpututil.IsKeyJustPressed(ebiten.KeySpace) && room.IsHost():
		c.game.Start()
	case inpututil.IsKeyJustPressed(ebiten.KeySpace):
		c.game.SetReady(!room.Me().Ready)
	case inpututil.IsKeyJustPressed(ebiten.KeyG):
		c.game.SetSettings(settings(goalOf(room.Settings)%10 + 1))
	}
}

// This game's settings are one byte: how many coins win.
func settings(goal byte) lobby.Settings {
	return lobby.Settings{Label: fmt.Sprint("First to ", goal), Data: []byte{goal}}
}

func goalOf(s lobby.Settings) byte {
	if len(s.Data) != 1 {
		return 5
	}
	return s.Data[0]
}
