package lobby

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// When two hosts of one lobby meet, the junior sends the senior its room, and the senior decides which of
// them yields. With one decider they cannot both yield, and a member who merely claims to be the host is
// always the junior, since its grant is one link longer than its host's.

const (
	purposeHost = "lobby host"
	// claimInterval paces claims that go unanswered because each side is in a match of its own.
	claimInterval = time.Second
)

// A standing is what a host's proof shows. Its rank is nil if that is nothing.
type standing struct {
	key  transport.Key
	rank directory.Rank
}

func standingOf(lobby directory.Key, host transport.Key, encoded []byte) standing {
	var proof directory.Proof
	if proof.UnmarshalBinary(encoded) != nil {
		return standing{key: host}
	}
	rank, _ := proof.Verify(lobby, purposeHost, host[:]) // nil on failure
	return standing{host, rank}
}

// standingOf checks a peer's proof once. All standings are under the key that the lobby began with here.
func (l *Lobby) standingOf(p *peer) standing {
	if p.standing.key.IsZero() {
		p.standing = standingOf(l.expected, p.key, p.stance.GetProof())
	}
	return p.standing
}

func (l *Lobby) ownStanding() standing { return standingOf(l.expected, l.self, l.room.Proof) }

// senior reports whether a is fewer successions than b from the first host, or else was earlier in line.
func senior(a, b standing) bool {
	if (a.rank == nil) != (b.rank == nil) {
		return a.rank != nil
	}
	return cmp.Or(len(a.rank)-len(b.rank), slices.Compare(b.rank, a.rank), a.key.Compare(b.key)) < 0
}

// rival reports whether this is a host, and p another.
func (l *Lobby) rival(p *peer) bool {
	return l.office != nil && !l.room.Dedicated && p.follows(p.key) && l.room.Known(p.key) != nil
}

// strangers returns the hosts that members and the missing follow, and that this side has never heard of:
// they joined the other side after the partition.
func (l *Lobby) strangers() [][]byte {
	if l.room == nil || l.room.Dedicated {
		return nil
	}
	var keys [][]byte
	for _, p := range l.peers {
		if host := p.stance.GetHost(); p.linked && !p.searching && l.room.Known(p.key) != nil && l.stranger(host) {
			keys = append(keys, host)
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

func (l *Lobby) stranger(key []byte) bool {
	return len(key) == len(l.self) && !transport.Key(key).IsZero() && l.room.Known([32]byte(key)) == nil && !l.room.Banned([32]byte(key))
}

// seekStrangers lists them as missing, so that the mesh links to them.
func (l *Lobby) seekStrangers() {
	r, keys := l.room, l.strangers()
	for _, p := range l.peers {
		if p.follows(l.self) && r.Member(p.key) != nil && !r.Dedicated {
			keys = append(keys, p.stance.Strangers...)
		}
	}
	for _, key := range keys {
		if l.stranger(key) && !slices.Contains(l.office.departed, transport.Key(key)) && len(r.Members)+len(r.Missing) < MaxMembers {
			r.Lose(&room.Member{Key: key, Name: room.Name("")})
			l.revision++
		}
	}
}

func (l *Lobby) meetRivals(now time.Time) {
	l.seekStrangers()
	for _, p := range l.peers {
		if !l.rival(p) || !p.hears(now) || now.Sub(p.claimed) < claimInterval {
			continue
		}
		// The claim must come after this host's own stance, or the rival would not know what to make of it.
		if bytes.Equal(p.told.GetProof(), l.room.Proof) {
			p.claimed = now
			if senior(l.standingOf(p), l.ownStanding()) {
				l.send(p, &room.Envelope{Body: &room.Envelope_Claim{Claim: l.room}})
			}
		}
	}
}

func (l *Lobby) onClaim(p *peer, theirs *room.Room) {
	if !l.rival(p) || theirs.Clean() != nil || !senior(l.ownStanding(), l.standingOf(p)) {
		return
	}
	// A host whom everyone else still follows has lost nobody, whatever the rival says of its numbers.
	followers, others := 0, 0
	for _, m := range slices.Concat(l.room.Members, l.room.Missing) {
		if key := transport.Key(m.Key); key != l.self && key != p.key {
			others++
			if o := l.peers[key]; o != nil && o.follows(l.self) && !m.Away {
				followers++
			}
		}
	}
	unshaken := followers > 0 && followers == others
	larger := theirs.Present() > followers+1
	// A match that goes on outweighs a lobby that has merely given up on it.
	playsOn := theirs.Match != nil && l.room.Match == nil && theirs.Present() == followers+1
	switch {
	case !unshaken && (larger || playsOn) && theirs.CanAbsorb(l.room):
		l.yield(p)
	case l.room.CanAbsorb(theirs) && (unshaken || !larger || theirs.Match == nil):
		l.send(p, &room.Envelope{Body: &room.Envelope_Overrule{Overrule: true}})
	case !unshaken && l.room.Match == nil:
		l.yield(p)
	}
}

func (l *Lobby) onOverrule(p *peer) {
	if l.rival(p) && senior(l.standingOf(p), l.ownStanding()) {
		l.yield(p)
	}
}

// yield hands this host's members to another, and becomes one of them.
func (l *Lobby) yield(to *peer) {
	yield := &room.Yield{Room: l.room, Grant: l.grantFor(to, 0)}
	if !l.send(to, &room.Envelope{Body: &room.Envelope_Yield{Yield: yield}}) {
		return
	}
	// A last room names the new host, whom some of these members may never have met.
	l.room.Host = to.key[:]
	if senior(l.standingOf(to), l.ownStanding()) { // a junior announced itself when it took over
		l.chat.announce("%s is the host now", l.room.Known(to.key).Name)
	}
	l.revision++
	for _, p := range l.peers {
		l.update(p)
		if p.arrival != nil && l.room.Known(p.key) == nil {
			l.mesh.Disconnect(p.key, "")
		}
		p.arrival = nil
	}
	l.grant = l.office.authority.Grant(directory.KeyOf(l.heirKey), MaxMembers+1)
	l.room.Proof = to.stance.Proof
	l.office = nil
	l.follow(to.key)
}

func (l *Lobby) onYield(p *peer, y *room.Yield, now time.Time) {
	if !l.rival(p) || y.Room.Clean() != nil {
		return
	}
	for _, m := range l.room.Absorb(y.Room) {
		l.peer(transport.Key(m.Key), now).present = now
		l.chat.announce("%s is back", m.Name)
	}
	// The address server must come to see this host as the rightful one. A new term outranks its own
	// heirs; anyone else it must be the heir of.
	theirs := l.standingOf(p)
	l.setAuthority(l.office.authority.Revoke())
	if slices.Compare(l.ownStanding().rank, theirs.rank) < 0 {
		if authority, err := directory.Inherit(directory.Key(l.room.Lobby), y.Grant, l.heirKey); err == nil {
			l.setAuthority(authority)
		}
	}
}
