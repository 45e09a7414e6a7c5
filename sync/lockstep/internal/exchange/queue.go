package exchange

import (
	"bytes"
	"slices"

	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// A Queue is a player's input that waits for a turn. The zero value is empty.
type Queue struct {
	orders [][]byte
	bytes  int // in orders
	acts   wire.Action
	held   []byte
}

// Order queues a copy of data, to be applied once. It reports false if too much is waiting.
func (q *Queue) Order(data []byte) bool {
	if q.bytes+len(data) > wire.MaxQueued {
		return false
	}
	if len(data) > 0 {
		q.orders, q.bytes = append(q.orders, bytes.Clone(data)), q.bytes+len(data)
	}
	return true
}

// Hold sets the state that stands from now on.
func (q *Queue) Hold(data []byte) {
	if !bytes.Equal(data, q.held) {
		q.held, q.acts = bytes.Clone(data), q.acts|wire.ActHold
	}
}

// Act queues actions. Of a pause and a resume the later one counts.
func (q *Queue) Act(a wire.Action) {
	if a&(wire.ActPause|wire.ActResume) != 0 {
		q.acts &^= wire.ActPause | wire.ActResume
	}
	q.acts |= a
}

// Len returns how many orders are waiting.
func (q *Queue) Len() int { return len(q.orders) }

// take returns what the next turn carries. Without room that is actions alone, and in a pause orders wait.
func (q *Queue) take(room, paused bool) wire.Part {
	p := wire.Part{Acts: q.acts &^ wire.ActHold}
	if q.acts &= wire.ActHold; room && q.acts != 0 {
		p.Acts, p.Data, q.acts = p.Acts|wire.ActHold, q.held, 0
	}
	for room && !paused && len(q.orders) > 0 && len(p.Data)+len(q.orders[0]) <= wire.MaxInput {
		p.Data = append(p.Data, q.orders[0]...)
		q.orders, q.bytes = q.orders[1:], q.bytes-len(q.orders[0])
	}
	return p
}

// putBack returns parts that no turn has applied to the front of the queue.
func (q *Queue) putBack(parts []wire.Part) {
	later := q.acts
	var orders [][]byte
	for _, p := range parts {
		if q.Act(p.Acts); p.Acts&wire.ActHold == 0 && len(p.Data) > 0 {
			orders, q.bytes = append(orders, p.Data), q.bytes+len(p.Data)
		}
	}
	q.Act(later)
	q.orders = slices.Concat(orders, q.orders)
}
