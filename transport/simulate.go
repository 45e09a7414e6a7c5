package transport

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSimulatedDelay is past any real path, and within what a link waits for.
	maxSimulatedDelay = 2 * time.Second
	// A simulated rate limit has a home router's queue, and counts IP and UDP headers.
	simulatedQueue, simulatedHeaders = 200 * time.Millisecond, 28
	// maxHeld bounds the packets that are being delayed. More are dropped, and counted in Stats.Overflow.
	maxHeld = 8192
)

// A Simulation worsens every UDP packet that a mesh sends, so that an author can feel a bad link without
// administrator rights. It does not touch what the mesh receives. The zero Simulation does nothing.
type Simulation struct {
	Delay time.Duration
	// Jitter is added to Delay, uniformly, plus or minus. It can reorder packets.
	Jitter time.Duration
	// Loss is the fraction of packets that are dropped.
	Loss float64
	// BitsPerSecond limits the rate, behind a queue of 200 ms. Zero is no limit.
	BitsPerSecond int
}

// ParseSimulation reads settings such as "delay=80ms,jitter=10ms,loss=5%,rate=2mbit", each of which may be
// left out.
func ParseSimulation(text string) (Simulation, error) {
	var s Simulation
	for setting := range strings.SplitSeq(strings.ToLower(text), ",") {
		name, value, _ := strings.Cut(setting, "=")
		name, value = strings.TrimSpace(name), strings.ReplaceAll(value, " ", "")
		var err error
		switch name {
		case "delay":
			s.Delay, err = time.ParseDuration(value)
		case "jitter":
			s.Jitter, err = time.ParseDuration(value)
		case "loss":
			s.Loss, err = parseQuantity(value, unit{"%", 0.01})
		case "rate":
			var bits float64
			bits, err = parseQuantity(value, unit{"kbit", 1e3}, unit{"mbit", 1e6}, unit{"bit", 1})
			s.BitsPerSecond = int(min(bits, 1<<31-1))
		default:
			if strings.TrimSpace(setting) != "" {
				err = errors.ErrUnsupported
			}
		}
		if err != nil {
			return Simulation{}, fmt.Errorf("cannot simulate %q: write settings with their units, as in delay=80ms,jitter=10ms,loss=5%%,rate=2mbit", setting)
		}
	}
	if err := s.check(); err != nil {
		return Simulation{}, err
	}
	return s, nil
}

type unit struct {
	suffix string
	scale  float64
}

// parseQuantity reads a number that is not negative. Only zero may go without a unit.
func parseQuantity(text string, units ...unit) (float64, error) {
	for _, u := range units {
		if number, ok := strings.CutSuffix(text, u.suffix); ok || text == "0" {
			if v, err := strconv.ParseFloat(number, 64); err == nil && v >= 0 {
				return v * u.scale, nil
			}
		}
	}
	return 0, strconv.ErrSyntax
}

// String returns the form that [ParseSimulation] reads.
func (s Simulation) String() string {
	text := fmt.Sprintf("delay=%v,jitter=%v,loss=%.6g%%", s.Delay, s.Jitter, 100*s.Loss)
	if s.BitsPerSecond != 0 {
		text += fmt.Sprintf(",rate=%dbit", s.BitsPerSecond)
	}
	return text
}

func (s Simulation) check() error {
	switch {
	case min(s.Delay, s.Jitter) < 0 || max(s.Delay, s.Jitter) > maxSimulatedDelay:
		return fmt.Errorf("cannot simulate a delay of %v with %v of jitter: each must be from 0 to %v", s.Delay, s.Jitter, maxSimulatedDelay)
	case !(s.Loss >= 0 && s.Loss <= 1):
		return fmt.Errorf("cannot simulate %g%% loss: it must be from 0 to 100%%", 100*s.Loss)
	case s.BitsPerSecond < 0:
		return fmt.Errorf("cannot simulate a rate of %d bits a second: it must not be negative", s.BitsPerSecond)
	}
	return nil
}

// A simulator holds back a mesh's packets.
type simulator struct {
	held      []heldPacket // by the time that they leave
	busyUntil time.Time
}

type heldPacket struct {
	write
	at   time.Time
	data []byte
}

// hold takes a packet in place of its socket. It reports false if it has no room.
func (s *simulator) hold(now time.Time, c Simulation, w write, data []byte) bool {
	at := now
	if c.BitsPerSecond > 0 {
		wait := max(s.busyUntil.Sub(now), 0)
		if wait > simulatedQueue {
			return true
		}
		at = now.Add(wait + time.Duration(len(data)+simulatedHeaders)*8*time.Second/time.Duration(c.BitsPerSecond))
		s.busyUntil = at
	}
	if lost := rand.Float64() < c.Loss; lost || len(s.held) == maxHeld {
		return lost
	}
	at = at.Add(max(c.Delay-c.Jitter+rand.N(2*c.Jitter+1), 0))
	i := sort.Search(len(s.held), func(i int) bool { return s.held[i].at.After(at) })
	s.held = slices.Insert(s.held, i, heldPacket{w, at, bytes.Clone(data)})
	return true
}

func (s *simulator) next() time.Time {
	if len(s.held) == 0 {
		return time.Time{}
	}
	return s.held[0].at
}

// release sends the packets that may leave.
func (s *simulator) release(may func(heldPacket) bool, send func(write, []byte)) {
	s.held = slices.DeleteFunc(s.held, func(p heldPacket) bool {
		leaves := may(p)
		if leaves {
			send(p.write, p.data)
		}
		return leaves
	})
}
