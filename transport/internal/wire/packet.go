// Package wire encodes the data packets of an established link. It knows bytes and keys, and nothing
// of time, queues or paths. docs/protocol/link.md gives the rules that go with the layout.
//
//	packet = header, AES-256-GCM(frames), 16-byte tag; the header is the associated data
//	header = 111 0 Q ppp, 1 byte     the low 11 bits of the packet number
//	       | 111 1 Q ppp, 4 bytes    the low 35 bits
//
// Q asks for a quick acknowledgement. Frames are laid out in frame.go.
package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
)

// A PacketNumber counts the packets of one direction from zero. It is never reused.
type PacketNumber int64

const (
	// TagSize is what encryption adds to a packet.
	TagSize = 16
	// MaxHeader is the size of the long header.
	MaxHeader = 5
	// ShortReach is how far past the largest acknowledged packet the short header may be used. It is a
	// quarter of the header's range, which leaves room for packets that arrive late.
	ShortReach = 1 << (shortBits - 2)

	marker    = 0xE0
	longFlag  = 0x10
	quickFlag = 0x08
	shortBits = 11
	longBits  = 35

	// keyLabel carries the format's version: another version derives other keys.
	keyLabel = "muster link 2"
	// epochBits makes one key serve 2^24 packets, well inside the limits of AES-GCM.
	epochBits = 24
)

// IsPacket reports whether b starts like a link's data packet.
func IsPacket(b []byte) bool { return len(b) > 0 && b[0]&marker == marker }

// A Header is the part of a packet that is not encrypted.
type Header struct {
	Number PacketNumber
	Long   bool
	Quick  bool
}

// Size is the header's encoded length.
func (h Header) Size() int {
	if h.Long {
		return MaxHeader
	}
	return 2
}

func (h Header) append(dst []byte) []byte {
	first := byte(marker)
	if h.Quick {
		first |= quickFlag
	}
	if h.Long {
		return binary.BigEndian.AppendUint32(append(dst, first|longFlag|byte(h.Number>>32&7)), uint32(h.Number))
	}
	return append(dst, first|byte(h.Number>>8&7), byte(h.Number))
}

// ParseHeader reads a header, taking the packet number nearest to expected.
func ParseHeader(packet []byte, expected PacketNumber) (h Header, ok bool) {
	if !IsPacket(packet) {
		return h, false
	}
	h.Long, h.Quick = packet[0]&longFlag != 0, packet[0]&quickFlag != 0
	if len(packet) < h.Size()+TagSize {
		return h, false
	}
	high := int64(packet[0] & 7)
	if h.Long {
		h.Number = nearest(high<<32|int64(binary.BigEndian.Uint32(packet[1:])), longBits, expected)
	} else {
		h.Number = nearest(high<<8|int64(packet[1]), shortBits, expected)
	}
	return h, h.Number >= 0
}

// nearest returns the number closest to near that ends in the given low bits.
func nearest[N ~int64](low int64, bits uint, near N) N {
	return near + N((low-int64(near))<<(64-bits)>>(64-bits))
}

// A Cipher protects the packets of one direction.
type Cipher struct {
	secret [32]byte
	epoch  int64
	aead   cipher.AEAD
	nonce  [12]byte // a field, because a local would escape to the heap
}

// NewCipher returns a Cipher for a secret that the handshake made for this direction alone.
func NewCipher(secret [32]byte) *Cipher {
	c := &Cipher{secret: secret}
	c.aead = c.derive(0)
	return c
}

func (c *Cipher) derive(epoch int64) cipher.AEAD {
	mac := hmac.New(sha256.New, c.secret[:])
	mac.Write(binary.BigEndian.AppendUint64([]byte(keyLabel), uint64(epoch)))
	block, err := aes.NewCipher(mac.Sum(nil))
	if err != nil {
		panic(err) // the key's length is fixed
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err)
	}
	return aead
}

func (c *Cipher) prepare(n PacketNumber) (aead cipher.AEAD, epoch int64) {
	binary.BigEndian.PutUint64(c.nonce[4:], uint64(n))
	if epoch = int64(n >> epochBits); epoch != c.epoch {
		return c.derive(epoch), epoch
	}
	return c.aead, epoch
}

// Seal appends a whole packet to dst, which must not overlap frames.
func (c *Cipher) Seal(dst []byte, h Header, frames []byte) []byte {
	c.aead, c.epoch = c.prepare(h.Number)
	start := len(dst)
	dst = h.append(dst)
	return c.aead.Seal(dst, c.nonce[:], frames, dst[start:])
}

// Open appends a packet's frames to dst. It leaves packet as it was.
func (c *Cipher) Open(dst []byte, h Header, packet []byte) (frames []byte, ok bool) {
	aead, epoch := c.prepare(h.Number)
	frames, err := aead.Open(dst, c.nonce[:], packet[h.Size():], packet[:h.Size()])
	if err != nil {
		return nil, false
	}
	if epoch > c.epoch {
		c.aead, c.epoch = aead, epoch
	}
	return frames, true
}
