package transport

import (
	"fmt"
	"time"

	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/link"
)

// Delivery is what a channel promises about its messages.
type Delivery uint8

const (
	ReliableOrdered   Delivery = iota // each arrives once, in order
	ReliableUnordered                 // each arrives once, as soon as it is whole
	Unreliable                        // each arrives at most once
	UnreliableNewest                  // the same, and a message replaces older ones that are still waiting
)

func (d Delivery) reliable() bool { return d <= ReliableUnordered }

// ChannelOptions describe a channel. The zero value is reliable and ordered.
type ChannelOptions struct {
	Delivery Delivery
	// Priority orders the channels that compete for a link. Higher goes first, and equals take turns.
	// Whatever its priority, a channel with no more than a packet to send does not wait for a busy one.
	Priority int
	// Linger is how long a message may wait to share another's packet.
	Linger time.Duration
	// Redundancy is what is sent ahead of need, so that a lost packet costs no round trip.
	Redundancy Redundancy
}

func (o ChannelOptions) check(name string) error {
	switch ratio := o.Redundancy.policy.Ratio; {
	case o.Delivery > UnreliableNewest:
		return fmt.Errorf("channel %q: there is no delivery %d", name, o.Delivery)
	case !(ratio >= 0 && ratio <= fec.MaxRatio):
		return fmt.Errorf("channel %q: a redundancy of %g is not from 0 to %d", name, ratio, fec.MaxRatio)
	}
	return nil
}

func (o ChannelOptions) forLink() link.Options {
	return link.Options{Mode: link.Mode(o.Delivery), Priority: o.Priority, Linger: o.Linger, Redundancy: o.Redundancy.policy}
}

// Redundancy is a channel's rule for repeats and parity. The zero value follows the measured loss: it is
// off on a clean path and for bulk transfers, and takes only the room that a thin path has.
type Redundancy struct{ policy fec.Policy }

// MaxRedundancy follows the loss, but adds at most ratio bytes for each byte of a message: 0 for none,
// 1 for as much again, up to 7. Packet headers come on top.
func MaxRedundancy(ratio float64) Redundancy {
	return Redundancy{fec.Policy{Ratio: ratio, Capped: true}}
}

// FixedRedundancy adds ratio bytes for each byte of a message whatever the path does, rounded up to
// whole copies or shards.
func FixedRedundancy(ratio float64) Redundancy {
	return Redundancy{fec.Policy{Ratio: ratio, Pinned: true}}
}
