// Package manual holds the manual's snippets that no example game has, so that they are compiled.
package manual

import (
	"context"
	"log"
	"os"

	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/lobby/dht"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// Meet names the public services through which a game's code works from anywhere.
func Meet(config *game.Config) (err error) {
	config.Lobby.DefaultSTUN = []string{"stun.cloudflare.com:3478"}
	config.Lobby.Trackers = []string{"wss://open.ftorrent.com"}
	config.Lobby.DHT, err = dht.New() // optional; only a game that imports lobby/dht compiles it
	return err
}

// Choose sets a player's own data.
func Choose(g *game.Game[match.Status]) {
	g.Ask(func(ctx context.Context, l *lobby.Lobby) error { return l.SetData(ctx, "class=mage") })
}

// UseMap names a map as the next match's content.
func UseMap(g *game.Game[match.Status]) error {
	data, err := os.ReadFile("island.map")
	if err != nil {
		return err
	}
	island, err := g.Hold(data)
	if err != nil {
		return err
	}
	g.SetSettings(lobby.Settings{Label: "The island", Keys: "map=island", Content: island})
	return nil
}

// Resume picks the newest save.
func Resume(g *game.Game[match.Status]) {
	if saves := g.Saves(); len(saves) > 0 {
		g.Resume(saves[0], nil)
	}
}

// Point shows the others where this player's cursor is.
func Point(g *game.Game[match.Status], to transport.Key, position []byte) error {
	cursors, err := g.Lobby().Mesh().Open("cursors/1", transport.ChannelOptions{Delivery: transport.UnreliableNewest})
	if err != nil {
		return err
	}
	defer cursors.Close()

	// Once a frame:
	if err := cursors.TrySend(to, position); err != nil {
		log.Print(err)
	}
	for m := new(transport.Message); cursors.TryReceive(m); {
		log.Printf("seat %d points at %v", m.Seat, m.Data)
	}
	return nil
}
