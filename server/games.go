package server

import (
	"strconv"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/store"
)

func (c *call) lobby() (directory.Key, error) {
	var lobby directory.Key
	if err := lobby.UnmarshalText([]byte(c.PathValue("lobby"))); err != nil {
		return lobby, invalid(err.Error())
	}
	return lobby, nil
}

// authenticate checks that the request's proof covers msg for the lobby in its path.
func (c *call) authenticate(purpose string, msg []byte) (directory.Key, directory.Rank, error) {
	lobby, err := c.lobby()
	if err != nil {
		return lobby, nil, err
	}
	text, err := c.credentials("Muster")
	if err != nil {
		return lobby, nil, err
	}
	var rank directory.Rank
	proof, err := directory.ParseProof(text)
	if err == nil {
		rank, err = proof.Verify(lobby, purpose, msg)
	}
	if err != nil {
		return lobby, nil, unauthorized(err.Error())
	}
	return lobby, rank, nil
}

func (s *Server) register(c *call) error {
	claim, err := decode[directory.Claim](c)
	if err != nil {
		return err
	}
	if err := claim.Game.Validate(); err != nil {
		return invalid(err.Error())
	}
	lobby, rank, err := c.authenticate(directory.PurposeRegister, c.body)
	if err != nil {
		return err
	}
	now, secret := time.Now(), s.secret()
	entry := directory.Entry{Game: claim.Game, Lobby: lobby}
	since, err := s.store.Put(c.ctx, store.Record{
		Entry: entry, Inbox: claim.Inbox, Order: store.NewOrder(rank, claim.Revision),
		Since: readTicket(secret, entry, claim.Ticket, now), Owner: limit.Source(c.client).String(),
	})
	if err != nil {
		return err
	}
	if since == now.UnixMilli() {
		s.log.Debug("game registered", "app", entry.App, "title", entry.Title, "public", entry.Public)
	}
	return reply(c, directory.Lease{
		Renew: int(renewInterval.Seconds()), Ticket: issueTicket(secret, entry, since, now), Services: s.services(c, true),
	})
}

func (s *Server) remove(c *call) error {
	text := c.URL.Query().Get("revision")
	revision, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return invalid("revision must be a whole number")
	}
	lobby, rank, err := c.authenticate(directory.PurposeRemove, []byte(text))
	if err != nil {
		return err
	}
	if err := s.store.Remove(c.ctx, lobby, store.NewOrder(rank, revision)); err != nil {
		return err
	}
	return c.noContent()
}

// game returns the record of the lobby in the request's path.
func (s *Server) game(c *call) (store.Record, error) {
	lobby, err := c.lobby()
	if err != nil {
		return store.Record{}, err
	}
	return s.store.Get(c.ctx, lobby)
}

func (s *Server) getGame(c *call) error {
	r, err := s.game(c)
	if err != nil {
		return err
	}
	if !r.Entry.Public { // an invite that has been renewed still names the lobby, and must not lead to its new ID
		r.Entry.ID, r.Entry.Label = "", ""
	}
	return reply(c, directory.Found{Entry: r.Entry, Services: s.services(c, true)})
}

func (s *Server) lookUpGame(c *call) error {
	query := c.URL.Query()
	wanted := directory.Game{App: query.Get("app"), ID: query.Get("id")}
	if err := wanted.Validate(); err != nil {
		return invalid(err.Error())
	}
	r, err := s.store.Find(c.ctx, wanted.App, wanted.ID)
	if err != nil {
		return err
	}
	return reply(c, directory.Found{Entry: r.Entry, Services: s.services(c, true)})
}
