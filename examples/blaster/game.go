package main

import (
	"log"
	"math"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/muster/muster/examples/blaster/rules"
	"github.com/muster/muster/game"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/match"
)

type blaster struct {
	game    *game.Game[authority.Status]
	now     game.Status[authority.Status]
	session *authority.Session
	seen    []authority.Sighting
	sparks  []spark
}

type spark struct {
	pos authority.Vec
	at  time.Time
}

const sparkTime = 250 * time.Millisecond

// start is the same for the host, a guest and a latecomer. Only the host's world is ever run.
func (b *blaster) start(m *game.Match) (_ match.Session[authority.Status], err error) {
	world := rules.New(m.Seats())
	b.seen = nil
	b.session, err = m.Authority(world, world.Config())
	return b.session, err
}

// Update is one frame: input, the game's Update, and then what to draw.
func (b *blaster) Update() (err error) {
	switch room := b.now.Lobby; {
	case b.now.Fresh:
		b.steer()
	case inpututil.IsKeyJustPressed(ebiten.KeySpace) && room.IsHost():
		b.game.Start()
	case inpututil.IsKeyJustPressed(ebiten.KeySpace):
		b.game.SetReady(!room.Me().Ready)
	}
	b.now, err = b.game.Update()
	for _, problem := range b.now.Problems {
		log.Print(problem)
	}
	if b.now.Fresh {
		b.seen = b.session.Entities(b.seen[:0])
		b.sparks = slices.DeleteFunc(b.sparks, func(s spark) bool { return time.Since(s.at) > sparkTime })
		for _, e := range b.now.Report.Events {
			b.sparks = append(b.sparks, spark{e.Pos, time.Now()})
		}
	}
	return err
}

var keys = map[ebiten.Key]byte{
	ebiten.KeyLeft: rules.Left, ebiten.KeyRight: rules.Right, ebiten.KeyUp: rules.Up, ebiten.KeyDown: rules.Down,
	ebiten.KeyA: rules.Left, ebiten.KeyD: rules.Right, ebiten.KeyW: rules.Up, ebiten.KeyS: rules.Down,
}

// me returns the player's own avatar.
func (b *blaster) me() (authority.Sighting, bool) {
	if i := slices.IndexFunc(b.seen, func(s authority.Sighting) bool { return s.Predicted }); i >= 0 {
		return b.seen[i], true
	}
	return authority.Sighting{}, false
}

func (b *blaster) steer() {
	var held byte
	for key, bit := range keys {
		if ebiten.IsKeyPressed(key) {
			held |= bit
		}
	}
	_ = b.session.SetControl([]byte{held}) // Update reports any error that matters
	if me, ok := b.me(); ok && inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) {
		x, y := ebiten.CursorPosition()
		angle := math.Atan2(float64(y)-float64(me.Pos.Y), float64(x)-float64(me.Pos.X))
		_ = b.session.Command([]authority.ID{me.ID}, []byte{byte(int(math.Round(angle * 128 / math.Pi)))})
	}
}
