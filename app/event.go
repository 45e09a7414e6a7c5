package app

import (
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// An Event is a moment that a reader of views could miss. It is one of the types
// in this file, or a Notice.
type Event interface{ event() }

type (
	// Hosting says that the game can be joined, or that its invite has changed.
	Hosting struct{ State lobby.State }
	// Joined says that this player was admitted.
	Joined struct{ State lobby.State }
	// Chat is a new line in the lobby.
	Chat struct{ Line lobby.Line }
	// Measured has what MeasureNAT found.
	Measured struct{ Report transport.Report }
	// Reply has a code that someone must paste before this player can be reached.
	Reply struct{ Code, To string }
	// Knock says that someone asks this host to be let in; see RoomControls.Admit.
	Knock struct{ lobby.Knock }
	// Link comes when a link is made, when its path changes, and each second.
	Link struct {
		Peer     health.Peer
		Periodic bool
	}
	// Sharing says that a shared game's port can be used.
	Sharing struct {
		Share share.Share
		Port  share.SharedPort
	}
	// Started says that the match's first tick is due.
	Started struct {
		Mode    Mode
		Players []string
	}
	// Left says that a player was dropped from the match, at the same tick for everyone.
	Left struct {
		Name string
		Tick clock.Tick
	}
	// Rejoined says that a player is back in the match, or has joined it late.
	Rejoined Left
	// Desync says that some players' simulations have differed.
	Desync struct {
		Tick          clock.Tick
		Players       []string
		Field, Report string
	}
	// Ended has a match's result, and who won if anyone did.
	Ended struct {
		Result  Result
		Outcome string
	}
	// Failure says that the player could not get into the lobby, or is out of it.
	Failure struct{ Err error }
)

func (Hosting) event()  {}
func (Joined) event()   {}
func (Chat) event()     {}
func (Measured) event() {}
func (Reply) event()    {}
func (Knock) event()    {}
func (Link) event()     {}
func (Sharing) event()  {}
func (Started) event()  {}
func (Left) event()     {}
func (Rejoined) event() {}
func (Desync) event()   {}
func (Ended) event()    {}
func (Failure) event()  {}
func (Notice) event()   {}
