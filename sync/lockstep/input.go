package lockstep

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	// maxQueued bounds the orders that wait for a turn: two seconds of full turns, or thousands of ordinary orders.
	maxQueued = 64 * MaxInput
	// maxInFlight is how much input may be unacknowledged before further orders wait.
	// It keeps a burst from burying a slow uplink, whose owner would then look dead.
	maxInFlight = 2 * MaxInput
)

// input is this player's own, on its way into the log.
type input struct {
	orders [][]byte // waiting for a turn
	queued int      // bytes in orders
	acts   action   // waiting for a turn
	held   []byte
	// sent holds the parts that a fellow may still need or, with a decider, that are not final yet.
	sent []part
}

func (n *node) submit(data []byte) error {
	in := &n.input
	switch {
	case len(data) > MaxInput:
		return fmt.Errorf("the input is %w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxInput)
	case !n.takesInput():
		return ErrNotPlaying
	case n.cfg.Held:
		if !bytes.Equal(data, in.held) {
			in.held = bytes.Clone(data)
			in.acts |= actHold
		}
	case in.queued+len(data) > maxQueued:
		return ErrFull
	case len(data) > 0:
		in.orders = append(in.orders, bytes.Clone(data))
		in.queued += len(data)
	}
	return nil
}

func (n *node) takesInput() bool { return n.plays() && !n.ending.left && n.ending.result == nil }

func (n *node) perform(a action) error {
	if !n.takesInput() {
		return ErrNotPlaying
	}
	n.input.add(a)
	return nil
}

// add queues actions. Of a pause and a resume the later one counts.
func (in *input) add(a action) {
	if a&(actPause|actResume) != 0 {
		in.acts &^= actPause | actResume
	}
	in.acts |= a
}

// head returns how many turns this peer has made input for.
func (n *node) head() turnNo { return n.streams[n.seat].next }

// makeInput seals this player's input for every turn that the clock has reached.
func (n *node) makeInput() {
	own := &n.streams[n.seat]
	upTo := turnNo(max(n.pace.pos, 0)) + n.pace.delay
	if n.frozen() || upTo <= own.next {
		return
	}
	// The newest turn takes what is waiting: in a bucket the others may have been closed already.
	if p, ok := n.nextPart(upTo - 1); ok {
		own.parts = append(own.parts, p)
		n.input.sent = append(n.input.sent, p)
	}
	own.next = upTo
	n.send.due |= n.inputTakers()
}

func (n *node) nextPart(at turnNo) (part, bool) {
	in := &n.input
	p := part{seat: n.seat, at: at, acts: in.acts &^ actHold}
	room := weight(in.sent) < maxInFlight
	if in.acts &= actHold; room && in.acts != 0 {
		p.acts, p.data, in.acts = p.acts|actHold, in.held, 0
	}
	for room && !n.history.last().world.paused && len(in.orders) > 0 && len(p.data)+len(in.orders[0]) <= MaxInput {
		p.data = append(p.data, in.orders[0]...)
		in.queued -= len(in.orders[0])
		in.orders = in.orders[1:]
	}
	return p, p.acts != 0 || len(p.data) > 0
}

// strike forgets the parts that the given final turns have applied.
func (n *node) strike(turns []turn) {
	for _, t := range turns {
		for _, p := range t.parts {
			if p.seat == n.seat {
				n.input.sent = since(n.input.sent, p.at+1)
			}
		}
	}
}

// requeue puts the parts that no final turn has applied back in front of the queue.
func (in *input) requeue() {
	later := in.acts
	var orders [][]byte
	for _, p := range in.sent {
		in.add(p.acts)
		if p.acts&actHold == 0 && len(p.data) > 0 {
			orders = append(orders, p.data)
			in.queued += len(p.data)
		}
	}
	in.add(later)
	in.orders, in.sent = slices.Concat(orders, in.orders), nil
}
