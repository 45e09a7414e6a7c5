package lobby

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// turn is how long each member ahead in the line of succession gets to take over.
	turn = 2 * time.Second
	// hearsay is how long a member who cannot hear the host waits on the word of others who can, and how
	// long a dedicated game's client waits for its server.
	hearsay = 30 * time.Second
)

// follow makes another member this one's host.
func (l *Lobby) follow(host transport.Key) {
	if host == l.host {
		return
	}
	l.host, l.hostLost, l.vacant = host, time.Time{}, time.Time{}
	if host == l.self {
		// The others have yet to notice that this host crashed. Its authority went with it, so it waits
		// for their choice.
		l.host, l.hostLost = transport.Key{}, time.Now()
	} else if p := l.peers[host]; p != nil {
		p.asked = 0
	}
}

// watchHost notices the loss of the host, and then follows a successor or becomes one.
func (l *Lobby) watchHost(now time.Time) {
	var host *peer
	if !l.host.IsZero() {
		host = l.peer(l.host, now)
	}
	// A host on a new link has yet to say where it stands. Until then, nothing has changed.
	if host.hears(now) && (host.follows(host.key) || host.stance == nil && l.hostLost.IsZero()) {
		if !l.hostLost.IsZero() {
			host.asked = 0
		}
		l.hostLost, l.vacant = time.Time{}, time.Time{}
		return
	}
	if l.hostLost.IsZero() {
		l.hostLost = now
	}
	if l.room.Dedicated {
		if host == nil || host.left() || now.Sub(l.hostLost) >= hearsay {
			l.end(ErrHostLost)
		}
		return
	}

	var successor *peer
	ahead, othersHear := 0, false
	me := l.room.Known(l.self)
	for key, p := range l.peers {
		m := l.room.Member(key)
		switch {
		case !p.hears(now), m == nil, m.Away:
			// To go over to another side of a partition would desert those whom only this side knows.
		case p.hosts(now):
			if successor == nil || senior(l.standingOf(p), l.standingOf(successor)) {
				successor = p
			}
		case len(p.stance.GetHost()) > 0 && p.linked && !p.follows(l.self):
			othersHear = true
		case place(m, p.stance.GetNoGrant()) < place(me, l.grant == nil):
			ahead++
		}
	}
	switch {
	case successor != nil:
		l.follow(successor.key)
		l.hostLost, l.vacant = time.Time{}, time.Time{}
	case othersHear && now.Sub(l.hostLost) < hearsay:
		l.vacant = time.Time{}
	default:
		if l.vacant.IsZero() {
			l.vacant = now
		}
		if now.Sub(l.vacant) >= time.Duration(ahead)*turn {
			l.succeed(now)
		}
	}
}

// place orders the line of succession. Only a member with a grant can keep the lobby's key and invites alive.
func place(m *room.Member, noGrant bool) int32 {
	if noGrant {
		return m.Seat + MaxMembers
	}
	return m.Seat
}

func (l *Lobby) succeed(now time.Time) {
	r := l.room
	previous := l.peers[transport.Key(r.Host)]
	if me := r.Known(l.self); r.Member(l.self) == nil && !r.Readmit(me) {
		l.end(ErrFull)
		return
	}
	r.Member(l.self).Away = false
	authority, err := directory.Inherit(directory.Key(r.Lobby), l.grant, l.heirKey)
	if err != nil {
		// With no sound grant the lobby goes on under a new key. The password was stretched with the old.
		l.config.Logger.Warn("took over without a grant", "err", err)
		authority = l.meeting.found()
		lobby := authority.Lobby()
		r.Lobby = lobby[:]
		if l.chat.announce("Earlier invites no longer work"); r.Locked {
			r.Password = stretch(l.config.Password, lobby)
			l.chat.announce("The host should set the password again")
		}
	}
	l.takeOffice(authority, now)
	for key, p := range l.peers {
		if m := r.Member(key); p == previous || m == nil || m.Away {
			p.present = now.Add(-patience)
		}
	}
	l.callRoll(now)
	l.chat.announce("%s is the host now", r.Member(l.self).Name)
}

// stranded is the reply code of a member who can reach no one.
type stranded struct{ code, to string }

func (l *Lobby) offerReplyCode(now time.Time) {
	l.stranded = stranded{}
	if to := l.lastResort(now); to != nil {
		if code := l.meeting.replyCodeFor(transport.Key(to.Key)); code != "" {
			l.stranded = stranded{code, to.Name}
		}
	}
}

// lastResort returns the member to send a reply code to, if there is no other way to find anyone.
func (l *Lobby) lastResort(now time.Time) *room.Member {
	if l.config.LANOnly || l.carriers.Signals {
		return nil
	}
	var first *room.Member
	for _, m := range slices.Concat(l.room.Members, l.room.Missing) {
		switch p := l.peers[transport.Key(m.Key)]; {
		case p == nil, p.left():
		case p.hears(now):
			return nil
		case !p.local && (first == nil || m.Seat < first.Seat):
			first = m
		}
	}
	return first
}
