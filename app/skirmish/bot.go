package skirmish

import "cmp"

// think runs the computer players, and minds the armies of those who are away. They see no more
// than a person would, and all give their orders after all have looked.
func (g *Game) think() {
	var orders [MaxPlayers][]byte
	for i := range g.sides {
		s := &g.sides[i]
		t := tempers[cmp.Or(s.computer, Normal)]
		if (s.computer != 0 || s.away) && s.health > 0 && g.tick%g.rate.ticks(t.thinkMS) == 0 {
			orders[i] = g.brief(i, t).decide()
		}
	}
	for i := range g.sides {
		g.obey(i, orders[i])
	}
}

func (g *Game) brief(side int, t temper) *brain {
	me, team := &g.sides[side], g.allies(side)
	b := &brain{temper: t, base: me.base, rally: me.rally, producing: me.producing}
	for i := range g.units {
		u := &g.units[i]
		if u.id.side() == side {
			b.free = append(b.free, fighter{u.id, u.kind, u.pos, u.dest})
		} else if !team.has(u.id.side()) && g.sees(side, u.pos) {
			b.foes = append(b.foes, fighter{id: u.id, kind: u.kind, pos: u.pos})
		}
	}
	for i, s := range g.sides {
		if s.health > 0 {
			b.sites = append(b.sites, site{pos: s.base, base: true, ours: team.has(i)})
		}
	}
	for _, p := range g.points {
		b.sites = append(b.sites, site{pos: p.pos, ours: p.owner != nobody && team.has(int(p.owner))})
	}
	return b
}

// A Bot plays a seat from outside the simulation, with the computer players' brain.
type Bot struct {
	temper temper
	next   int // the tick of its next thought
}

// NewBot returns a bot. Anything but Easy or Hard means Normal.
func NewBot(d Difficulty) *Bot {
	if d != Easy && d != Hard {
		d = Normal
	}
	return &Bot{temper: tempers[d]}
}

// Orders returns the input to submit on seeing v, which is mostly nil.
func (bot *Bot) Orders(v *View) []byte {
	if v == nil || v.Me < 0 || v.Over || v.Sides[v.Me].Defeated {
		return nil
	}
	pause := rate(v.TickRate).ticks(bot.temper.thinkMS)
	if v.Tick < bot.next && v.Tick >= bot.next-2*pause { // time can go back, after a rejoin
		return nil
	}
	bot.next = v.Tick + pause
	me := v.Sides[v.Me]
	b := &brain{temper: bot.temper, base: me.Base.vec(), rally: me.Rally.vec(), producing: me.Producing}
	for _, u := range v.Units {
		f := fighter{u.ID, u.Kind, u.Pos.vec(), u.Dest.vec()}
		if u.Side == v.Me {
			b.free = append(b.free, f)
		} else if v.Sides[u.Side].Team != me.Team {
			b.foes = append(b.foes, f)
		}
	}
	for _, s := range v.Sides {
		if !s.Defeated {
			b.sites = append(b.sites, site{pos: s.Base.vec(), base: true, ours: s.Team == me.Team})
		}
	}
	for _, p := range v.Points {
		b.sites = append(b.sites, site{pos: p.Pos.vec(), ours: p.Owner >= 0 && v.Sides[p.Owner].Team == me.Team})
	}
	return b.decide()
}
