package room

import "slices"

// Limits on what a game keeps in the room, which is sent whole at every change.
const (
	MaxData    = 512
	MaxContent = 64 << 20
	MaxOffers  = 4
	maxNote    = 256
)

// Unsound reports whether c cannot name a blob. A nil Content names none, and is sound.
func (c *Content) Unsound() bool {
	return c != nil && (len(c.Hash) != keySize || c.Size < 1 || c.Size > MaxContent || len(c.Note) > maxNote)
}

func soundOffers(offers []*Content) bool {
	return len(offers) <= MaxOffers && !slices.Contains(offers, nil) && !slices.ContainsFunc(offers, (*Content).Unsound)
}

func (m *Member) setData(data []byte) *Refusal {
	if len(data) > MaxData {
		return Refuse(Code_INVALID, "a player's data is limited to %d bytes", MaxData)
	}
	m.Data = data
	return nil
}

func (m *Member) setOffers(offers []*Content) *Refusal {
	if !soundOffers(offers) {
		return Refuse(Code_INVALID, "a member offers at most %d blobs, of 1 byte to %d MiB each", MaxOffers, MaxContent>>20)
	}
	m.Offers = offers
	return nil
}
