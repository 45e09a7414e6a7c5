package authority

import (
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A rig joins a server and clients by simulated pipes on one goroutine, so a run repeats exactly.
type rig struct {
	t      testing.TB
	now    time.Duration
	schema *schema
	game   *arena
	server *server
	stats  Stats
	ends   []*end
	link   simnet.Link
	seed   uint64
	tap    func(to transport.Seat, data []byte)
	frozen bool // the server is not being updated
}

type end struct {
	*client
	seat     transport.Seat
	up, down *simnet.Pipe
	stats    Stats
	drift    float64 // of its clock
	bytes    int     // sent to it
}

const rigStep = 4 * time.Millisecond

var lossy = simnet.Link{Delay: 80 * time.Millisecond, Loss: 0.05}

func keyOf(seat transport.Seat) transport.Key { return transport.Key{1, byte(seat)} }

func newRig(t testing.TB, players int, link simnet.Link, seed uint64, c Config) *rig {
	r := &rig{t: t, link: link, seed: seed, game: newArena()}
	c.Authority, c.Kinds, c.Predict, c.Join = transport.Key{2}, arenaKinds, predictArena, true
	for seat := range transport.Seat(players) {
		c.Players = append(c.Players, Player{Seat: seat, Key: keyOf(seat)})
		r.game.entities = append(r.game.entities, avatar(seat))
	}
	var err error
	if r.schema, err = newSchema(c); err != nil {
		t.Fatal(err)
	}
	r.server = newServer(r.schema, r.game, 1, &r.stats, func(to transport.Key, data []byte) {
		e := r.ends[to[1]]
		e.bytes += len(data) + packetOverhead
		if e.down.Send(r.time(), slices.Clone(data)); r.tap != nil {
			r.tap(e.seat, data)
		}
	})
	for range players {
		r.add()
	}
	return r
}

func (r *rig) time() time.Time { return time.Unix(0, 0).Add(r.now) }

func (r *rig) add() *end {
	n := uint64(len(r.ends))
	e := &end{seat: transport.Seat(n), up: simnet.NewPipe(r.link, r.seed<<8+2*n), down: simnet.NewPipe(r.link, r.seed<<8+2*n+1)}
	e.client = newClient(r.schema, uint32(n)<<16, &e.stats, func(data []byte) { e.up.Send(r.time(), slices.Clone(data)) })
	r.ends = append(r.ends, e)
	return e
}

func (e *end) setLink(l simnet.Link) {
	e.up.SetLink(l)
	e.down.SetLink(l)
}

func (r *rig) clock(e *end) time.Duration { return time.Duration(float64(r.now) * (1 + e.drift)) }

func (r *rig) step() {
	r.now += rigStep
	for _, e := range r.ends {
		for data, ok := e.down.Receive(r.time()); ok; data, ok = e.down.Receive(r.time()) {
			e.receive(r.clock(e), data)
		}
		e.update(r.clock(e))
		for !r.frozen {
			data, ok := e.up.Receive(r.time())
			if !ok {
				break
			}
			r.server.receive(r.now, sender{key: keyOf(e.seat), seat: e.seat}, data)
		}
	}
	if !r.frozen {
		r.server.update(r.now)
	}
}

// run steps for a while, calling each function after every step.
func (r *rig) run(d time.Duration, each ...func()) {
	for end := r.now + d; r.now < end; {
		r.step()
		for _, f := range each {
			f()
		}
	}
}

func (e *end) sees(id ID) (Sighting, bool) {
	for _, s := range e.sightings(nil) {
		if s.ID == id {
			return s, true
		}
	}
	return Sighting{}, false
}

// converged fails the test unless a client shows exactly what its seat may see of the game.
func converged(t testing.TB, s *schema, game *arena, seat transport.Seat, got []Sighting) {
	t.Helper()
	want := map[ID]record{}
	for _, e := range game.entities {
		if s.weight(seat, &e) > 0 {
			want[e.ID] = s.redact(s.quantise(&e), seat)
		}
	}
	for _, sighting := range got {
		if r := s.quantise(&sighting.Entity); r != want[r.id] {
			t.Fatalf("seat %d shows %+v, want %+v", seat, r, want[r.id])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("seat %d shows %d entities, want %d", seat, len(got), len(want))
	}
}

func inBothModes(t *testing.T, f func(t *testing.T, mode Mode)) {
	for _, mode := range []Mode{Snapshot, State} {
		t.Run(mode.String(), func(t *testing.T) { f(t, mode) })
	}
}
