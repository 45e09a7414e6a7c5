package lockstep

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A sim runs nodes and their games on one goroutine, over simnet's pipes, so that a seed repeats exactly.
// It stands in for the mesh: reliable lanes resend and keep order, and a link that is silent too long ends.
type sim struct {
	t      testing.TB
	cfg    Config
	rand   *rand.Rand
	now    time.Duration
	agenda agenda
	serial int
	actors []*actor
	wires  [][]*strand // by sender, then receiver
	// tamper may change a message, or return nil to lose it.
	tamper func(from, to int, l wire.Channel, m wire.Message) wire.Message
}

const linkTimeout = 10 * time.Second

// A strand is one direction of a link.
type strand struct {
	link     simnet.Link
	pipe     *simnet.Pipe
	cut      bool
	up       bool
	workedAt time.Duration
	epoch    int
	lanes    [wire.Channels][]parcelOnWire
	packets  int
}

type parcelOnWire struct {
	at   time.Duration
	data []byte
}

type appointment struct {
	at     time.Duration
	serial int
	do     func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// oneWay returns a link with that delay and loss between any two peers.
func oneWay(delay time.Duration, loss float64) simnet.Link {
	return simnet.Link{Delay: delay, Loss: loss}
}

func keyOf(i int) transport.Key { return transport.Key{byte(i + 1)} }

// newSim makes peers, of which the first players have seats. If cfg.Server is set, it must be the key of one of the others.
func newSim(t testing.TB, seed uint64, players, peers int, link simnet.Link, cfg Config) *sim {
	if testing.Short() {
		t.Skip("this runs on one goroutine, so -race -short leaves it out")
	}
	s := &sim{t: t, cfg: cfg, rand: rand.New(rand.NewPCG(seed, 1))}
	s.cfg.Match = "test"
	for i := range peers {
		if i < players {
			s.cfg.Players = append(s.cfg.Players, Player{Seat: transport.Seat(i), Key: keyOf(i), Name: fmt.Sprint("P", i)})
		}
		s.actors = append(s.actors, &actor{sim: s, index: i, drift: 1, orderEvery: 200 * time.Millisecond})
		s.wires = append(s.wires, nil)
		for range peers {
			s.wires[i] = append(s.wires[i], &strand{link: link, pipe: simnet.NewPipe(link, s.rand.Uint64())})
		}
	}
	s.at(0, s.tendLinks)
	return s
}

// started is newSim with everyone seated, started and past the barrier.
func started(t testing.TB, players int, link simnet.Link, cfg Config) *sim {
	s := newSim(t, 1, players, players, link, cfg)
	s.startAll()
	s.until("the start", func() bool {
		return !slices.ContainsFunc(s.actors, func(a *actor) bool { return !a.isMember() })
	})
	return s
}

func (s *sim) startAll() {
	for _, a := range s.actors {
		a.start()
	}
}

func (s *sim) at(at time.Duration, do func()) {
	s.serial++
	heap.Push(&s.agenda, appointment{max(at, s.now), s.serial, do})
}

func (s *sim) step() {
	next := heap.Pop(&s.agenda).(appointment)
	s.now = next.at
	next.do()
}

func (s *sim) run(d time.Duration) {
	for end := s.now + d; s.now < end; {
		s.step()
	}
}

func (s *sim) until(what string, done func() bool) {
	s.t.Helper()
	for limit := s.now + 4*time.Minute; !done(); s.step() {
		if s.now > limit {
			s.t.Fatalf("still waiting for %s\n%s", what, s)
		}
	}
}

func (s *sim) String() string {
	text := fmt.Sprintln("at", s.now)
	for _, a := range s.actors {
		if n := a.node; n != nil {
			text += fmt.Sprintf("%d: alive=%t %s role=%d epoch=%d branch=%x members=%b leader=%d frozen=%t stable=%d final=%d executed=%d pos=%.1f result=%+v err=%v\n",
				a.index, a.alive, n.phase(), n.roster.Role(), n.roster.View().Number, n.roster.View().Branch&0xff, n.roster.View().Members, n.roster.View().Leader, n.consensus.Frozen(),
				n.log.Stable(), n.log.Final(), n.frames.Executed(), n.clock.Pos(), n.ending.result, n.ending.err)
		}
	}
	return text
}

// setLink changes every wire to and from a peer.
func (s *sim) setLink(i int, link simnet.Link) {
	for j := range s.actors {
		for _, w := range []*strand{s.wires[i][j], s.wires[j][i]} {
			w.link = link
			w.pipe.SetLink(link)
		}
	}
}

// split cuts the given peers off from the rest.
func (s *sim) split(side ...int) {
	for i := range s.actors {
		for j := range s.actors {
			if slices.Contains(side, i) != slices.Contains(side, j) {
				s.wires[i][j].cut = true
			}
		}
	}
}

func (s *sim) heal() {
	for _, w := range slices.Concat(s.wires...) {
		w.cut = false
	}
}

// tendLinks brings links up and down as a mesh would, and reports their quality.
func (s *sim) tendLinks() {
	for i, a := range s.actors {
		for j, b := range s.actors[:i] {
			there, back := s.wires[i][j], s.wires[j][i]
			allowed := s.cfg.Server.IsZero() || s.cfg.Server == keyOf(i) || s.cfg.Server == keyOf(j)
			works := allowed && a.alive && b.alive && !there.cut && !back.cut
			if works {
				there.workedAt = s.now
			}
			switch {
			case works && !there.up && s.rand.IntN(2) == 0:
				s.relink(i, j, true)
			case !works && there.up && s.now-there.workedAt > linkTimeout:
				s.relink(i, j, false)
			}
			if rtt := there.link.Delay + back.link.Delay; there.up {
				a.roster.SetQuality(keyOf(j), transport.Seat(j), false, roster.Quality{RTT: rtt, Jitter: back.link.Jitter / 2, Loss: back.link.Loss, Silent: back.cut || !b.alive})
				b.roster.SetQuality(keyOf(i), transport.Seat(i), false, roster.Quality{RTT: rtt, Jitter: there.link.Jitter / 2, Loss: there.link.Loss, Silent: there.cut || !a.alive})
			}
		}
	}
	s.at(s.now+100*time.Millisecond, s.tendLinks)
}

func (s *sim) relink(i, j int, up bool) {
	for _, ends := range [][2]int{{i, j}, {j, i}} {
		w := s.wires[ends[0]][ends[1]]
		w.up, w.epoch, w.lanes = up, w.epoch+1, [wire.Channels][]parcelOnWire{}
	}
	for _, ends := range [][2]int{{i, j}, {j, i}} {
		if a := s.actors[ends[0]]; a.alive {
			if a.now = a.localTime(); up {
				a.linkUp(keyOf(ends[1]), transport.Seat(ends[1]))
			} else {
				a.linkDown(keyOf(ends[1]), false)
			}
			a.act()
		}
	}
}

// fates returns when copies of a datagram sent at the given time arrive: usually once, or never.
func (w *strand) fates(at time.Duration) (arrivals []time.Duration) {
	origin := time.Unix(1, 0)
	w.pipe.Send(origin.Add(at), nil)
	for due := w.pipe.Deadline(); !due.IsZero(); due = w.pipe.Deadline() {
		w.pipe.Receive(due)
		arrivals = append(arrivals, due.Sub(origin))
	}
	return arrivals
}

func (s *sim) send(from int, e wire.Envelope) {
	to := int(e.To[0]) - 1
	w, l, data := s.wires[from][to], e.Channel, e.Data
	if s.tamper != nil {
		m, _ := wire.Unmarshal(l, data)
		if m = s.tamper(from, to, l, m); m == nil {
			return
		}
		data = wire.Marshal(l, m)
	}
	epoch := w.epoch
	if !w.up {
		return
	}
	if l == wire.ChannelTick {
		w.packets++
		if arrivals := w.fates(s.now); len(arrivals) > 0 && !w.cut {
			s.at(arrivals[0], func() {
				if w.epoch == epoch {
					s.actors[to].take(from, l, data)
				}
			})
		}
		return
	}
	at := s.now + w.link.Delay + channelOptions[l].Linger/4 + time.Duration(len(data))*time.Microsecond + upTo(s.rand, 3*time.Millisecond)
	for s.rand.Float64() < w.link.Loss {
		at += 2*w.link.Delay + 10*time.Millisecond
	}
	w.lanes[l] = append(w.lanes[l], parcelOnWire{at, data})
	var deliver func()
	deliver = func() {
		for w.epoch == epoch && len(w.lanes[l]) > 0 && w.lanes[l][0].at <= s.now {
			if w.cut {
				if s.actors[from].alive {
					s.at(s.now+200*time.Millisecond, deliver)
				}
				return
			}
			next := w.lanes[l][0]
			w.lanes[l] = w.lanes[l][1:]
			s.actors[to].take(from, l, next.data)
		}
	}
	s.at(at, deliver)
}
