package congestion

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/arq"
)

const (
	ms   = time.Millisecond
	step = 250 * time.Microsecond
	// skew is what the peer's clock reads when this end's reads zero.
	skew = 3 * time.Hour
)

// A bottleneck is a queue in front of a rate.
type bottleneck struct {
	rate             float64
	queue, allowance time.Duration // a token bucket lets allowance pass at once
	busyUntil        time.Duration
}

// A flow is a Controller on a path that acknowledges each packet at once.
type flow struct {
	Controller
	*bottleneck
	rtt       arq.RTT
	out, back time.Duration
	loss      float64
	drift     float64 // of the peer's clock

	size   int           // of its messages; zero for a transfer
	period time.Duration // between them
	nextAt time.Duration

	flying            arq.Queue[flight]
	inFlight, arrived int
}

type flight struct {
	Sent
	arrival, ackAt time.Duration
	lost           bool
}

type world struct {
	now    time.Duration
	rng    *rand.Rand
	uplink Uplink
	flows  []*flow
}

func newWorld() *world { return &world{rng: rand.New(rand.NewPCG(1, 1))} }

func (w *world) transfer(b *bottleneck, oneWay time.Duration) *flow {
	f := &flow{bottleneck: b, out: oneWay, back: oneWay}
	f.rtt.Reset(2 * oneWay)
	f.Reset(w.now, &f.rtt, &w.uplink)
	w.flows = append(w.flows, f)
	w.send(f, 19, false) // a link begins with a ping
	f.nextAt = w.now + 100*ms
	return f
}

func (w *world) messages(b *bottleneck, size int, period time.Duration) *flow {
	f := w.transfer(b, 25*ms)
	f.size, f.period = size, period
	return f
}

func (w *world) send(f *flow, size int, transfer bool) {
	f.inFlight += size
	p := flight{Sent: f.OnSent(w.now, size, f.inFlight, transfer), lost: f.busyUntil-w.now > f.bottleneck.queue}
	if !p.lost {
		f.busyUntil = max(f.busyUntil, w.now-f.bottleneck.allowance) + time.Duration(float64(size+Headers)*1e9/f.bottleneck.rate)
	}
	p.arrival, p.lost = max(f.busyUntil, w.now)+f.out, p.lost || w.rng.Float64() < f.loss
	p.ackAt = p.arrival + f.back
	f.flying.Push(p)
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; w.now += step {
		for _, f := range w.flows {
			for f.flying.Len() > 0 && f.flying.At(0).ackAt <= w.now {
				w.land(f, f.flying.Pop())
			}
			switch {
			case w.now < f.nextAt:
			case f.size == 0:
				for f.Gate(w.now, f.inFlight, 0) <= w.now {
					w.send(f, packet, true)
				}
				f.Blocked(w.now)
			default:
				if f.WantsPing(w.now) {
					w.send(f, 19, false)
				}
				f.OnMessage(w.now, f.size+Headers)
				w.send(f, f.size, false)
				f.nextAt += f.period
			}
		}
	}
}

func (w *world) land(f *flow, p flight) {
	if f.inFlight -= p.Size; p.lost {
		f.OnLost(w.now, p.At, 1)
		return
	}
	f.arrived += p.Size + Headers
	f.rtt.Add(p.ackAt - p.At)
	f.OnAcked(w.now, p.Sent)
	f.OnSample(w.now, p.Sent, skew+time.Duration(float64(p.arrival)*(1+f.drift)))
}

// fill runs for d, and returns the part of its bottleneck that each flow got.
func (w *world) fill(d time.Duration) (parts []float64) {
	for _, f := range w.flows {
		f.arrived = 0
	}
	w.run(d)
	for _, f := range w.flows {
		parts = append(parts, float64(f.arrived)/d.Seconds()/f.bottleneck.rate)
	}
	return parts
}

func TestTransferFillsThePathBehindAShortQueue(t *testing.T) {
	for _, c := range []struct {
		rate, loss float64
		oneWay     time.Duration
	}{{125e3, 0, 25 * ms}, {2.5e6, 0, 25 * ms}, {2.5e6, 0.05, 25 * ms}, {1e6, 0, 100 * ms}} {
		w := newWorld()
		f := w.transfer(&bottleneck{rate: c.rate, queue: time.Second}, c.oneWay)
		f.loss = c.loss
		w.run(4 * time.Second)
		if fill := w.fill(8 * time.Second)[0]; fill < 0.9*(1-c.loss) || f.busyUntil-w.now > 30*ms {
			t.Errorf("%+v: it filled %.2f, behind a queue of %v", c, fill, f.busyUntil-w.now)
		}
	}
}

func TestTransfersShareABottleneck(t *testing.T) {
	w, b := newWorld(), &bottleneck{rate: 500e3, queue: time.Second}
	w.transfer(b, 25*ms)
	w.run(3 * time.Second)
	w.transfer(b, 25*ms)
	w.run(20 * time.Second)
	if parts := w.fill(10 * time.Second); min(parts[0], parts[1]) < 0.3 || parts[0]+parts[1] < 0.9 {
		t.Errorf("they got %.2f", parts)
	}
}

func TestDelayOnTheWayBackDoesNotSlowATransfer(t *testing.T) {
	w := newWorld()
	f := w.transfer(&bottleneck{rate: 500e3, queue: time.Second}, 25*ms)
	w.run(2 * time.Second)
	f.back += 40 * ms
	w.run(2 * time.Second)
	if fill := w.fill(time.Second)[0]; fill < 0.9 {
		t.Errorf("it filled %.2f", fill)
	}
}

func TestPolicerIsFoundByItsLoss(t *testing.T) {
	w := newWorld()
	f := w.transfer(&bottleneck{rate: 1e6, allowance: 5 * ms}, 25*ms)
	w.run(5 * time.Second)
	sent := f.total
	if fill := w.fill(10 * time.Second)[0]; fill < 0.7 || float64(f.arrived) < 0.75*float64(f.total-sent) {
		t.Errorf("it filled %.2f, and %d of %d bytes arrived", fill, f.arrived, f.total-sent)
	}
}

func TestSilenceLeavesLittleInFlight(t *testing.T) {
	w := newWorld()
	f := w.transfer(&bottleneck{rate: 2.5e6, queue: time.Second}, 25*ms)
	w.run(2 * time.Second)
	if f.Gate(w.now, minWindow, 0) == arq.Never || f.Gate(w.now, minWindow, 3) != arq.Never {
		t.Error("timeouts do not close the window to its least")
	}
}

func TestCapacityIsFoundWithoutFillingThePath(t *testing.T) {
	for _, drift := range []float64{0, 100e-6, -100e-6} {
		for _, size := range []int{100, 300, 1000} {
			w := newWorld()
			f := w.messages(&bottleneck{rate: 32e3, queue: 200 * ms}, size, time.Duration(size)*100*time.Microsecond)
			f.drift = drift
			for w.run(time.Second); w.now < time.Minute; w.run(time.Second) {
				if got := f.capacity(w.now) / f.bottleneck.rate; math.Abs(got-1) > 0.3 || drift == 0 && math.Abs(got-1) > 0.02 {
					t.Fatalf("%d bytes, drift %g: at %v it is taken for %.2f of what it is", size, drift, w.now, got)
				}
			}
		}
	}
}

func TestWireThatBecomesThinIsNotTakenForALongerRoute(t *testing.T) {
	w := newWorld()
	f := w.messages(&bottleneck{rate: 1e8, queue: 200 * ms}, 300, time.Second/60)
	if w.run(3 * time.Second); !math.IsInf(f.Headroom(w.now), 1) {
		t.Fatalf("a fast path has a headroom of %.1f", f.Headroom(w.now))
	}
	f.bottleneck.rate = 32e3
	if w.run(2 * time.Second); math.Abs(f.capacity(w.now)/32e3-1) > 0.05 {
		t.Errorf("the capacity is taken for %.0f", f.capacity(w.now))
	}
}

func TestLongerRouteLeavesRoomForRedundancy(t *testing.T) {
	w := newWorld()
	f := w.messages(&bottleneck{rate: 1e8, queue: 200 * ms}, 300, time.Second/60)
	w.run(3 * time.Second)
	for f.out += 50 * ms; w.now < 15*time.Second; w.run(100 * ms) {
		if !f.Affords(w.now, 0, 300, 1) || f.HoldUntil() > w.now {
			t.Fatalf("at %v the capacity is taken for %.0f", w.now, f.capacity(w.now))
		}
	}
}

func TestOnlyAQueueOnMostLinksIsPutDownToTheUplink(t *testing.T) {
	for _, shared := range []bool{true, false} {
		w, thin := newWorld(), &bottleneck{rate: 10e3, queue: 2 * time.Second, allowance: 100 * ms}
		for i := range 4 {
			switch {
			case shared:
				w.messages(thin, 70, time.Second/30)
			case i == 0:
				w.messages(thin, 370, time.Second/30)
			default:
				w.messages(&bottleneck{rate: 1e8, queue: 200 * ms}, 70, time.Second/30)
			}
		}
		w.run(2 * time.Second)
		limit, other := w.uplink.limit(w.now), w.flows[3].Available(w.now)
		if !shared {
			limit = w.flows[0].capacity(w.now)
		}
		if math.Abs(limit/thin.rate-1) > 0.1 || shared != (other < thin.rate/4) {
			t.Errorf("shared %v: the limit is taken for %.0f, and the last link may send %.0f", shared, limit, other)
		}
	}
}

func TestUplinkThatWasFullFromTheStartIsRelieved(t *testing.T) {
	for _, queue := range []time.Duration{0, 2 * time.Second} {
		w, thin := newWorld(), &bottleneck{rate: 16e3, queue: 3 * time.Second, busyUntil: queue}
		held := false
		for range 4 {
			w.messages(thin, 102, time.Second/30) // together they all but keep the queue level
		}
		admitted := map[bool]int{}
		for w.run(3 * time.Second); w.now < 5*time.Second; w.run(10 * ms) {
			held = held || w.flows[0].HoldUntil() > w.now+flushHold/2 && w.now < w.flows[0].flush.until
			for _, direct := range []bool{false, false, false, true} {
				if w.uplink.Admits(w.now, 72, direct) {
					admitted[direct]++
				}
			}
		}
		if full := queue > 0; held != full || full != (admitted[false] < 50) || admitted[true] < 30 {
			t.Errorf("behind %v: messages held %v, probes admitted %v", queue, held, admitted)
		}
	}
}

func TestPacketsThatAreNoLinksTakeTheirPartOfTheUplink(t *testing.T) {
	var u Uplink
	u.setCeiling(0, 10_000)
	if !u.Admits(0, 1000-Headers, false) || u.total != 1000 || u.fullAt < 100*ms {
		t.Errorf("it counts %d bytes, which pass in %v", u.total, u.fullAt)
	}
}
