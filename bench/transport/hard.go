package main

import (
	"flag"
	"fmt"
	"time"
)

// A hardLink is thin or changes. Its target is against a peer, or with none bounds the p99 over the link's delay, in ms.
type hardLink struct {
	size int
	profile
	target          // bytes of zero are not bounded
	packets float64 // nor are these
}

func hardLinks() []hardLink {
	const delay, fastest = 60 * msec, "kcp-1+2-lazy"
	thin := func(loss float64) profile { return profile{delay: delay, loss: loss, rate: 256e3, queue: 200 * msec} }
	spells := func(spell, every time.Duration) profile {
		return profile{delay: delay, loss: .15, spell: spell * time.Second, every: every * time.Second}
	}
	longer := func(loss float64) profile { return profile{delay: delay, loss: loss, shortUntil: 10 * time.Second} }
	steady := profile{delay: delay, loss: .07}
	return []hardLink{
		{400, thin(.01), target{"quic", 1, 0}, 0},
		{300, thin(.07), target{"quic", 1, 0}, 0},
		{200, thin(.07), target{"quic", 0.8, 0}, 0},
		{64, spells(3, 6), target{fastest, 1.5, 0.6}, 0},
		{200, spells(2, 17), target{fastest, 1.5, 0.6}, 0},
		{200, steady, target{"kcp-10+3", 0.5, 1}, 3},
		{100, steady, target{p99: 25}, 3},
		{500, steady, target{p99: 25}, 3},
		{32, longer(.04), target{p99: 25}, 0},
		{32, longer(.07), target{p99: 25}, 0},
		{200, longer(.07), target{p99: 25}, 0},
	}
}

func hardCmd(args []string) error {
	fs := flag.NewFlagSet("hard", flag.ExitOnError)
	length := fs.Duration("for", time.Minute, "measured time for each seed")
	seeds := fs.Uint64("seeds", 3, "pool seeds 1 to N")
	if err := fs.Parse(args); err != nil {
		return err
	}
	t := newTable("Thin and changing links, both ways at 60 Hz: p99 one-way delay in ms / wire bytes a message / packets a message",
		"bytes", "link", "Muster", "peer", "")
	var verdicts []verdict
	for _, h := range hardLinks() {
		peers, name := "muster", fmt.Sprintf("%d B, %v: ", h.size, h.profile)
		if h.against != "" {
			peers += "," + h.against
		}
		cells, err := measureAll(peers, h.profile, workload{h.size, time.Second / 60}, max(*seeds, 1), *length)
		if err != nil {
			return err
		}
		own, other := cells[0], cells[len(cells)-1]
		if h.against == "" {
			t.row("%d\t%v\t%v\t\t", h.size, h.profile, own)
			verdicts = append(verdicts, atMost(name+"p99 − the link's delay, ms", own.p99()-ms(h.delay), h.p99))
		} else {
			t.row("%d\t%v\t%v\t%s\t%v", h.size, h.profile, own, other.peer, other)
			verdicts = append(verdicts, atMost(name+"p99 ÷ "+other.peer, own.p99()/other.p99(), h.p99))
		}
		if h.bytes > 0 {
			verdicts = append(verdicts, atMost(name+"bytes ÷ "+other.peer, own.perMessage()/other.perMessage(), h.bytes))
		}
		if h.packets > 0 {
			verdicts = append(verdicts, atMost(name+"packets a message", own.packetsEach(), h.packets))
		}
	}
	return t.finish(verdicts)
}
