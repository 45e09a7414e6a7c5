package wire

import (
	"encoding/binary"
	"math/bits"
)

// A Builder packs frames into one packet. The caller checks that each fits.
type Builder struct {
	buf   []byte
	limit int

	// The last frame, if it has a length that Finish can leave out.
	typeAt, lengthAt, dataAt int
	toEnd                    byte

	chain Data // the last frame, if it was a whole message; Channel is -1 otherwise
}

// Reset starts a packet with room for limit bytes of frames.
func (b *Builder) Reset(limit int) {
	b.buf, b.limit = b.buf[:0], limit
	b.begin()
}

func (b *Builder) begin() { b.typeAt, b.toEnd, b.chain.Channel = len(b.buf), 0, -1 }

// Len is the size of the frames so far.
func (b *Builder) Len() int { return len(b.buf) }

// Room is how many more bytes fit.
func (b *Builder) Room() int { return b.limit - len(b.buf) }

// Ack adds an ack.
func (b *Builder) Ack(a *Ack) {
	b.begin()
	high := byte(a.Largest >> 8 & 15)
	switch {
	case a.Long:
		b.buf = binary.AppendUvarint(append(b.buf, typeLongAck), uint64(a.Largest))
	case len(a.Bits) > 0:
		b.buf = append(b.buf, typeAckBits|high, byte(a.Largest))
	default:
		b.buf = append(b.buf, typeAckAll|high, byte(a.Largest))
	}
	b.buf = binary.BigEndian.AppendUint16(b.buf, uint16(min(a.Delay, UnknownDelay)/delayUnit))
	if a.Long || len(a.Bits) > 0 {
		b.buf = append(append(b.buf, byte(len(a.Bits))), a.Bits...)
	}
	if a.Stamped {
		stamp := a.Arrival / stampUnit
		t := typeStamp | byte(stamp>>16&3)
		if a.Sparing {
			t |= stampSparing
		}
		b.buf = binary.BigEndian.AppendUint16(append(b.buf, t), uint16(stamp))
	}
}

// Size is the mix's encoded length.
func (m *Mix) Size() int {
	return 5 + varintSize(int64(m.Channel)) + varintSize(int64(len(m.Bytes))) + len(m.Bytes)
}

// Mix adds a mix.
func (b *Builder) Mix(m *Mix) {
	b.about(typeMix, m.Channel, m.Last)
	b.buf = append(b.buf, m.Members, m.Salt)
	b.varint(len(m.Bytes))
	b.buf = append(b.buf, m.Bytes...)
}

// Rebuilt adds a report of a rebuilt message.
func (b *Builder) Rebuilt(r Rebuilt) { b.about(typeRebuilt, r.Channel, r.Seq) }

// about begins a frame that names a message.
func (b *Builder) about(t byte, channel int, seq Seq) {
	b.begin()
	b.buf = append(b.buf, t)
	b.varint(channel)
	b.seq(&Data{Seq: seq})
}

// Ping adds a ping and padding after it. It must be the last frame.
func (b *Builder) Ping(padding int) {
	b.begin()
	b.buf = append(append(b.buf, typePing), make([]byte, padding)...)
}

// Goodbye adds a goodbye. It must be the last frame.
func (b *Builder) Goodbye(code uint8, reason string) {
	b.begin()
	b.buf = append(append(b.buf, typeGoodbye, code), reason...)
}

func (d *Data) isWhole() bool { return d.Shards == 0 && len(d.Bytes) == d.Total }

func (b *Builder) chains(d *Data) bool {
	c := &b.chain
	return c.Channel == d.Channel && c.Reliable == d.Reliable && c.Seq+1 == d.Seq && d.Total <= maxNext &&
		(c.LongSeq || !d.LongSeq)
}

// Overhead is what adding d now would cost beyond its bytes.
func (b *Builder) Overhead(d *Data) int {
	size := 1 + 2 + varintSize(int64(len(d.Bytes)))
	if d.LongSeq {
		size += 6
	}
	switch {
	case d.Shards > 0:
		size += 2
	case !d.isWhole():
	case b.chains(d):
		return 1
	case d.Channel >= channelEscape:
		return size + varintSize(int64(d.Channel-channelEscape))
	default:
		return size
	}
	return size + varintSize(int64(d.Channel)) + varintSize(int64(d.Total)) + varintSize(int64(d.Offset))
}

// Fits reports whether there is room for d.
func (b *Builder) Fits(d *Data) bool { return b.Overhead(d)+len(d.Bytes) <= b.Room() }

// Data adds d in its shortest form.
func (b *Builder) Data(d *Data) {
	if d.isWhole() && b.chains(d) {
		b.toEnd = 0
		b.chain.Seq++
		b.buf = append(append(b.buf, typeNext|byte(d.Total)), d.Bytes...)
		return
	}
	b.begin()
	if d.isWhole() {
		b.wholeHeader(d)
	} else {
		b.partHeader(d)
	}
	b.lengthAt = len(b.buf)
	b.varint(len(d.Bytes))
	b.dataAt = len(b.buf)
	b.buf = append(b.buf, d.Bytes...)
}

func (b *Builder) wholeHeader(d *Data) {
	t := typeWhole | byte(min(d.Channel, channelEscape))
	if d.Reliable {
		t |= wholeReliable
	}
	b.buf, b.toEnd = append(b.buf, t), wholeToEnd
	if d.Channel >= channelEscape {
		b.varint(d.Channel - channelEscape)
	}
	b.seq(d)
	b.chain = Data{Channel: d.Channel, Reliable: d.Reliable, Seq: d.Seq, LongSeq: d.LongSeq}
}

func (b *Builder) partHeader(d *Data) {
	t := byte(typeFragment)
	if d.Shards > 0 {
		t = typeParity
	}
	if d.Reliable {
		t |= partReliable
	}
	b.buf, b.toEnd = append(b.buf, t), partToEnd
	b.varint(d.Channel)
	b.seq(d)
	b.varint(d.Total)
	b.varint(d.Offset)
	if d.Shards > 0 {
		b.buf = append(b.buf, byte((d.Shards-1)<<4|(d.Shards*len(d.Bytes)-d.Span)), byte(d.Index))
	}
}

func (b *Builder) seq(d *Data) {
	if d.LongSeq {
		b.buf = binary.BigEndian.AppendUint64(b.buf, 1<<63|uint64(d.Seq))
	} else {
		b.buf = binary.BigEndian.AppendUint16(b.buf, uint16(d.Seq&(1<<seqBits-1)))
	}
}

func (b *Builder) varint(v int) { b.buf = binary.AppendUvarint(b.buf, uint64(v)) }

func varintSize(v int64) int { return (bits.Len64(uint64(v)|1) + 6) / 7 }

// Finish returns the frames, which are valid until Reset.
func (b *Builder) Finish() []byte {
	if b.toEnd != 0 {
		b.buf[b.typeAt] |= b.toEnd
		b.buf, b.toEnd = append(b.buf[:b.lengthAt], b.buf[b.dataAt:]...), 0
	}
	return b.buf
}
