package link

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/wire"
)

// inject has a send frames of the test's choosing to b.
func (p *pair) inject(frames []byte) error {
	h := wire.Header{Number: p.a.history.Next(), Long: true}
	p.a.history.Add(p.a.now, 0, false, false).Cargo = cargo{}
	return p.b.Receive(p.now(), p.a.sealer.Seal(nil, h, frames))
}

func dataFrames(all ...wire.Data) []byte {
	var b wire.Builder
	b.Reset(MaxDatagram)
	for _, d := range all {
		b.Data(&d)
	}
	return b.Finish()
}

// control is the second control message of a link.
func control(c wire.Control) []byte {
	m := c.Append(nil)
	return dataFrames(wire.Data{Reliable: true, Seq: 1, Total: len(m), Bytes: m})
}

type misdeed struct {
	frames []byte
	reason string
}

// misdeeds assume that channel 1, a reliable one, is open.
func misdeeds() []misdeed {
	x := []byte("x")
	var crumbs []wire.Data
	for i := range 40 {
		crumbs = append(crumbs, wire.Data{Channel: 1, Reliable: true, Total: 100, Offset: 2 * i, Bytes: x})
	}
	var b wire.Builder
	b.Ack(&wire.Ack{Largest: 900})
	return []misdeed{
		{b.Finish(), "never sent"},
		{[]byte{0x0F}, "malformed frame"},
		{dataFrames(wire.Data{Channel: 1, Total: 5, Offset: 5, Bytes: x}), "malformed frame"},
		{dataFrames(wire.Data{Channel: 1, Total: 9, Bytes: x, Shards: 4, Span: 4, Index: 2}), "malformed frame"},
		{dataFrames(wire.Data{Channel: 1, Reliable: true, Total: MaxReliable + 1, Bytes: x}), "size limit"},
		{dataFrames(wire.Data{Channel: 1, Total: MaxUnreliable + 1, Bytes: x}), "size limit"},
		{dataFrames(wire.Data{Channel: 1, Reliable: true, Total: MaxReliable, Bytes: x}), "credit"},
		{dataFrames(wire.Data{Channel: 1, Reliable: true, Seq: seqWindow}), "window"},
		{dataFrames(wire.Data{Channel: 1, Total: 9, Bytes: x}, wire.Data{Channel: 1, Total: 900, Offset: 800, Bytes: x}), "disagree"},
		{dataFrames(crumbs...), "too many fragments"},
		{dataFrames(wire.Data{Reliable: true, Seq: 1, Total: 1 << 20, Bytes: x}), "malformed control"},
		{control(wire.Control{Verb: wire.Open, Channel: 1 << 20, Name: x}), "malformed control"},
		{control(wire.Control{Verb: wire.Open, Channel: 1, Name: x}), "wrong state"},
		{control(wire.Control{Verb: wire.Closed, Channel: 1}), "wrong state"},
		{control(wire.Control{Verb: wire.Credit, Channel: 9}), "wrong state"},
	}
}

func TestPeerThatBreaksTheProtocolIsToldWhy(t *testing.T) {
	for i, m := range misdeeds() {
		p := newPair(t, 1, clean)
		p.open("game", Options{})
		p.run(time.Second)
		var violation *Violation
		if err := p.inject(m.frames); !errors.As(err, &violation) || !strings.Contains(violation.Reason, m.reason) {
			t.Errorf("case %d: got %v, want a violation with %q", i, err, m.reason)
			continue
		}
		p.a.loss = 1 // its honest packets would only draw the same error
		p.agenda = nil
		p.run(time.Second)
		var bye *Goodbye
		if !errors.As(p.a.Err(), &bye) || *bye != (Goodbye{CodeViolation, violation.Reason}) {
			t.Errorf("case %d: the peer heard %v", i, p.a.Err())
		}
	}
}

func TestMemoryStaysCappedWhenLastFragmentsNeverCome(t *testing.T) {
	p := newPair(t, 1, clean)
	const channels = 20
	for i := range channels {
		p.open(strings.Repeat("n", i+1), Options{Mode: Unreliable})
	}
	p.run(time.Second)
	for seq := range wire.Seq(200) {
		for id := 1; id <= channels; id++ {
			if err := p.inject(dataFrames(wire.Data{Channel: id, Seq: seq, Total: MaxUnreliable, Bytes: []byte("x")})); err != nil {
				t.Fatal(err)
			}
		}
	}
	held := int64(0)
	for _, in := range p.b.inboxes {
		for _, a := range in.partials {
			held += int64(cap(a.bytes))
		}
	}
	if held == 0 || held > linkLimits[loose] {
		t.Errorf("%d bytes are held", held)
	}
}

func TestGreedyPeersLeaveMemoryForTheRest(t *testing.T) {
	budget, total := NewBudget(), int64(0)
	for range 31 {
		m := memory{shared: budget}
		for p := range pools {
			for m.reserve(p, firstWindow) {
				total += firstWindow
			}
		}
	}
	last := memory{shared: budget}
	if total > 128<<20 || !last.reserve(standing, firstWindow) || !last.reserve(loose, firstWindow) {
		t.Errorf("31 links took %d bytes, and left the last %v", total, last.used)
	}
}

// crowd is the links of several peers to one mesh, on one clock.
func crowd(t *testing.T, n int, w weather) (pairs []*pair, run func(time.Duration)) {
	budget := NewBudget()
	for i := range n {
		pairs = append(pairs, newPair(t, uint64(i), w))
		pairs[i].b.memory.shared = budget
	}
	return pairs, func(d time.Duration) {
		for range d / (100 * ms) {
			for _, p := range pairs {
				p.run(100 * ms)
			}
		}
	}
}

func TestPeersThatClaimMemoryCannotKeepOthersOut(t *testing.T) {
	for _, c := range []struct {
		name     string
		junk     int // packets a second from each claimant
		size     int
		patience time.Duration
	}{
		{"a modest message", 0, 400 << 10, 2 * time.Second},
		{"silent claimants", 0, 2 << 20, 3 * (claimGrace + time.Second)},
		{"trickling claimants", 10, 2 << 20, 3 * (claimGrace + 2*time.Second)},
		{"flooding claimants", 150, 2 << 20, claimGrace + claimTime + 5*time.Second},
	} {
		claimants := 8
		if c.junk > 100 {
			claimants = 4
		}
		pairs, run := crowd(t, claimants+1, clean)
		var from, to *Channel
		for _, p := range pairs {
			from, to = p.open("files", Options{})
		}
		run(time.Second)
		var junk wire.Builder
		junk.Ping(1000)
		for _, p := range pairs[:claimants] {
			p.a.tell(wire.Control{Verb: wire.Want, Channel: 1, Limit: cost(MaxReliable), Backlog: cost(MaxReliable)}, 0)
			p.every(time.Second/time.Duration(max(c.junk, 1)), func() bool { return c.junk > 0 && p.inject(junk.Finish()) == nil })
		}
		run(time.Second)
		honest := pairs[claimants]
		honest.send(from, make([]byte, c.size))
		for start := honest.elapsed; !to.Readable(); run(time.Second) {
			if honest.elapsed-start >= c.patience {
				t.Fatalf("%s: %d bytes have not arrived after %v", c.name, c.size, c.patience)
			}
		}
	}
}

func TestSlowSendersOfLargeMessagesTakeTurns(t *testing.T) {
	pairs, run := crowd(t, 4, weather{delay: 5 * ms, rate: 2e6, queue: 100 * ms})
	var inboxes []*Channel
	for _, p := range pairs {
		a, b := p.open("files", Options{})
		p.send(a, make([]byte, 13<<20))
		inboxes = append(inboxes, b)
	}
	run(12 * time.Second) // the reader is slow too
	arrived := 0
	for range 10 {
		for _, c := range inboxes {
			arrived += len(drain(c))
		}
		run(time.Second)
	}
	for _, p := range pairs {
		if arrived != len(pairs) || p.b.Err() != nil {
			t.Errorf("%d arrived, and a link's error is %v", arrived, p.b.Err())
		}
	}
}

// FuzzDecryptedFrames feeds a busy link three authentic packets of any content.
func FuzzDecryptedFrames(f *testing.F) {
	for _, m := range misdeeds() {
		f.Add([]byte{}, m.frames, m.frames)
	}
	f.Add(
		control(wire.Control{Verb: wire.Want, Channel: 1, Limit: 1 << 20, Backlog: 1 << 50}),
		dataFrames(wire.Data{Channel: 1, Reliable: true, Total: 7, Bytes: []byte("abcd"), Shards: 2, Span: 7, Index: 2}),
		dataFrames(wire.Data{Channel: 1, Reliable: true, Total: 7, Offset: 4, Bytes: []byte("efg")}),
	)
	var mixes wire.Builder
	mixes.Mix(&wire.Mix{Channel: 1, Last: 1, Members: 3, Bytes: []byte{0, 1, 2, 3}})
	mixes.Rebuilt(wire.Rebuilt{Channel: 1})
	f.Add(mixes.Finish(), dataFrames(wire.Data{Channel: 1, Reliable: true, Seq: 1, Total: 1, Bytes: []byte("x")}), mixes.Finish())
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		p := newPair(t, 1, clean)
		_, b := p.open("game", Options{})
		p.run(100 * ms)
		channels := []*Channel{b}
		for mode := ReliableUnordered; mode <= UnreliableNewest; mode++ {
			channels = append(channels, p.openAt(p.b, string('a'+rune(mode)), Options{Mode: mode}))
		}
		p.send(b, make([]byte, 5000))
		p.agenda, p.a.loss, p.b.loss = nil, 1, 1
		for _, frames := range [][]byte{first, second, third} {
			p.run(30 * ms)
			_ = p.inject(frames) // most inputs are violations; what counts is the state they leave
		}
		p.run(time.Second)
		for _, c := range channels {
			drain(c)
			c.Close()
		}
		for i := range pools {
			if used := p.b.memory.shared.used[i]; used != 0 {
				t.Errorf("%d bytes of pool %d are still reserved", used, i)
			}
		}
	})
}
