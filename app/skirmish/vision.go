package skirmish

import "github.com/muster/muster/sync/fixed"

const (
	fogCell = 4 * fixed.One
	// sightCells is how far anything sees. It is past alertRange and baseRange from any part of a
	// cell, so nothing fights what its owner cannot see.
	sightCells = 5
)

// vision is which sides see each cell of the map. It is worked out when first needed, and must be
// forgotten whenever a unit moves or a base falls, or the rules would depend on who has looked.
type vision struct {
	fresh      bool
	width      int
	eyes, seen []sideSet
}

func (v *vision) forget() { v.fresh = false }

func (v *vision) reset(size fixed.Num) {
	if v.seen == nil {
		v.width = int(size/fogCell) + 1
		v.eyes, v.seen = make([]sideSet, v.width*v.width), make([]sideSet, v.width*v.width)
	}
	clear(v.eyes)
	clear(v.seen)
}

func (v *vision) cell(p fixed.Vec) int {
	column := func(x fixed.Num) int { return min(max(int(x/fogCell), 0), v.width-1) }
	return column(p.Y)*v.width + column(p.X)
}

// watch puts an eye at p for some sides.
func (v *vision) watch(p fixed.Vec, sides sideSet) { v.eyes[v.cell(p)] |= sides }

// spread works out what the eyes see.
func (v *vision) spread() {
	halfWidths := [sightCells + 1]int{5, 5, 5, 4, 3, 2} // a disc, row by row from its middle
	for i, sides := range v.eyes {
		if sides == 0 {
			continue
		}
		cx, cy := i%v.width, i/v.width
		for y := max(cy-sightCells, 0); y <= min(cy+sightCells, v.width-1); y++ {
			half := halfWidths[max(y-cy, cy-y)]
			row := v.seen[y*v.width+max(cx-half, 0) : y*v.width+min(cx+half+1, v.width)]
			for x := range row {
				row[x] |= sides
			}
		}
	}
	v.fresh = true
}

// sees reports whether a side can see a place. Allies share their sight.
func (g *Game) sees(side int, p fixed.Vec) bool {
	if !g.fog {
		return true
	}
	v := g.sight()
	return v.seen[v.cell(p)].has(side)
}

func (g *Game) sight() *vision {
	v := &g.vision
	if v.fresh {
		return v
	}
	v.reset(g.size)
	for i := range g.sides {
		team, units := g.allies(i), g.unitsOf(i)
		if g.sides[i].health > 0 {
			v.watch(g.sides[i].base, team)
		}
		for k := range units {
			v.watch(units[k].pos, team)
		}
	}
	for _, p := range g.points {
		if p.owner != nobody {
			v.watch(p.pos, g.allies(int(p.owner)))
		}
	}
	v.spread()
	return v
}
