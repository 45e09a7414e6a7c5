package skirmish

import (
	"fmt"

	"github.com/muster/muster/sync/fixed"
)

// A Kind is a type of unit. Soldiers beat knights, knights beat archers, and archers beat soldiers.
type Kind uint8

// The kinds. Mixed is only a choice of production: each of the others in turn.
const (
	Mixed Kind = iota
	Soldier
	Archer
	Knight
)

func (k Kind) String() string {
	if k > Knight {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return [...]string{"Mixed", "Soldier", "Archer", "Knight"}[k]
}

// Sizes, in world units.
const (
	UnitRadius  = 0.5
	BaseRadius  = 3.0
	PointRadius = 5.0
)

const (
	unitWidth   = fixed.Num(2 * UnitRadius * float64(fixed.One))
	baseRadius  = fixed.Num(BaseRadius * float64(fixed.One))
	pointRadius = fixed.Num(PointRadius * float64(fixed.One))

	// alertRange is how far a unit looks for a fight: past an archer's reach, so none is shot unawares.
	alertRange = 9 * fixed.One
	// leash is how far a guard chases before it goes back, so that it cannot be lured away.
	leash = 14 * fixed.One

	baseHealth   = 8000
	baseRange    = 12 * fixed.One
	baseDamage   = 40
	baseReloadMS = 500
	baseRepair   = 8 // a second
	healRate     = 4 // a second, for units at rest near their base or a point of their team

	buildMS    = 2400 // for one unit, with half an army and no points
	pointBonus = 5    // percent more production for each point: enough to matter, too little to snowball
	armyCap    = 60
	captureMS  = 8000 // for one unit; four take 3.2 s
)

type spec struct {
	health, damage int16
	reloadMS       int
	reach          fixed.Num // between centres
	speed          fixed.Num // a second
	prey           Kind      // takes double damage
}

var specs = [...]spec{
	Soldier: {health: 120, damage: 10, reloadMS: 800, reach: fixed.One * 7 / 4, speed: 6 * fixed.One, prey: Knight},
	Archer:  {health: 60, damage: 11, reloadMS: 1000, reach: 7 * fixed.One, speed: fixed.One * 11 / 2, prey: Soldier},
	Knight:  {health: 100, damage: 10, reloadMS: 800, reach: fixed.One * 7 / 4, speed: 8 * fixed.One, prey: Archer},
}

// A rate is a number of ticks a second.
type rate int

// ticks returns the ticks in a number of milliseconds, and at least one.
func (r rate) ticks(ms int) int { return max(1, (ms*int(r)+500)/1000) }

// stride returns how far a kind walks in a tick.
func (r rate) stride(k Kind) fixed.Num { return specs[k].speed / fixed.Num(r) }
