package server

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/store"
)

// hostAnswers is how long a host has to show that it is there: a few round trips and a lost packet, and well
// within the time for which its heir waits for an answer.
const hostAnswers = 2 * time.Second

func (c *call) lobby() (directory.Key, error) {
	var lobby directory.Key
	if err := lobby.UnmarshalText([]byte(c.PathValue("lobby"))); err != nil {
		return lobby, invalid(err.Error())
	}
	return lobby, nil
}

// A signer is whoever a proof has shown to speak for a lobby.
type signer struct {
	lobby directory.Key
	rank  directory.Rank
	line  string
}

// authenticate checks that the request's proof covers msg for the lobby in its path.
func (c *call) authenticate(purpose string, msg []byte) (signer, error) {
	lobby, err := c.lobby()
	if err != nil {
		return signer{}, err
	}
	text, err := c.credentials("Muster")
	if err != nil {
		return signer{}, err
	}
	var rank directory.Rank
	proof, err := directory.ParseProof(text)
	if err == nil {
		rank, err = proof.Verify(lobby, purpose, msg)
	}
	if err != nil {
		return signer{}, unauthorized(err.Error())
	}
	return signer{lobby, rank, proof.Chain.Line()}, nil
}

func (s *Server) register(c *call) error {
	claim, err := decode[directory.Claim](c)
	if err != nil {
		return err
	}
	if err := claim.Game.Validate(); err != nil {
		return invalid(err.Error())
	}
	by, err := c.authenticate(directory.PurposeRegister, c.body)
	if err != nil {
		return err
	}
	now, secret := time.Now(), s.secret()
	entry := directory.Entry{Game: claim.Game, Lobby: by.lobby}
	since, err := s.put(c, store.Record{
		Entry: entry, Inbox: claim.Inbox, Order: store.NewOrder(by.rank, claim.Revision), Line: by.line,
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

// put stores r. If r is an heir's, the host is first called through its inbox, and keeps the entry by renewing it.
func (s *Server) put(c *call, r store.Record) (since int64, err error) {
	if since, err = s.store.Put(c.ctx, r); !errors.Is(err, directory.ErrHeld) {
		return since, err
	}
	held, err := s.store.Get(c.ctx, r.Entry.Lobby)
	if err == nil {
		err = s.store.Publish(c.ctx, held.Inbox, []byte("{}"))
	}
	switch {
	case err == nil:
		if !wait.Sleep(s.ctx, hostAnswers) {
			return 0, s.ctx.Err()
		}
	case !errors.Is(err, directory.ErrNobody) && !errors.Is(err, directory.ErrNotFound):
		return 0, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
	defer cancel()
	r.Unseats = held.Order
	return s.store.Put(ctx, r)
}

func (s *Server) remove(c *call) error {
	text := c.URL.Query().Get("revision")
	revision, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return invalid("revision must be a whole number")
	}
	by, err := c.authenticate(directory.PurposeRemove, []byte(text))
	if err != nil {
		return err
	}
	if err := s.store.Remove(c.ctx, by.lobby, by.line, store.NewOrder(by.rank, revision)); err != nil {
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
