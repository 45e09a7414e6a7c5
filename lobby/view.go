package lobby

import (
	"bytes"
	"reflect"

	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// publish makes the loop's state visible to State.
func (l *Lobby) publish() {
	s := l.view()
	l.mu.Lock()
	defer l.mu.Unlock()
	if reflect.DeepEqual(s, l.state) {
		return
	}
	l.state = s
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Lobby) view() State {
	s := State{Self: l.self, Port: l.mesh.Port(), Err: l.err}
	r := l.room
	if r == nil {
		return s
	}
	s.ID, s.Title = r.Id, r.Title
	l.meeting.describe(&s, r)
	s.Host, s.Seats, s.Settings = transport.Key(r.Host), int(r.Seats), settingsOf(r.Settings)
	s.Locked, s.LANOnly, s.Public, s.Dedicated = r.Locked, r.Lan, r.Public, r.Dedicated
	s.Chat, s.Reconnecting = l.chat.lines, !l.hostLost.IsZero() || l.host != s.Host
	s.ReplyCode, s.ReplyTo, s.Resume = l.stranded.code, l.stranded.to, l.resume()
	for _, m := range r.Members {
		if !r.Dedicated || !r.Hosts(m) {
			s.Members = append(s.Members, memberOf(m, r.Host))
		}
	}
	if m := r.Match; m != nil {
		s.Match = &Match{
			ID: MatchID(m.Id), Settings: settingsOf(m.Settings), Host: transport.Key(m.Host),
			Dedicated: r.Dedicated, Late: m.Id == l.lateFor,
		}
		for _, p := range m.Players {
			s.Match.Players = append(s.Match.Players, memberOf(p, m.Host))
		}
	}
	return s
}

func memberOf(m *room.Member, host []byte) Member {
	return Member{
		Key: transport.Key(m.Key), Seat: transport.Seat(m.Seat), Name: m.Name, Colour: int(m.Colour), Team: int(m.Team),
		Ready: m.Ready, Spectator: m.Spectator, Host: bytes.Equal(m.Key, host), Playing: m.Playing, Away: m.Away,
	}
}

func settingsOf(s *room.Settings) Settings {
	return Settings{Label: s.GetLabel(), Data: s.GetData(), JoinRunning: s.GetJoinRunning()}
}
