package admission

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
)

// crossingTime is how long after a handshake an initiation that crossed it may still be on its way.
const crossingTime = 15 * time.Second

// A History orders the handshakes with one peer, so that a late or crossing one does not end the session that
// stands. The zero History has seen none.
type History struct {
	serial  handshake.Serial // the newest known of the peer's
	retired []uint32         // its earlier instances
	since   time.Time        // of the session; zero without one
	// answeredAfter is, for a responder, how many initiations this mesh had made when it answered.
	answeredAfter uint32
}

// Begin notes a session. An initiator gives zero for answeredAfter.
func (h *History) Begin(now time.Time, peer handshake.Serial, answeredAfter uint32) {
	if old := h.serial.Instance; old != peer.Instance && h.serial != (handshake.Serial{}) {
		const kept = 8
		h.retired = append(h.retired[max(0, len(h.retired)-kept+1):], old)
	}
	h.serial, h.since, h.answeredAfter = peer, now, answeredAfter
}

// End notes that the session is over.
func (h *History) End() { h.since = time.Time{} }

func (h *History) stands(s handshake.Serial) bool {
	return !h.since.IsZero() && s.Instance == h.serial.Instance
}

// Outdates reports whether the peer made the initiation s before the handshake that now stands was answered.
func (h *History) Outdates(s handshake.Serial) bool {
	return h.stands(s) && s.Attempt <= h.serial.Attempt
}

// Outlives reports whether s is too old even to have crossed the handshake that now stands.
func (h *History) Outlives(now time.Time, s handshake.Serial) bool {
	return slices.Contains(h.retired, s.Instance) || h.Outdates(s) && now.Sub(h.since) > crossingTime
}

// Overrules reports whether the session stands in spite of an admission. One that the peer began after answering
// does. Of two that crossed, the leader's does; a response without an offer says so too.
func (h *History) Overrules(r Result, leads bool) bool {
	later, crossed := h.serial.Attempt > r.Reply.Serial.Attempt, !leads && h.answeredAfter >= r.initiation.number
	return h.stands(r.Reply.Serial) && (later || crossed || len(r.Reply.Offer) == 0)
}
