package screen

import (
	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// status is the layer that says why the match is not moving, and what the player can do about it.
func (s *matchScreen) status() kit.Node {
	w, m, c := s.w, s.w.view.Match, look.Colours()
	leave := kit.Button{Label: tr("Leave the game"), OnPress: w.leave}
	var content *kit.Box
	switch {
	case s.replaying():
		return nil
	case m.Phase == lockstep.Loading:
		text := tr("Checking that everyone has the same rules and the same map.")
		if len(m.Waiting) > 0 {
			text = trf("Waiting for %s to load.", names(m.Waiting))
		}
		content = message(w.spinner(36), tr("Starting the match"), text, leave)
	case m.Phase == lockstep.Reconnecting:
		content = s.reconnecting(leave)
	case m.Phase == lockstep.CatchingUp:
		content = message(emblem(look.Renew, c.Link, 48), tr("Catching up"), tr("The others are playing on. You will be with them in a moment."),
			kit.Column(meter(m.Progress, c.Link)).Width(280), kit.Note(trf("%.0f%%", 100*m.Progress)), leave)
	case m.Phase == lockstep.Paused:
		_, playing := s.me()
		content = message(emblem(look.Pause, c.Link, 48), tr("Paused"), when(m.PausedBy != "", trf("%s paused the match. Any player can resume it.", m.PausedBy)),
			kit.If(playing, kit.Button{Label: tr("Resume"), Icon: look.Play, Weight: kit.Primary, OnPress: s.togglePause}))
	default:
		return nil
	}
	return kit.Pin(kit.Middle, kit.Middle, kit.Column(kit.Scroll{Name: "status", Content: card(content).Pad(24, 22), Fit: true}).Width(440).Shrink())
}

// waiting names those who hold a running match up, unless it is this player who cannot hear them.
func (s *matchScreen) waiting() kit.Node {
	m, room := s.w.view.Match, s.w.view.Room
	if room == nil || m.Phase != lockstep.Running || len(m.Waiting) == 0 {
		return nil
	}
	text := trf("Waiting for %s…", names(m.Waiting))
	if v := room.Health.Verdict; v.Culprit == room.Self && v.Quality == health.Down {
		text = v.Text
	}
	why := kit.Button{Label: tr("Why?"), Small: true, OnPress: func() { s.panel = healthPanel }}
	return banner(look.Clock, look.Colours().Warn, text, kit.If(s.panel != healthPanel, why)).Width(320)
}

func (s *matchScreen) reconnecting(leave kit.Node) *kit.Box {
	w := s.w
	var code kit.Node
	if room := w.view.Room; room != nil && room.ReplyCode != "" {
		code = kit.Column(
			paragraph(tr("If this lasts, send this reply code to any other player, to paste from their match menu.")).Align(kit.Middle),
			w.codeBox(room.ReplyCode),
		).Gap(8)
	}
	cause := tr("The other players cannot be heard.")
	if room := w.view.Room; room != nil && (room.CutOff || room.Health.Verdict.Culprit == room.Self) {
		cause = tr("Your connection dropped. Check the cable or Wi-Fi.")
	}
	// Only a player who simulates the whole match can go on alone.
	_, playing := s.me()
	mode := w.view.Match.Mode
	independent := playing && mode != app.Snapshot && mode != app.State && w.view.Room != nil && !w.view.Room.Dedicated
	return message(w.spinner(36), tr("Reconnecting"),
		cause+" "+tr("Your seat is kept, and you rejoin by yourself."),
		code,
		kit.Row(leave, kit.If(independent, kit.Button{Label: tr("Play on without them"), OnPress: w.engine.Match.PlayOn})).Gap(8),
	)
}
