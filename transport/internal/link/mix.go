package link

import (
	"slices"

	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/wire"
)

const (
	// unmixerLife is how many messages may pass without a mix before a channel gives up the memory for them.
	unmixerLife = 1024
	// A rebuilt message is reported with reportCopies acks. One that is not costs only a needless resend.
	maxReports, reportCopies = 12, 3
)

// mix adds a mix of a whole reliable message and the unacknowledged ones before it, and reports whether it did.
// Without any before it, a plain copy is shorter.
func (p *piece) mix() bool {
	o, l := p.out, p.out.link
	if p.size != p.message.size {
		return false
	}
	last := int(p.message.seq - (*o.unacked.At(0)).seq)
	m, size := fec.Mix{Last: int64(p.message.seq), Salt: uint8(p.sent + 16*p.resends)}, 0
	for i := range min(fec.MaxMixed, last+1) {
		// A much longer message would make the mix as long.
		if other := *o.unacked.At(last - i); other.buffer != nil && other.size <= min(p.size+p.size/4+16, l.maxFragment()) {
			m.Members, size = m.Members|1<<i, max(size, other.size)
		}
	}
	frame := wire.Mix{Channel: o.id, Last: p.message.seq, Members: m.Members, Salt: m.Salt, Bytes: l.parity[:fec.MixOverhead+size]}
	if m.Members == 1 || frame.Size() > l.builder.Room() {
		return false
	}
	clear(frame.Bytes)
	for i := range fec.MaxMixed {
		if m.Members>>i&1 != 0 {
			m.Add(frame.Bytes, i, (*o.unacked.At(last - i)).bytes)
		}
	}
	l.builder.Mix(&frame)
	// Its arrival proves nothing, so it counts towards no cut: the peer reports what it rebuilds.
	p.holders++
	p.lastIn, p.lastAt = l.history.Next(), l.now
	l.loads = append(l.loads, load{piece: p, serial: -1, shard: true})
	return true
}

// onRebuilt takes the peer's word that it has a message whose packet was lost.
func (o *outbox) onRebuilt(r *wire.Rebuilt) {
	if o.unacked.Len() == 0 {
		return
	}
	first := (*o.unacked.At(0)).seq
	if i := int(r.Seq.Near(first) - first); i >= 0 && i < o.unacked.Len() {
		if m := *o.unacked.At(i); m.whole != nil && m.whole.message == m && m.whole.size == m.size {
			m.whole.conclude(true)
		}
	}
}

// unmixing is an inbox's state while the peer sends mixes.
type unmixing struct {
	unmixer *fec.Unmixer
	mixedAt wire.Seq // the inbox's base when the last mix came
}

// A report is a rebuilt message that the peer should hear of.
type report struct {
	in     *inbox
	seq    wire.Seq
	copies int
}

func (in *inbox) onMix(m *wire.Mix) {
	if in.unmixer == nil {
		if in.mode > ReliableUnordered || !in.link.memory.reserveSpare(loose, fec.UnmixerSize) {
			return
		}
		in.unmixer = new(fec.Unmixer)
	}
	in.mixedAt = in.base
	mix := fec.Mix{Last: int64(m.Last.Near(in.base)), Members: m.Members, Salt: m.Salt}
	in.unmixer.Add(int64(in.base), mix, m.Bytes, func(seq int64) bool {
		i := int(seq - int64(in.base))
		return i >= in.slots.Len() || i >= 0 && !in.slots.At(i).complete
	})
	in.unmix()
}

// unmix delivers every message that can now be rebuilt.
func (in *inbox) unmix() {
	for l := in.link; in.unmixer != nil && l.err == nil; {
		seq, message, ok := in.unmixer.Next(int64(in.base), l.parity[:0])
		if !ok {
			if in.base > in.mixedAt+unmixerLife {
				in.dropUnmixer()
			}
			return
		}
		in.onReliable(&wire.Data{Reliable: true, Seq: wire.Seq(seq), LongSeq: true, Total: len(message), Bytes: message})
		if len(l.reports) == maxReports {
			l.reports = slices.Delete(l.reports, 0, 1)
		}
		l.reports = append(l.reports, report{in, wire.Seq(seq), reportCopies})
	}
}

func (in *inbox) dropUnmixer() {
	if in.unmixer != nil {
		in.unmixer = nil
		in.link.memory.release(loose, fec.UnmixerSize)
	}
}

// addReports follows an ack.
func (l *Link) addReports() {
	for i := range l.reports {
		if r := &l.reports[i]; !r.in.closed {
			l.builder.Rebuilt(wire.Rebuilt{Channel: r.in.id, Seq: r.seq})
		}
		l.reports[i].copies--
	}
	l.reports = slices.DeleteFunc(l.reports, func(r report) bool { return r.copies == 0 })
}
