package authority

import (
	"slices"
	"time"

	"github.com/muster/muster/sync/authority/internal/bitpack"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// Every message opens with four bits of version and four of type, and is sent unreliably: whatever
// must arrive is repeated until it is acknowledged. docs/protocol/authority.md has the layouts.
const protocolVersion = 2

type messageType uint8

const (
	typeHello   messageType = iota // client: let me in. Its first byte means the same in every version
	typeRefusal                    // authority: why not. Likewise
	typeInput
	typeUpdate
	typeBye
)

// Orders of the variable-length numbers.
const (
	orderSmall = 0
	orderCount = 3
	orderLag   = 7
	orderLarge = 10
)

func begin(w *bitpack.Writer, t messageType, session uint32) {
	w.Reset()
	w.Bits(protocolVersion<<4|uint64(t), 8)
	w.Bits(uint64(session), 32)
}

// open reads what begin wrote. A session is one stay of one client, and is chosen at random.
func open(data []byte) (r *bitpack.Reader, version int, t messageType, session uint32) {
	r = bitpack.NewReader(data)
	first := r.Bits(8)
	return r, int(first >> 4), messageType(first & 15), uint32(r.Bits(32))
}

func writeTime(w *bitpack.Writer, d time.Duration) { w.Int(d.Milliseconds(), orderLarge) }

func readTime(r *bitpack.Reader) time.Duration {
	const limit = 1 << 40 // ms, or 35 years
	return time.Duration(min(max(r.Int(orderLarge), -limit), limit)) * time.Millisecond
}

func writeSeat(w *bitpack.Writer, s transport.Seat) { w.Uint(int64(s+1), 2) }
func readSeat(r *bitpack.Reader) transport.Seat {
	return transport.Seat(r.Count(2, transport.MaxMembers) - 1)
}

type hello struct {
	fingerprint uint64
	instance    uint32 // of the authority that the client was with before, or 0
	join        bool
	stamp       time.Duration
}

func (h *hello) write(w *bitpack.Writer) {
	w.Bits(h.fingerprint, 64)
	w.Bits(uint64(h.instance), 32)
	w.Flag(h.join)
	writeTime(w, h.stamp)
}

func readHello(r *bitpack.Reader) hello {
	return hello{r.Bits(64), uint32(r.Bits(32)), r.Flag(), readTime(r)}
}

type refusal uint8

const (
	refuseMismatch  refusal = iota
	refuseForgotten         // the client was dropped, and may say hello again
	refuseEnded
)

// An ack names the newest packet or snapshot that a client has, and which of the 64 before it lacks.
type ack struct {
	newest  int64
	missing uint64
}

func (a *ack) add(n int64) {
	if gap := n - a.newest; gap > 0 {
		a.newest, a.missing = n, a.missing<<gap|(1<<(gap-1)-1)
	} else if gap < 0 {
		a.missing &^= 1 << (-gap - 1)
	}
}

func (a ack) has(n int64) bool {
	back := a.newest - n
	return back == 0 || back > 0 && back <= 64 && a.missing>>(back-1)&1 == 0
}

type verb uint8

const (
	verbGame verb = iota
	verbPause
	verbResume
	verbDone // never sent: a pause or resume that the authority has carried out
)

type command struct {
	Command
	verb  verb
	frame frame   // when the client predicted it
	shown float64 // the frame that was being drawn
}

// lagUnits to a frame say how far shown is before frame.
const lagUnits = 16

// controlCopies is how many frames' controls an input holds. Older ones would come too late.
const controlCopies = 6

type input struct {
	stamp      time.Duration // on the client's clock
	bulletin   int64         // the version that it holds
	ack        ack
	frame      frame
	controls   [][]byte // for frame, and those before it in turn
	firstOrder int64    // how many commands came before these
	commands   []command
}

func (in *input) write(w *bitpack.Writer) {
	writeTime(w, in.stamp)
	w.Uint(in.bulletin, orderCount)
	w.Uint(in.ack.newest, orderLarge)
	if w.Flag(in.ack.missing != 0) {
		w.Bits(in.ack.missing, 64)
	}
	w.Uint(int64(in.frame), orderLarge)
	w.Uint(int64(len(in.controls)), orderCount)
	var last []byte
	for _, c := range in.controls {
		if w.Flag(string(c) != string(last)) {
			w.Bytes(c)
		}
		last = c
	}
	if w.Uint(int64(len(in.commands)), orderSmall); len(in.commands) > 0 {
		w.Uint(in.firstOrder, orderCount)
	}
	for _, c := range in.commands {
		w.Uint(int64(c.verb), orderSmall)
		w.Int(int64(in.frame-c.frame), orderCount)
		w.Uint(int64(max(float64(c.frame)-c.shown, 0)*lagUnits), orderLag)
		w.Uint(int64(len(c.Entities)), orderCount)
		next := int64(0)
		for _, id := range c.Entities {
			w.Uint(int64(id)-next, orderSmall)
			next = int64(id) + 1
		}
		w.Bytes(c.Data)
	}
}

func readInput(r *bitpack.Reader) (in input) {
	in.stamp, in.bulletin, in.ack.newest = readTime(r), r.Uint(orderCount), r.Uint(orderLarge)
	if r.Flag() {
		in.ack.missing = r.Bits(64)
	}
	in.frame = frame(r.Uint(orderLarge))
	var last []byte
	for range r.Count(orderCount, controlCopies) {
		if r.Flag() {
			last = r.Bytes(MaxControl)
		}
		in.controls = append(in.controls, last)
	}
	n := r.Count(orderSmall, maxWaitingCommands)
	if n > 0 {
		in.firstOrder = r.Uint(orderCount)
	}
	for range n {
		c := command{verb: verb(r.Count(orderSmall, int(verbResume))), frame: in.frame - frame(r.Int(orderCount))}
		c.shown = float64(c.frame) - float64(r.Uint(orderLag))/lagUnits
		next := int64(0)
		for range r.Count(orderCount, MaxSubjects) {
			if next += r.Uint(orderSmall) + 1; !r.Check(next <= 1<<32) {
				break
			}
			c.Entities = append(c.Entities, ID(next-1))
		}
		c.Data = r.Bytes(MaxCommand)
		in.commands = append(in.commands, c)
	}
	return in
}

// A header opens every update.
type header struct {
	frame             frame
	received, applied int64 // of the client's commands
	starved           uint8 // counts, in four bits, the ticks that lacked its control: a plea to speed up
	timed             bool
	offset            time.Duration // the authority's clock when an input came, less its stamp
	bulletin          *bulletin
}

func (h *header) write(w *bitpack.Writer) {
	w.Uint(int64(h.frame), orderLarge)
	w.Uint(h.applied, orderCount)
	w.Uint(h.received-h.applied, orderSmall)
	w.Bits(uint64(h.starved), 4)
	if w.Flag(h.timed) {
		writeTime(w, h.offset)
	}
	if w.Flag(h.bulletin != nil) {
		h.bulletin.write(w)
	}
}

func readHeader(r *bitpack.Reader) (h header) {
	h.frame, h.applied = frame(r.Uint(orderLarge)), r.Uint(orderCount)
	h.received, h.starved = h.applied+r.Uint(orderSmall), uint8(r.Bits(4))
	if h.timed = r.Flag(); h.timed {
		h.offset = readTime(r)
	}
	if r.Flag() {
		h.bulletin = readBulletin(r)
	}
	return h
}

// maxChanges is how many comings and goings a bulletin recalls.
const maxChanges = 2 * MaxPlayers

// A change is a player coming or going.
type change struct {
	seat   transport.Seat
	tick   clock.Tick
	joined bool // or else left
}

// wirePhases are the phases that an authority can be in, by their number on the wire.
var wirePhases = []Phase{Loading, Running, Paused, Over}

// A bulletin is the state of the match itself. It rides on updates until the client has it.
type bulletin struct {
	version          int64
	instance         uint32 // random, so that a restarted authority is not taken for the old one
	phase            Phase
	since            frame // when the game had run tick ticks, and from when phase holds
	tick             clock.Tick
	playing, waiting seatSet
	pausedBy         transport.Seat
	stalled          time.Duration
	changeCount      int64
	changes          []change // the last few
	checksum         uint64   // of the world, when Over

	// For each client:
	seat    transport.Seat
	viewSum uint64 // the checksum of what it should hold, when Over
}

// tickAt returns how many ticks the game has run at a frame.
func (b *bulletin) tickAt(f float64) float64 {
	if b.phase != Running {
		return float64(b.tick)
	}
	return float64(b.tick) + max(f-float64(b.since), 0)
}

func (b *bulletin) write(w *bitpack.Writer) {
	w.Uint(b.version, orderCount)
	w.Bits(uint64(b.instance), 32)
	w.Bits(uint64(slices.Index(wirePhases, b.phase)), 2)
	w.Uint(int64(b.since), orderLarge)
	w.Uint(int64(b.tick), orderLarge)
	w.Uint(int64(b.playing), orderCount)
	w.Uint(int64(b.waiting), orderCount)
	writeSeat(w, b.pausedBy)
	writeSeat(w, b.seat)
	writeTime(w, b.stalled)
	w.Uint(b.changeCount, orderCount)
	for _, c := range b.changes {
		writeSeat(w, c.seat)
		w.Uint(int64(c.tick), orderLarge)
		w.Flag(c.joined)
	}
	if b.phase == Over {
		w.Bits(b.checksum, 64)
		w.Bits(b.viewSum, 64)
	}
}

func readBulletin(r *bitpack.Reader) *bulletin {
	b := &bulletin{
		version: r.Uint(orderCount), instance: uint32(r.Bits(32)), phase: wirePhases[r.Bits(2)],
		since: frame(r.Uint(orderLarge)), tick: clock.Tick(r.Uint(orderLarge)),
		playing: seatSet(r.Uint(orderCount)), waiting: seatSet(r.Uint(orderCount)),
		pausedBy: readSeat(r), seat: readSeat(r), stalled: readTime(r), changeCount: r.Uint(orderCount),
	}
	for range min(b.changeCount, maxChanges) {
		b.changes = append(b.changes, change{readSeat(r), clock.Tick(r.Uint(orderLarge)), r.Flag()})
	}
	if b.phase == Over {
		b.checksum, b.viewSum = r.Bits(64), r.Bits(64)
	}
	return b
}
