package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

const tick = time.Second / 30

// play has every member send every other 32 reliable bytes at 30 Hz. stop returns the longest gap that anyone saw.
func (p *party) play(t *testing.T, rng *rand.Rand) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(t.Context())
	var work sync.WaitGroup
	gaps := make([]time.Duration, len(p.lobbies))
	for i, l := range p.lobbies {
		c, err := l.Mesh().Open("play", transport.ChannelOptions{})
		check(t, err)
		t.Cleanup(l.Mesh().Urgent())
		peers, _ := l.Mesh().Peers()
		phase := time.Duration(rng.Int64N(int64(tick)))
		work.Go(func() {
			for pause := phase; wait.Sleep(ctx, pause); pause = tick {
				for _, to := range peers {
					_ = c.TrySend(to.Key, make([]byte, 32)) // a failure shows as a gap
				}
			}
		})
		work.Go(func() {
			last := map[transport.Key]time.Time{}
			for m := new(transport.Message); c.Receive(ctx, m) == nil; last[m.From] = time.Now() {
				if before, ok := last[m.From]; ok {
					gaps[i] = max(gaps[i], time.Since(before))
				}
			}
			for _, from := range peers {
				gaps[i] = max(gaps[i], time.Since(last[from.Key]))
			}
		})
	}
	return func() time.Duration {
		cancel()
		work.Wait()
		return slices.Max(gaps)
	}
}

func cutPaths(t *testing.T) {
	w := table("One pair's direct path is cut during a match: the longest gap between messages", "At hand", "Cut", "Median", "Worst", "Target")
	defer w.Flush()
	for size, atHand := range []string{2: "musterd", 3: "a third player"} {
		for _, cut := range []string{"both ways", "one way"} {
			var gaps []time.Duration
			for seed := uint64(0); atHand != "" && seed < *cuts; seed++ {
				synctest.Test(t, func(t *testing.T) {
					p, rng := gather(t, seed, homes, size, wan), rand.New(rand.NewPCG(seed, 0))
					time.Sleep(2 * time.Second)
					if size == 3 {
						for _, l := range p.lobbies {
							l.Mesh().SetServers(transport.Servers{})
						}
					}
					stop := p.play(t, rng)
					time.Sleep(25*time.Second + time.Duration(rng.Int64N(int64(10*time.Second))))
					if p.net.Block(p.hosts[0], p.hosts[1]); cut == "both ways" {
						p.net.Block(p.hosts[1], p.hosts[0])
					}
					time.Sleep(3 * time.Second)
					gaps = append(gaps, stop().Round(time.Millisecond))
				})
			}
			if slices.Sort(gaps); len(gaps) > 0 {
				worst := gaps[len(gaps)-1]
				fmt.Fprintf(w, "%s\t%s\t%v\t%v\t≤ 200ms %s\n", atHand, cut, gaps[len(gaps)/2], worst, verdict(worst <= 200*time.Millisecond))
			}
		}
	}
}

func standby(t *testing.T) {
	w := table("What the standby costs four players while no path is cut", "Loss", "Bytes that are not the links' own")
	defer w.Flush()
	for _, loss := range []float64{0, 0.02, 0.1} {
		synctest.Test(t, func(t *testing.T) {
			p := gather(t, 1, homes, 4, simnet.Link{Delay: wan.Delay, Loss: loss / 2})
			time.Sleep(5 * time.Second)
			defer p.play(t, rand.New(rand.NewPCG(1, 0)))()
			time.Sleep(5 * time.Second)
			var all, other float64
			p.net.Tap(func(x simnet.Packet) {
				const headers, firstLinkByte = 28, 0xE0
				if size := float64(len(x.Data) + headers); slices.Contains(p.hosts, x.Sender) {
					if all += size; x.Data[0] < firstLinkByte {
						other += size
					}
				}
			})
			time.Sleep(time.Minute)
			p.net.Tap(nil)
			fmt.Fprintf(w, "%.0f%%\t%.1f%%\n", 100*loss, 100*other/all)
		})
	}
}
