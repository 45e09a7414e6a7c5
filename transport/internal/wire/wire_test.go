package wire

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"testing"
	"time"
)

func build(frames []Frame) []byte {
	var b Builder
	b.Reset(1 << 16)
	for _, f := range frames {
		switch f.Kind {
		case KindAck:
			b.Ack(&f.Ack)
		case KindData:
			b.Data(&f.Data)
		case KindMix:
			b.Mix(&f.Mix)
		case KindRebuilt:
			b.Rebuilt(f.Rebuilt)
		case KindGoodbye:
			b.Goodbye(f.Code, string(f.Reason))
		case KindPing:
			b.Ping(0)
		}
	}
	return b.Finish()
}

// parse returns frames in a form that can be compared.
func parse(b []byte) (frames []Frame, err error) {
	var p Parser
	for p.Reset(b); p.Next(); {
		f := Frame{Kind: p.Kind}
		switch p.Kind {
		case KindAck:
			f.Ack = p.Ack
			f.Ack.Bits = append([]byte(nil), p.Ack.Bits...)
		case KindData:
			f.Data = p.Data
			f.Data.Bytes = append([]byte(nil), p.Data.Bytes...)
		case KindMix:
			f.Mix = p.Mix
			f.Mix.Bytes = append([]byte(nil), p.Mix.Bytes...)
		case KindRebuilt:
			f.Rebuilt = p.Rebuilt
		case KindGoodbye:
			f.Code, f.Reason = p.Code, append([]byte(nil), p.Reason...)
		case KindPing:
		}
		frames = append(frames, f)
	}
	return frames, p.Err()
}

var sample = []Frame{
	{Kind: KindAck, Ack: Ack{Largest: 0x123, Delay: 4 * time.Millisecond}},
	{Kind: KindAck, Ack: Ack{Largest: 7, Bits: []byte{0xFD, 1}, Stamped: true, Arrival: 8 * time.Second, Sparing: true}},
	{Kind: KindRebuilt, Rebuilt: Rebuilt{Channel: 2, Seq: 300}},
	{Kind: KindMix, Mix: Mix{Channel: 2, Last: 4, Members: 0b101, Salt: 1, Bytes: []byte("mix")}},
	{Kind: KindAck, Ack: Ack{Largest: 1 << 40, Long: true, Delay: UnknownDelay, Bits: []byte{3}}},
	{Kind: KindData, Data: Data{Channel: 2, Reliable: true, Seq: 5, Total: 2, Bytes: []byte("go")}},
	{Kind: KindData, Data: Data{Channel: 2, Reliable: true, Seq: 6, Total: 0}},
	{Kind: KindData, Data: Data{Channel: 300, Seq: 1 << 33, LongSeq: true, Total: 1, Bytes: []byte("x")}},
	{Kind: KindData, Data: Data{Channel: 1, Reliable: true, Seq: 9, Total: 5000, Offset: 4000, Bytes: []byte("part")}},
	{Kind: KindData, Data: Data{Channel: 1, Seq: 9, Total: 11, Bytes: []byte("prty"), Shards: 3, Span: 11, Index: 4}},
}

// samplePacket is version 2 on the wire. If it has to change, so does keyLabel.
const samplePacket = "e803f4b7ba7e96677890ca47b62625f6ab7de16fd233b3ff052e4d83350dd01b128e150638ba86b2bf267636546ad64a2bed" +
	"45f8541f339f0afb31eb961c6c9fb11cc9c67b9ddd2eeee8a98fb61d8d752855aee56ae595edef5c9b788d693bcbb860bc76586f"

func TestSamplePacketStillOpens(t *testing.T) {
	h := Header{Number: 1<<epochBits + 3, Quick: true}
	if got := hex.EncodeToString(NewCipher([32]byte{1}).Seal(nil, h, build(sample))); got != samplePacket {
		t.Errorf("the sample is now sealed as %s", got)
	}
	packet, _ := hex.DecodeString(samplePacket)
	parsed, _ := ParseHeader(packet, 1<<epochBits-9)
	plain, _ := NewCipher([32]byte{1}).Open(nil, parsed, packet)
	if got, err := parse(plain); parsed != h || err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %+v, %v", parsed, got, err)
	}
}

func TestAnyChangedBitIsRefused(t *testing.T) {
	c := NewCipher([32]byte{1})
	packet := c.Seal(nil, Header{Number: 70}, []byte("frames"))
	for i := range 8 * len(packet) {
		bad := bytes.Clone(packet)
		bad[i/8] ^= 1 << (i % 8)
		if h, ok := ParseHeader(bad, 70); ok {
			if _, ok := c.Open(nil, h, bad); ok {
				t.Errorf("bit %d went unnoticed", i)
			}
		}
	}
}

func TestNumbersSurviveEveryWrap(t *testing.T) {
	c := NewCipher([32]byte{})
	for _, wrap := range []PacketNumber{1 << shortBits, 1 << ackBits, 1 << seqBits, 1 << epochBits, 1 << 32, 1 << longBits} {
		for n := wrap - 2; n < wrap+2; n++ {
			for _, off := range []PacketNumber{-ShortReach, -1, 0, 1, ShortReach} {
				for _, h := range []Header{{Number: n}, {Number: n, Long: true}} {
					packet := c.Seal(nil, h, nil)
					got, _ := ParseHeader(packet, n+off)
					if _, ok := c.Open(nil, got, packet); got != h || !ok {
						t.Errorf("header %+v came back as %+v", h, got)
					}
				}
				f, _ := parse(build([]Frame{{Kind: KindAck, Ack: Ack{Largest: n}}, {Kind: KindData, Data: Data{Seq: Seq(n)}}}))
				if f[0].Ack.Resolve(n - max(off, 0)); f[0].Ack.Largest != n || f[1].Data.Resolve(Seq(n+off)) != Seq(n) {
					t.Errorf("%d came back as %+v", n, f)
				}
			}
		}
	}
}

func TestArrivalSurvivesItsWrap(t *testing.T) {
	for _, at := range []time.Duration{0, stampUnit<<stampBits - stampUnit, stampUnit << stampBits, 100 * time.Hour} {
		f, _ := parse(build([]Frame{{Kind: KindAck, Ack: Ack{Stamped: true, Arrival: at}}}))
		for _, off := range []time.Duration{-4 * time.Second, 0, 4 * time.Second} {
			if got := f[0].Ack.ArrivalNear(at + off); got != at {
				t.Errorf("%v came back as %v", at, got)
			}
		}
	}
}

func TestOneInputWithItsAckCostsNineBytesAndTheTag(t *testing.T) {
	frames := build([]Frame{{Kind: KindAck}, {Kind: KindData, Data: Data{Channel: 3, Total: 10, Bytes: make([]byte, 10)}}})
	if got := len(NewCipher([32]byte{}).Seal(nil, Header{}, frames)); got != 10+9+TagSize {
		t.Errorf("the packet has %d bytes", got)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(build(sample))
	f.Add(build([]Frame{{Kind: KindGoodbye, Code: 1, Reason: []byte("bye")}}))
	f.Add([]byte{typeNext, typePing})
	f.Fuzz(func(t *testing.T, b []byte) {
		frames, _ := parse(b)
		var builder Builder
		builder.Reset(1 << 16)
		for i := range frames {
			d := &frames[i].Data
			if frames[i].Kind != KindData {
				continue
			}
			if d.Offset < 0 || d.Offset+max(d.Span, len(d.Bytes)) > d.Total {
				t.Fatalf("%+v lies outside its message", d)
			}
			want := builder.Len() + builder.Overhead(d) + len(d.Bytes)
			if builder.Data(d); builder.Len() != want {
				t.Fatalf("%+v ends at %d, not %d", d, builder.Len(), want)
			}
		}
		again, err := parse(build(frames))
		if err != nil || len(again) != len(frames) {
			t.Fatalf("%+v came back as %+v, %v", frames, again, err)
		}
		for i := range frames {
			// A short number may follow a long one in the chained form, so only the low bits must agree.
			for _, d := range []*Data{&frames[i].Data, &again[i].Data} {
				d.Seq, d.LongSeq = d.Seq&(1<<seqBits-1), false
			}
		}
		if !reflect.DeepEqual(again, frames) {
			t.Fatalf("%+v came back as %+v", frames, again)
		}
	})
}

func FuzzHeader(f *testing.F) {
	f.Add(make([]byte, 30), uint32(0))
	f.Add(NewCipher([32]byte{}).Seal(nil, Header{Number: 9, Long: true}, nil), uint32(5))
	f.Fuzz(func(t *testing.T, b []byte, expected uint32) {
		if h, ok := ParseHeader(b, PacketNumber(expected)); ok && !bytes.HasPrefix(b, h.append(nil)) {
			t.Fatalf("%x was read as %+v", b, h)
		}
	})
}

func FuzzControl(f *testing.F) {
	f.Add(Control{Verb: Open, Channel: 1, Limit: 1 << 16, Name: []byte("chat")}.Append(nil))
	f.Add(Control{Verb: Want, Channel: 200, Limit: 5, Backlog: 1 << 40}.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, err := ParseControl(b); err == nil {
			if again, err := ParseControl(c.Append(nil)); err != nil || !reflect.DeepEqual(again, c) {
				t.Fatalf("%+v came back as %+v, %v", c, again, err)
			}
		}
	})
}
