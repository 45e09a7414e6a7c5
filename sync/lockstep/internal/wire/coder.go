package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/muster/muster/transport"
)

// A coder writes or reads a message. Each message has one walk method that serves both, so the two
// cannot disagree. Numbers are varints. After a failed read every further read yields zero.
type coder struct {
	buf     []byte // what is written so far, or what is left to read
	reading bool
	failed  bool
}

func Encode(dst []byte, w Message) []byte {
	c := coder{buf: dst}
	w.walk(&c)
	return c.buf
}

// Decode fills w, which keeps no reference to data, and reports whether data was exactly one w.
func Decode(data []byte, w Message) bool {
	c := coder{buf: data, reading: true}
	w.walk(&c)
	return !c.failed && len(c.buf) == 0
}

// require refuses the message being read unless ok holds.
func (c *coder) require(ok bool) {
	if !ok && c.reading {
		c.failed, c.buf = true, nil
	}
}

// number visits a value from 0 to limit. Like every visit, it only reads *p while writing.
func number[T ~uint8 | ~int | ~int64 | ~uint64](c *coder, p *T, limit T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*p))
		return
	}
	v, size := binary.Uvarint(c.buf)
	if c.require(size > 0 && v <= uint64(limit)); c.failed {
		*p = 0
		return
	}
	*p, c.buf = T(v), c.buf[size:]
}

// signed visits a value from -limit to limit.
func signed[T ~int | ~int64](c *coder, p *T, limit T) {
	zigzag := uint64(int64(*p)<<1 ^ int64(*p)>>63)
	number(c, &zigzag, 2*uint64(limit))
	if c.reading {
		*p = T(int64(zigzag>>1) ^ -int64(zigzag&1))
	}
}

// list visits a slice of at most limit elements, each of which takes at least a byte.
func list[T any](c *coder, s *[]T, limit int, each func(*T, *coder)) {
	size := len(*s)
	number(c, &size, min(limit, len(c.buf)))
	for i := 0; i < size && !c.failed; i++ {
		if c.reading {
			var zero T
			*s = append(*s, zero)
		}
		each(&(*s)[i], c)
	}
}

// optional visits a pointer that may be nil.
func optional[T any](c *coder, p **T, each func(*T, *coder)) {
	present := *p != nil
	c.flags(&present)
	if present && c.reading {
		*p = new(T)
	}
	if present {
		each(*p, c)
	}
}

// flags visits some booleans as one number, the first in its lowest bit.
func (c *coder) flags(flags ...*bool) {
	var v uint64
	for i, f := range flags {
		if *f {
			v |= 1 << i
		}
	}
	number(c, &v, 1<<len(flags)-1)
	for i, f := range flags {
		if c.reading {
			*f = v>>i&1 == 1
		}
	}
}

// fixed visits the low size bytes of a value that a varint would not shorten, such as a hash.
func (c *coder) fixed(p *uint64, size int) {
	var b [8]byte
	if !c.reading {
		binary.LittleEndian.PutUint64(b[:], *p)
		c.buf = append(c.buf, b[:size]...)
		return
	}
	copy(b[:], c.take(size))
	*p = binary.LittleEndian.Uint64(b[:])
}

func (c *coder) hash(p *uint64)         { c.fixed(p, 8) }
func (c *coder) serial(p *uint64)       { number(c, p, 1<<56) }
func (c *coder) turnNo(p *TurnNo)       { number(c, p, MaxTurn) }
func (c *coder) seat(p *transport.Seat) { number(c, p, ServerSeat) }
func (c *coder) seats(p *Seats)         { number(c, p, PlayerSeats|Only(ServerSeat)) }

func (c *coder) bytes(p *[]byte, limit int) {
	size := len(*p)
	number(c, &size, limit)
	c.raw(p, size)
}

// raw visits bytes whose size is already known.
func (c *coder) raw(p *[]byte, size int) {
	if !c.reading {
		c.buf = append(c.buf, *p...)
	} else if size > 0 {
		*p = bytes.Clone(c.take(size))
	}
}

func (c *coder) text(p *string, limit int) {
	b := []byte(*p)
	if c.bytes(&b, limit); c.reading {
		*p = string(b)
	}
}

func (c *coder) take(size int) []byte {
	if c.require(size <= len(c.buf)); c.failed {
		return nil
	}
	b := c.buf[:size]
	c.buf = c.buf[size:]
	return b
}
