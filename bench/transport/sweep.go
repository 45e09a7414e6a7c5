package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// sweepLead is the least that a peer's p99 may be, as a part of Muster's, unless it spends more bytes.
	sweepLead = 0.9
	// leanHeaders is what the leanest peer adds to a message. A cap is sized by the messages with these.
	leanHeaders = 53
)

// drawLink draws a link and its traffic. Sizes and rates are even on a logarithmic scale, and the rest on a linear one.
func drawLink(rng *rand.Rand) (profile, workload) {
	between := func(low, high float64) float64 { return low + (high-low)*rng.Float64() }
	scaled := func(low, high float64) float64 { return math.Round(low * math.Pow(high/low, rng.Float64())) }
	millis := func(low, high float64) time.Duration { return time.Duration(between(low, high)) * msec }
	hertz := scaled(10, 128)
	w := workload{int(scaled(16, 1000)), time.Second / time.Duration(hertz)}
	p := profile{delay: millis(5, 150), loss: math.Round(between(0, 250)) / 1000}
	switch rng.IntN(6) {
	case 0:
		p.burst = math.Round(between(2, 6))
	case 1:
		p.outage = millis(10, 60)
	case 2, 3:
		p.spell = millis(1000, 4000).Round(time.Second)
		p.every = p.spell + millis(2000, 15000).Round(time.Second)
	}
	if rng.IntN(2) == 0 {
		p.rate, p.queue = 8*float64(w.size+leanHeaders)*hertz/between(0.3, 0.85), millis(100, 500)
	}
	return p, w
}

func sweepCmd(args []string) error {
	fs := flag.NewFlagSet("sweep", flag.ExitOnError)
	peers := fs.String("peers", rivals, "peers beside Muster")
	seed := fs.Uint64("seed", 1, "the links are drawn from this")
	count := fs.Int("links", 60, "how many links to draw")
	messages := fs.Int("messages", 2000, "measured messages each way, or 30 s of them if that is more")
	plot := fs.String("plot", "", "write an SVG of delay against bytes to this `file`")
	if err := fs.Parse(args); err != nil {
		return err
	}
	t := newTable(fmt.Sprintf("%d links from seed %d: p99 one-way delay in ms / wire bytes a message / packets a message", *count, *seed),
		"traffic", "link", "Muster", "fastest peer", "", "faster on no more bytes", "")
	rng, beaten := rand.New(rand.NewPCG(*seed, 0)), 0.0
	var links [][]cell
	for range *count {
		prof, w := drawLink(rng)
		var cells []cell
		for peer := range strings.SplitSeq("muster,"+*peers, ",") {
			c, err := measure(peer, prof, w, 1, max(30*time.Second, time.Duration(*messages)*w.tick))
			if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && peer != "muster" {
				fmt.Printf("Left out: %s did not connect in %v on %v\n", peer, connectTimeout, prof)
				continue
			} else if err != nil {
				return fmt.Errorf("%s on %v: %w", peer, prof, err)
			}
			cells = append(cells, c)
		}
		if len(cells) == 1 {
			continue
		}
		links = append(links, cells)
		own, others := cells[0], slices.Clone(cells[1:])
		slices.SortStableFunc(others, func(a, b cell) int { return cmp.Compare(math.Round(a.p99()), math.Round(b.p99())) })
		better := "\t"
		if i := slices.IndexFunc(others, func(c cell) bool { return c.p99() < sweepLead*own.p99() && c.perMessage() <= own.perMessage() }); i >= 0 {
			better = fmt.Sprint(others[i].peer, "\t", others[i])
			beaten++
		}
		t.row("%v\t%v\t%v\t%s\t%v\t%s", w, prof, own, others[0].peer, others[0], better)
	}
	if *plot != "" {
		if err := plotSweep(*plot, links); err != nil {
			return err
		}
	}
	return t.finish([]verdict{atMost("links where a peer is over 10% faster on no more bytes", beaten, 0)})
}
