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
		if r.Ticket, r.Renewed = random(ticketSize), true; r.IdGenerated {
			r.Id = c.Renew
		}
	case *Command_Password:
		r.Password, r.Locked = Stretch(string(c.Password), [32]byte(r.Lobby)), len(c.Password) > 0
	case *Command_Settings:
		r.SetSettings(c.Settings)
	case *Command_Public:
		r.Public = c.Public
	case *Command_Start:
		return r.Start(randomID())
	}
	return nil
}

func (h *host) kick(who Key) *Refusal {
	m := h.room.Known(who)
	switch {
	case m == nil:
		return Refuse(Code_INVALID, "that player is not in the lobby")
	case who == h.self:
		return Refuse(Code_INVALID, "you cannot kick yourself: leave instead")
	}
	h.dismiss(h.peer(who), &Refusal{Code: Code_KICKED})
	h.room.Ban(who)
	h.setAuthority(h.authority.Revoke())
	h.announce("%s was kicked", m.Name)
	return nil
}
