package screen

import (
	"time"

	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// knockSettle is how long a knock that has taken another's place cannot be answered, so that a double click, or
// a click meant for someone who has just given up, lets no stranger in.
const knockSettle = 700 * time.Millisecond

// A shownKnock is the knock under the host's pointer.
type shownKnock struct {
	ticket  string
	settled time.Time
}

// knock shows the host who has waited longest, and only counts the rest, so that knocks cannot bury the window.
func (w *Window) knock() kit.Node {
	if w.view.Room == nil || len(w.view.Room.Knocks) == 0 {
		w.room.knock = shownKnock{}
		return nil
	}
	knocks, controls := w.view.Room.Knocks, w.engine.Room
	k, wish := knocks[0], tr("asks to join")
	if k.Spectate {
		wish = tr("asks to watch")
	}
	shown := &w.room.knock
	if shown.ticket != "" && shown.ticket != k.Ticket {
		shown.settled = time.Now().Add(knockSettle)
	}
	shown.ticket = k.Ticket
	left := time.Until(shown.settled)
	if left > 0 {
		w.updateIn(left)
	}
	var more string
	if n := len(knocks) - 1; n > 0 {
		more = trn("and %d other", "and %d others", n)
	}
	return bannerOf(look.People, look.Colours().Warn, kit.Column(
		kit.Row(kit.Name(k.Name).Size(13), kit.Row(kit.Text(wish).Size(13))).Gap(4),
		kit.Note(tr("Anyone can type a name. Once in, they see everyone's address and shared games.")).Size(11.5).Wrap(),
		kit.Row(
			kit.Button{Name: "admit " + k.Ticket, Label: tr("Let in"), Weight: kit.Primary, Small: true, OnPress: enabled(left <= 0, func() { controls.Admit(k.Ticket) })},
			kit.Button{Name: "decline " + k.Ticket, Label: tr("No"), Small: true, OnPress: enabled(left <= 0, func() { controls.Decline(k.Ticket) })},
			kit.Note(more).Size(11.5),
		).Gap(8),
	).Gap(4)).Across(kit.Start)
}
