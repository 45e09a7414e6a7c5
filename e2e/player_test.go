package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// An event has the fields of all that muster prints with --json.
type event struct {
	Event, ID, Invite, Title, External, Type, Code, Name, Path, Protocol, Local string
	Mode, Field, Report, Checksum, Replay, Message, Text                        string
	Port, Seat, Tick, Ticks                                                     int
	MaxPlayers                                                                  int     `json:"max_players"`
	RTT                                                                         float64 `json:"rtt_ms"`
	Jitter                                                                      float64 `json:"jitter_ms"`
	Stalled                                                                     float64 `json:"stalled_ms"`
	Loss                                                                        float64
	Connected, Forked, Internet                                                 bool
	Sources                                                                     []string
	Players                                                                     json.RawMessage // a count, or in a desync, names
}

// A player is a muster process.
type player struct {
	*process
	lab  lab
	host *natlab.Host
	args []string

	read int // how much of standard output is in seen
	seen []event
}

// muster runs a command with --json, this name and a home folder of its own.
func (l lab) muster(host *natlab.Host, name string, args ...string) *player {
	l.t.Helper()
	args = append(slices.Clone(args), "--json", "--name", name, "--home", l.t.TempDir())
	return (&player{process: &process{name: name}, lab: l, host: host, args: args}).restart()
}

// restart runs the same command again, with the same home folder.
func (p *player) restart() *player {
	p.lab.t.Helper()
	argv := slices.Concat(p.lab.launcher, p.args)
	if p.lab.launcher == nil {
		argv = slices.Insert(argv, 0, program("muster"))
	}
	return &player{process: p.lab.start(p.host, p.name, argv[0], argv[1:]...), lab: p.lab, host: p.host, args: p.args}
}

// events returns those of this kind so far.
func (p *player) events(kind string) []event {
	p.t.Helper()
	for line := range strings.Lines(p.stdout.String()[p.read:]) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Event == "" {
			p.t.Fatalf("%s printed %q, which is no event: %v", p.name, line, err)
		}
		p.read, p.seen = p.read+len(line), append(p.seen, e)
	}
	return slices.DeleteFunc(slices.Clone(p.seen), func(e event) bool { return e.Event != kind })
}

// await returns the first event of this kind.
func (p *player) await(kind string) event {
	p.t.Helper()
	return p.awaitWhere(kind, func(event) bool { return true })
}

// awaitWhere returns the first event of this kind that matches.
func (p *player) awaitWhere(kind string, matches func(event) bool) (found event) {
	p.t.Helper()
	p.until("the expected "+kind+" event", func() bool {
		events := p.events(kind)
		i := slices.IndexFunc(events, matches)
		if i >= 0 {
			found = events[i]
		}
		return i >= 0
	})
	return found
}

// links waits until the link to the named peer takes this path.
func (p *player) links(name, path string) event {
	p.t.Helper()
	return p.awaitWhere("peer", func(e event) bool { return e.Name == name && e.Path == path })
}

// finish expects every player to play that many ticks, unforked, to one checksum,
// and to exit cleanly. It returns their results.
func finish(t *testing.T, ticks int, players ...*player) (results []event) {
	t.Helper()
	for _, p := range players {
		r := p.await("result")
		p.exits(0)
		if results = append(results, r); r.Ticks != ticks || r.Forked || r.Checksum != results[0].Checksum {
			t.Errorf("%s ended at tick %d with checksum %s, forked %t; want tick %d with %s's checksum %s",
				p.name, r.Ticks, r.Checksum, r.Forked, ticks, players[0].name, results[0].Checksum)
		}
	}
	return results
}
