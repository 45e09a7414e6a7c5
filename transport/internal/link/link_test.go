package link

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"
)

var clean = weather{delay: 25 * ms}

// chatter sends size bytes on each channel once a period for good, and discards what arrives.
func (p *pair) chatter(period time.Duration, size int, channels ...*Channel) {
	for i, c := range channels {
		p.every(period+time.Duration(i)*period/1000, func() bool {
			drain(c)
			err := c.Send(p.now(), make([]byte, size))
			return err == nil || errors.Is(err, ErrFull)
		})
	}
}

func TestForgedAndReplayedPacketsAreRefused(t *testing.T) {
	p := newPair(t, 1, clean)
	packet := p.a.AppendPacket(nil, p.now())
	kept, bad := bytes.Clone(packet), bytes.Clone(packet)
	bad[len(bad)-1]++
	for i, c := range []struct {
		to     *end
		packet []byte
		want   error
	}{
		{p.b, nil, ErrForged}, {p.b, packet[:5], ErrForged}, {p.b, bad, ErrForged},
		{p.a, packet, ErrForged}, {p.b, packet, nil}, {p.b, packet, ErrReplayed},
	} {
		if err := c.to.Receive(p.now(), c.packet); !errors.Is(err, c.want) || !bytes.Equal(packet, kept) {
			t.Errorf("case %d: got %v, want %v and the packet untouched", i, err, c.want)
		}
	}
}

func TestGoodbyeCarriesItsReasonAndLeavesMessagesReadable(t *testing.T) {
	p := newPair(t, 1, clean)
	a, b := p.open("chat", Options{})
	p.send(a, []byte("last words"))
	p.runUntil(time.Second, func() bool { return b.Readable() && p.a.Flushed() })
	p.a.Close(7, "kicked")
	p.run(time.Second)
	var bye *Goodbye
	if !errors.As(p.b.Err(), &bye) || *bye != (Goodbye{7, "kicked"}) || !errors.Is(p.a.Err(), ErrClosed) {
		t.Errorf("the ends report %v and %v", p.a.Err(), p.b.Err())
	}
	if got := drain(b); len(got) != 1 {
		t.Errorf("got %q", got)
	}
	if used := p.b.memory.shared.used[standing]; used != 0 {
		t.Errorf("%d bytes of the budget were not returned", used)
	}
}

func TestSteadyInputsCostOnePacketATick(t *testing.T) {
	p := newPair(t, 1, clean)
	a, b := p.open("inputs", Options{})
	ra, rb := p.open("reports", Options{Mode: UnreliableNewest, Linger: 200 * ms})
	p.chatter(time.Second/30, 8, a, b)
	p.chatter(time.Second, 40, ra, rb)
	p.run(time.Second)
	p.a.packets, p.a.bytes = 0, 0
	if p.run(time.Minute); p.a.packets > 1801 || p.a.bytes > 60*1900 {
		t.Errorf("1800 ticks took %d packets and %d bytes", p.a.packets, p.a.bytes)
	}
}

func TestHealthIsNearTheTruthAndRestartsWithThePath(t *testing.T) {
	for _, period := range []time.Duration{time.Second / 30, time.Hour} {
		p := newPair(t, 2, weather{delay: 25 * ms, jitter: 2 * ms, loss: 0.1})
		p.b.loss = 0
		a, b := p.open("inputs", Options{})
		p.chatter(period, 8, a, b)
		p.run(30 * time.Second)
		ha, hb := p.a.Health(), p.b.Health()
		if (ha.RTT-50*ms).Abs() > 2*ms || ha.Jitter < ms/2 || ha.Jitter > 4*ms {
			t.Errorf("RTT %v, jitter %v", ha.RTT, ha.Jitter)
		}
		if math.Abs(ha.LossOut-0.1) > 0.06 || math.Abs(hb.LossIn-0.1) > 0.06 || ha.LossIn != 0 || hb.LossOut != 0 {
			t.Errorf("a: %+v\nb: %+v", ha, hb)
		}
		p.a.weather, p.b.weather = weather{delay: ms / 4}, weather{delay: ms / 4}
		p.run(100 * ms)
		p.a.SetPath(p.now(), Path{})
		p.b.SetPath(p.now(), Path{})
		p.run(time.Second)
		if ha, hb = p.a.Health(), p.b.Health(); (ha.RTT-ms/2).Abs() > ms/20 || ha.LossOut != 0 || hb.LossIn != 0 {
			t.Errorf("on the new path, a: %+v\nb: %+v", ha, hb)
		}
	}
}

func TestNothingIsLostInALongSilence(t *testing.T) {
	for _, oneWay := range []bool{false, true} {
		p := newPair(t, 3, clean)
		a, b := p.open("orders", Options{})
		ua, ub := p.open("positions", Options{Mode: UnreliableNewest})
		s := &stream{p: p, from: a, to: b, count: 3000, maxSize: 200, got: map[int]bool{}}
		u := &stream{p: p, mode: UnreliableNewest, from: ua, to: ub, count: 1 << 30, maxSize: 20, got: map[int]bool{}}
		p.every(10*ms, func() bool { s.write(1); s.read(); u.write(1); u.read(); return true })
		p.run(time.Second)
		if p.a.loss = 1; !oneWay {
			p.b.loss = 1
		}
		p.run(10 * time.Minute)
		p.a.loss, p.b.loss = 0, 0
		if p.run(5 * time.Second); len(s.got) < 1500 || u.sent-u.last > 10 {
			t.Errorf("five seconds on, %d reliable messages are in, and unreliable %d of %d", len(s.got), u.last, u.sent)
		}
		if !p.runUntil(time.Minute, s.done) {
			t.Errorf("only %d arrived", len(s.got))
		}
	}
}
