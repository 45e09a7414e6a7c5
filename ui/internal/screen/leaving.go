package screen

import (
	"slices"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// consequences lists what other people lose if this player leaves the lobby now.
func consequences(v app.View) (lost []string) {
	room := v.Room
	if room == nil || len(room.Members) < 2 {
		return nil
	}
	for _, s := range room.Shares {
		if s.Mine && s.InUse() {
			lost = append(lost, trf("%s ends for everyone who is playing it through you.", s.Name))
		}
	}
	company := slices.ContainsFunc(room.Members, func(m lobby.Member) bool { return m.Playing && m.Key != room.Self })
	switch {
	case v.Stage != app.Playing || !company:
	case (v.Match.Mode == app.Snapshot || v.Match.Mode == app.State) && room.Match != nil && room.Match.Host == room.Self:
		lost = append(lost, tr("The match runs on your computer, so it ends for everyone."))
	case !v.Match.Spectating:
		lost = append(lost, tr("The others finish the match without you."))
	}
	for _, p := range room.Health.Pairs {
		// Reports do not say who relays.
		if p.Path == transport.PathPlayerRelay && p.A != room.Self && p.B != room.Self {
			return append(lost, trf("%s and %s reach each other through another player. If that is you, they may lose their link.", p.AName, p.BName))
		}
	}
	return lost
}

func lines(texts []string) string { return strings.Join(texts, "\n") }

// leave asks first if that ends something for other people.
func (w *Window) leave() {
	if lost := consequences(w.view); len(lost) > 0 {
		w.confirm(tr("Leave the lobby?"), lines(lost), tr("Leave"), w.engine.Leave)
	} else {
		w.engine.Leave()
	}
}

// called takes over a later start of the program, and the link that it came with, if any.
func (w *Window) called(target string) {
	w.presence.open()
	join := func() { w.engine.Join(app.JoinOptions{Target: target}) }
	switch {
	case target == "":
	case w.greeting():
		w.target = target
	case w.view.Room == nil:
		join()
	case target != w.view.Room.Invite:
		w.confirm(tr("Join another game?"), lines(append([]string{trf("You leave “%s”.", lobbyName(w.view.Room))}, consequences(w.view)...)), tr("Leave and join"), join)
	}
}
