package screen

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
)

// newsPace keeps a lively chat, or someone who knocks again and again, from filling the desktop with notifications.
const newsPace = 15 * time.Second

type newsKind int

const (
	matchNews newsKind = iota
	knockNews
	arrivalNews
	shareNews
	chatNews
	newsKinds
)

// An item of news is something that a player who is looking elsewhere would want to be told.
type item struct {
	kind newsKind
	text string
}

// newsBetween returns the news in a change of view.
func newsBetween(old, now app.View) (news []item) {
	if old.Room != nil && now.Stage == app.Failed {
		news = append(news, item{matchNews, tr("You are no longer in the lobby.")})
	}
	if old.Room == nil && now.Room == nil {
		return groupArrivals(old.Groups, now.Groups)
	}
	if old.Room == nil || now.Room == nil {
		return news
	}
	if old.Countdown.Ends.IsZero() && !now.Countdown.Ends.IsZero() || now.Stage == app.Playing && old.Stage != app.Playing {
		news = append(news, item{matchNews, tr("The match is starting.")})
	}
	for _, k := range now.Room.Knocks {
		if !slices.Contains(old.Room.Knocks, k) {
			news = append(news, item{knockNews, trf("%s asks to join your game.", k.Name)})
		}
	}
	var arrivals []string
	for _, m := range now.Room.Members {
		if _, known := old.Room.Member(m.Key); !known {
			arrivals = append(arrivals, m.Name)
		}
	}
	if len(arrivals) > 0 {
		news = append(news, item{arrivalNews, trf("%s joined your game.", names(arrivals))})
	}
	for _, s := range sharesOnlyIn(now.Room, old.Room) {
		news = append(news, item{shareNews, trf("%s is shared.", s.Name)})
	}
	for _, s := range sharesOnlyIn(old.Room, now.Room) {
		news = append(news, item{shareNews, trf("%s is no longer shared.", s.Name)})
	}
	for _, s := range now.Room.Shares {
		if !s.Mine && slices.ContainsFunc(old.Room.Shares, func(was share.Share) bool { return was.ID == s.ID && was.Running() != s.Running() }) {
			news = append(news, item{shareNews, cmp.Or(when(s.Running(), trf("%s is running.", s.Name)), trf("%s has stopped.", s.Name))})
		}
	}
	for _, l := range saidSince(now.Room, lastLine(old.Room)) {
		news = append(news, item{chatNews, l.From + ": " + l.Text})
	}
	return news
}

// sharesOnlyIn returns the others' shares that one room has and the other lacks.
func sharesOnlyIn(room, other *app.Room) []share.Share {
	return slices.DeleteFunc(slices.Clone(room.Shares), func(s share.Share) bool {
		return s.Mine || slices.ContainsFunc(other.Shares, func(o share.Share) bool { return o.ID == s.ID })
	})
}

func lastLine(room *app.Room) uint64 {
	if len(room.Chat) == 0 {
		return 0
	}
	return room.Chat[len(room.Chat)-1].Seq
}

// saidSince returns what other people have said after a line.
func saidSince(room *app.Room, seq uint64) (said []lobby.Line) {
	me := room.Me().Name
	for _, l := range room.Chat {
		if l.Seq > seq && l.From != "" && l.From != me {
			said = append(said, l)
		}
	}
	return said
}

// A herald brings the news to a player who is looking elsewhere.
type herald struct {
	w    *Window
	sent [newsKinds]time.Time
}

func (h *herald) announce(old app.View) {
	w := h.w
	if !w.presence.away() {
		clear(h.sent[:])
		return
	}
	if w.view.Preferences.Muted {
		return
	}
	for _, n := range newsBetween(old, w.view) {
		w.presence.unread++
		if time.Since(h.sent[n.kind]) >= newsPace {
			h.sent[n.kind] = time.Now()
			w.app.SendNotification(fyne.NewNotification("Muster", plainWords(n.text)))
		}
	}
}

// plainWords keeps only the letters, digits and plain punctuation of what players typed: desktops read a
// notification as markup, and on Windows and macOS Fyne passes it through a script.
func plainWords(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.M, unicode.N) || strings.ContainsRune(" .,:/-_!?", r) {
			return r
		}
		return -1
	}, text)
}
