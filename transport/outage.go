package transport

import (
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// beatEvery is the longest that a mesh's timer rests, so that a suspension shows as missed beats.
	beatEvery = 500 * time.Millisecond
	// leastSleep is the gap between beats that counts as one. Peers notice a pause of that length too.
	leastSleep = 1500 * time.Millisecond
	// witnessTime is how long the STUN servers have to show that the network works, once peers are silent.
	witnessTime = time.Second
)

// An Outage is a time in which this player was the one out of touch. Nobody else is to blame for a silence
// that it covers.
type Outage struct {
	// Start is zero if there has been no outage, and End while it lasts.
	Start, End time.Time
	// Asleep says that this program was suspended. Otherwise all that it talks to fell silent together: at
	// least two peers, or a peer and the STUN servers. That outage ends when anything is heard.
	Asleep bool
}

// Ongoing reports whether the outage has begun and not ended.
func (o Outage) Ongoing() bool { return !o.Start.IsZero() && o.End.IsZero() }

// Outage returns the latest outage. The channel of [Mesh.Peers] is closed when one begins or ends.
func (m *Mesh) Outage() Outage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noticeSleep(time.Now())
	return m.watchdog.Outage
}

// A watchdog tells a mesh's own absence from its peers'. Its methods report whether the Outage changed.
type watchdog struct {
	Outage
	beat  time.Time // when the mesh's timer last ran
	heard time.Time // from any peer or STUN server
}

// slept looks for missed beats. The monotonic clock of most systems stands still in a suspension, so the
// wall clock counts too.
func (w *watchdog) slept(now time.Time) bool {
	gap := max(now.Sub(w.beat), now.Round(0).Sub(w.beat.Round(0)))
	if gap < leastSleep {
		return false
	}
	start := now.Add(-gap)
	if w.Ongoing() || w.End.Equal(w.beat) {
		start = w.Start
	}
	w.Outage, w.beat, w.heard = Outage{start, now, true}, now, now
	return true
}

func (w *watchdog) hear(now time.Time) bool {
	ended := w.Ongoing()
	if w.heard = now; ended {
		w.End = now
	}
	return ended
}

// listen begins an outage if several witnesses, which do not fail together, have all been silent too long.
func (w *watchdog) listen(now time.Time, witnesses int, silence time.Duration) bool {
	if w.Ongoing() || witnesses < 2 || now.Sub(w.heard) < silence+witnessTime {
		return false
	}
	start := w.heard
	if w.End.Equal(w.heard) {
		start = w.Start // it has woken to no network
	}
	w.Outage = Outage{Start: start}
	return true
}

// deadline is when a link that was last heard then must end. Its time starts afresh after an outage.
func (w *watchdog) deadline(heard time.Time, timeout time.Duration) time.Time {
	if w.End.After(heard) {
		heard = w.End
	}
	return heard.Add(timeout)
}

// outlasted reports whether an outage has just been long enough for the peers to end their links.
func (w *watchdog) outlasted(now time.Time, timeout time.Duration) bool {
	return w.End.Sub(w.Start) >= timeout && now.Sub(w.End) <= timeout+beatEvery
}

// noticeSleep goes before anything that could hold a silence against a peer.
func (m *Mesh) noticeSleep(now time.Time) {
	if m.watchdog.slept(now) {
		m.outageChanged(now)
	}
}

// hear notes a sign that the network works.
func (m *Mesh) hear(now time.Time) {
	if m.noticeSleep(now); m.watchdog.hear(now) {
		m.outageChanged(now)
	}
}

// watchSelf is the timer's beat.
func (m *Mesh) watchSelf(now time.Time) {
	m.noticeSleep(now)
	m.watchdog.beat = now
	m.timer.alarm.At(now.Add(beatEvery))
	witnesses := 0
	for _, p := range m.all {
		// Another copy on this computer says nothing about the network.
		if by := p.active(); p.link != nil && (by == nil || !netio.IsLocal(m.paths.Local.Interfaces(), by.Endpoint().Addr.Addr())) {
			witnesses++
		}
	}
	if witnesses > 0 && m.paths.Local.HasSTUN() {
		witnesses++
	}
	if m.watchdog.listen(now, witnesses, m.paths.Silence()) {
		m.outageChanged(now)
	}
}

func (m *Mesh) outageChanged(now time.Time) {
	m.log.Debug("outage", "ongoing", m.watchdog.Ongoing(), "asleep", m.watchdog.Asleep)
	m.changed.Notify()
	if !m.watchdog.Ongoing() {
		m.dialer.Returned(now)
	}
	for _, p := range m.all {
		p.alarm.At(now)
	}
}
