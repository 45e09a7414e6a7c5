// Package store keeps what instances of the address server share: games, and the way to each inbox.
// It checks no signature and knows nothing of HTTP.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/directory"
)

// Refusals of Put, beside directory.ErrTaken and directory.ErrOutranked.
var (
	ErrFull      = errors.New("the server holds as many games as it may")
	ErrOwnerFull = errors.New("this address hosts as many games as it may")
)

// A Record is a game as it is stored.
type Record struct {
	Entry directory.Entry
	Inbox directory.Address
	// Order is from NewOrder. A record is replaced only by one whose Order is no less.
	Order string
	// Line says who signed it: see [directory.Chain.Line].
	Line string
	// Unseats is the Order of a record whose host was called and did not answer. It is not stored.
	Unseats string
	// Since is when the lobby first held this ID, in Unix milliseconds. The earlier of two claims wins.
	Since int64
	// Owner stands for the network address that registered it.
	Owner string
}

// NewOrder encodes a rank and a revision so that they compare bytewise, rank first.
func NewOrder(rank directory.Rank, revision uint64) string {
	var b strings.Builder
	for _, term := range rank {
		fmt.Fprintf(&b, "%016x", term)
	}
	fmt.Fprintf(&b, ".%016x", revision) // a dot sorts before any further term
	return b.String()
}

// name is the key under which an ID is held. Neither part may hold a control character.
func name(app, id string) string { return app + "\x00" + id }

// Limits bound a store.
type Limits struct {
	// Lease is how long a record lasts, and how long a removal is remembered.
	Lease                time.Duration
	Games, GamesPerOwner int
}

// A Listener takes what is published to one inbox. Its methods must not block or call the store.
type Listener interface {
	Deliver(payload []byte)
	// Lost says that nothing more will come: a newer listener has the inbox, or the store has gone away
	// and may have forgotten everything.
	Lost()
}

// A Store is safe for concurrent use. An error that is not named here means that it cannot be reached.
type Store interface {
	// Put stores a record for one lease, and returns its Since, which an earlier record may have lowered.
	// It fails with directory.ErrOutranked, directory.ErrTaken, ErrFull or ErrOwnerFull, changing nothing.
	// An heir replaces the record of a game that is still listed only if it Unseats that record, and
	// otherwise fails with directory.ErrHeld. Once the record has changed hands, only heirs can take it.
	Put(ctx context.Context, r Record) (since int64, err error)
	// Remove deletes a lobby's record, if there is one, and for one lease refuses any of a lesser order.
	// It fails with directory.ErrOutranked, as it does for any line but the record's.
	Remove(ctx context.Context, lobby directory.Key, line, order string) error
	// Abandon frees the ID of the game whose signals go to inbox, unless someone listens there.
	Abandon(ctx context.Context, inbox directory.Address) error
	// Get and Find fail with directory.ErrNotFound.
	Get(ctx context.Context, lobby directory.Key) (Record, error)
	Find(ctx context.Context, app, id string) (Record, error)
	// Public returns the games that asked to be listed, in any order.
	Public(ctx context.Context) ([]Record, error)
	// Count is the number of games. It doubles as the check of the store's health.
	Count(ctx context.Context) (int, error)

	// Subscribe makes l the listener of an inbox, until l.Lost. Call Unsubscribe even if it fails.
	Subscribe(ctx context.Context, inbox directory.Address, l Listener) error
	Unsubscribe(ctx context.Context, inbox directory.Address, l Listener)
	// Publish fails with directory.ErrNobody.
	Publish(ctx context.Context, inbox directory.Address, payload []byte) error

	// Secret is what the store's users have agreed to sign with.
	Secret() string
	Close()
}
