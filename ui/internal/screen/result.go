package screen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// result takes the lobby's first page after a match.
func (s *roomScreen) result() kit.Node {
	w, m := s.w, s.w.view.Match
	var result app.Result
	if m.Result != nil {
		result = *m.Result
	}
	frame, played := w.engine.Match.Frame()
	content := kit.Column(headline(frame.World, result)).Gap(10)
	if result.Forked {
		content.Add(banner(look.Warning, look.Colours().Warn, tr("You played on without the others, so their result may differ from this one.")))
	}
	if played {
		content.Add(standings(frame.World), kit.Row(
			kit.Note(dotted(formatClock(ticksToTime(frame.World.Tick, frame.World.TickRate)), when(result.Replay != "", tr("replay saved")))),
			kit.Space(), disclosure(tr("Details"), &s.details),
		))
	}
	if s.details {
		content.Add(kit.Selectable{Name: "details", Content: kit.Note(dotted(
			modeName(m.Mode), trf("stalled for %.1f s", result.Stalled.Seconds()), when(result.Err == nil, trf("checksum %016x", result.Checksum)),
		)).Wrap()})
	}
	if incidents := w.view.Room.Health.Timeline; len(incidents) > 0 {
		content.Add(card(heading(tr("The last ten minutes")), timeline(incidents)))
	}
	return kit.Column(
		kit.Scroll{Name: "result", Content: content},
		kit.Row(
			kit.Button{Label: tr("Back to the lobby"), OnPress: w.engine.Match.BackToLobby},
			kit.If(!w.view.Room.Me().Spectator && !result.Stopped, kit.Button{Label: tr("Rematch"), Icon: look.Renew, Weight: kit.Primary, OnPress: w.engine.Room.Rematch}),
		).Gap(8).Along(kit.End),
	).Gap(10).Grow(1)
}

// noteResult turns to the result, and keeps it as a line in the chat.
func (s *roomScreen) noteResult() {
	if s.w.view.Room == nil {
		return
	}
	s.page = skirmishPage
	line := tr("The match ended early.")
	if f, played := s.w.engine.Match.Frame(); played && f.World.Over {
		line = trf("%s after %s.", strings.TrimSuffix(f.World.Outcome(), "."), formatClock(ticksToTime(f.World.Tick, f.World.TickRate)))
	} else if r := s.w.view.Match.Result; r != nil && r.Saved {
		line = tr("The match was saved.")
	} else if r != nil && r.Err == nil {
		line = tr("The match is over.")
	}
	s.chat.note(line)
}

func headline(world *skirmish.View, result app.Result) kit.Node {
	c := look.Colours()
	icon, tone, title, text := look.Flag, c.Link, tr("Match over"), ""
	switch {
	case result.Err != nil:
		icon, tone, title, text = look.Warning, c.Bad, tr("The match ended early"), sentence(result.Err.Error())
	case result.Stopped && !result.Saved:
		title = tr("The match was stopped")
	case result.Stopped:
		icon, title, text = look.Export, tr("Match saved"), tr("Whoever hosts next can resume it from the lobby, today or another day.")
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
	return kit.Row(
		emblem(icon, tone, 56), kit.Column(kit.Text(title).Size(24).Bold(), kit.If(text != "", kit.Text(text).Muted().Wrap())).Grow(1),
	).Gap(14)
}

// standings counts each side's units so that those lost and those left make up the whole.
func standings(world *skirmish.View) kit.Node {
	c := look.Colours()
	row := func(name kit.Node, figures ...kit.Node) *kit.Box {
		r := kit.Row(kit.Row(name).Grow(1)).Gap(4)
		for _, f := range figures {
			r.Add(cell(40, f).Along(kit.End))
		}
		return r
	}
	table := card(row(caption(tr("Player")),
		column(tr("Score"), tr("Earned by holding flags, and shared within a team.")),
		column(tr("Flags"), tr("How many times this side took a flag.")),
		column(tr("Kills"), tr("Enemy units that this side destroyed.")),
		column(tr("Units"), tr("The starting army and every unit built: those lost and those alive together.")),
		column(tr("Lost"), tr("Units that were destroyed, or that went when their side was out.")),
		column(tr("Alive"), tr("Units left at the end.")),
	).Height(24)).Gap(0).Pad(14, 8)

	rank := func(s skirmish.Side) int {
		if s.Won {
			return math.MaxInt
		}
		return s.Score
	}
	sides := slices.Clone(world.Sides)
	slices.SortStableFunc(sides, func(a, b skirmish.Side) int { return cmp.Compare(rank(b), rank(a)) })
	for _, s := range sides {
		var fate kit.Node
		switch {
		case s.Won:
			fate = badge(look.Trophy, tr("Won"), c.Good)
		case s.Surrendered:
			fate = badge("", tr("Surrendered"), c.Muted)
		case s.Away:
			fate = badge("", tr("Left"), c.Warn)
		case s.Defeated:
			fate = badge("", tr("Razed"), c.Muted)
		}
		number := func(n int) kit.Node { return kit.Text(fmt.Sprint(n)).Size(13) }
		table.Add(row(
			kit.Row(mark(s.Color, 18), kit.Column(kit.Name(s.Name), kit.If(s.Away, kit.Note(tr("The computer took over")).Size(11))).Shrink(), fate).Gap(8).Shrink(),
			number(s.Score), number(s.Stats.Captures), number(s.Stats.Kills),
			number(s.Stats.Losses+s.Units), number(s.Stats.Losses), number(s.Units),
		).Height(36))
	}
	return table
}
