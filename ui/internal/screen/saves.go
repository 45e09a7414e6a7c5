package screen

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// nextMatch is the settings of a new match, or else the saved one that will go on.
func (s *roomScreen) nextMatch() kit.Node {
	room, saves := s.w.view.Room, s.w.view.Saves
	startAnew := kit.If(room.IsHost(), kit.Button{Label: tr("New match instead"), Small: true, OnPress: func() { s.w.engine.Room.SetSetup(room.Setup) }})
	switch {
	case saves.Fetching:
		return kit.Row(heading(tr("Fetching the saved match")), kit.Column(meter(saves.Progress, look.Colours().Link)).Grow(1), startAnew).Gap(12)
	case saves.Resuming != nil:
		return kit.Column(
			kit.Row(heading(tr("Saved match")), kit.Column(kit.Note(describeSave(*saves.Resuming))).Grow(1), startAnew).Gap(12),
			problem(saves.Resuming.Err), s.emptySeats(*saves.Resuming),
		).Gap(6)
	default:
		return kit.Column(s.setup(), s.saveOffer()).Gap(6)
	}
}

// saveOffer names the newest save of which anyone else here was a player.
func (s *roomScreen) saveOffer() kit.Node {
	room, own := s.w.view.Room, s.w.view.Saves.Own
	if len(own) == 0 || !room.IsHost() {
		return nil
	}
	all := kit.Button{Label: tr("Saved matches…"), Weight: kit.Quiet, Small: true, OnPress: s.listSaves}
	i := slices.IndexFunc(own, func(save game.Save) bool { return save.Err == nil && save.Holders >= min(2, len(save.Players)) })
	if i < 0 {
		return kit.Row(kit.Space(), all)
	}
	text := trf("You saved a match: %s", describeSave(own[i]))
	if own[i].Crashed {
		text = trf("A match was cut short: %s", describeSave(own[i]))
	}
	return kit.Row(kit.Column(kit.Text(text).Size(13).Wrap()).Grow(1), all,
		kit.Button{Label: tr("Resume it"), Small: true, OnPress: func() { s.w.engine.Saves.Resume(own[i], nil) }}).Gap(8)
}

func describeSave(save game.Save) string {
	var people []string
	for _, p := range save.Players {
		people = append(people, p.Name)
	}
	return trf("%s, at %s", names(people), formatClock(app.Played(save)))
}

func (s *roomScreen) listSaves() {
	w := s.w
	w.openDialog(tr("Saved matches"), func() (kit.Node, []kit.Node) {
		list := kit.Column().Gap(10)
		for i, save := range w.view.Saves.Own {
			about := kit.Column(kit.Text(describeSave(save)).Size(13), kit.Note(dotted(formatDate(save.Time), when(save.Crashed, tr("cut short")))))
			if save.Err != nil {
				about = kit.Column(kit.Text(sentence(save.Err.Error())).Size(13).Wrap(), kit.Note(formatDate(save.Time)))
			}
			list.Add(kit.Row(about.Grow(1),
				kit.Button{Name: fmt.Sprint("delete save ", i), Label: tr("Delete…"), Weight: kit.Quiet, Small: true, OnPress: func() {
					w.confirm(tr("Delete this save?"), tr("The other players keep their own copies."), tr("Delete"), func() { w.engine.Saves.Discard(save) })
				}},
				kit.Button{Name: fmt.Sprint("resume save ", i), Label: tr("Resume"), Small: true,
					OnPress: enabled(save.Err == nil, w.closing(func() { w.engine.Saves.Resume(save, nil) }))},
			).Gap(8))
		}
		return kit.Column(kit.Scroll{Name: "saves", Content: list}).Height(min(300, 52*float32(len(w.view.Saves.Own))+8)), nil
	})
}

// emptySeats lets the host give each missing player's seat to a member who has none.
func (s *roomScreen) emptySeats(save game.Save) kit.Node {
	room := s.w.view.Room
	seated := map[transport.Seat]transport.Key{}
	free := players(room)
	for _, p := range save.Players {
		if i := slices.IndexFunc(free, func(m lobby.Member) bool { return m.Key == p.Key }); i >= 0 {
			seated[p.Seat], free = p.Key, slices.Delete(free, i, i+1)
		}
	}
	choices := []string{tr("the computer")}
	for _, m := range free {
		choices = append(choices, m.Name)
	}
	rows := kit.Column().Gap(4)
	for _, p := range save.Players {
		if _, here := seated[p.Seat]; here {
			continue
		}
		var give func(int)
		if room.IsHost() && len(free) > 0 {
			give = func(choice int) {
				if newcomers := maps.Clone(seated); choice > 0 {
					newcomers[p.Seat] = free[choice-1].Key
					s.w.engine.Saves.Resume(save, newcomers)
				}
			}
		}
		rows.Add(kit.Row(mark(p.Colour, 16), kit.Note(trf("%s is not here. The seat goes to", p.Name)), kit.Dropdown(fmt.Sprint("seat ", p.Seat), choices, 0, give)).Gap(8))
	}
	return rows.Add(kit.If(len(free) > 0, kit.Note(trf("With no seat in it, and so watching: %s", names(choices[1:]))).Wrap()))
}
