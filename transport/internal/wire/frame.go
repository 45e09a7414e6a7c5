package wire

import (
	"encoding/binary"
	"errors"
	"time"
)

// Frames, by their first byte. R marks a reliable message. E means that the data runs to the end of the
// packet, and that length is left out. Fields without a size are unsigned varints.
//
//	1lllllll  next      l bytes: the whole message after the previous frame's, on the same channel
//	01REcccc  whole     [channel-15 if c is 15], seq, length, data
//	0011pppp  ack       p:8, delay:16            packet p and the 32 before it arrived
//	0010pppp  ack       p:8, delay:16, n:8, n bytes of bitfield
//	000100RE  fragment  channel, seq, total, offset, length, data
//	000101RE  parity    channel, seq, total, offset, shards-1:4, padding:4, index:8, length, data
//	00001Sss  stamp     s:16                     follows an ack: when packet p arrived, in 18 bits
//	00000101  mix       channel, seq, members:8, salt:8, length, data
//	00000100  rebuilt   channel, seq
//	00000011  goodbye   code:8, reason to the end of the packet
//	00000010  ack       p, delay:16, n:8, n bytes of bitfield
//	00000001  ping      the rest of the packet is padding
//
//	seq = 0, the low 15 bits | 1, all 63 bits
const (
	typePing     = 0x01
	typeLongAck  = 0x02
	typeGoodbye  = 0x03
	typeRebuilt  = 0x04
	typeMix      = 0x05
	typeStamp    = 0x08
	typeFragment = 0x10
	typeParity   = 0x14
	typeAckBits  = 0x20
	typeAckAll   = 0x30
	typeWhole    = 0x40
	typeNext     = 0x80

	wholeReliable, wholeToEnd = 0x20, 0x10
	partReliable, partToEnd   = 0x02, 0x01
	stampSparing              = 0x04

	channelEscape        = 15
	maxNext              = 127
	seqBits              = 15
	ackBits              = 12
	delayUnit            = 4 * time.Microsecond
	stampUnit, stampBits = 32 * time.Microsecond, 18

	// maxField bounds sizes and offsets, so that their sums fit an int on every platform.
	maxField = 1 << 28
	// maxNumber bounds full sequence and packet numbers, so that their sums cannot overflow.
	maxNumber = 1 << 60
)

const (
	// AckAllSpan is how many packets before the largest an ack without a bitfield vouches for.
	AckAllSpan = 32
	// MaxAckBytes bounds an ack's bitfield.
	MaxAckBytes = 128
	// UnknownDelay stands for every ack delay too long to encode.
	UnknownDelay = 0xFFFF * delayUnit
	// MaxShards is the most data shards that one parity frame covers.
	MaxShards = 16
	// MaxDataOverhead is the most that a data frame adds to its data.
	MaxDataOverhead = 1 + 2 + 8 + 4 + 4 + 2 + 2
)

// ErrMalformed reports frames that no sender could have built.
var ErrMalformed = errors.New("malformed frame")

// A Seq numbers a channel's messages from zero. Reliable and unreliable ones count apart.
type Seq int64

// Near completes a number that was sent short, given one near it.
func (s Seq) Near(near Seq) Seq { return nearest(int64(s), seqBits, near) }

// A Kind tells frames apart.
type Kind uint8

// The kinds of frame.
const (
	KindPing Kind = iota
	KindAck
	KindData
	KindGoodbye
	KindMix
	KindRebuilt
)

// An Ack tells which packets arrived.
type Ack struct {
	Largest PacketNumber
	Long    bool          // Largest is sent whole; otherwise see Resolve
	Delay   time.Duration // since Largest arrived
	Bits    []byte        // bit i%8 of byte i/8 is packet Largest-1-i; empty means AckAllSpan ones

	// Only a stamped ack has the rest.
	Stamped bool
	Arrival time.Duration // of Largest, on the clock of the ack's sender; see ArrivalNear
	Sparing bool          // the ack's sender has no room for quick acks
}

// ArrivalNear completes a parsed Arrival, given a time within four seconds of it.
func (a *Ack) ArrivalNear(near time.Duration) time.Duration {
	const span = stampUnit << stampBits
	return near + ((a.Arrival-near)%span+span+span/2)%span - span/2
}

// Resolve completes a parsed Largest, given the largest that the peer acknowledged before.
func (a *Ack) Resolve(previous PacketNumber) {
	if !a.Long {
		a.Largest = previous + (a.Largest-previous)&(1<<ackBits-1)
	}
}

// Span is how many packets before Largest the ack speaks of.
func (a *Ack) Span() PacketNumber {
	if len(a.Bits) == 0 {
		return AckAllSpan
	}
	return PacketNumber(8 * len(a.Bits))
}

// Has reports whether n, from Largest-Span to Largest, arrived.
func (a *Ack) Has(n PacketNumber) bool {
	i := a.Largest - 1 - n
	return i < 0 || len(a.Bits) == 0 || a.Bits[i/8]>>(i%8)&1 != 0
}

// Data is a whole message, a fragment of one, or parity over a block of one.
type Data struct {
	Channel  int
	Reliable bool
	Seq      Seq
	LongSeq  bool // Seq is sent whole; otherwise see Resolve
	Total    int  // the message's size
	Offset   int  // of the fragment or block
	Bytes    []byte

	// Parity only. The block is Span bytes, cut into Shards shards of len(Bytes), the last padded with zeros.
	Shards, Span int
	Index        int // Shards or more
}

// Resolve returns the parsed sequence number in full, given one near it.
func (d *Data) Resolve(near Seq) Seq {
	if d.LongSeq {
		return d.Seq
	}
	return d.Seq.Near(near)
}

// A Mix is a weighted sum of reliable messages. Bit i of Members stands for message Last-i.
type Mix struct {
	Channel       int
	Last          Seq // see Seq.Near
	Members, Salt uint8
	Bytes         []byte
}

// Rebuilt says that a reliable message was rebuilt from mixes.
type Rebuilt struct {
	Channel int
	Seq     Seq // see Seq.Near
}

// A Frame is one parsed frame. Its slices point into the packet.
type Frame struct {
	Kind    Kind
	Ack     Ack
	Data    Data
	Mix     Mix
	Rebuilt Rebuilt
	Code    uint8 // of a goodbye
	Reason  []byte
}

// A Parser reads the frames of one packet.
type Parser struct {
	Frame
	r        reader
	canChain bool
}

// Reset starts on a decrypted packet.
func (p *Parser) Reset(frames []byte) { p.r, p.canChain = reader{rest: frames}, false }

// Err reports whether Next stopped at a malformed frame.
func (p *Parser) Err() error {
	if p.r.failed {
		return ErrMalformed
	}
	return nil
}

// Done reports whether the packet has no more frames.
func (p *Parser) Done() bool { return len(p.r.rest) == 0 }

// Next reads one frame into p.Frame, and reports whether there was a valid one.
func (p *Parser) Next() bool {
	r := &p.r
	if len(r.rest) == 0 {
		return false
	}
	t, chained := r.byte(), p.canChain
	p.canChain = t >= typeWhole
	switch {
	case t >= typeNext:
		r.require(chained)
		p.Data.Seq++
		p.Data.Bytes = r.bytes(int(t & maxNext))
		p.Data.Total = len(p.Data.Bytes)
	case t >= typeWhole:
		p.whole(t)
	case t >= typeAckBits || t == typeLongAck:
		p.ack(t)
	case t&^7 == typeFragment:
		p.part(t)
	case t == typeMix:
		p.Kind, p.Mix = KindMix, Mix{Channel: r.field(), Last: r.shortSeq(), Members: r.byte(), Salt: r.byte(), Bytes: r.data(false)}
	case t == typeRebuilt:
		p.Kind, p.Rebuilt = KindRebuilt, Rebuilt{r.field(), r.shortSeq()}
	case t == typeGoodbye:
		p.Kind, p.Code = KindGoodbye, r.byte()
		p.Reason = r.bytes(len(r.rest))
	case t == typePing:
		p.Kind, r.rest = KindPing, nil
	default:
		r.require(false)
	}
	return !r.failed
}

func (p *Parser) whole(t byte) {
	r, d := &p.r, &p.Data
	p.Kind, *d = KindData, Data{Channel: int(t & channelEscape), Reliable: t&wholeReliable != 0}
	if d.Channel == channelEscape {
		d.Channel += r.field()
	}
	d.Seq, d.LongSeq = r.seq()
	d.Bytes = r.data(t&wholeToEnd != 0)
	d.Total = len(d.Bytes)
}

func (p *Parser) part(t byte) {
	r, d := &p.r, &p.Data
	p.Kind, *d = KindData, Data{Channel: r.field(), Reliable: t&partReliable != 0}
	d.Seq, d.LongSeq = r.seq()
	d.Total, d.Offset = r.field(), r.field()
	if t&typeParity != typeParity {
		d.Bytes = r.data(t&partToEnd != 0)
		r.require(len(d.Bytes) > 0 && d.Offset+len(d.Bytes) <= d.Total)
		return
	}
	shape := int(r.byte())
	d.Shards, d.Index = shape>>4+1, int(r.byte())
	d.Bytes = r.data(t&partToEnd != 0)
	padding := shape & 15
	d.Span = d.Shards*len(d.Bytes) - padding
	r.require(padding < min(d.Shards, len(d.Bytes)) && d.Index >= d.Shards && d.Offset+d.Span <= d.Total)
}

func (p *Parser) ack(t byte) {
	r, a := &p.r, &p.Ack
	p.Kind, *a = KindAck, Ack{Long: t == typeLongAck}
	if a.Long {
		a.Largest = PacketNumber(r.varint(maxNumber))
	} else {
		a.Largest = PacketNumber(t&15)<<8 | PacketNumber(r.byte())
	}
	a.Delay = time.Duration(int(r.byte())<<8|int(r.byte())) * delayUnit
	if t < typeAckAll {
		a.Bits = r.bytes(int(r.byte()))
		r.require(len(a.Bits) <= MaxAckBytes)
	}
	if a.Stamped = len(r.rest) > 0 && r.rest[0]&^7 == typeStamp; a.Stamped {
		t = r.byte()
		a.Sparing, a.Arrival = t&stampSparing != 0, time.Duration(int(t&3)<<16|int(r.byte())<<8|int(r.byte()))*stampUnit
	}
}

// A reader yields zeros once it has failed, so callers check once at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(ok bool) {
	if !ok {
		r.rest, r.failed = nil, true
	}
}

func (r *reader) bytes(n int) (b []byte) {
	if r.require(n <= len(r.rest)); !r.failed {
		b, r.rest = r.rest[:n], r.rest[n:]
	}
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (r *reader) varint(limit uint64) int64 {
	v, n := binary.Uvarint(r.rest)
	if r.require(n > 0 && v <= limit); r.failed {
		return 0
	}
	r.rest = r.rest[n:]
	return int64(v)
}

func (r *reader) field() int { return int(r.varint(maxField)) }

func (r *reader) data(toEnd bool) []byte {
	if toEnd {
		return r.bytes(len(r.rest))
	}
	return r.bytes(r.field())
}

func (r *reader) seq() (s Seq, long bool) {
	first := r.byte()
	s, long = Seq(first&0x7F), first&0x80 != 0
	more := 1
	if long {
		more = 7
	}
	for _, b := range r.bytes(more) {
		s = s<<8 | Seq(b)
	}
	r.require(s <= maxNumber)
	return s, long
}

func (r *reader) shortSeq() Seq {
	s, long := r.seq()
	r.require(!long)
	return s
}
