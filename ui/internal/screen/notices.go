package screen

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

const (
	// noticeLife is how long news stays. A problem stays until it is dismissed.
	noticeLife = 6 * time.Second
	// shownNotices leaves most of a small window uncovered; older ones show as these go.
	shownNotices = 2
)

// notices is the layer of messages over every screen.
func (w *Window) notices() kit.Node {
	c := look.Colours()
	list := kit.Column().Gap(8).Width(480).Across(kit.Middle)
	for _, n := range w.view.Notices[max(len(w.view.Notices)-shownNotices, 0):] {
		icon, tone := look.Info, c.Link
		if n.Problem {
			icon, tone = look.Warning, c.Bad
		}
		list.Add(banner(icon, tone, sentence(n.Text), kit.Button{
			Name: fmt.Sprint("dismiss ", n.ID), Icon: look.Close, Weight: kit.Quiet, Small: true,
			OnPress: func() { w.engine.Dismiss(n.ID) },
		}))
	}
	if w.match != nil { // the bottom has the minimap and the lesson
		return kit.Pin(kit.Middle, kit.Start, list).Pad(16, 114)
	}
	return kit.Pin(kit.Middle, kit.End, list).Pad(16, 76)
}

func (w *Window) expireNotices() {
	maps.DeleteFunc(w.noticesSeen, func(id int, _ time.Time) bool {
		return !slices.ContainsFunc(w.view.Notices, func(n app.Notice) bool { return n.ID == id })
	})
	for _, n := range w.view.Notices {
		if n.Problem {
			continue
		}
		if _, ok := w.noticesSeen[n.ID]; !ok {
			w.noticesSeen[n.ID] = time.Now()
		}
		if left := noticeLife - time.Since(w.noticesSeen[n.ID]); left > 0 {
			w.updateIn(left)
		} else {
			w.engine.Dismiss(n.ID)
		}
	}
}

// announce tells a player who is looking elsewhere that someone has joined, or that the match has begun.
func (w *Window) announce(old app.View) {
	room := w.view.Room
	if !w.background || room == nil || old.Room == nil {
		return
	}
	var arrivals []string
	for _, m := range room.Members {
		if _, known := old.Room.Member(m.Key); !known {
			arrivals = append(arrivals, m.Name)
		}
	}
	if len(arrivals) > 0 {
		w.notify(trf("%s joined your game.", names(arrivals)))
	}
	if w.view.Stage == app.Playing && old.Stage != app.Playing {
		w.notify(tr("The match is starting."))
	}
}

// notify keeps only the letters, digits and plain punctuation of what players typed: desktops read a notification
// as markup, and on Windows and macOS Fyne passes it through a script.
func (w *Window) notify(text string) {
	w.app.SendNotification(fyne.NewNotification("Muster", strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.M, unicode.N) || strings.ContainsRune(" .,-_!?", r) {
			return r
		}
		return -1
	}, text)))
}

// readClipboard looks for something to offer: an invite at home, or a reply code in a lobby.
// Nothing else on the clipboard is kept.
func (w *Window) readClipboard() {
	const longest = 8 << 10 // an invite inside a long chat message
	text := w.app.Clipboard().Content()
	if text == w.seenClipboard {
		return
	}
	w.home.offer, w.room.reply = "", ""
	switch {
	case len(text) > longest:
	case w.view.Room == nil && lobby.IsInvite(text):
		w.home.offer, w.seenClipboard = text, text
	case w.view.Room != nil && lobby.IsReplyCode(text):
		w.room.reply, w.seenClipboard = text, text
	}
	w.update()
}
