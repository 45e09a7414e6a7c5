package share

import (
	"bytes"
	"encoding/binary"

	"github.com/muster/muster/app/share/internal/pipe"
)

// A frame is one message on the stream or datagram channels. Integers are big-endian.
//
//	kind(1) id(4), and then for
//	open          share(4) port(2)
//	data          sequence(uvarint) bytes
//	end, abort    sequence(uvarint)
//	credit        limit(uvarint) delivered(uvarint); resume is the same
//	reset         reason(uvarint)
//	datagram      share(4) port(2) bytes
//	announcement  share(4) port(2) bytes; id is the IPv4 address it was sent to, and port is that address's
//
// The guest chooses the id of a connection or flow. Two members can be each other's guests, so the top
// bit of kind says that the sender is the guest.
type frame struct {
	kind      kind
	fromGuest bool
	id        uint32
	share     uint32
	port      uint16
	number    uint64 // the sequence, limit or reason
	delivered uint64
	data      []byte
}

type kind uint8

const (
	kindOpen kind = iota + 1
	kindDatagram
	kindAnnouncement
	kindData
	kindEnd   // no more data this way
	kindAbort // the connection broke, after the data before it
	kindCredit
	kindReset  // drop the connection now
	kindResume // a credit after an outage: send again whatever it does not count

	guestBit = 0x80
	// maxHeader is the longest frame without its bytes.
	maxHeader = 5 + 2*binary.MaxVarintLen64
)

// The reasons for a reset.
const (
	reasonClosed = iota
	reasonNotRunning
	reasonFull
)

func (k kind) addressed() bool { return k <= kindAnnouncement }

func (k kind) credits() bool { return k == kindCredit || k == kindResume }

// pieceFrame and frame.piece rely on data, end and abort being in the same order in both packages.
func pieceFrame(p pipe.Piece) frame {
	return frame{kind: kindData + kind(p.Kind), number: p.Sequence, data: p.Data}
}

func (f frame) piece() pipe.Piece {
	return pipe.Piece{Kind: pipe.Kind(f.kind - kindData), Sequence: f.number, Data: bytes.Clone(f.data)}
}

func (f frame) appendTo(b []byte) []byte {
	first := byte(f.kind)
	if f.fromGuest {
		first |= guestBit
	}
	b = binary.BigEndian.AppendUint32(append(b, first), f.id)
	if f.kind.addressed() {
		b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(b, f.share), f.port)
	} else {
		b = binary.AppendUvarint(b, f.number)
	}
	if f.kind.credits() {
		b = binary.AppendUvarint(b, f.delivered)
	}
	return append(b, f.data...)
}

// parseFrame returns a frame whose data is part of b.
func parseFrame(b []byte) (f frame, ok bool) {
	if len(b) < 6 {
		return f, false
	}
	f.kind, f.fromGuest, f.id = kind(b[0]&^guestBit), b[0]&guestBit != 0, binary.BigEndian.Uint32(b[1:])
	switch {
	case f.kind < kindOpen || f.kind > kindResume:
		return f, false
	case !f.kind.addressed():
		var n int
		f.number, n = binary.Uvarint(b[5:])
		if f.data = b[5+max(n, 0):]; n > 0 && f.kind.credits() {
			f.delivered, n = binary.Uvarint(f.data)
			f.data = f.data[max(n, 0):]
		}
		return f, n > 0
	case len(b) < 11:
		return f, false
	}
	f.share, f.port, f.data = binary.BigEndian.Uint32(b[5:]), binary.BigEndian.Uint16(b[9:]), b[11:]
	return f, true
}
