package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

func newChatEntry(w *Window) *kit.Entry {
	e := kit.NewEntry(tr("Say something"))
	e.OnChanged = func(string) { w.update() }
	e.OnSubmitted = func(line string) {
		if excess(line) > 0 {
			return
		}
		if strings.TrimSpace(line) != "" {
			w.engine.Room.Say(line)
		}
		e.SetText("")
		if w.match != nil {
			w.Canvas().Unfocus() // the keys go back to the battlefield
		}
	}
	return e
}

func excess(line string) int { return utf8.RuneCountInString(line) - text.MaxChat }

func (w *Window) chat() *kit.Box {
	lines := kit.Column().Gap(3)
	var last lobby.Line
	for _, l := range w.view.Room.Chat {
		if l.From == "" {
			lines.Add(kit.Note(l.Text).Size(12).Wrap())
		} else {
			lines.Add(kit.If(l.From != last.From, speaker(l)), kit.Text(l.Text).Size(13).Wrap())
		}
		last = l
	}
	if lines.Empty() {
		lines.Add(kit.Note(tr("No messages yet.")))
	}
	say := w.room.say
	var tooLong kit.Node
	if n := excess(say.Text); n > 0 {
		tooLong = kit.Note(trn("%d character too long", "%d characters too long", n)).Colour(look.Colours().Bad)
	}
	return card(heading(tr("Chat")), kit.Scroll{Name: "chat", Content: lines, Follow: true}, tooLong, kit.Object(say)).Gap(8).Pad(14, 12)
}

func speaker(l lobby.Line) kit.Node {
	name := kit.Row(mark(l.Colour, 13), kit.Name(l.From).Size(12.5), kit.Row(kit.Note(l.Time.Local().Format("15:04")).Size(11))).Gap(6)
	return kit.Column(name).Height(23).Along(kit.End)
}
