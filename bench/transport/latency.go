package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A target bounds Muster's p99 delay and bytes a message, as ratios to one peer on the same link.
type target struct {
	against    string
	p99, bytes float64
}

// rivals are quic-go, and kcp-go in each setting that is its best on some link.
const rivals = "quic,kcp,kcp-10+3,kcp-2+2,kcp-2+2-lazy,kcp-1+1,kcp-1+1-lazy,kcp-1+2-lazy"

// fastestKCP stands for the setting of kcp-go with the lowest p99 on that link.
const fastestKCP = "fastest kcp"

// On a clean link the p99 is bounded as a difference in ms.
var targets = map[[2]string]target{
	{"small", "clean"}: {"quic", 1, 1.05}, {"large", "clean"}: {"quic", 1, 1.05},
	{"small", "wifi"}: {"kcp-10+3", 0.5, 1}, {"small", "bad"}: {"kcp-10+3", 0.5, 1},
	{"small", "far"}: {"kcp-10+3", 0.6, 1}, {"small", "outage"}: {"kcp-10+3", 0.6, 1},
	{"small", "bursty"}: {"kcp-10+3", 0.8, 1},
	{"large", "wifi"}:   {fastestKCP, 1.15, 0.67}, {"large", "bad"}: {fastestKCP, 1.15, 0.67}, {"large", "far"}: {fastestKCP, 1.15, 0.67},
	{"large", "bursty"}: {fastestKCP, 1.05, 0.95}, {"large", "outage"}: {fastestKCP, 1.05, 0.95},
}

// A cell is one peer on one link, pooled over the seeds.
type cell struct {
	peer string
	gameResult
}

func (c cell) p99() float64        { return quantile(c.latencies, .99) }
func (c cell) perMessage() float64 { return float64(c.bytes) / float64(c.sent) }

func (c cell) packetsEach() float64 { return float64(c.packets) / float64(c.sent) }

func (c cell) String() string {
	return fmt.Sprintf("%.0f / %.0f / %.1f", c.p99(), c.perMessage(), c.packetsEach())
}

func measure(peer string, prof profile, w workload, seeds uint64, length time.Duration) (cell, error) {
	c := cell{peer: peer}
	for seed := range seeds {
		r, err := play(peer, prof, w, seed+1, length)
		if err != nil {
			return c, err
		}
		c.gameResult = gameResult{
			latencies: append(c.latencies, r.latencies...), sent: c.sent + r.sent, packets: c.packets + r.packets, bytes: c.bytes + r.bytes,
		}
	}
	slices.Sort(c.latencies)
	return c, nil
}

// measureAll gives a cell for each of a list of peers.
func measureAll(peers string, prof profile, w workload, seeds uint64, length time.Duration) (cells []cell, err error) {
	for peer := range strings.SplitSeq(peers, ",") {
		c, err := measure(peer, prof, w, seeds, length)
		if err != nil {
			return nil, fmt.Errorf("%s on %v: %w", peer, prof, err)
		}
		cells = append(cells, c)
	}
	return cells, nil
}

// pick finds a peer's cell. Of KCP settings within half a millisecond of each other, the leaner is the fastest.
func pick(cells []cell, peer string) (best cell, ok bool) {
	for _, c := range cells {
		if c.peer != peer && (peer != fastestKCP || !strings.HasPrefix(c.peer, "kcp")) {
			continue
		}
		if gain := best.p99() - c.p99(); !ok || gain > 0.5 || gain > -0.5 && c.perMessage() < best.perMessage() {
			best, ok = c, true
		}
	}
	return best, ok
}

func judge(workload, link string, cells []cell) []verdict {
	t, targeted := targets[[2]string{workload, link}]
	own, measured := pick(cells, "muster")
	other, compared := pick(cells, t.against)
	if !targeted || !measured || !compared {
		return nil
	}
	delay := atMost(link+": p99 ÷ "+other.peer, own.p99()/other.p99(), t.p99)
	if link == "clean" {
		delay = atMost(link+": p99 − "+other.peer+", ms", own.p99()-other.p99(), t.p99)
	}
	return []verdict{delay, atMost(link+": bytes ÷ "+other.peer, own.perMessage()/other.perMessage(), t.bytes)}
}

func latencyCmd(args []string) error {
	fs := flag.NewFlagSet("latency", flag.ExitOnError)
	peers := fs.String("peers", "muster,enet,"+rivals, "peers")
	links := fs.String("links", gameProfiles, "link profiles")
	name := fs.String("workload", "small", "small (32 B at 60 Hz), medium (200 B at 30 Hz) or large (1000 B at 30 Hz)")
	length := fs.Duration("for", time.Minute, "measured time for each seed")
	seeds := fs.Uint64("seeds", 5, "pool seeds 1 to N")
	plot := fs.String("plot", "", "write an SVG of the delay's tail on the link named bad to this `file`")
	if err := fs.Parse(args); err != nil {
		return err
	}
	w, ok := workloads[*name]
	if !ok || *seeds == 0 || *length < time.Second {
		return errors.New("latency needs a known workload, a seed and at least a second; see -h")
	}
	t := newTable(fmt.Sprintf("%d bytes at %d Hz each way, reliable and ordered: one-way delay in ms", w.size, time.Second/w.tick),
		"link", "peer", "p50", "p99", "p99.9", "bytes a message", "packets a message")
	var verdicts []verdict
	for link := range strings.SplitSeq(*links, ",") {
		prof, err := findProfile(link)
		if err != nil {
			return err
		}
		cells, err := measureAll(*peers, prof, w, *seeds, *length)
		if err != nil {
			return err
		}
		for _, c := range cells {
			t.row("%s\t%s\t%.1f\t%.1f\t%.1f\t%.0f\t%.2f", link, c.peer, quantile(c.latencies, .5), c.p99(), quantile(c.latencies, .999),
				c.perMessage(), c.packetsEach())
		}
		verdicts = append(verdicts, judge(*name, link, cells)...)
		if link == "bad" && *plot != "" {
			if err := plotTails(*plot, w, cells); err != nil {
				return err
			}
		}
	}
	return t.finish(verdicts)
}
