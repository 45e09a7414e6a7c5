package lobby

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// publish makes the loop's state visible to State.
func (l *Lobby) publish(v room.View) {
	s := l.describe(v)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !reflect.DeepEqual(s, l.state) {
		l.state = s
		l.change.Notify()
	}
}

func (l *Lobby) describe(v room.View) State {
	s := State{Self: l.self, Port: l.mesh.Port(), Err: l.err}
	r := v.Room
	if r == nil {
		return s
	}
	s.ID, s.Title = r.Id, r.Title
	l.meeting.describe(&s, r)
	s.Host, s.Seats, s.Settings = transport.Key(r.Host), int(r.Seats), settingsOf(r.Settings)
	s.Locked, s.LANOnly, s.Public, s.Dedicated = r.Locked, r.Lan, r.Public, r.Dedicated
	s.Group = l.describeGroup(v)
	s.Open, s.Guarded, s.Resume = r.Open, r.Guarded, l.resume(r)
	// A successor who is alone, and whose predecessor still answers the address server, was the one cut off.
	usurped := v.Authority != nil && r.Present() == 1 && l.held()
	s.Reconnecting, s.CutOff = v.Reconnecting || usurped, v.CutOff || usurped
	for _, k := range v.Knocks {
		s.Knocks = append(s.Knocks, Knock(k))
	}
	if l.stranded(v) && v.CutOff && !v.Moved {
		l.meeting.Stranded() // other STUN servers may show that it has
	} else if l.stranded(v) {
		if s.ReplyCode = l.meeting.replyCodeFor(transport.Key(v.LastResort.Key)); s.ReplyCode != "" {
			s.ReplyTo = v.LastResort.Name
		}
	}
	for _, line := range v.Chat {
		s.Chat = append(s.Chat, Line(line))
	}
	for _, m := range r.Members {
		for _, c := range m.Offers {
			s.Offers = append(s.Offers, Offer{transport.Key(m.Key), contentOf(c)})
		}
		if !r.Dedicated || !r.Hosts(m) {
			s.Members = append(s.Members, memberOf(m, r.Host))
		}
	}
	if m := r.Match; m != nil {
		s.Match = &Match{
			ID: MatchID(m.Id), Settings: settingsOf(m.Settings), Host: transport.Key(m.Host),
			Dedicated: r.Dedicated, Late: v.Late,
		}
		for _, p := range m.Players {
			s.Match.Players = append(s.Match.Players, memberOf(p, m.Host))
		}
	}
	return s
}

// held reports whether the address server keeps the game's entry for an earlier host, who still answers it.
func (l *Lobby) held() bool {
	return l.carriers.Failure != nil && errors.Is(l.carriers.Failure, directory.ErrHeld)
}

// stranded reports whether only a reply code can lead this member back to the others.
func (l *Lobby) stranded(v room.View) bool {
	return v.LastResort != nil && !l.config.LANOnly && !l.carriers.Signals
}

func memberOf(m *room.Member, host []byte) Member {
	return Member{
		Key: transport.Key(m.Key), Seat: transport.Seat(m.Seat), Name: m.Name, Colour: int(m.Colour), Team: int(m.Team),
		Ready: m.Ready, Spectator: m.Spectator, Host: bytes.Equal(m.Key, host), Playing: m.Playing, Away: m.Away, Data: string(m.Data),
	}
}

func settingsOf(s *room.Settings) Settings {
	return Settings{Label: s.GetLabel(), Keys: s.GetKeys(), Data: s.GetData(), JoinRunning: s.GetJoinRunning(), Content: contentOf(s.GetContent())}
}
