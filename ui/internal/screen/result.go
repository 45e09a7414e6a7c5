package screen

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// result is the screen after a match.
func (w *Window) result() kit.Node {
	m := w.view.Match
	var result app.Result
	if m.Result != nil {
		result = *m.Result
	}
	frame, played := w.engine.Match.Frame()
	content := kit.Column(headline(frame.World, result.Err)).Gap(gap)
	if result.Forked {
		content.Add(banner(look.Warning, look.Colours().Warn, tr("You played on without the others, so their result may differ from this one.")))
	}
	if played {
		content.Add(standings(frame.World), kit.Note(dotted(
			trf("%s in %s", formatClock(ticksToTime(frame.World.Tick, frame.World.TickRate)), modeName(m.Mode)),
			trf("stalled for %.1f s", result.Stalled.Seconds()),
			when(result.Err == nil, trf("checksum %016x", result.Checksum)),
			when(result.Replay != "", tr("replay saved")),
		)).Wrap().Align(kit.Middle))
	}
	return kit.Pin(kit.Middle, kit.Middle, kit.Column(
		kit.Scroll{Name: "result", Content: content, Fit: true},
		kit.Row(
			kit.Button{Label: tr("Leave the game"), OnPress: w.engine.Leave},
			kit.Button{Label: tr("Back to the lobby"), Weight: kit.Primary, OnPress: w.engine.Match.BackToLobby},
		).Gap(8).Along(kit.Middle),
	).Gap(16).Width(720).Shrink()).Pad(16, 16)
}

func headline(world *skirmish.View, err error) kit.Node {
	c := look.Colours()
	icon, tone, title, text := look.Flag, c.Link, tr("Match over"), ""
	switch {
	case err != nil:
		icon, tone, title, text = look.Warning, c.Bad, tr("The match ended early"), sentence(err.Error())
	case world == nil || !world.Over:
	case world.Winner == 0:
		title = tr("Draw")
	case world.Me < 0:
		icon, text = look.Trophy, world.Outcome()
	case world.Sides[world.Me].Team == world.Winner:
		icon, tone, title, text = look.Trophy, c.Good, tr("Victory"), world.Outcome()
	default:
		tone, title, text = c.Muted, tr("Defeat"), world.Outcome()
	}
	return kit.Column(
		emblem(icon, tone, 60), kit.Text(title).Size(28).Bold(),
		kit.If(text != "", kit.Text(text).Muted().Wrap().Align(kit.Middle)),
	).Gap(4).Across(kit.Middle)
}

func standings(world *skirmish.View) kit.Node {
	c := look.Colours()
	row := func(name, score kit.Node, figures ...kit.Node) *kit.Box {
		r := kit.Row(kit.Row(name).Grow(1), kit.Column(score).Width(130)).Gap(10)
		for _, f := range figures {
			r.Add(cell(58, f).Along(kit.End))
		}
		return r
	}
	table := card(row(caption(tr("Player")), caption(tr("Score")), caption(tr("Built")), caption(tr("Kills")), caption(tr("Lost")), caption(tr("Captures")))).Gap(0)

	won := func(s skirmish.Side) bool { return world.Over && s.Team == world.Winner }
	rank := func(s skirmish.Side) int {
		if won(s) {
			return math.MaxInt
		}
		return s.Score
	}
	sides := slices.Clone(world.Sides)
	slices.SortStableFunc(sides, func(a, b skirmish.Side) int { return cmp.Compare(rank(b), rank(a)) })
	for _, s := range sides {
		var fate kit.Node
		switch {
		case won(s):
			fate = badge(look.Trophy, tr("Won"), c.Good)
		case s.Surrendered:
			fate = badge("", tr("Surrendered"), c.Muted)
		case s.Away:
			fate = badge("", tr("Left"), c.Muted)
		case s.Defeated:
			fate = badge("", tr("Razed"), c.Muted)
		}
		number := func(n int) kit.Node { return kit.Text(fmt.Sprint(n)).Size(13) }
		table.Add(row(
			kit.Row(mark(s.Color, 18), kit.Name(s.Name), fate).Gap(8).Shrink(),
			kit.Row(cell(38, number(s.Score)), kit.Column(meter(float64(s.Score)/float64(max(world.Goal, 1)), look.Player(s.Color).Colour)).Grow(1)),
			number(s.Stats.Built), number(s.Stats.Kills), number(s.Stats.Losses), number(s.Stats.Captures),
		).Height(34))
	}
	return table
}
