package authority

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/transport"
)

var recordAnew = flag.Bool("record", false, "write the samples in testdata anew; only for a new protocol version")

// A line is one message of a short match: when it was sent, whether by the client, and its bytes.
type line struct {
	at       time.Duration
	byClient bool
	data     []byte
}

func sampleRig(t testing.TB, mode Mode) *rig {
	r := newRig(t, 1, clean, 1, Config{Mode: mode, Ticks: 12})
	r.game.addDrones(3)
	r.game.script = func(a *arena, tick int) {
		a.entities[1].Pos.X += 0.25
		a.entities[1].Props[propGold] = float32(tick / 4)
		if a.events = []Entity{{Kind: kindSpark}}; tick == 6 {
			a.entities = a.entities[:3]
		}
	}
	return r
}

func recordSample(t *testing.T, mode Mode, path string) {
	r := sampleRig(t, mode)
	var text []byte
	note := func(byClient bool, data []byte) {
		text = fmt.Appendf(text, "%d %t %x\n", r.now.Milliseconds(), byClient, data)
	}
	e := r.ends[0]
	post := e.post
	r.tap = func(_ transport.Seat, data []byte) { note(false, data) }
	e.post = func(data []byte) {
		note(true, data)
		post(data)
	}
	e.setControl([]byte{0})
	for e.command(r.now, verbGame, []ID{0}, []byte("go")) != nil {
		r.step()
	}
	r.run(2 * time.Second)
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
}

func samplePath(mode Mode) string { return fmt.Sprintf("testdata/%v-v2.txt", mode) }

func readSample(t testing.TB, mode Mode) (lines []line) {
	text, err := os.ReadFile(samplePath(mode))
	if err != nil {
		t.Fatal(err)
	}
	for s := range strings.Lines(string(text)) {
		var l line
		var data string
		if _, err := fmt.Sscan(s, &l.at, &l.byClient, &data); err != nil {
			t.Fatal(err)
		}
		if l.data, err = hex.DecodeString(data); err != nil {
			t.Fatal(err)
		}
		l.at *= time.Millisecond
		lines = append(lines, l)
	}
	return lines
}

// replay gives a new server what the sample's client said, and a new client what its server said.
func replay(t testing.TB, mode Mode, lines []line) (*rig, *end) {
	r := sampleRig(t, mode)
	e := r.ends[0]
	e.post, r.server.post = func([]byte) {}, func(transport.Key, []byte) {}
	for _, l := range lines {
		if l.byClient {
			r.server.receive(l.at, sender{key: keyOf(0), seat: 0}, l.data)
		} else {
			e.receive(l.at, l.data)
		}
		r.server.update(l.at)
		e.update(l.at)
		e.sightings(nil)
		e.status(l.at)
	}
	return r, e
}

func TestTheRecordedMatchesAreStillUnderstood(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		if *recordAnew {
			recordSample(t, mode, samplePath(mode))
		}
		r, e := replay(t, mode, readSample(t, mode))
		drone, _ := e.sees(firstDrone)
		if e.result == nil || !e.result.Verified || drone.Pos.X != 3 || drone.Props[propGold] != 2 || e.stats.Malformed > 0 {
			t.Errorf("the client ended with %+v and %+v", e.result, drone)
		}
		if me := r.game.entity(0); me.Props[propGold] != 1 || me.Pos.X == 0 || r.stats.Malformed > 0 {
			t.Errorf("the server made %+v of the input", me)
		}
	})
}

func TestAnotherVersionIsToldSo(t *testing.T) {
	r := newRig(t, 1, clean, 1, Config{})
	e := r.ends[0]
	r.tap = func(_ transport.Seat, data []byte) {
		data[0] += 1 << 4
		e.receive(0, data)
	}
	r.server.receive(0, sender{key: keyOf(0), seat: 0}, []byte{(protocolVersion + 1) << 4, 1, 0, 0, 0})
	if e.err == nil || !strings.Contains(e.err.Error(), "version 3 and this one version 2") {
		t.Error(e.err)
	}
}

// FuzzMessage puts one message of the fuzzer's in the place of one of a sample's.
func FuzzMessage(f *testing.F) {
	samples := [2][]line{readSample(f, Snapshot), readSample(f, State)}
	for mode, lines := range samples {
		for i := 0; i < len(lines); i += 3 {
			f.Add(uint8(mode), uint8(i), lines[i].data)
		}
	}
	f.Fuzz(func(t *testing.T, mode, at uint8, data []byte) {
		lines := append([]line(nil), samples[mode%2]...)
		lines[int(at)%len(lines)].data = data
		r, _ := replay(t, Mode(mode%2), lines)
		for _, step := range r.game.steps {
			for _, c := range step.Commands {
				if c.Seat != 0 || len(c.Entities) > 1 || len(c.Entities) == 1 && c.Entities[0] != 0 {
					t.Errorf("the game was given %+v", c)
				}
			}
		}
	})
}
