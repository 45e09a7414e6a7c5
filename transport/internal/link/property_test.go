package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/fec"
)

var seeds = flag.Uint64("seeds", 40, "how many seeds the property tests try")

// numbered is the n-th message of a stream: its size and every byte follow from n.
func numbered(n, maxSize int) []byte {
	rng := rand.NewPCG(uint64(n), uint64(maxSize))
	m := binary.BigEndian.AppendUint32(nil, uint32(n))
	size := 4 + int(rng.Uint64()%uint64(maxSize)>>(rng.Uint64()%6))
	for len(m) < size {
		m = binary.BigEndian.AppendUint64(m, rng.Uint64())
	}
	return m[:size]
}

// A stream sends numbered messages one way and checks them against its mode's promise.
type stream struct {
	p              *pair
	mode           Mode
	from, to       *Channel
	count, maxSize int
	sent, last     int
	got            map[int]bool
}

func (s *stream) write(n int) {
	for ; n > 0 && s.sent < s.count; n-- {
		if err := s.from.Send(s.p.now(), numbered(s.sent, s.maxSize)); errors.Is(err, ErrFull) {
			return
		} else if err != nil {
			s.p.Fatal(err)
		}
		s.sent++
	}
}

func (s *stream) read() {
	for _, m := range drain(s.to) {
		n := int(binary.BigEndian.Uint32(m))
		switch {
		case !bytes.Equal(m, numbered(n, s.maxSize)):
			s.p.Fatalf("%s: message %d is damaged", s.to.Name(), n)
		case s.got[n]:
			s.p.Fatalf("%s: message %d came twice", s.to.Name(), n)
		case s.mode == ReliableOrdered && n != len(s.got), s.mode == UnreliableNewest && n < s.last:
			s.p.Fatalf("%s: message %d came after %d", s.to.Name(), n, s.last)
		}
		s.got[n], s.last = true, n
	}
}

func (s *stream) done() bool {
	return s.sent == s.count && (s.mode > ReliableUnordered || len(s.got) == s.count)
}

func randomWeather(rng *rand.Rand) weather {
	maybe := func(limit float64) float64 { return float64(rng.IntN(2)) * rng.Float64() * limit }
	w := weather{
		delay: time.Duration(1+rng.IntN(150)) * ms,
		loss:  maybe(0.35), duplicate: maybe(0.3), corrupt: maybe(0.1),
	}
	w.jitter = time.Duration(maybe(float64(w.delay)))
	switch rng.IntN(6) {
	case 0:
		w.burst = 2 + maybe(8)
	case 1:
		w.loss, w.outage = w.loss+0.01, time.Duration(10+rng.IntN(300))*ms
	case 2:
		w.rate, w.queue = 50e3+maybe(2e6), time.Duration(5+rng.IntN(200))*ms
	}
	if rng.IntN(4) == 0 {
		w.mtu = safeDatagram + rng.IntN(MaxDatagram-safeDatagram)
	}
	return w
}

func TestEveryModeKeepsItsPromiseInAnyWeather(t *testing.T) {
	for seed := range *seeds {
		if raceDetector && seed >= 8 {
			break // one goroutine has no races, and the detector is slow
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			p := newPair(t, seed, randomWeather(rng))
			p.b.weather = randomWeather(rng)
			var streams []*stream
			for i := range 6 {
				o := Options{Mode: Mode(i % 4), Priority: rng.IntN(3), Linger: time.Duration(rng.IntN(2)*20) * ms}
				o.Redundancy = fec.Policy{Ratio: 2 * rng.Float64(), Pinned: rng.IntN(8) == 0, Capped: rng.IntN(8) == 0}
				a, b := p.open(fmt.Sprint("channel", i), o)
				for _, ends := range [][2]*Channel{{a, b}, {b, a}} {
					s := &stream{p: p, mode: o.Mode, from: ends[0], to: ends[1], got: map[int]bool{}}
					s.maxSize = []int{40, 300, 3000, 60000}[rng.IntN(4)]
					if o.Mode <= ReliableUnordered && rng.IntN(8) == 0 {
						s.maxSize = 400_000
					}
					s.count = min(150, 2+600_000/s.maxSize)
					streams = append(streams, s)
					p.every(time.Duration(5+rng.IntN(60))*ms, func() bool { s.write(rng.IntN(4)); return s.sent < s.count })
					p.every(time.Duration(10+rng.IntN(300))*ms, func() bool { s.read(); return true })
				}
			}
			p.after(time.Duration(rng.IntN(3000))*ms, func() { p.a.SetPath(p.now(), Path{Overhead: rng.IntN(100)}) })
			finished := p.runUntil(20*time.Minute, func() bool {
				for _, s := range streams {
					if !s.done() {
						return false
					}
				}
				return p.a.Flushed() && p.b.Flushed()
			})
			if !finished {
				t.Fatalf("reliable messages are missing\n%+v\n%+v", p.a.weather, p.b.weather)
			}
			for _, s := range streams {
				s.from.Close()
			}
			for _, e := range []*end{p.a, p.b} {
				if e.memory.used != [pools]int64{} {
					t.Errorf("with every channel closed, %v bytes are still reserved", e.memory.used)
				}
			}
		})
	}
}
