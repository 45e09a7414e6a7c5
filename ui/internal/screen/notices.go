package screen

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// noticeLife is how long news stays. A problem stays until it is dismissed, or its lobby is left.
const noticeLife = 6 * time.Second

// A sighting is when and where a notice first came.
type sighting struct {
	at      time.Time
	stage   app.Stage
	inLobby bool
}

// notice shows the latest notice; older ones show as it goes. Each screen makes room for it, so it covers nothing.
func (w *Window) notice() kit.Node {
	if len(w.view.Notices) == 0 {
		return nil
	}
	const tallest = 92 // five lines
	n, c := w.view.Notices[len(w.view.Notices)-1], look.Colours()
	icon, tone := look.Info, c.Link
	if n.Problem {
		icon, tone = look.Warning, c.Bad
	}
	return bannerOf(icon, tone, kit.Scroll{Name: "notice", Content: kit.Text(w.discreet(sentence(n.Text))).Size(13).Wrap(), Fit: true, Tallest: tallest}, kit.Button{
		Name: fmt.Sprint("dismiss ", n.ID), Icon: look.Close, Weight: kit.Quiet, Small: true, OnPress: func() { w.engine.Dismiss(n.ID) },
	})
}

// alerts are what asks for the player's attention on every screen.
func (w *Window) alerts() *kit.Box { return kit.Column(w.knock(), w.notice()).Gap(8) }

// overAlerts puts the alerts in a strip under a screen that has no other place for them.
func (w *Window) overAlerts(screen kit.Node) kit.Node {
	alerts := w.alerts()
	if alerts.Empty() {
		return screen
	}
	return kit.Column(kit.Layers(screen), kit.Row(alerts.Width(720).Shrink()).Along(kit.Middle).Pad(16, 0), kit.Row().Height(gap))
}

// expireNotices dismisses those that have been read, or whose subject is gone.
func (w *Window) expireNotices() {
	maps.DeleteFunc(w.noticesSeen, func(id int, _ sighting) bool {
		return !slices.ContainsFunc(w.view.Notices, func(n app.Notice) bool { return n.ID == id })
	})
	for _, n := range w.view.Notices {
		seen, ok := w.noticesSeen[n.ID]
		if !ok {
			seen = sighting{time.Now(), w.view.Stage, w.view.Room != nil}
			w.noticesSeen[n.ID] = seen
		}
		switch left := noticeLife - time.Since(seen.at); {
		case seen.inLobby && w.view.Room == nil, !n.Problem && (left <= 0 || seen.stage != w.view.Stage):
			w.engine.Dismiss(n.ID)
		case !n.Problem:
			w.updateIn(left)
		}
	}
}
