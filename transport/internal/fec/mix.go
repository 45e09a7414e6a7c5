package fec

import (
	"encoding/binary"

	"github.com/klauspost/reedsolomon"
)

const (
	// MaxMixed is the most messages in one mix.
	MaxMixed = 8
	// MixOverhead is how much longer a mix is than its longest message.
	MixOverhead = 2
	// UnmixerSize bounds the bytes of an Unmixer.
	UnmixerSize = (keptMessages + keptMixes) * (maxMix + 2*reach)

	maxMix = 1200
	// reach is how far past the oldest missing message a mix is still of use.
	reach                   = 64
	keptMessages, keptMixes = 32, 12
)

// A Mix names a weighted sum of a few consecutive messages, each preceded by its length and padded with zeros.
// One mix stands in for any one of its messages, and n different mixes for any n. So it costs what a copy
// costs, and also covers the messages before whose own copies were lost.
type Mix struct {
	Last    int64 // the number of its newest message
	Members uint8 // bit i stands for message Last-i
	Salt    uint8 // tells mixes of the same messages apart
}

// weight is message Last-i's part in the sum. It is never zero, and looks random.
func (m Mix) weight(i int) byte {
	h := (uint32(uint8(m.Last))<<16 | uint32(m.Salt)<<8 | uint32(i)) * 0x9E3779B1
	h = (h ^ h>>15) * 0x85EBCA6B
	return byte(h>>16%255) + 1
}

// Add adds message Last-i to sum.
func (m Mix) Add(sum []byte, i int, message []byte) { addMessage(sum, m.weight(i), message) }

func addMessage(sum []byte, weight byte, message []byte) {
	sum[0] ^= multiply(weight, byte(len(message)>>8))
	sum[1] ^= multiply(weight, byte(len(message)))
	field.GalMulSliceXor(weight, message, sum[MixOverhead:][:len(message)])
}

// An Unmixer rebuilds the missing messages of one stream from mixes. It keeps the latest messages, and mixes
// that do not give a message yet. The zero value is ready for use.
type Unmixer struct {
	messages [keptMessages]struct {
		next  int64 // one more than its number
		size  int
		bytes [maxMix - MixOverhead]byte
	}
	// The rows are in reduced echelon form: each has a pivot of weight 1, which is in no other.
	rows [keptMixes]row
}

// A row is what is left of a mix once the known messages are taken out.
type row struct {
	size    int // of sum; zero if the row is free
	pivot   int
	weights [reach]byte // by a message's number modulo reach
	sum     [maxMix]byte
}

func (r *row) subtract(other *row) {
	if w := r.weights[other.pivot]; w != 0 {
		r.size = max(r.size, other.size)
		field.GalMulSliceXor(w, other.weights[:], r.weights[:])
		field.GalMulSliceXor(w, other.sum[:other.size], r.sum[:other.size])
	}
}

func (r *row) free() {
	clear(r.sum[:r.size])
	r.size, r.weights = 0, [reach]byte{}
}

// Learn takes a message that has arrived, or been rebuilt. oldest is the first that was missing until now.
func (u *Unmixer) Learn(oldest, number int64, message []byte) {
	fits := len(message) <= maxMix-MixOverhead
	if m := &u.messages[number%keptMessages]; fits && number >= m.next {
		m.next, m.size = number+1, copy(m.bytes[:], message)
	}
	if number >= oldest+reach {
		return
	}
	column := int(number % reach)
	for i := range u.rows {
		switch r := &u.rows[i]; {
		case r.weights[column] == 0:
		case MixOverhead+len(message) > r.size:
			r.free()
		default:
			addMessage(r.sum[:], r.weights[column], message)
			if r.weights[column] = 0; r.pivot == column {
				u.reduce(r)
			}
		}
	}
}

// Add takes a mix, or ignores it if it cannot help. oldest is the first message that is missing.
func (u *Unmixer) Add(oldest int64, m Mix, sum []byte, missing func(number int64) bool) {
	var r *row
	for i := range u.rows {
		if u.rows[i].size == 0 {
			r = &u.rows[i]
		}
	}
	if r == nil || m.Last < oldest || m.Last >= oldest+reach || len(sum) < MixOverhead || len(sum) > maxMix {
		return
	}
	r.size = copy(r.sum[:], sum)
	for i := range int(min(MaxMixed, m.Last+1)) {
		number := m.Last - int64(i)
		switch known := &u.messages[number%keptMessages]; {
		case m.Members>>i&1 == 0:
		case missing(number):
			r.weights[number%reach] = m.weight(i)
		case known.next == number+1 && MixOverhead+known.size <= r.size:
			m.Add(r.sum[:], i, known.bytes[:known.size])
		default:
			r.free()
			return
		}
	}
	for i := range u.rows {
		if other := &u.rows[i]; other != r && other.size > 0 {
			r.subtract(other)
		}
	}
	u.reduce(r)
}

// reduce gives a pivot to a row that has no part in the others' pivots, or frees it if it says nothing.
func (u *Unmixer) reduce(r *row) {
	for r.pivot = 0; r.weights[r.pivot] == 0; r.pivot++ {
		if r.pivot == reach-1 {
			r.free()
			return
		}
	}
	inverse := reedsolomon.Inv(r.weights[r.pivot])
	field.GalMulSlice(inverse, r.weights[:], r.weights[:])
	field.GalMulSlice(inverse, r.sum[:r.size], r.sum[:r.size])
	for i := range u.rows {
		if other := &u.rows[i]; other != r {
			other.subtract(r)
		}
	}
}

// Next appends a rebuilt message to dst, if there is one. The caller passes it to Learn like any other.
func (u *Unmixer) Next(oldest int64, dst []byte) (number int64, message []byte, ok bool) {
	for i := range u.rows {
		r := &u.rows[i]
		var alone [reach]byte
		if alone[r.pivot] = 1; r.size == 0 || r.weights != alone {
			continue
		}
		if end := MixOverhead + int(binary.BigEndian.Uint16(r.sum[:])); end <= r.size {
			message, ok = append(dst, r.sum[MixOverhead:end]...), true
		}
		if r.free(); ok {
			return oldest + (int64(r.pivot)-oldest)&(reach-1), message, true
		}
	}
	return 0, nil, false
}
