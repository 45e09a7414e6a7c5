package exchange

import (
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

const (
	// repeatable is how much input or log a packet repeats until it is acknowledged. More is sent once, reliably.
	repeatable = 400
	// batchBytes and BatchTurns bound one reliable batch of the log.
	batchBytes, BatchTurns = 32 << 10, 1024
)

// An Outflow is how much of a sequence of turns a peer has.
type Outflow struct {
	Acked wire.TurnNo
	// The last reliable batch, which need not be repeated.
	reliableFrom, reliableTo wire.TurnNo
}

// Next returns the first turn that the peer neither has nor is sure to get.
func (f *Outflow) Next() wire.TurnNo { return max(f.Acked, f.reliableTo) }

// Batch returns what to send of the log up to end, and on which channel.
func (f *Outflow) Batch(log *history.Log, end wire.TurnNo) (wire.Span, wire.Channel) {
	s := log.Between(f.Next(), min(end, f.Next()+BatchTurns))
	size := 0
	for i, t := range s.Turns {
		if size += 1 + wire.Weight(t.Parts); size > batchBytes {
			s.Turns = s.Turns[:i+1]
			break
		}
	}
	switch {
	case size <= repeatable:
		return s, wire.ChannelTick
	case f.reliableTo > 0 && f.Acked < f.reliableFrom:
		return wire.Span{}, wire.ChannelTick // two batches are on their way already
	}
	f.reliableFrom, f.reliableTo = s.From, s.End()
	return s, wire.ChannelControl
}
