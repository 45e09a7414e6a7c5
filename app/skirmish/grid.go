package skirmish

import (
	"iter"
	"slices"

	"github.com/muster/muster/sync/fixed"
)

// cellSize is two units wide, so all that touch a unit are in a block of two cells by two.
const cellSize = 2 * unitWidth

// A grid holds the units sorted by cell, row by row, so that finding a unit's neighbours costs
// the same however many units there are.
type grid struct {
	width   int
	start   []int32   // cell i holds entries[start[i]:start[i+1]]
	present []sideSet // for each cell
	entries []entry
}

type entry struct {
	pos   fixed.Vec
	index int32
	side  uint8
}

func (g *grid) column(x fixed.Num) int { return min(max(int(x/cellSize), 0), g.width-1) }
func (g *grid) cell(p fixed.Vec) int   { return g.column(p.Y)*g.width + g.column(p.X) }

func (g *grid) fill(size fixed.Num, units []unit) {
	if g.start == nil {
		g.width = int(size/cellSize) + 1
		g.start, g.present = make([]int32, g.width*g.width+1), make([]sideSet, g.width*g.width)
	}
	clear(g.start)
	clear(g.present)
	for i := range units {
		g.start[g.cell(units[i].pos)]++
	}
	var sum int32
	for i, n := range g.start {
		sum += n
		g.start[i] = sum
	}
	g.entries = slices.Grow(g.entries[:0], len(units))[:len(units)]
	for i := len(units) - 1; i >= 0; i-- {
		u := &units[i]
		cell := g.cell(u.pos)
		g.start[cell]--
		g.entries[g.start[cell]] = entry{u.pos, int32(i), uint8(u.id.side())}
		g.present[cell] |= 1 << u.id.side()
	}
}

// row returns the entries of the cells from column x0 to x1 of row y.
func (g *grid) row(y, x0, x1 int) []entry {
	return g.entries[g.start[y*g.width+x0]:g.start[y*g.width+x1+1]]
}

// within yields the units at most r from p.
func (g *grid) within(p fixed.Vec, r fixed.Num) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for y, last := g.column(p.Y-r), g.column(p.Y+r); y <= last; y++ {
			for _, e := range g.row(y, g.column(p.X-r), g.column(p.X+r)) {
				if square(e.pos.Sub(p)) <= int64(r)*int64(r) && !yield(e) {
					return
				}
			}
		}
	}
}

// nearest returns the index of the closest unit of some sides within r of p, or noTarget.
func (g *grid) nearest(p fixed.Vec, r fixed.Num, of sideSet) int32 {
	found, best := int32(noTarget), int64(r)*int64(r)
	x0, x1 := g.column(p.X-r), g.column(p.X+r)
	for y, last := g.column(p.Y-r), g.column(p.Y+r); y <= last; y++ {
		for x, present := range g.present[y*g.width+x0 : y*g.width+x1+1] {
			if present&of == 0 {
				continue
			}
			for _, e := range g.row(y, x0+x, x0+x) {
				if d := square(e.pos.Sub(p)); d < best && of.has(int(e.side)) {
					found, best = e.index, d
				}
			}
		}
	}
	return found
}

// square returns a squared length in raw steps, for comparing distances.
func square(v fixed.Vec) int64 { return int64(v.X)*int64(v.X) + int64(v.Y)*int64(v.Y) }
