package skirmish

import (
	"cmp"
	"slices"

	"github.com/muster/muster/sync/fixed"
)

// A brain decides one round of orders from what a side sees. It has no memory, so a computer
// player adds nothing to the saved state, and it uses only integers, so it can run inside the
// simulation.
type brain struct {
	temper
	base, rally fixed.Vec
	producing   Kind
	free        []fighter // own units that have no job yet
	foes        []fighter
	sites       []site
	orders      []byte
}

type temper struct {
	thinkMS  int
	margin   int  // percent of the enemy's strength that it brings to a fight
	fronts   int  // places that it goes for at once
	siege    int  // units to spare before it attacks a base
	squad    int  // the fewest units that it sends anywhere
	idle     int  // percent of its units that it forgets about
	counters bool // builds what beats the enemy's army, and rallies to the front
}

// Self-play shows that keeping an army together matters more than anything else.
var tempers = [...]temper{
	Easy:   {thinkMS: 8000, margin: 100, fronts: 3, siege: 45, squad: 3, idle: 25},
	Normal: {thinkMS: 3000, margin: 150, fronts: 2, siege: 35, squad: 6},
	Hard:   {thinkMS: 1000, margin: 80, fronts: 1, siege: 30, squad: 5, counters: true},
}

type fighter struct {
	id        UnitID
	kind      Kind
	pos, dest fixed.Vec
}

// A site is a point or a base.
type site struct {
	pos        fixed.Vec
	base, ours bool
	threat     int // enemies near it
	cost       int // lower is more urgent
	squad      []fighter
}

const (
	siteRange    = 16 * fixed.One // enemies this near a site count as being at it
	baseStrength = 8              // what a base's own shooting is worth, in units
)

func (b *brain) decide() []byte {
	b.free = slices.DeleteFunc(b.free, func(f fighter) bool { return int(f.id.serial()*37%100) < b.idle })
	if len(b.free) == 0 {
		return nil
	}
	b.survey()
	var front *site
	fronts := 0
	for i := range b.sites {
		s := &b.sites[i]
		need := s.threat*b.margin/100 + b.squad
		switch {
		case s.ours && s.threat == 0, fronts == b.fronts:
			continue
		case s.base && s.ours:
			need = min(need, len(b.free))
		case s.base:
			need += b.siege
		}
		if need <= len(b.free) {
			b.assign(s, need)
			fronts++
			if front == nil || s.threat >= front.threat {
				front = s
			}
		}
	}
	if front == nil {
		front = b.refuge()
	}
	b.assign(front, len(b.free))
	for _, s := range b.sites {
		b.march(s)
	}
	if b.counters {
		b.manage(front)
	}
	return b.orders
}

// survey counts the enemies at each site and puts the most urgent first.
func (b *brain) survey() {
	for i := range b.sites {
		s := &b.sites[i]
		for _, f := range b.foes {
			if f.pos.Within(s.pos, siteRange) {
				s.threat++
			}
		}
		// Going by the nearest unit keeps a squad on the way to its site from being turned round.
		nearest := b.base
		for _, f := range b.free {
			if square(f.pos.Sub(s.pos)) < square(nearest.Sub(s.pos)) {
				nearest = f.pos
			}
		}
		s.cost = nearest.Dist(s.pos).Floor() + b.base.Dist(s.pos).Floor()/2
		switch {
		case s.base && s.pos == b.base:
			s.cost = -1
		case s.base && !s.ours:
			s.threat += baseStrength
			s.cost += 40
		}
	}
	slices.SortStableFunc(b.sites, func(x, y site) int { return cmp.Compare(x.cost, y.cost) })
}

// refuge returns where to gather when no fight can be won: the team's safest forward point.
func (b *brain) refuge() *site {
	best := &b.sites[0]
	for i := range b.sites {
		if s := &b.sites[i]; s.ours && !s.base && s.threat <= len(b.free) && (best.base || s.threat > best.threat) {
			best = s
		}
	}
	return best
}

// assign gives a site the n nearest free units.
func (b *brain) assign(s *site, n int) {
	if n < len(b.free) {
		slices.SortFunc(b.free, func(x, y fighter) int {
			return cmp.Or(cmp.Compare(square(x.pos.Sub(s.pos)), square(y.pos.Sub(s.pos))), cmp.Compare(x.id, y.id))
		})
	}
	s.squad, b.free = append(s.squad, b.free[:n]...), b.free[n:]
}

// march orders those of a site's squad that are not yet bound for it.
func (b *brain) march(s site) {
	near := crowdRadius(len(s.squad))*5/4 + unitWidth
	if s.base {
		near += baseRadius
	}
	var ids []UnitID
	for _, f := range s.squad {
		if !f.dest.Within(s.pos, near) {
			ids = append(ids, f.id)
		}
	}
	b.orders = appendToUnits(b.orders, order{verb: verbAttackMove, place: s.pos}, ids)
}

// manage points production at the enemy's commonest kind and the rally point at the front.
func (b *brain) manage(front *site) {
	var count [Knight + 1]int
	for _, f := range b.foes {
		count[f.kind]++
	}
	want := Mixed
	for k := Soldier; k <= Knight; k++ {
		if 2*count[specs[k].prey] > len(b.foes) {
			want = k
		}
	}
	if want != b.producing {
		b.orders = order{verb: verbProduce, kind: want}.append(b.orders)
	}
	if front.ours && !front.base && !b.rally.Within(front.pos, unitWidth) {
		b.orders = order{verb: verbRally, place: front.pos}.append(b.orders)
	}
}
