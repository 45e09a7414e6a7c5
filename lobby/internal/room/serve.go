package room

import "github.com/muster/muster/internal/text"

// To add a request, give it a field in Request, and a case in Room.Apply or, if only the host may make it, in
// Command and host.command.

func (h *host) onRequest(p *peer, r *Request) {
	m := h.room.Member(p.key)
	// No honest member has more than maxRequests waiting.
	if m == nil || r.Id == 0 || len(p.results) >= 2*maxRequests {
		return
	}
	result := &Result{Id: r.Id}
	if r.GetFinish() == 0 && !p.requests.AllowN(h.now, 1) {
		result.Code = Code_THROTTLED
	} else if refusal := h.serve(m, r); refusal != nil {
		result.Code, result.Reason = refusal.Code, refusal.Reason
	}
	p.results = append(p.results, result)
}

func (h *host) serve(m *Member, r *Request) (refusal *Refusal) {
	switch say, said := r.Action.(*Request_Say); {
	case said:
		// A line that is asked for twice has one ID, so chat need not touch the room.
		if line := text.Chat(say.Say); line != "" {
			h.chat.add(h.now, &Line{Id: m.Session + r.Id, From: m.Name, Colour: m.Colour, Text: line})
		}
		return nil
	case r.Id <= m.Done:
		return nil
	case r.GetCommand() == nil:
		refusal = h.room.Apply(m, r)
	case h.room.Hosts(m):
		refusal = h.command(r.GetCommand())
	default:
		refusal = &Refusal{Code: Code_NOT_HOST}
	}
	if refusal == nil {
		m.Done = r.Id
		h.revision++
	}
	return refusal
}

func (h *host) command(c *Command) *Refusal {
	switch r := h.room; c := c.Action.(type) {
	case *Command_Kick:
		return h.kick(Key(c.Kick))
	case *Command_Renew:
		if r.Ticket, r.EarlierTickets, r.Renewed, r.Code = random(ticketSize), nil, true, c.Renew; r.IdGenerated {
			r.Id = c.Renew
		}
	case *Command_Password:
		r.SetPassword(string(c.Password))
	case *Command_Settings:
		r.SetSettings(c.Settings)
	case *Command_Public:
		r.Public = c.Public
	case *Command_Start:
		return r.Start(randomID())
	case *Command_Admit:
		return h.gate.knocks.answer(h.now, c.Admit, Code_OK)
	case *Command_Decline:
		return h.gate.knocks.answer(h.now, c.Decline, Code_DECLINED)
	case *Command_KeepGroup:
		return r.keep(c.KeepGroup)
	case *Command_HandOver:
		return h.appoint(Key(c.HandOver))
	}
	return nil
}

func (h *host) kick(who Key) *Refusal {
	m, inGroup := h.room.Known(who), h.room.Group.entry(who)
	switch {
	case m == nil && !inGroup.Belongs():
		return Refuse(Code_INVALID, "that player is not in the lobby")
	case who == h.self:
		return Refuse(Code_INVALID, "you cannot kick yourself: leave instead")
	case m == nil:
		h.announce("%s was removed from the group", inGroup.Name)
	default:
		h.announce("%s was kicked", m.Name)
	}
	h.dismiss(h.peer(who), &Refusal{Code: Code_KICKED})
	h.gate.forget(who)
	h.room.Ban(who)
	h.setAuthority(h.authority.Revoke())
	return nil
}

// appoint asks a member to take over. It then claims the lobby like any other host, and this one yields.
func (h *host) appoint(heir Key) *Refusal {
	switch m := h.room.Member(heir); {
	case h.room.Dedicated:
		return Refuse(Code_INVALID, "a dedicated server cannot hand its game over")
	case h.room.Match != nil:
		return &Refusal{Code: Code_RUNNING}
	case heir == h.self, m == nil, m.Away:
		return Refuse(Code_INVALID, "choose another member, who is in the lobby now")
	case !h.heir.IsZero():
		return Refuse(Code_INVALID, "the lobby is being handed over already")
	}
	h.heir = heir
	return nil
}
