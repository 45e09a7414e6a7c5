package room

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
)

const (
	// seatHeld is how long a silent member keeps their seat when no match depends on it.
	seatHeld = 15 * time.Second
	// openSeatHeld is the same in a match that others are free to join: time to restart a crashed game.
	openSeatHeld = 2 * time.Minute
	// remembered is how long the missing are looked for. It outlasts a router's restart and a reply code.
	remembered = 15 * time.Minute
)

// A host keeps the room true to who is there, and sends it to them.
type host struct {
	*replica
	authority directory.Authority
	gate      gate
	// departed are the last to have said goodbye. Some members may still follow one of them for a while.
	departed []Key
	heir     Key // to whom the lobby is being handed, if anyone
	// spare is what a host who yielded has granted, in case it is that host whom the address server obeys.
	spare     *directory.Authority
	outranked time.Time // since when the address server has preferred another host
	// unproclaimed is set for a successor who has yet to say that it is the host.
	unproclaimed bool
}

func newHost(r *replica, a directory.Authority) *host {
	h := &host{replica: r, gate: newGate()}
	r.room.Host = bytes.Clone(r.self[:])
	h.setAuthority(a)
	for _, p := range r.peers {
		p.present, p.revision, p.line = r.now, 0, 0
	}
	return h
}

// setAuthority changes the proof that this is the host. Members then get new grants.
func (h *host) setAuthority(a directory.Authority) {
	h.authority = a
	h.room.Proof, _ = a.Sign(purposeHost, h.self[:]).MarshalBinary() // never fails
	h.revision++
}

// doubtful reports whether this successor has heard nobody since it took over from a host who said no goodbye.
// It may then be the one who is cut off.
func (h *host) doubtful() bool {
	return h.unproclaimed && h.room.Present() == 1 && len(h.room.Members)+len(h.room.Missing) > 1
}

// proclaim announces a succession, unless that is in doubt and the address server may know better.
func (h *host) proclaim(contested bool) {
	if h.unproclaimed && (!contested || !h.doubtful()) {
		h.unproclaimed = false
		h.announce("%s is the host now", h.room.Member(h.self).Name)
	}
}

// update sends a member what they lack.
func (h *host) update(p *peer) {
	m := h.room.Member(p.key)
	if m == nil || !p.follows(h.self) {
		return
	}
	u := &Update{Lines: h.chat.since(max(p.line, p.firstLine)), Results: p.results}
	if p.revision != h.revision {
		if u.Room = h.room; h.room.Dedicated {
			u.Room = h.room.ForClient()
		}
	}
	if !h.room.Dedicated && !bytes.Equal(p.granted, h.room.Proof) {
		u.Grant = h.grantFor(p, int(m.Seat)+1)
	}
	u.TakeOver = u.Room != nil && p.key == h.heir
	if u.Room != nil || len(u.Lines)+len(u.Results)+len(u.Grant) > 0 {
		p.send(&Envelope_Update{u})
		p.revision, p.line, p.granted, p.results = h.revision, h.chat.seq, h.room.Proof, nil
	}
}

func (h *host) grantFor(p *peer, order int) []byte {
	if len(p.stance.GetHeirKey()) != keySize {
		return nil
	}
	return h.authority.Grant(directory.Key(p.stance.HeirKey), order)
}

// dismiss takes a peer off the roster, tells it why, and ends its link.
func (h *host) dismiss(p *peer, why *Refusal) {
	p.send(&Envelope_Update{&Update{Results: []*Result{{Code: why.Code, Reason: why.Reason}}}})
	h.room.Remove(p.key)
	h.drop(p.key)
	h.revision++
}

// seat puts a peer that follows this host on the roster, if it is arriving or was missing.
func (h *host) seat(p *peer) {
	r := h.room
	if r.Group != nil && p.follows(p.key) && h.gate.arrivals[p.key].hello.GetRival() {
		// Among the missing, it is a rival like any other.
		if hello := h.gate.arrive(p).hello; hello != nil && r.Known(p.key) == nil {
			r.Lose(&Member{Key: p.key[:], Name: Name(hello.Name)})
			h.revision++
		}
	}
	if !p.follows(h.self) || !h.hears(p) {
		return
	}
	m, arrival := r.Member(p.key), h.gate.arrive(p)
	hello := arrival.hello
	switch {
	case m != nil:
	case hello != nil:
		if refusal := r.Vacancy(p.key, hello.Spectate || arrival.member); refusal != nil {
			h.dismiss(p, refusal)
			return
		}
		m = &Member{Key: p.key[:], Seat: -1, Name: hello.Name, Spectator: hello.Spectate}
		if !r.Readmit(m) { // it was banned on the way in
			h.dismiss(p, &Refusal{Code: Code_BANNED})
			return
		}
		p.firstLine = h.chat.seq
		h.announce("%s joined", m.Name)
		h.revision++
	case r.Known(p.key) != nil:
		if m = r.Known(p.key); !r.Readmit(m) {
			h.dismiss(p, &Refusal{Code: Code_FULL})
			return
		}
		h.announce("%s is back", m.Name)
		h.revision++
	default:
		return
	}
	if p.heard.After(p.present) {
		p.present = p.heard
	}
	m.Ready = m.Ready && m.Session == p.stance.Session
	if m.SetPresence(p.stance) {
		h.revision++
	}
}

// callRoll brings the roster into line with who is there.
func (h *host) callRoll(own *Stance) {
	r := h.room
	if r.Member(h.self).SetPresence(own) {
		h.revision++
	}
	for key := range h.gate.arrivals {
		h.seat(h.peer(key))
	}
	awaited := false // a player has not been gone for long enough to end the match without them
	for _, m := range slices.Concat(r.Members, r.Missing) {
		key := Key(m.Key)
		if key == h.self {
			continue
		}
		p := h.peer(key)
		h.seat(p)
		seated := r.Member(key) != nil
		absent := func(d time.Duration) bool {
			if h.absence.cutOff {
				return h.absence.began.Sub(p.present) >= d
			}
			return (!p.live || !p.follows(h.self)) && h.elapsed(p.present, d)
		}
		awaited = awaited || seated && m.Playing && !absent(seatHeld) && !p.left()
		switch {
		case h.gate.arriving(key) && !seated:
			continue
		case p.left():
			r.Remove(key)
			h.departed = append(h.departed[max(0, len(h.departed)+1-MaxMembers):], key)
			h.setAuthority(h.authority.Revoke())
			h.announce("%s left", m.Name)
		case !seated && absent(remembered):
			r.Remove(key)
		case seated && (!m.Playing && absent(seatHeld) || m.Playing && r.JoinRunning() && absent(openSeatHeld)):
			r.Lose(m)
			h.announce("%s lost the connection", m.Name)
		case seated && m.Away != absent(patience):
			m.Away = !m.Away
		default:
			continue
		}
		h.revision++
	}
	if m := r.Member(h.heir); m == nil || m.Away {
		h.heir = Key{}
	}
	if !awaited && r.EndIfFinished() {
		h.revision++
	}
	for _, key := range h.gate.expire(&h.timer) {
		if r.Known(key) == nil {
			h.drop(key)
		}
	}
}
