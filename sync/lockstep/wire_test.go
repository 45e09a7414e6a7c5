package lockstep

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

var update = flag.Bool("update", false, "write the samples in testdata; only for a new version")

func samples() []wire.Message {
	parts := []wire.Part{{Seat: 1, At: 300, Data: []byte("go")}, {Seat: 2, At: 299, Acts: wire.ActHold | wire.ActPause}}
	log := wire.Span{From: 298, Turns: []wire.Turn{{}, {Reseats: true, Roster: 6}, {Parts: parts}}}
	v := wire.View{Number: 3, Branch: 9, Start: 301, Members: 6, Fresh: 4, Leader: 1, Incarnations: [wire.Slots]uint64{1: 11, 2: 22}}
	d, ballot := wire.Decision{View: v, Log: log, StartAt: time.Second}, wire.Vote{View: 2, Ballot: 65}
	report := &wire.Promise{Vote: ballot, Final: 299, Log: log, Cost: time.Millisecond, AcceptedIn: 64, Accepted: &d}
	report.Streams[1] = wire.Stream{Next: 302, Parts: parts[:1]}
	return []wire.Message{
		&wire.Ping{Sent: 5},
		&wire.Pong{Sent: 5, Answered: 700},
		&wire.Feed{Stable: 301, Turns: log},
		&wire.FeedAck{ID: 7, Have: 301},
		&wire.Packet{View: 1, Head: 0xfffe, Ack: -2, Count: 3, Heartbeat: &wire.Heartbeat{Pos: -40, Final: -3, Tight: true, Slack: -7, Busy: true, Unhappy: true}, Log: &wire.LogNews{Held: 301, Late: 4, Turns: log}, Parts: []wire.Part{{At: 2, Data: []byte("go")}}},
		&wire.Presence{Setup: wire.Setup{Version: wire.Version, Rules: "rules", Options: 2, Settings: 3, State: 4}, Incarnation: 22, Role: wire.Follower, View: v, WantsSeat: true, Final: 290, Links: 2},
		&wire.Prepare{Vote: ballot, From: 298, Fork: true}, report, &wire.Accept{Vote: ballot, Decision: d},
		&wire.Accepted{Vote: ballot},
		&wire.Refusal{Vote: ballot}, &d,
		&wire.Follow{ID: 7, Branch: 9, Resume: true, Have: 280, Snapshots: []wire.SnapshotID{{At: 150, Sum: 8}}},
		&wire.Grant{ID: 7, Branch: 9, From: 150, Source: wire.FromOwnSnapshot},
		&wire.Chunk{ID: 7, Total: 9, Data: []byte("abc")},
		&wire.ChunkAck{ID: 7, Have: 3},
		&wire.Check{End: 300, Inputs: 1, State: 2},
		&wire.Evidence{Log: log, Sums: []uint64{1, 2, 3}},
		&wire.Repair{ID: 7, Bad: 299},
		&wire.Finding{Window: 285, Differences: []state.Difference{{Path: "units[17].hp", A: "40", B: "35"}}},
		&wire.Restored{},
		&wire.Conclusion{Branch: 9, Sum: 5, Log: log},
		&wire.Goodbye{LastVote: report, Late: 1, Differ: 2},
		&wire.GoodbyeAck{},
	}
}

func TestMessagesOfTheCurrentVersionDoNotChange(t *testing.T) {
	const path = "testdata/messages-v2.txt"
	if *update {
		var text []byte
		for _, m := range samples() {
			text = fmt.Appendf(text, "%x\n", wire.Marshal(wire.ChannelControl, m))
		}
		must(t, os.WriteFile(path, text, 0o600))
	}
	text, err := os.ReadFile(path)
	must(t, err)
	lines := strings.Fields(string(text))
	if len(lines) != len(wire.Kinds) {
		t.Fatalf("%d samples of %d kinds", len(lines), len(wire.Kinds))
	}
	for i, want := range samples() {
		data, err := hex.DecodeString(lines[i])
		must(t, err)
		if got, ok := wire.Unmarshal(wire.ChannelControl, data); !ok || !reflect.DeepEqual(got, want) || !bytes.Equal(wire.Marshal(wire.ChannelControl, want), data) {
			t.Errorf("read %+v, want %+v", got, want)
		}
	}
}

func TestSnapshotOfVersion1StaysReadableAndDamageIsNoticed(t *testing.T) {
	const path = "testdata/v1.snapshot"
	want := wire.FirstFrame(state.Append(nil, newTally()), wire.World{}, []Player{{Seat: 1}, {Seat: 4}})
	want.At, want.World.Tick, want.World.Pending = 150, 140, []wire.Part{{Seat: 4, Data: []byte("up")}}
	want.Seal()
	if *update {
		must(t, os.WriteFile(path, encodeCheckpoint(&want), 0o600))
	}
	data, err := os.ReadFile(path)
	must(t, err)
	d := newDisk(Config{Dir: t.TempDir()}, keyOf(0))
	load := func(data []byte) []wire.Frame {
		must(t, os.WriteFile(d.snapshotPath(), data, 0o600))
		return d.loadSnapshots()
	}
	if got := load(data); len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Errorf("read %+v", got)
	}
	data[len(data)/2]++
	if load(data) != nil || load(data[:40]) != nil || load(nil) != nil {
		t.Error("a damaged snapshot was loaded")
	}
}

func TestAnotherProtocolVersionIsNamed(t *testing.T) {
	s := newSim(t, 1, 2, 2, nearby, Config{})
	s.tamper = func(from, _ int, _ wire.Channel, m wire.Message) wire.Message {
		if p, ok := m.(*wire.Presence); ok && from == 1 {
			p.Setup.Version = 1
		}
		return m
	}
	s.startAll()
	s.finish()
	wantError(t, s.actors[0].ending.err, ErrMismatch, "P1", "protocol (1 there, 2 here)")
}

// FuzzMessage has a player send anything at all, in any kind of match, to peers in any role. None may panic.
func FuzzMessage(f *testing.F) {
	for i, m := range samples() {
		f.Add(uint8(i), wire.Marshal(wire.ChannelControl, m))
	}
	f.Fuzz(func(t *testing.T, setting uint8, data []byte) {
		m, ok := wire.Unmarshal(wire.ChannelControl, data)
		if !ok {
			return
		}
		if again, ok := wire.Unmarshal(wire.ChannelControl, wire.Marshal(wire.ChannelControl, m)); !ok || reflect.TypeOf(again) != reflect.TypeOf(m) {
			t.Fatalf("%+v does not survive a second trip", m)
		}
		s := hostileMatch(t, setting)
		for _, a := range s.actors {
			a.take(int(setting/8)%len(s.actors), wire.ChannelControl, data)
		}
		s.run(2 * time.Second)
	})
}

// hostileMatch has three players, a spectator and perhaps a server, under way.
func hostileMatch(t *testing.T, setting uint8) *sim {
	cfg := Config{Mode: Mode(setting % 4 % 3), TickRate: 5}
	if setting%4 == 3 {
		cfg.Server = keyOf(4)
	}
	s := newSim(t, 1, 3, 5, nearby, cfg)
	s.startAll()
	s.run(1500 * time.Millisecond)
	return s
}

// TestGarbledMessagesPanicNobody changes real messages, which reaches further than random bytes do.
func TestGarbledMessagesPanicNobody(t *testing.T) {
	garbled := 0
	for seed := range *seeds {
		s := hostileMatch(t, uint8(seed))
		s.rand = newRand(uint64(*firstSeed + seed))
		s.tamper = func(_, _ int, l wire.Channel, m wire.Message) wire.Message {
			data := wire.Marshal(l, m)
			if s.rand.IntN(pick(s.rand, 4, 200)) > 0 || l == wire.ChannelTick && s.rand.IntN(10) > 0 {
				return m
			}
			data[s.rand.IntN(min(len(data), pick(s.rand, 8, 64, 4096)))] += pick[byte](s.rand, 1, 2, 31, 255)
			changed, ok := wire.Unmarshal(l, data)
			if garbled++; !ok {
				return nil
			}
			return changed
		}
		s.actors[1].game.glitch = glitchAt(1, 12)
		for range 6 {
			trouble(s, s.rand, s.actors[s.rand.IntN(4)])
			s.run(3 * time.Second)
		}
	}
	if garbled < *seeds {
		t.Errorf("only %d messages were garbled", garbled)
	}
}

func TestReportedDecisionForASeatThatDoesNotExistIsIgnored(t *testing.T) {
	s := started(t, 3, nearby, Config{Ticks: 300})
	forged := 0
	s.tamper = func(_, to int, _ wire.Channel, m wire.Message) wire.Message {
		if r, ok := m.(*wire.Promise); ok {
			n := s.actors[to].node
			v := *n.roster.View()
			v.Number, v.Start, v.Members = v.Number+1, n.log.Final(), v.Members|wire.Only(9)
			r.AcceptedIn, r.Accepted = r.Ballot, &wire.Decision{View: v, Log: wire.Span{From: n.log.Final()}}
			forged++
		}
		return m
	}
	s.run(time.Second)
	s.actors[2].crash()
	s.finish()
	if s.agree(0, 1); forged == 0 {
		t.Error("nothing was forged")
	}
}

func TestServerCannotGiveAwayItsOwnSeat(t *testing.T) {
	s := newSim(t, 1, 2, 4, nearby, Config{Server: keyOf(2)})
	joiner := s.actors[3]
	joiner.join = true
	forged := 0
	s.tamper = func(_, to int, _ wire.Channel, m wire.Message) wire.Message {
		if d, ok := m.(*wire.Decision); ok && to == 3 {
			d.View.Incarnations = [wire.Slots]uint64{wire.ServerSeat: joiner.roster.Incarnation()}
			forged++
		}
		return m
	}
	s.startAll()
	if s.run(5 * time.Second); forged == 0 || joiner.roster.Seat() != transport.NoSeat {
		t.Errorf("after %d forged decisions the joiner has seat %d", forged, joiner.roster.Seat())
	}
}
