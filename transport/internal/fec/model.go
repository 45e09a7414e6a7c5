package fec

import (
	"math"
	"time"
)

const (
	// The model forgets by 1/e in this many packets, or in this long.
	memoryPackets = 1500
	memoryTime    = 30 * time.Second
	// Redundancy starts when loss is about to reach the 99th percentile, and stops well below that.
	onAbove, offBelow = 0.005, 0.002
	// Loss that ends within briefSpell, or that came back within spellMemory, is expected again for spellMemory.
	briefSpell, spellMemory = 8 * time.Second, 30 * time.Second
	// spellRuns is how many runs of losses make a spell. Fewer are an accident.
	spellRuns = 5
	// So many presumed losses within alarmTime start redundancy before they are confirmed.
	alarmRuns, alarmTime = 3, time.Second
	// They also replace what the model knew, if it expected fewer losses than surprise among those packets.
	surprise, leastSpan = 0.15, 8
	// longestBurst is where a run of losses becomes an outage, which no redundancy would bridge.
	longestBurst = 24
	// maxVolley bounds the shards of one block that are sent together.
	maxVolley = 32
	// refitEvery is how many packets may pass before the odds are worked out again.
	refitEvery = 64
)

// A Model learns how a path loses packets, as a chain of two states: the last packet arrived, or it did not.
// The zero value has seen nothing, and asks for no redundancy.
type Model struct {
	after     [2]struct{ sent, lost float64 } // by whether the packet before was lost
	burst     int                             // losses in a row
	calm      int                             // arrivals in a row
	decayedAt time.Duration
	on        bool
	spell     spell
	alarms    [alarmRuns]alarm // the latest presumed losses, oldest first

	age  int // packets since the odds were worked out
	odds *odds
}

// An alarm is a presumed loss, and until when it counts.
type alarm struct {
	until  time.Duration
	packet int64
}

// A spell is a stretch of time with losses, as Wi-Fi has while someone else uses it.
type spell struct {
	from, to      time.Duration // its first loss and its latest
	runs          int           // zero between spells
	expectedUntil time.Duration // another, that is
}

func (s *spell) onLoss(now time.Duration) {
	if s.runs == 0 {
		s.from = now
	}
	s.to = now
	s.runs++
}

func (s *spell) end() {
	recurred := s.expectedUntil > 0 && s.from < s.expectedUntil+spellMemory
	if s.runs >= spellRuns && (recurred || s.to-s.from < briefSpell) {
		s.expectedUntil = s.to + spellMemory
	}
	s.runs = 0
}

// odds is the chain as fitted, and what follows from it.
type odds struct {
	loss, enter, stay float64
	// fail[k][n] is the chance that fewer than k of n packets in a row arrive.
	fail [MaxData + 1][maxVolley + 1]float32
}

// Add takes the fate of the next packet, in the order of sending.
func (m *Model) Add(now time.Duration, lost bool) {
	if lost && m.burst >= longestBurst {
		return
	}
	if lost && m.burst == 0 {
		m.spell.onLoss(now)
	}
	// A calm this long is no accident. Between spells the odds stay those of a spell, ready for the next.
	improbable := !lost && float64(m.calm)*m.after[0].lost > 6*m.after[0].sent
	if improbable && now-m.spell.to > time.Second {
		m.spell.end()
	}
	if improbable && now < m.spell.expectedUntil {
		m.decayedAt = now
		m.calm++
		return
	}
	keep := 1 - 1.0/memoryPackets
	if age := now - m.decayedAt; age > memoryTime/32 {
		keep, m.decayedAt = math.Exp(-float64(age)/float64(memoryTime)), now
	}
	m.scale(keep)
	state := &m.after[min(m.burst, 1)]
	state.sent++
	if m.age++; lost {
		state.lost++
		m.burst, m.calm, m.age = m.burst+1, 0, m.age+refitEvery/4
	} else {
		m.burst, m.calm = 0, m.calm+1
	}
	switch _, loss := m.totals(); {
	case !m.on && loss > onAbove:
		m.start()
	case now < m.alarms[alarmRuns-1].until:
	case m.on && loss < offBelow:
		m.on = false
	case m.on && m.calm > 300 && improbable:
		*m = Model{odds: m.odds, decayedAt: now, spell: m.spell}
	}
}

// Alarm takes the number of the first of a run of packets that are presumed lost. Their fate is known a round trip later, and a
// long calm would outweigh it for longer still.
func (m *Model) Alarm(now time.Duration, packet int64) {
	copy(m.alarms[:], m.alarms[1:])
	m.alarms[alarmRuns-1] = alarm{now + alarmTime, packet}
	sent, loss := m.totals()
	switch span := float64(packet - m.alarms[0].packet); {
	case now < m.alarms[0].until && (!m.on || loss*span < surprise):
		m.start()
		m.scale(0)
		m.after[0].sent, m.after[0].lost = max(span, leastSpan), alarmRuns-1
	case !m.on && sent*onAbove < 1:
		m.start()
	}
}

func (m *Model) start() {
	sent, _ := m.totals()
	m.on, m.age = true, refitEvery
	m.scale(min(1, 100/sent)) // the calm that went before says little about what is starting
}

func (m *Model) scale(by float64) {
	for i := range m.after {
		s := &m.after[i]
		if s.sent, s.lost = s.sent*by, s.lost*by; s.sent < 1e-9 || s.lost < 1e-9 {
			s.sent, s.lost = max(s.sent, 1e-9), 0 // subnormal numbers are slow
		}
	}
}

func (m *Model) totals() (sent, loss float64) {
	sent = m.after[0].sent + m.after[1].sent
	return sent, (m.after[0].lost + m.after[1].lost) / max(sent, 1)
}

// Lossy reports whether the path loses enough for redundancy to pay.
func (m *Model) Lossy() bool { return m.on }

// fit returns the present odds. While there are few samples they lean towards more loss, and fewer bursts.
func (m *Model) fit() *odds {
	if m.odds == nil {
		m.odds, m.age = new(odds), refitEvery
	}
	o := m.odds
	if m.age < refitEvery {
		return o
	}
	m.age = 0
	good, bad := m.after[0], m.after[1]
	o.enter = min(0.6, (good.lost+math.Sqrt(good.lost)/2+0.5)/(good.sent+20))
	o.stay = min(0.95, (bad.lost+6*o.enter)/(bad.sent+6))
	if o.stay < o.enter+2*math.Sqrt(o.enter/(bad.sent+1)) {
		o.stay = o.enter // chance alone would give this many runs
	}
	o.loss = o.enter / (1 - o.stay + o.enter)

	// p[s][j] is the chance that j packets have arrived, and that the last one was lost if s is 1.
	var p [2][MaxData + 1]float64
	p[0][0], p[1][0] = 1-o.loss, o.loss
	for n := 1; n <= maxVolley; n++ {
		var next [2][MaxData + 1]float64
		for s, lose := range [2]float64{o.enter, o.stay} {
			for j, chance := range p[s] {
				next[1][j] += chance * lose
				next[0][min(j+1, MaxData)] += chance * (1 - lose)
			}
		}
		p = next
		fewer := 0.0
		for k := 1; k <= MaxData; k++ {
			fewer += p[0][k-1] + p[1][k-1]
			o.fail[k][n] = float32(fewer)
		}
	}
	return o
}
