package room

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/muster/muster/internal/directory"
)

// When two hosts of one lobby meet, the junior sends the senior its room, and the senior decides which of
// them yields. As only one decides they cannot both yield, and a member who merely claims to be the host is
// always the junior, since its grant is one link longer than its host's.

const (
	purposeHost = "lobby host"
	// claimInterval paces claims that go unanswered because each side is in a match of its own.
	claimInterval = time.Second
	// reclaimAfter leaves time for a merge before a host takes its entry back from one of its heirs.
	reclaimAfter = 10 * time.Second
)

// A standing is what a host's proof shows. Its rank is nil if that is nothing.
type standing struct {
	key  Key
	rank directory.Rank
}

func standingOf(lobby directory.Key, host Key, encoded []byte) standing {
	var proof directory.Proof
	if proof.UnmarshalBinary(encoded) != nil {
		return standing{key: host}
	}
	rank, _ := proof.Verify(lobby, purposeHost, host[:]) // nil on failure
	return standing{host, rank}
}

// standingOf checks a peer's proof once.
func (r *replica) standingOf(p *peer) standing {
	if p.standing.key.IsZero() {
		p.standing = standingOf(r.lobby, p.key, p.stance.GetProof())
	}
	return p.standing
}

// seniorTo goes by the keys alone for two who have each opened the same group, as neither derives from the other.
func (h *host) seniorTo(p *peer) bool {
	if h.room.Group != nil && !bytes.Equal(p.stance.GetLobby(), h.room.Lobby) {
		return h.self.Compare(p.key) < 0
	}
	return senior(standingOf(h.lobby, h.self, h.room.Proof), h.standingOf(p))
}

// senior reports whether a is fewer successions than b from the first host, or else was earlier in line.
func senior(a, b standing) bool {
	if (a.rank == nil) != (b.rank == nil) {
		return a.rank != nil
	}
	return cmp.Or(len(a.rank)-len(b.rank), slices.Compare(b.rank, a.rank), a.key.Compare(b.key)) < 0
}

// strangers returns the hosts that members and the missing follow, and that this side has never heard of:
// they joined the other side after the partition.
func (r *replica) strangers() (keys [][]byte) {
	for _, p := range r.peers {
		if host := p.stance.GetHost(); p.live && r.room.Known(p.key) != nil && r.stranger(host) {
			keys = append(keys, host)
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

func (r *replica) stranger(key []byte) bool {
	return len(key) == keySize && !Key(key).IsZero() && !r.room.Dedicated && r.room.Known(Key(key)) == nil && !r.room.Banned(Key(key))
}

// rival reports whether p is another host.
func (h *host) rival(p *peer) bool {
	return !h.room.Dedicated && p.follows(p.key) && h.room.Known(p.key) != nil
}

// meetRivals lists strangers as missing, so that the mesh links to them, and sends a claim to each senior host.
func (h *host) meetRivals() {
	r, strangers := h.room, h.strangers()
	for _, p := range h.peers {
		if p.follows(h.self) && r.Member(p.key) != nil {
			strangers = append(strangers, p.stance.Strangers...)
		}
		// The claim must come after this host's own stance, or the rival would not know what to make of it.
		switch {
		case !h.rival(p) || !h.hears(p):
		case !bytes.Equal(p.told.GetProof(), r.Proof) || len(p.queue) > 0:
			h.wake(retry)
		case h.elapsed(p.claimed, claimInterval) && !h.seniorTo(p):
			p.claimed = h.now
			p.send(&Envelope_Claim{r})
			h.wake(claimInterval)
		}
	}
	for _, key := range strangers {
		if h.stranger(key) && !slices.Contains(h.departed, Key(key)) && len(r.Members)+len(r.Missing) < MaxMembers {
			r.Lose(&Member{Key: key, Name: Name("")})
			h.revision++
		}
	}
}

// onRival handles a message between hosts, and reports whether this one must yield to its sender.
func (h *host) onRival(p *peer, e *Envelope, heirKey ed25519.PrivateKey) bool {
	switch {
	case !h.rival(p):
	case e.GetOverrule():
		return !h.seniorTo(p)
	case e.GetClaim().Clean() == nil && h.seniorTo(p):
		return p.key == h.heir || h.onClaim(p, e.GetClaim())
	case e.GetYield().GetRoom().Clean() == nil:
		h.onYield(p, e.GetYield(), heirKey)
	}
	return false
}

func (h *host) onClaim(p *peer, theirs *Room) (yield bool) {
	// A host whom everyone else still follows has lost nobody, whatever the rival says of its numbers.
	followers, others := 0, 0
	for _, m := range slices.Concat(h.room.Members, h.room.Missing) {
		if key := Key(m.Key); key != h.self && key != p.key {
			others++
			if o := h.peer(key); o.live && o.follows(h.self) && !m.Away { // a silent one's word may be from before a sleep
				followers++
			}
		}
	}
	unshaken := followers > 0 && followers == others
	larger := theirs.Present() > followers+1
	// A match that goes on outweighs a lobby that has merely given up on it.
	playsOn := theirs.Match != nil && h.room.Match == nil && theirs.Present() == followers+1
	switch {
	case !unshaken && (larger || playsOn) && theirs.CanAbsorb(h.room):
		return true
	case h.room.CanAbsorb(theirs) && (unshaken || !larger || theirs.Match == nil):
		if len(p.queue) == 0 {
			p.send(&Envelope_Overrule{true})
		}
		return false
	}
	return !unshaken && h.room.Match == nil
}

// handOver gives this host's members to another.
func (h *host) handOver(to *peer) {
	to.send(&Envelope_Yield{&Yield{Room: h.room, Grant: h.grantFor(to, 0)}})
	// A last room names the new host, whom some of these members may never have met.
	h.room.Host = to.key[:]
	if !h.seniorTo(to) { // a junior announced itself when it took over
		h.announce("%s is the host now", h.room.Known(to.key).Name)
	}
	h.revision++
	for key, p := range h.peers {
		if h.update(p); h.room.Known(key) == nil {
			h.drop(key)
		}
	}
	h.room.Proof = to.stance.Proof
}

func (h *host) onYield(p *peer, y *Yield, heirKey ed25519.PrivateKey) {
	for _, m := range h.room.Absorb(y.Room) {
		h.peer(Key(m.Key)).present = h.now
		h.announce("%s is back", m.Name)
	}
	// A new term outranks this host's own heirs, unless the address server has seen one of them take over.
	h.setAuthority(h.authority.Revoke())
	if granted, err := directory.Inherit(directory.Key(h.room.Lobby), y.Grant, heirKey); err == nil {
		h.spare = &granted
	}
}

// reclaim gets the game's entry back: by the grant of the host who has it, or else, if most of the lobby is here,
// by a new term.
func (h *host) reclaim(outranked bool) {
	switch {
	case !outranked || h.spare == nil && h.room.Present() <= len(h.room.Missing):
		h.outranked = time.Time{}
	case h.spare != nil:
		h.setAuthority(h.spare.Revoke())
		h.spare = nil
	default:
		if h.outranked = cmp.Or(h.outranked, h.now); h.elapsed(h.outranked, reclaimAfter) {
			h.outranked = time.Time{}
			h.setAuthority(h.authority.Revoke())
		}
	}
}
