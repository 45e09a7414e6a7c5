package screen

import (
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// knock shows the host who has waited longest, and only counts the rest, so that knocks cannot bury the window.
func (w *Window) knock() kit.Node {
	if w.view.Room == nil || len(w.view.Room.Knocks) == 0 {
		return nil
	}
	knocks, controls := w.view.Room.Knocks, w.engine.Room
	k, wish := knocks[0], tr("asks to join")
	if k.Spectate {
		wish = tr("asks to watch")
	}
	var more string
	if n := len(knocks) - 1; n > 0 {
		more = trn("and %d other", "and %d others", n)
	}
	// The ticket is in the names, so that a key meant for one person cannot answer the next.
	return bannerOf(look.People, look.Colours().Warn, kit.Column(
		kit.Row(kit.Name(k.Name).Size(13), kit.Row(kit.Text(wish).Size(13))).Gap(4),
		kit.Note(tr("Anyone can type a name. Once in, they see everyone's address and shared games.")).Size(11.5).Wrap(),
		kit.Row(
			kit.Button{Name: "admit " + k.Ticket, Label: tr("Let in"), Weight: kit.Primary, Small: true, OnPress: func() { controls.Admit(k.Ticket) }},
			kit.Button{Name: "decline " + k.Ticket, Label: tr("No"), Small: true, OnPress: func() { controls.Decline(k.Ticket) }},
			kit.Note(more).Size(11.5),
		).Gap(8),
	).Gap(4)).Across(kit.Start)
}
