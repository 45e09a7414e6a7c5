package lobby

import (
	"context"

	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// MaxData is the most bytes in [Member.Data].
	MaxData = room.MaxData
	// MaxContent is the most bytes that a [Content] can name.
	MaxContent = room.MaxContent
	// MaxOffers is how many blobs a member can offer at once.
	MaxOffers = room.MaxOffers
)

// A Content names a blob, such as a map, by its SHA-256. The lobby carries only the name; package game fetches the
// blob. The zero value names none.
type Content struct {
	Hash [32]byte
	Size int
	// Note is package game's. It has at most 256 bytes.
	Note string
}

// An Offer is a blob that a member holds.
type Offer struct {
	By transport.Key
	Content
}

// SetData changes this member's [Member.Data], which may hold any bytes.
func (l *Lobby) SetData(ctx context.Context, data string) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Data{Data: []byte(data[:min(len(data), MaxData+1)])}})
}

// SetOffers changes what [State.Offers] shows for this member.
func (l *Lobby) SetOffers(ctx context.Context, offers []Content) error {
	list := new(room.Offers)
	for _, c := range offers {
		list.Offers = append(list.Offers, c.encoded())
	}
	return l.ask(ctx, &room.Request{Action: &room.Request_Offers{Offers: list}})
}

func (c Content) encoded() *room.Content {
	if c == (Content{}) {
		return nil
	}
	return &room.Content{Hash: c.Hash[:], Size: int64(c.Size), Note: []byte(c.Note)}
}

func contentOf(c *room.Content) Content {
	if c == nil {
		return Content{}
	}
	return Content{[32]byte(c.Hash), int(c.Size), string(c.Note)}
}
