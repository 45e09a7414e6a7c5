package link

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestReliableMessagesWaitUntilTheChannelIsOpened(t *testing.T) {
	p := newPair(t, 1, clean)
	a := p.openAt(p.a, "match", Options{})
	p.send(a, []byte("early"))
	p.send(a, nil)
	p.run(time.Minute)
	a.Close()
	p.run(time.Second)
	b := p.openAt(p.b, "match", Options{})
	if p.run(time.Second); fmt.Sprintf("%q", drain(b)) != `["early" ""]` {
		t.Error("the messages did not wait")
	}
}

func TestNamesComeAndGoWithoutMixingOrGrowing(t *testing.T) {
	p := newPair(t, 1, weather{delay: 20 * ms, jitter: 19 * ms, loss: 0.2, duplicate: 0.2})
	for match := range 3000 {
		name := fmt.Sprint("match", match)
		a, b := p.open(name, Options{Mode: ReliableUnordered})
		for range 3 {
			p.send(a, []byte(name))
		}
		a.Close()
		if !p.runUntil(time.Minute, b.Readable) {
			t.Fatalf("nothing came on %s", name)
		}
		for _, m := range drain(b) {
			if string(m) != name {
				t.Fatalf("%s delivered %q", name, m)
			}
		}
		b.Close()
	}
	p.run(time.Minute)
	for _, e := range []*end{p.a, p.b} {
		if len(e.inboxes) > 30 || len(e.outboxes)+len(e.bound)+len(e.orphans)+len(e.schedule) > 0 {
			t.Errorf("left behind: %d numbers, %d outboxes, %d scheduled", len(e.inboxes), len(e.outboxes), len(e.schedule))
		}
	}
}

func TestEitherEndMayReopenAName(t *testing.T) {
	p := newPair(t, 1, clean)
	a, b := p.open("chat", Options{})
	for round := range 4 {
		p.send(a, []byte{byte(round)})
		p.send(b, []byte{byte(round)})
		p.run(time.Second)
		if got := fmt.Sprint(drain(a), drain(b)); got != fmt.Sprintf("[[%d]] [[%d]]", round, round) {
			t.Fatalf("round %d delivered %s", round, got)
		}
		a.Close()
		if err := a.Send(p.now(), nil); !errors.Is(err, ErrClosed) {
			t.Fatalf("sending on a closed channel: %v", err)
		}
		a = p.openAt(p.a, "chat", Options{})
		p.run(time.Second)
	}
}

func TestSlowReaderPushesBackAndHoldsUpNoOtherChannel(t *testing.T) {
	p := newPair(t, 1, clean)
	a, b := p.open("file", Options{})
	ca, cb := p.open("chat", Options{})
	s := &stream{p: p, from: a, to: b, count: 2000, maxSize: 20_000, got: map[int]bool{}}
	p.a.onEvent = func(Event) { s.write(s.count) }
	s.write(s.count)
	p.run(time.Minute)
	if held := b.in.charged + a.out.reliable.waitingCost; held > 2<<20 || s.sent == s.count {
		t.Fatalf("with no reader, %d messages and %d bytes were accepted", s.sent, held)
	}
	if p.send(ca, []byte("hello")); !p.runUntil(26*ms, cb.Readable) {
		t.Error("chat was held up")
	}
	p.b.onEvent = func(Event) { s.read() }
	if s.read(); !p.runUntil(time.Minute, s.done) {
		t.Errorf("only %d messages arrived", len(s.got))
	}
}

func TestLargestMessagesArriveOnSeveralChannelsWithinTheBudget(t *testing.T) {
	p := newPair(t, 1, weather{delay: ms, loss: 0.001})
	big := bytes.Repeat([]byte("0123456789abcde\n"), MaxReliable/16)
	for _, name := range []string{"one", "two", "three"} {
		a, _ := p.open(name, Options{})
		p.send(a, big)
	}
	arrived := 0
	p.b.onEvent = func(e Event) {
		if m, _ := e.Channel.Receive(nil); bytes.Equal(m, big) {
			arrived++
		}
	}
	if !p.runUntil(time.Minute, func() bool {
		held := int64(0)
		for _, in := range p.b.inboxes[1:] {
			held += in.charged - in.consumed
		}
		if held > 32<<20 {
			t.Fatalf("the receiver holds %d bytes", held)
		}
		return arrived == 3
	}) {
		t.Errorf("%d arrived", arrived)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	p := newPair(t, 1, clean)
	reliable, unreliable := p.openAt(p.a, "r", Options{}), p.openAt(p.a, "u", Options{Mode: Unreliable})
	check := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want mention of %q", err, want)
		}
	}
	err := reliable.Send(p.now(), make([]byte, MaxReliable+1))
	check(err, "16 MiB")
	err = unreliable.Send(p.now(), make([]byte, MaxUnreliable+1))
	check(err, "64 KiB")
	_, err = p.a.Open("r", Options{})
	check(err, "already open")
	_, err = p.a.Open(strings.Repeat("n", MaxName+1), Options{})
	check(err, "128")
	for i := 2; i < MaxChannels; i++ {
		p.openAt(p.a, fmt.Sprint(i), Options{})
	}
	_, err = p.a.Open("more", Options{})
	check(err, "1024")
}

func TestEveryChannelWorksWhenAllAreOpen(t *testing.T) {
	p := newPair(t, 1, clean)
	for i := range MaxChannels {
		a, _ := p.open(fmt.Sprint(i), Options{})
		p.send(a, []byte(a.Name()))
	}
	arrived := 0
	p.b.onEvent = func(e Event) {
		if m, _ := e.Channel.Receive(nil); string(m) == e.Channel.Name() {
			arrived++
		}
	}
	if p.run(10 * time.Second); arrived != MaxChannels {
		t.Errorf("%d arrived", arrived)
	}
}

func TestSizeClassesFitAndWasteLittle(t *testing.T) {
	for size := range maxPooled + 1 {
		class, rounded := sizeClass(size)
		if again, _ := sizeClass(rounded); again != class || class >= len(buffers) || rounded < size || rounded > max(minPooled, size+size/4) {
			t.Fatalf("%d bytes get class %d of %d bytes", size, class, rounded)
		}
	}
}

func TestAStreamOfSmallMessagesNeverWaitsForCredit(t *testing.T) {
	const count, window, delay = 20_000, 128, 20 * time.Microsecond
	p := newPair(t, 1, weather{delay: delay})
	a, b := p.open("stream", Options{})
	p.run(time.Second)
	began, sent, read := p.elapsed, 0, 0
	p.every(delay, func() bool {
		for _, ok := b.Receive(nil); ok; _, ok = b.Receive(nil) {
			read++
		}
		for data := make([]byte, 32); sent < min(count, read+window); sent++ {
			if !a.Join(data) {
				p.send(a, data)
			}
		}
		return read < count
	})
	p.runUntil(time.Second, func() bool { return read == count })
	// A round trip carries most of a window. An ack that credit had to wait for would take fifty times as long.
	if took := p.elapsed - began; read < count || took > 2*count/window*2*delay+5*ms {
		t.Errorf("%d messages took %v of simulated time", read, took)
	}
}
