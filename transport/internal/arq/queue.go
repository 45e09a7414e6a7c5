// Package arq keeps track of which packets arrived: the replay window, when and what to acknowledge,
// the round-trip time, and which sent packets are lost. It knows nothing of what packets carry, does
// no I/O and is not safe for concurrent use. Times are durations since any fixed moment.
package arq

import (
	"math"
	"time"
)

// Never is a deadline that does not come. Adding a delay to it does not overflow.
const Never = time.Duration(math.MaxInt64 / 2)

// A Queue is a first-in, first-out ring that grows as needed. Its owner bounds it.
type Queue[T any] struct {
	ring    []T // its length is a power of two
	head, n int
}

// Len is the number of items.
func (q *Queue[T]) Len() int { return q.n }

// At points to the i-th oldest item, until the queue next grows.
func (q *Queue[T]) At(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(v T) { *q.Extend() = v }

// Extend adds a slot at the back and points to it. The slot holds whatever Skip left there.
func (q *Queue[T]) Extend() *T {
	if q.n == len(q.ring) {
		ring := make([]T, max(4, 2*q.n))
		copy(ring[copy(ring, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = ring, 0
	}
	q.n++
	return q.At(q.n - 1)
}

// Pop removes the oldest item and returns it.
func (q *Queue[T]) Pop() (v T) {
	v, *q.At(0) = *q.At(0), v
	q.Skip()
	return v
}

// Skip removes the oldest item without clearing its slot, so that Extend can reuse its memory.
func (q *Queue[T]) Skip() {
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.n--
}
