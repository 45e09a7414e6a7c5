package room

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// Apply carries out a member's request, other than a line of chat.
func (r *Room) Apply(m *Member, req *Request) *Refusal {
	switch action := req.Action.(type) {
	case *Request_Ready:
		m.Ready = action.Ready
	case *Request_Colour:
		return r.setColour(m, action.Colour)
	case *Request_Team:
		if action.Team < 0 || action.Team > MaxPlayers {
			return Refuse(Code_INVALID, "choose a team from 1 to %d, or 0 for none", MaxPlayers)
		}
		m.Team = action.Team
	case *Request_Data:
		return m.setData(action.Data)
	case *Request_Offers:
		return m.setOffers(action.Offers.GetOffers())
	case *Request_Spectator:
		return r.setSpectator(m, action.Spectator)
	case *Request_Name:
		r.rename(m, action.Name)
	case *Request_Group:
		r.learn(action.Group)
	case *Request_LeaveGroup:
		r.Group.enrol(m, true)
	case *Request_Finish:
		r.finish(m, action.Finish)
	default:
		return Refuse(Code_INVALID, "the host's version does not know this request")
	}
	return nil
}

func (r *Room) setColour(m *Member, colour int32) *Refusal {
	switch {
	case colour < 0 || colour >= Colours:
		return Refuse(Code_INVALID, "choose a colour from 0 to %d", Colours-1)
	case colour != m.Colour && r.colourTaken(colour, m):
		return Refuse(Code_INVALID, "another player has that colour: choose a free one")
	}
	m.Colour = colour
	return nil
}

func (r *Room) setSpectator(m *Member, on bool) *Refusal {
	switch {
	case on == m.Spectator:
		return nil
	case r.Dedicated && r.Hosts(m):
		return Refuse(Code_INVALID, "a dedicated server takes no seat")
	case m.Playing:
		return Refuse(Code_INVALID, "you are playing: finish the match first")
	case !on:
		if refusal := r.playerVacancy(); refusal != nil {
			return refusal
		}
		r.pickColour(m)
	}
	m.Spectator, m.Ready, m.Benched = on, false, false
	return nil
}

// SetSettings reports whether s is a change, in which case everyone must agree again.
func (r *Room) SetSettings(s *Settings) bool {
	if proto.Equal(cmp.Or(r.Settings, new(Settings)), s) {
		return false
	}
	r.Settings = s
	for _, m := range r.Members {
		m.Ready = false
	}
	return true
}

// Start begins a match. It uses up everyone's readiness, so those who finish first can be ready for the next.
func (r *Room) Start(id uint64) *Refusal {
	players := r.Players()
	var late []string
	for _, m := range players {
		if m.Away || !m.Ready && !r.Hosts(m) {
			late = append(late, m.Name)
		}
	}
	switch {
	case r.Match != nil:
		return &Refusal{Code: Code_RUNNING}
	case len(players) == 0:
		return Refuse(Code_NOT_READY, "no one has taken a seat")
	case len(players) > MaxPlayers:
		return Refuse(Code_INVALID, "a match has at most %d players and there are %d: the rest can watch", MaxPlayers, len(players))
	case len(late) > 0:
		return Refuse(Code_NOT_READY, "waiting for %s", strings.Join(late, ", "))
	}
	r.Match = &Match{Id: id, Settings: r.Settings, Host: r.Host}
	for _, m := range r.Members {
		m.Ready, m.Playing = false, !m.Spectator
		r.Match.SeatsUsed |= 1 << m.Seat
	}
	for _, m := range players {
		r.Match.Players = append(r.Match.Players, &Member{Key: m.Key, Seat: m.Seat, Name: m.Name, Colour: m.Colour, Team: m.Team, Data: m.Data, Playing: true})
	}
	return nil
}

func (r *Room) finish(m *Member, match uint64) {
	if r.Match == nil || r.Match.Id != match {
		return
	}
	m.Playing = false
	if r.Dedicated && r.Hosts(m) {
		r.endMatch()
	}
	r.EndIfFinished()
}

// EndIfFinished ends the match, and reports so, if no one present still plays. A dedicated game's match
// lasts until its server finishes.
func (r *Room) EndIfFinished() bool {
	if r.Match == nil || r.Dedicated || slices.ContainsFunc(r.Members, func(m *Member) bool { return m.Playing && !m.Away }) {
		return false
	}
	r.endMatch()
	return true
}

func (r *Room) endMatch() {
	r.LastMatch, r.Match = r.Match.Id, nil
	for _, m := range r.Members {
		if m.Playing = false; m.Benched {
			r.setSpectator(m, false) // if there is room now
		}
	}
}

// Present counts the members whom the host can hear, itself included.
func (r *Room) Present() int {
	n := 0
	for _, m := range r.Members {
		if !m.Away {
			n++
		}
	}
	return n
}

// CanAbsorb reports whether other's members can move here without breaking up a match of their own.
func (r *Room) CanAbsorb(other *Room) bool {
	return other.Match == nil || other.Match.Id == r.GetMatch().GetId() || other.Match.Id == r.LastMatch
}
