package lobby

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

var absenceSeeds = flag.Uint64("absence.seeds", 24, "how many seeds TestWhoeverWasAwayReturnsAndBlamesNobody runs")

// Each sixteen seeds cover asleep or cut off, host or guest, two or three members, and with or without a server.
func TestWhoeverWasAwayReturnsAndBlamesNobody(t *testing.T) {
	for seed := range *absenceSeeds {
		asleep, who, size, carrier := seed&1 != 0, int(seed>>1&1), 2+int(seed>>2&1), []string{"none", "server", "tracker"}[seed>>3%3]
		spans := []time.Duration{5 * time.Second, 12 * time.Second, 50 * time.Second, 3 * time.Minute, 10 * time.Minute}
		span := spans[(seed+seed/24)%5] + time.Duration(rand.New(rand.NewPCG(seed, 0)).Int64N(int64(time.Second)))
		t.Run(fmt.Sprintf("seed %d: %s of %d, %.0fs, asleep %v, carrier %s", seed, names[who], size, span.Seconds(), asleep, carrier), func(t *testing.T) {
			simulateSeed(t, seed, func(w *world) {
				var all []*player
				var zoe *player
				switch carrier {
				case "server":
					zoe = w.remote("Zoe", simnet.PortRestricted, w.server().URL)
					all = w.party(size, zoe.c.Server, HostOptions{ID: "ours"})
				case "tracker":
					tracker := w.tracker("tracker.example")
					all, zoe = w.trackedParty(size, tracker), w.tracked("Zoe", tracker)
				default:
					all = w.serverlessParty(size)
				}
				id := all[0].now().ID
				time.Sleep(5 * time.Second)
				p := all[who]
				leave, back := p.computer.Cut, p.computer.Restore
				if asleep {
					leave, back = p.computer.Suspend, p.computer.Resume
				}
				leave()
				for began := time.Now(); time.Since(began) < span; time.Sleep(time.Second) {
					s := p.now()
					if who != 0 && s.IsHost() || len(s.Members) != size || s.ReplyCode != "" || !asleep && time.Since(began) > 4*time.Second && !s.CutOff {
						w.Fatalf("after %v away: cut off %v, code %q, %s", time.Since(began), s.CutOff, s.ReplyCode, describe(s))
					}
				}
				back()
				w.agree(all...)
				equal(w, "CutOff afterwards", p.now().CutOff, false)
				if who != 0 {
					equal(w, "the host", p.now().Host, all[0].key())
				}
				for _, line := range slices.Concat(all[0].now().Chat, all[1].now().Chat) {
					if strings.HasSuffix(line.Text, "lost the connection") && !strings.HasPrefix(line.Text, p.c.Name) ||
						who != 0 && strings.HasSuffix(line.Text, "is the host now") {
						w.Errorf("a notice says %q", line.Text)
					}
				}
				if zoe != nil {
					time.Sleep(5 * time.Second)
					w.agree(append(all, zoe.join(id))...)
				}
			})
		})
	}
}

// serverlessParty is party with only STUN, and a reply code for each guest.
func (w *world) serverlessParty(n int) []*player {
	all := []*player{w.remote(names[0], simnet.PortRestricted, "").host(HostOptions{})}
	for _, name := range names[1:n] {
		p := w.remote(name, simnet.PortRestricted, "")
		step, joined := p.callBack(all[0].now().Invite)
		w.ok(all[0].AcceptReply(w.Context(), step.ReplyCode))
		w.ok(<-joined)
		all = append(all, p)
	}
	w.agree(all...)
	return all
}

func TestAGuestWhoQuitsWhileCutOffLeavesTheIDWithTheHost(t *testing.T) {
	simulate(t, func(w *world) {
		url := servertest.Start(w.T, w.net.AddServer().Network(), func(c *server.Config) { c.NoRelay = true }).URL
		all := w.party(2, url, HostOptions{ID: "ours"})
		w.split(all[:1], all[1:]) // both still reach the server, so nothing but the server can tell Bob
		all[1].until("cut off", func(s State) bool {
			if s.IsHost() || all[1].heard("", "Bob is the host now") > 0 {
				w.Fatalf("Bob is told that he hosts: %s", describe(s))
			}
			return s.CutOff
		})
		quit(all[1])
		w.remote("Cy", simnet.PortRestricted, url).join("ours")
	})
}

func TestALoneGuestIsToldThatItHostsOnceTheServerAgrees(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.party(2, w.server().URL, HostOptions{})
		all[0].crash()
		all[1].until("the host", State.IsHost)
		all[1].hears("", "Bob is the host now")
	})
}
