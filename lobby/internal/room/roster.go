package room

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/text"
)

// Vacancy says why a newcomer cannot come in now, or returns nil.
func (r *Room) Vacancy(key [32]byte, spectate bool) *Refusal {
	switch {
	case r.Member(key) != nil, r.Starter(key) != nil && !r.JoinRunning():
		return nil
	case r.Starter(key) != nil:
		return r.playerVacancy()
	case !spectate && r.Match != nil && !r.JoinRunning():
		return &Refusal{Code: Code_RUNNING}
	case r.freeSeat(-1) < 0:
		return Refuse(Code_FULL, "it has the most members a lobby can, %d", MaxMembers)
	case !spectate:
		return r.playerVacancy()
	}
	return nil
}

// JoinRunning reports whether a match is running that newcomers may take a seat in.
func (r *Room) JoinRunning() bool { return r.GetMatch().GetSettings().GetJoinRunning() }

func (r *Room) playerVacancy() *Refusal {
	seats, taken := int(r.Seats), len(r.Players())
	if r.Match != nil {
		seats = min(seats, MaxPlayers)
	}
	// A starter who has gone keeps a place, unless the match is open to others.
	for _, m := range r.GetMatch().GetPlayers() {
		if find(r.Members, m.Key) == nil && !r.JoinRunning() {
			taken++
		}
	}
	if taken >= seats {
		return Refuse(Code_FULL, "all %d seats are taken", seats)
	}
	return nil
}

// freeSeat returns wanted if it is free, or else the lowest free seat, or -1. During a match the starters'
// seats stay theirs, and a seat that has changed no hands comes first.
func (r *Room) freeSeat(wanted int32) int32 {
	var taken uint32
	for _, m := range slices.Concat(r.Members, r.GetMatch().GetPlayers()) {
		taken |= 1 << m.Seat
	}
	if wanted >= 0 && taken&(1<<wanted) == 0 {
		return wanted
	}
	for _, avoid := range []uint32{taken | r.GetMatch().GetSeatsUsed(), taken} {
		for seat := range int32(MaxMembers) {
			if avoid&(1<<seat) == 0 {
				return seat
			}
		}
	}
	return -1
}

func (r *Room) colourTaken(colour int32, by *Member) bool {
	return slices.ContainsFunc(r.Members, func(m *Member) bool { return m != by && !m.Spectator && m.Colour == colour })
}

// pickColour keeps m's colour if it is free. Past Colours players, colours repeat.
func (r *Room) pickColour(m *Member) {
	for c := int32(0); c < Colours && r.colourTaken(m.Colour, m); c++ {
		m.Colour = c
	}
	if r.colourTaken(m.Colour, m) {
		m.Colour = m.Seat % Colours
	}
}

// Add seats m, for whom there must be a Vacancy, keeping what it can of m's seat (-1 for any), name and colour.
func (r *Room) Add(m *Member) {
	key := [32]byte(m.Key)
	r.Missing = without(r.Missing, m.Key)
	if was := r.Starter(key); was != nil {
		m.Seat, m.Name, m.Colour, m.Team, m.Spectator = was.Seat, was.Name, was.Colour, was.Team, false
	} else {
		m.Seat = r.freeSeat(m.Seat)
	}
	r.rename(m, m.Name)
	r.pickColour(m)
	m.Away, m.Ready, m.Playing = false, false, r.Match != nil && !m.Spectator
	if r.Match != nil {
		r.Match.SeatsUsed |= 1 << m.Seat
	}
	r.Members = append(r.Members, m)
	slices.SortFunc(r.Members, func(a, b *Member) int { return cmp.Compare(a.Seat, b.Seat) })
	r.trimMissing()
}

func (r *Room) rename(m *Member, name string) {
	m.Name = text.Unique(Name(name), func(name string) bool {
		return slices.ContainsFunc(r.Members, func(o *Member) bool { return o != m && text.Fold(o.Name) == text.Fold(name) })
	})
	r.Group.enrol(m, false)
}

func (r *Room) trimMissing() {
	if excess := len(r.Members) + len(r.Missing) - MaxMembers; excess > 0 {
		r.Missing = slices.Delete(r.Missing, 0, excess)
	}
}

// Readmit seats someone who was a member here or on the other side of a partition: as they were if
// there is room, or else to watch. It reports whether they got in.
func (r *Room) Readmit(m *Member) bool {
	key := [32]byte(m.Key)
	if r.Member(key) != nil || r.Banned(key) || r.Vacancy(key, true) != nil {
		return false
	}
	if !m.Spectator && r.Vacancy(key, false) != nil {
		m.Spectator, m.Benched = true, true
	}
	ready := m.Ready
	r.Add(m)
	m.Ready = ready && !m.Spectator
	return true
}

// Remove forgets a member, present or missing.
func (r *Room) Remove(key [32]byte) {
	r.Members, r.Missing = without(r.Members, key[:]), without(r.Missing, key[:])
}

// Lose frees a member's seat but remembers them, so that they can come back unasked.
func (r *Room) Lose(m *Member) {
	r.Members = without(r.Members, m.Key)
	r.Missing = append(without(r.Missing, m.Key), m)
	r.trimMissing()
}

// Ban removes a member and keeps them out. As they could come back under another key, it also replaces the invite.
func (r *Room) Ban(key [32]byte) {
	r.Remove(key)
	r.Group.remove(key)
	if !r.Banned(key) {
		r.Bans = append(r.Bans, key[:])
		r.Bans = r.Bans[max(0, len(r.Bans)-maxBans):]
		r.retire(r.Ticket)
		r.Ticket, r.Guarded = random(ticketSize), true
	}
}

// retire makes a ticket good for a knock.
func (r *Room) retire(ticket []byte) {
	if !slices.ContainsFunc(r.EarlierTickets, func(t []byte) bool { return bytes.Equal(t, ticket) }) {
		r.EarlierTickets = append(r.EarlierTickets[max(0, len(r.EarlierTickets)+1-maxTickets):], ticket)
	}
}

// Absorb takes in the members and bans of a room that parted from this one, and returns those who are
// new here. This room's settings, password and match stand, and no one who is present here is banned.
func (r *Room) Absorb(other *Room) (added []*Member) {
	if r.learn(other.Group); r.Group == nil {
		r.Group = other.Group // it was kept while the two were apart
	} else if !r.Locked && !bytes.Equal(r.Lobby, other.Lobby) {
		r.Locked, r.Password, r.Salt = other.Locked, other.Password, other.Salt // its opener asked for one
	}
	for _, b := range other.Bans {
		if m := r.Member([32]byte(b)); m == nil || m.Away {
			r.Ban([32]byte(b))
		}
	}
	if other.Guarded && !bytes.Equal(other.Ticket, r.Ticket) {
		r.retire(other.Ticket)
	}
	for _, m := range other.Members {
		if m.Away {
			continue
		}
		m.Ready = m.Ready && proto.Equal(r.Settings, other.Settings)
		if r.Readmit(m) {
			added = append(added, m)
		}
	}
	// They may be a third side of the partition.
	for _, m := range slices.Concat(other.Members, other.Missing) {
		if key := [32]byte(m.Key); r.Known(key) == nil && !r.Banned(key) && !bytes.Equal(m.Key, r.Host) {
			r.Lose(m)
		}
	}
	return added
}
