package screen

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// A chat is the lobby's conversation, which every screen of the lobby can show.
type chat struct {
	w     *Window
	entry *kit.Entry
	open  bool         // on a page that has no room to show it always
	seen  uint64       // the last line that has been on show
	notes []lobby.Line // the window's own; each follows the line whose Seq it has
}

func newChat(w *Window) chat { return chat{w: w, entry: newChatEntry(w)} }

func (c *chat) unread() int { return len(saidSince(c.w.view.Room, c.seen)) }

func (c *chat) note(text string) {
	c.notes = append(c.notes, lobby.Line{Seq: lastLine(c.w.view.Room), Text: text})
}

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

func (c *chat) build() *kit.Box {
	room := c.w.view.Room
	c.seen = lastLine(room)
	all := slices.Concat(room.Chat, c.notes)
	slices.SortStableFunc(all, func(a, b lobby.Line) int { return cmp.Compare(a.Seq, b.Seq) })
	lines := kit.Column().Gap(3)
	var last lobby.Line
	for _, l := range all {
		if l.From == "" {
			lines.Add(kit.Note(l.Text).Size(12).Wrap())
		} else {
			lines.Add(kit.If(l.From != last.From, speaker(l)), kit.Text(l.Text).Size(13).Wrap())
			for _, link := range webLinks(l.Text) {
				lines.Add(c.link(link))
			}
		}
		last = l
	}
	if lines.Empty() {
		lines.Add(kit.Note(tr("No messages yet.")))
	}
	say := c.entry
	var tooLong kit.Node
	if n := excess(say.Text); n > 0 {
		tooLong = kit.Note(trn("%d character too long", "%d characters too long", n)).Colour(look.Colours().Bad)
	}
	return card(heading(tr("Chat")), kit.Scroll{Name: "chat", Content: kit.Selectable{Name: "chat", Content: lines}, Follow: true}, tooLong, kit.Object(say)).Gap(8).Pad(14, 12)
}

func speaker(l lobby.Line) kit.Node {
	name := kit.Row(mark(l.Colour, 13), kit.Name(l.From).Size(12.5), kit.Row(kit.Note(l.Time.Local().Format("15:04")).Size(11))).Gap(6)
	return kit.Column(name).Height(23).Along(kit.End)
}

// link names the site in full, however long, since the end of a host's name is what counts.
func (c *chat) link(u *url.URL) kit.Node {
	colours := look.Colours()
	return kit.Row(kit.Pressable{
		Name: u.String(), Tip: u.String(), Radius: 6, Fill: tint(colours.Link),
		OnPress: func() {
			if err := c.w.app.OpenURL(u); err != nil {
				c.note(trf("The link did not open: %v", err))
			}
		},
		Content: kit.Row(kit.Icon(look.Link, 12, colours.Link), kit.Text(u.Host).Size(12).Colour(colours.Link).Wrap()).Gap(5).Pad(7, 3).Shrink(),
	})
}
