package lobby

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// seatHeld is how long a silent member keeps their seat when no match depends on it.
	seatHeld = 15 * time.Second
	// openSeatHeld is the same in a match that others are free to join: time to restart a crashed game.
	openSeatHeld = 2 * time.Minute
	// remembered is how long the missing are looked for. It outlasts a router's restart and a reply code.
	remembered = 15 * time.Minute
)

// An office is what only the host has.
type office struct {
	authority directory.Authority
	// departed are the last to have said goodbye. Some members may still follow one of them for a while.
	departed []transport.Key
	guesses  guesses
}

func (l *Lobby) takeOffice(a directory.Authority, now time.Time) {
	l.office = &office{}
	l.room.Host = l.self[:]
	l.host, l.hostLost, l.grant = l.self, time.Time{}, nil
	l.setAuthority(a)
	for _, p := range l.peers {
		p.present, p.revision, p.line = now, 0, 0
	}
}

// setAuthority changes the proof that this is the host. Members then get new grants.
func (l *Lobby) setAuthority(a directory.Authority) {
	l.office.authority = a
	l.room.Proof, _ = a.Sign(purposeHost, l.self[:]).MarshalBinary() // never fails
	l.revision++
}

// update sends a member what they lack.
func (l *Lobby) update(p *peer) {
	m := l.room.Member(p.key)
	if m == nil || !p.follows(l.self) {
		return
	}
	u := &room.Update{Lines: l.chat.since(max(p.line, p.firstLine)), Results: p.results}
	if p.revision != l.revision {
		if u.Room = l.room; l.room.Dedicated {
			u.Room = l.room.ForClient()
		}
	}
	if !l.room.Dedicated && !bytes.Equal(p.granted, l.room.Proof) {
		u.Grant = l.grantFor(p, int(m.Seat)+1)
	}
	if u.Room == nil && len(u.Lines)+len(u.Results)+len(u.Grant) == 0 {
		return
	}
	if l.send(p, &room.Envelope{Body: &room.Envelope_Update{Update: u}}) {
		p.revision, p.line, p.granted, p.results = l.revision, l.chat.seq, l.room.Proof, nil
	}
}

func (l *Lobby) grantFor(p *peer, order int) []byte {
	if len(p.stance.GetHeirKey()) != len(directory.Key{}) {
		return nil
	}
	return l.office.authority.Grant(directory.Key(p.stance.HeirKey), order)
}

// dismiss tells a peer why it must go, and ends its link.
func (l *Lobby) dismiss(p *peer, why *room.Refusal) {
	result := &room.Result{Code: why.Code, Reason: why.Reason}
	l.send(p, &room.Envelope{Body: &room.Envelope_Update{Update: &room.Update{Results: []*room.Result{result}}}})
	l.mesh.Disconnect(p.key, why.Code.String())
	delete(l.peers, p.key)
}

func (l *Lobby) onRequest(p *peer, r *room.Request, now time.Time) {
	m := l.room.Member(p.key)
	// No honest member has more than maxRequests waiting.
	if l.office == nil || m == nil || r.Id == 0 || len(p.results) >= 2*maxRequests {
		return
	}
	result := &room.Result{Id: r.Id}
	if r.GetFinish() == 0 && !p.requests.AllowN(now, 1) {
		result.Code = room.Code_THROTTLED
	} else if refusal := l.serve(m, r); refusal != nil {
		result.Code, result.Reason = refusal.Code, refusal.Reason
	}
	p.results = append(p.results, result)
}

func (l *Lobby) serveOwnRequests() {
	for _, r := range l.requests {
		r.answer(errorOf(l.serve(l.room.Member(l.self), r.Request)))
	}
	l.requests = nil
}

func (l *Lobby) serve(m *room.Member, r *room.Request) *room.Refusal {
	if say, ok := r.Action.(*room.Request_Say); ok {
		// A line that is asked for twice has one ID, so chat need not touch the room.
		if line := text.Chat(say.Say); line != "" {
			l.chat.add(&room.Line{Id: max(1, m.Session+r.Id), From: m.Name, Colour: m.Colour, Text: line})
		}
		return nil
	}
	if r.Id <= m.Done {
		return nil
	}
	refusal := l.room.Apply(m, r)
	if refusal == nil {
		m.Done = r.Id
		l.revision++
	}
	return refusal
}

// callRoll brings the roster into line with who is there.
func (l *Lobby) callRoll(now time.Time) {
	r := l.room
	if r.Member(l.self).SetPresence(l.stance()) {
		l.revision++
	}
	awaited := false // a player has not been gone for long enough to end the match without them
	for _, m := range slices.Concat(r.Members, r.Missing) {
		key := transport.Key(m.Key)
		if key == l.self {
			continue
		}
		p := l.peer(key, now)
		if p.follows(l.self) && p.heard.After(p.present) {
			p.present = p.heard
		}
		l.seat(p, now)
		absent, seated := now.Sub(p.present), r.Member(key) != nil
		awaited = awaited || seated && m.Playing && absent < seatHeld && !p.left()
		switch {
		case p.arrival != nil && !seated:
			continue
		case p.left():
			r.Remove(key)
			o := l.office
			o.departed = append(o.departed[max(0, len(o.departed)+1-MaxMembers):], key)
			l.setAuthority(o.authority.Revoke())
			l.chat.announce("%s left", m.Name)
		case !seated && absent >= remembered:
			r.Remove(key)
		case seated && absent >= l.seatHeldFor(m):
			r.Lose(m)
			l.chat.announce("%s lost the connection", m.Name)
		case seated && m.Away != (absent >= patience):
			m.Away = !m.Away
		default:
			continue
		}
		l.revision++
	}
	if !awaited && r.EndIfFinished() {
		l.revision++
	}
	l.expireArrivals(now)
}

func (l *Lobby) seatHeldFor(m *room.Member) time.Duration {
	switch {
	case !m.Playing:
		return seatHeld
	case l.room.JoinRunning():
		return openSeatHeld
	}
	return 1<<63 - 1 // until the match ends
}
