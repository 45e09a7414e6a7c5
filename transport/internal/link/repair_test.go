package link

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/fec"
)

// A game sends stamped messages from a to b, and small ones back.
type game struct {
	delays []time.Duration
	sent   int
}

func (p *pair) play(o Options, size int, period time.Duration) *game {
	g := new(game)
	a, b := p.open("game", o)
	p.chatter(period+period/1000, 8, b)
	p.every(period, func() bool {
		drain(a)
		p.send(a, binary.BigEndian.AppendUint64(make([]byte, size-8), uint64(p.elapsed)))
		g.sent++
		return true
	})
	others := p.b.onEvent
	p.b.onEvent = func(e Event) {
		if e.Channel != b {
			others(e)
			return
		}
		for _, m := range drain(b) {
			g.delays = append(g.delays, p.elapsed-time.Duration(binary.BigEndian.Uint64(m[size-8:])))
		}
	}
	return g
}

// watch runs the game for d, and returns a quantile of its delay and the wire bytes of a message.
func (p *pair) watch(g *game, d time.Duration, quantile float64) (time.Duration, int) {
	*g, p.a.bytes = game{}, 0
	p.run(d)
	slices.Sort(g.delays)
	return g.delays[int(quantile*float64(len(g.delays)-1))], p.a.bytes / g.sent
}

func TestLossIsRepairedWithoutARoundTripAndOnlyWhileItLasts(t *testing.T) {
	for _, mode := range []Mode{ReliableOrdered, UnreliableNewest} {
		for _, size := range []int{32, 200, 1000, 5000} {
			p := newPair(t, 1, weather{delay: 50 * ms, loss: 0.08})
			g := p.play(Options{Mode: mode}, size, time.Second/30)
			p.run(3 * time.Second)
			delay, _ := p.watch(g, 20*time.Second, 0.97)
			if h := p.a.Health(); delay > 60*ms || len(g.delays) < g.sent*98/100 || h.LossAfterRepair > 0.02 || h.RecoveredByFEC < 10*h.RecoveredByResend {
				t.Errorf("mode %d, %d bytes: %d of %d came, p97 %v, %+v", mode, size, len(g.delays), g.sent, delay, h)
			}
			p.a.loss, p.b.loss = 0, 0
			p.run(12 * time.Second)
			if _, bytes := p.watch(g, 2*time.Second, 1); bytes > size+size/16+60 || p.a.Health().LossOut != 0 {
				t.Errorf("mode %d: on a clean path %d bytes cost %d, and %+v", mode, size, bytes, p.a.Health())
			}
		}
	}
}

func TestJitterCostsNeitherBytesNorRedundancy(t *testing.T) {
	for _, c := range []struct {
		size   int
		period time.Duration
	}{{32, time.Second / 60}, {100, time.Second / 30}, {1000, time.Second / 30}} {
		for seed := range uint64(3) {
			watch := func(jitter time.Duration) (time.Duration, int) {
				p := newPair(t, seed, weather{delay: 80 * ms, jitter: jitter, loss: 0.05})
				g := p.play(Options{}, c.size, c.period)
				p.run(5 * time.Second)
				return p.watch(g, 20*time.Second, 0.98)
			}
			_, steady := watch(0)
			if delay, bytes := watch(30 * ms); delay > 120*ms || bytes > steady*115/100 {
				t.Errorf("seed %d: %d bytes cost %d, or %d with no jitter, and p98 is %v", seed, c.size, bytes, steady, delay)
			}
		}
	}
}

func TestGameCanPinOrForbidRedundancy(t *testing.T) {
	for _, size := range []int{32, 1000} {
		p := newPair(t, 1, clean)
		g := p.play(Options{Redundancy: fec.Policy{Pinned: true, Ratio: 1}}, size, time.Second/30)
		if _, bytes := p.watch(g, 5*time.Second, 1); bytes < 2*size+90 {
			t.Errorf("pinned, %d bytes cost %d", size, bytes)
		}
		p = newPair(t, 1, weather{delay: 25 * ms, loss: 0.1})
		g = p.play(Options{Redundancy: fec.Policy{Capped: true}}, size, time.Second/30)
		p.watch(g, 10*time.Second, 1)
		if h := p.a.Health(); h.RecoveredByResend < 15 || h.RecoveredByFEC > 3 || h.LossAfterRepair < 0.05 {
			t.Errorf("forbidden, %d bytes: %+v", size, h)
		}
	}
}

func TestNarrowPathIsFoundAndSoIsItsWidening(t *testing.T) {
	for _, narrowsAt := range []time.Duration{0, 5 * time.Second} {
		p := newPair(t, 1, weather{delay: 25 * ms, loss: 0.02})
		a, b := p.open("roster", Options{Redundancy: fec.Policy{Capped: true}})
		ua, ub := p.open("snapshots", Options{Mode: Unreliable})
		p.run(narrowsAt)
		p.a.mtu = 900
		if p.send(a, make([]byte, 20_000)); !p.runUntil(2*time.Second, b.Readable) {
			t.Fatal("the roster did not arrive")
		}
		p.run(3 * time.Second)
		if h := p.a.Health(); h.Datagram > 900 || h.Datagram < 900-sizeStep || h.LossOut > 0.15 {
			t.Errorf("the path is thought to be %+v", h)
		}
		p.a.loss = 0
		if p.send(ua, make([]byte, 5000)); !p.runUntil(100*ms, ub.Readable) {
			t.Error("the snapshot did not arrive")
		}
		p.a.mtu = 0
		if p.run(time.Minute); p.a.Health().Datagram != MaxDatagram {
			t.Errorf("the path is still thought to carry %d bytes", p.a.Health().Datagram)
		}
	}
}

func TestBurstOfSmallMessagesSharesPackets(t *testing.T) {
	p := newPair(t, 1, clean)
	a, b := p.open("orders", Options{})
	p.run(time.Second)
	p.a.packets = 0
	for range 100 {
		p.send(a, make([]byte, 20))
		p.flush(p.a, p.b)
	}
	if p.run(27 * ms); len(drain(b)) != 100 || p.a.packets > 6 {
		t.Errorf("they took %d packets", p.a.packets)
	}
}

// Numbers too wide to wrap in a day are tested in package wire.
func TestDayLongLinkCrossesEveryWrap(t *testing.T) {
	p := newPair(t, 1, weather{delay: 25 * ms, jitter: 5 * ms, loss: 0.003})
	var streams []*stream
	for mode := range UnreliableNewest + 1 {
		a, b := p.open(string('a'+rune(mode)), Options{Mode: mode, Linger: time.Duration(min(mode, 1)) * 50 * ms})
		streams = append(streams, &stream{p: p, mode: mode, from: a, to: b, count: 1 << 30, maxSize: 12, got: map[int]bool{}})
	}
	idleA, idleB := p.open("idle", Options{Mode: UnreliableNewest})
	p.send(idleA, []byte("first"))
	p.a.keepalive, p.b.keepalive = 5*time.Second, 5*time.Second
	p.every(2*time.Second, func() bool {
		for _, s := range slices.Backward(streams) {
			s.read()
			s.write(2)
		}
		return true
	})
	p.run(24*time.Hour + time.Second)
	for _, s := range streams {
		if s.read(); s.sent < 2<<15 || s.mode <= ReliableUnordered && len(s.got) != s.sent || s.sent-s.last > 4 {
			t.Errorf("mode %d: %d of %d arrived, the last being %d", s.mode, len(s.got), s.sent, s.last)
		}
	}
	if p.send(idleA, []byte("second")); p.a.history.Next() < 1<<15 || len(drain(idleB)) != 1 || !p.runUntil(time.Second, idleB.Readable) {
		t.Errorf("after %d packets the idle channel is deaf", p.a.history.Next())
	}
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector empties sync.Pool at random")
	}
	for _, size := range []int{32, 1000, 20_000} {
		p := newPair(t, 1, weather{})
		a, b := p.open("game", Options{})
		message, packets := make([]byte, size), 0
		tick := func() {
			p.elapsed += 5 * ms
			_ = a.Send(p.now(), message)
			for _, ends := range [...][2]*end{{p.a, p.b}, {p.b, p.a}} {
				for {
					packet := ends[0].AppendPacket(p.buf[:0], p.now())
					if len(packet) == 0 {
						break
					}
					if packets++; packets%17 != 0 {
						_ = ends[1].Receive(p.now(), packet)
					}
				}
				for ok := true; ok; _, ok = ends[0].NextEvent() {
				}
			}
			for b.Readable() {
				message, _ = b.Receive(message)
			}
		}
		for range 3000 {
			tick()
		}
		if allocs := testing.AllocsPerRun(500, tick); allocs > 0 || p.b.Health().BytesReceived < 500*uint64(size) {
			t.Errorf("%d bytes: %v allocations a message, %+v", size, allocs, p.b.Health())
		}
	}
}

func TestAResendOnACalmPathGoesTwice(t *testing.T) {
	const size = 400
	p := newPair(t, 1, weather{delay: 50 * ms})
	a, b := p.open("orders", Options{})
	p.run(5 * time.Second)
	p.a.mtu, p.a.bytes = size, 0
	p.send(a, make([]byte, size))
	p.runUntil(time.Second, func() bool { return p.a.bytes > 2*size })
	p.a.mtu = 0
	if p.run(55 * ms); len(drain(b)) != 1 {
		t.Error("the message waits for a second resend")
	}
}
