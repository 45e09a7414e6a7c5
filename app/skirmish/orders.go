package skirmish

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/muster/muster/sync/fixed"
)

// An input is any number of orders, one after another. Their version is Rules.
//
//	order     verb<<3 | side (1), then by verb:
//	          move, attack-move: place, units;  attack: target(4), units;  stop: units
//	          rally: place;  produce: kind(1);  surrender: nothing
//	place     x(2) y(2), in 64ths of a world unit
//	units     first serial (uvarint), (count-1)<<5 | k (uvarint), then each further serial as its
//	          gap from the last, less one, Rice-coded with parameter k and padded to a byte
type verb uint8

const (
	verbMove verb = iota + 1
	verbAttackMove
	verbAttack
	verbStop
	verbRally
	verbProduce
	verbSurrender
)

const placeStep = fixed.One / 64

type order struct {
	verb   verb
	place  fixed.Vec
	target UnitID
	kind   Kind
	units  []UnitID // ascending, and all of one side
}

// Move sends units to a place, ignoring enemies.
func Move(ids []UnitID, to Pos) []byte {
	return appendToUnits(nil, order{verb: verbMove, place: to.vec()}, ids)
}

// AttackMove sends units to a place, fighting the units and bases that they meet.
func AttackMove(ids []UnitID, to Pos) []byte {
	return appendToUnits(nil, order{verb: verbAttackMove, place: to.vec()}, ids)
}

// Attack sends units after one enemy.
func Attack(ids []UnitID, target UnitID) []byte {
	return appendToUnits(nil, order{verb: verbAttack, target: target}, ids)
}

// Stop makes units guard where they stand.
func Stop(ids []UnitID) []byte { return appendToUnits(nil, order{verb: verbStop}, ids) }

// Rally sets where new units go.
func Rally(to Pos) []byte { return order{verb: verbRally, place: to.vec()}.append(nil) }

// Produce sets what the base builds.
func Produce(k Kind) []byte { return order{verb: verbProduce, kind: k}.append(nil) }

// Surrender gives up the match.
func Surrender() []byte { return order{verb: verbSurrender}.append(nil) }

// appendToUnits appends o once for each side that has units among ids.
func appendToUnits(dst []byte, o order, ids []UnitID) []byte {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	for len(ids) > 0 && ids[0].side() < MaxPlayers {
		n, _ := slices.BinarySearch(ids, makeID(ids[0].side()+1, 0))
		o.units, ids = ids[:n], ids[n:]
		dst = o.append(dst)
	}
	return dst
}

func (o order) append(dst []byte) []byte {
	if dst = o.appendHead(dst); o.verb <= verbStop {
		dst = appendUnits(dst, o.units)
	}
	return dst
}

// appendHead appends all but the units.
func (o order) appendHead(dst []byte) []byte {
	head := byte(o.verb) << 3
	if len(o.units) > 0 {
		head |= byte(o.units[0].side())
	}
	dst = append(dst, head)
	switch o.verb {
	case verbMove, verbAttackMove, verbRally:
		for _, x := range []fixed.Num{o.place.X, o.place.Y} {
			dst = binary.LittleEndian.AppendUint16(dst, uint16(min(max(x/placeStep, 0), 0xffff)))
		}
	case verbAttack:
		dst = binary.LittleEndian.AppendUint32(dst, uint32(o.target))
	case verbProduce:
		dst = append(dst, byte(o.kind))
	}
	return dst
}

func appendUnits(dst []byte, ids []UnitID) []byte {
	gaps := len(ids) - 1
	meanGap := (int(ids[gaps]-ids[0]) - gaps) / max(gaps, 1)
	k := max(bits.Len(uint(meanGap))-1, 0)
	dst = binary.AppendUvarint(dst, uint64(ids[0].serial()))
	dst = binary.AppendUvarint(dst, uint64(gaps<<5|k))
	written := 0
	put := func(bit UnitID) {
		if written%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= byte(bit&1) << (written % 8)
		written++
	}
	for i := range gaps {
		gap := ids[i+1] - ids[i] - 1
		for range gap >> k {
			put(1)
		}
		put(0)
		for b := range k {
			put(gap >> b)
		}
	}
	return dst
}

// parseOrder reads the first order of b. It fails on anything malformed.
func parseOrder(b []byte) (o order, rest []byte, ok bool) {
	if o, rest, ok = parseHead(b); ok && o.verb <= verbStop {
		o.units, rest, ok = parseUnits(rest, int(b[0]&7))
	}
	return o, rest, ok
}

func parseHead(b []byte) (o order, rest []byte, ok bool) {
	if len(b) == 0 {
		return o, nil, false
	}
	o.verb, b = verb(b[0]>>3), b[1:]
	switch {
	case (o.verb == verbMove || o.verb == verbAttackMove || o.verb == verbRally) && len(b) >= 4:
		o.place.X = fixed.Num(binary.LittleEndian.Uint16(b)) * placeStep
		o.place.Y = fixed.Num(binary.LittleEndian.Uint16(b[2:])) * placeStep
		b = b[4:]
	case o.verb == verbAttack && len(b) >= 4:
		o.target, b = UnitID(binary.LittleEndian.Uint32(b)), b[4:]
	case o.verb == verbProduce && len(b) >= 1 && Kind(b[0]) <= Knight:
		o.kind, b = Kind(b[0]), b[1:]
	case o.verb != verbStop && o.verb != verbSurrender:
		return o, nil, false
	}
	return o, b, true
}

func parseUnits(b []byte, side int) (ids []UnitID, rest []byte, ok bool) {
	serial, n := binary.Uvarint(b)
	if n <= 0 || serial > maxSerial {
		return nil, nil, false
	}
	shape, m := binary.Uvarint(b[n:])
	if m <= 0 {
		return nil, nil, false
	}
	b = b[n+m:]
	read := 0
	get := func() uint64 {
		if read++; read > 8*len(b) {
			return 0
		}
		return uint64(b[(read-1)/8] >> ((read - 1) % 8) & 1)
	}
	k := shape & 31
	ids = append(ids, makeID(side, uint32(serial)))
	for range shape >> 5 {
		for get() == 1 {
			serial += 1 << k
		}
		for bit := range k {
			serial += get() << bit
		}
		if serial++; serial > maxSerial || read > 8*len(b) {
			return nil, nil, false
		}
		ids = append(ids, makeID(side, uint32(serial)))
	}
	return ids, b[(read+7)/8:], true
}
