package roster

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
)

// Mismatch returns the error that says how the setup of the given seats differs from this peer's, and what to do about it.
func (r *Roster) Mismatch(seats wire.Seats) error {
	const update, restart = "; everyone needs the same version of the game", "; go back to the lobby and start again"
	ours, theirs := r.Setup, r.Setup
	if p := r.bySeat[seats.Lowest()]; p != nil {
		theirs = p.Said.Setup
	}
	what := "the rules, settings or initial state" + update
	switch {
	case ours.Version != theirs.Version:
		what = fmt.Sprintf("the match protocol (%d there, %d here)", theirs.Version, ours.Version) + update
	case ours.Rules != theirs.Rules:
		what = fmt.Sprintf("the rules (%q there, %q here)", text.Clean(theirs.Rules, wire.MaxRules), ours.Rules) + update
	case ours.Options != theirs.Options:
		what = "the mode, tick rate, length, timeouts or players" + restart
	case ours.Settings != theirs.Settings:
		what = "the settings" + restart
	case ours.State != theirs.State:
		what = "the initial state; check that everyone has the same game files"
	}
	return fmt.Errorf("%w: this game and that of %s disagree on %s", match.ErrMismatch, r.Names(seats), what)
}

// ServerSilence ends a match on a dedicated server. It is the time in which a link gives up.
const ServerSilence = 10 * time.Second

// ServerLost returns the error of a client that has given up on its server.
func (r *Roster) ServerLost() error {
	why := "it has stopped answering. Check your connection and join again"
	if server := r.bySeat[wire.ServerSeat]; server.Left() || server.Said.Role == wire.Loading {
		why = "it was stopped during the match. Join again once it is back"
	}
	return fmt.Errorf("%w, the server: %s", match.ErrAuthorityLost, why)
}
