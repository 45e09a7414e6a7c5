package link

import (
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"math/rand/v2"
	"testing"
	"time"
)

const ms = time.Millisecond

// weather is what one direction does to packets.
type weather struct {
	delay, jitter            time.Duration
	loss, duplicate, corrupt float64
	burst                    float64       // mean packets lost in a row
	outage                   time.Duration // mean length of a blackout
	rate                     float64       // bytes a second
	queue                    time.Duration
	mtu                      int
	allowance                time.Duration // of rate, that may be sent at once after a pause, as a token bucket lets
	clockStep                time.Duration // by which both ends' clocks move
}

// An end is one link with the wire that leaves it.
type end struct {
	*Link
	weather
	onEvent func(Event)
	fates   *rand.Rand // of its losses; nil means the pair's

	behind *end // whose bottleneck it shares, if any

	bad                   bool
	flipAt, busyUntil     time.Duration
	packets, bytes, drops int // offered, with IP and UDP headers; drops are the queue's
}

type action struct {
	at    time.Duration
	order int
	do    func()
}

type agenda []action

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(v any) { *a = append(*a, v.(action)) }
func (a *agenda) Pop() (v any) {
	*a, v = (*a)[:len(*a)-1], (*a)[len(*a)-1]
	return v
}

// A pair drives two links on one goroutine and a virtual clock, so a seed repeats exactly.
type pair struct {
	testing.TB
	a, b    *end
	rng     *rand.Rand
	elapsed time.Duration
	agenda  agenda
	actions int
	buf     [MaxDatagram]byte
}

var epoch = time.Unix(1e9, 0)

func newPair(t testing.TB, seed uint64, w weather) *pair {
	k1, k2, path := [32]byte{1}, [32]byte{2}, Path{RTT: 2 * w.delay}
	return &pair{
		TB: t, rng: rand.New(rand.NewPCG(seed, 0)),
		a: &end{Link: New(Config{SendKey: k1, ReceiveKey: k2, Path: path}, epoch), weather: w, bad: w.outage > 0},
		b: &end{Link: New(Config{SendKey: k2, ReceiveKey: k1, Path: path}, epoch), weather: w, bad: w.outage > 0},
	}
}

func (p *pair) now() time.Time { return epoch.Add(p.elapsed.Truncate(p.a.clockStep)) }

func (p *pair) after(d time.Duration, do func()) {
	p.actions++
	heap.Push(&p.agenda, action{p.elapsed + d, p.actions, do})
}

// every calls do now and then periodically, until it returns false.
func (p *pair) every(period time.Duration, do func() bool) {
	if do() {
		p.after(period, func() { p.every(period, do) })
	}
}

func (p *pair) open(name string, o Options) (a, b *Channel) {
	return p.openAt(p.a, name, o), p.openAt(p.b, name, o)
}

func (p *pair) openAt(e *end, name string, o Options) *Channel {
	p.Helper()
	c, err := e.Open(name, o)
	if err != nil {
		p.Fatal(err)
	}
	return c
}

func (p *pair) send(c *Channel, data []byte) {
	if err := c.Send(p.now(), data); err != nil {
		p.Fatal(err)
	}
}

func (p *pair) run(d time.Duration) { p.runUntil(d, func() bool { return false }) }

// runUntil reports whether done came true within limit.
func (p *pair) runUntil(limit time.Duration, done func() bool) bool {
	for limit += p.elapsed; ; {
		next := min(limit, p.flush(p.a, p.b), p.flush(p.b, p.a))
		if done() {
			return true
		}
		if len(p.agenda) > 0 && p.agenda[0].at <= next {
			a := heap.Pop(&p.agenda).(action)
			p.elapsed = a.at
			a.do()
		} else if p.elapsed = next; next == limit {
			return false
		}
	}
}

// flush does what a link's owner must, and returns the deadline.
func (p *pair) flush(from, to *end) time.Duration {
	for busy := true; busy; {
		packet := from.AppendPacket(p.buf[:0], p.now())
		if busy = len(packet) > 0; busy {
			p.carry(from, to, bytes.Clone(packet))
			continue
		}
		for e, ok := from.NextEvent(); ok; e, ok = from.NextEvent() {
			if busy = true; from.onEvent != nil {
				from.onEvent(e)
			}
		}
	}
	if from.Err() != nil {
		return 1 << 62
	}
	deadline := from.Deadline().Sub(epoch)
	if step := p.a.clockStep; step > 0 {
		deadline = (deadline + step - 1).Truncate(step)
	}
	if deadline <= p.elapsed {
		p.Fatalf("at %v the link has nothing to send, yet its deadline is %v", p.elapsed, deadline)
	}
	return deadline
}

func (p *pair) carry(from, to *end, packet []byte) {
	if len(packet) > MaxDatagram-from.path.Overhead {
		p.Fatalf("a packet has %d bytes", len(packet))
	}
	size, wait := len(packet)+28, time.Duration(0)
	from.packets++
	from.bytes += size
	if from.mtu > 0 && len(packet) > from.mtu {
		return
	}
	if from.rate > 0 {
		at := cmp.Or(from.behind, from)
		if at.busyUntil-p.elapsed > from.queue {
			from.drops++
			return
		}
		at.busyUntil = max(at.busyUntil, p.elapsed-from.allowance) + time.Duration(float64(size)*1e9/from.rate)
		wait = max(at.busyUntil-p.elapsed, 0)
	}
	if p.loses(from) {
		return
	}
	if p.rng.Float64() < from.corrupt {
		packet[p.rng.IntN(len(packet))] ^= 1 << p.rng.IntN(8)
	}
	for again := true; again; again = p.rng.Float64() < from.duplicate {
		p.after(wait+from.delay+time.Duration((2*p.rng.Float64()-1)*float64(from.jitter)), func() {
			var v *Violation
			if ended := to.Err() != nil; errors.As(to.Receive(p.now(), packet), &v) && !ended {
				p.Fatal(v)
			}
		})
	}
}

func (p *pair) loses(e *end) bool {
	rng, goodPerBad := cmp.Or(e.fates, p.rng), (1-e.loss)/e.loss
	switch {
	case e.outage > 0:
		for e.flipAt <= p.elapsed {
			mean := float64(e.outage)
			if e.bad = !e.bad; !e.bad {
				mean *= goodPerBad
			}
			e.flipAt += time.Duration(rng.ExpFloat64() * mean)
		}
	case e.burst > 0 && e.bad:
		e.bad = rng.Float64() >= 1/e.burst
	case e.burst > 0:
		e.bad = rng.Float64() < 1/(e.burst*goodPerBad)
	default:
		return rng.Float64() < e.loss
	}
	return e.bad
}

func drain(c *Channel) (messages [][]byte) {
	for m, ok := c.Receive(nil); ok; m, ok = c.Receive(nil) {
		messages = append(messages, m)
	}
	return messages
}
