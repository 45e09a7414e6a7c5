package main

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport/simnet"
)

func uplink(t *testing.T) {
	const length, target = 30 * time.Second, time.Second
	w := table(fmt.Sprintf("One player's uplink is thin, behind a 2 s queue: the worst peer in the worst of %d matches of %v", *seeds, length),
		"players", "kbit/s", "loss", "stalled", "input delay", "target", "")
	for _, c := range []struct {
		players int
		bits    int
		loss    float64
	}{{8, 128e3, 0}, {4, 80e3, 0}, {8, 128e3, 0.02}, {4, 80e3, 0.02}} {
		var stalled, delay time.Duration
		for seed := range uint64(*seeds) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, c.players, seed, clean, skirmish.Settings{}, lockstep.Config{Ticks: rate.Ticks(length)})
				r.Sites[1].SetLinks(simnet.Link{Delay: oneWay, Loss: c.loss, BitsPerSecond: c.bits, Queue: 2 * time.Second}, simnet.Link{})
				var mu sync.Mutex
				r.playAll(func(_ int, s lockstep.Status) {
					mu.Lock()
					defer mu.Unlock()
					stalled, delay = max(stalled, s.Stalled), max(delay, s.InputDelay)
				})
			})
		}
		fmt.Fprintf(w, "%d\t%d\t%.0f%%\t%v\t%v\t%v\t%s\n", c.players, c.bits/1000, 100*c.loss,
			stalled.Round(time.Millisecond), delay.Round(time.Millisecond), target, verdict(stalled <= target))
	}
	check(t, w.Flush())
}
