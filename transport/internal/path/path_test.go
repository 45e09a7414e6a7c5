package path

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

func TestPathCarriesNothingUntilAProbeHasComeBack(t *testing.T) {
	w := newWorld(t, 2)
	ab, ba := w.link(w.nodes[0], w.nodes[1])
	w.run(2*hop - time.Millisecond)
	w.expect(None, ab, ba)
	w.run(hop)
	if w.expect(Direct, ab, ba); ab.Active().RTT() != 2*hop {
		t.Errorf("measured %v", ab.Active().RTT())
	}
}

func TestCutPathGivesWayToAPlayerAndReturns(t *testing.T) {
	w, ab, ba := triangle(t)
	w.between(w.nodes[0], w.nodes[1], -1)
	w.run(2 * time.Second)
	if w.expect(PlayerRelay, ab, ba); ab.Active().Via() != w.nodes[2].static.Public {
		t.Error("another player relays")
	}
	w.between(w.nodes[0], w.nodes[1], hop)
	w.run(3 * time.Second)
	w.expect(Direct, ab, ba)
}

func TestPlayerIsPreferredOnlyWhenClearlyFaster(t *testing.T) {
	for direct, want := range map[time.Duration]Kind{2*hop + 5*time.Millisecond: Direct, 5 * hop: PlayerRelay} {
		w, ab, ba := triangle(t)
		w.between(w.nodes[0], w.nodes[1], direct)
		ab.Close(w.now)
		ba.Close(w.now)
		ab, ba = w.link(w.nodes[0], w.nodes[1])
		w.run(15 * time.Second)
		w.expect(want, ab, ba)
	}
}

func TestPathsThroughAPlayerEndWithTheirSession(t *testing.T) {
	w, ab, ba := triangle(t)
	w.between(w.nodes[0], w.nodes[1], -1)
	w.run(2 * time.Second)
	w.expect(PlayerRelay, ab, ba)
	w.nodes[0].finders[1].Close(w.now)
	if w.run(time.Millisecond); ab.Active() != nil || !ab.Searching() {
		t.Errorf("the link is still on %+v", ab.Active())
	}
}

func TestHoldOpensNothingBeforeItsSocketsAreOpenAndClosesThemAll(t *testing.T) {
	w := newWorld(t, 1)
	n, host := w.nodes[0], punch.Endpoint{Public: netip.MustParseAddrPort("198.51.100.1:9"), Mapping: punch.Stable}
	count := func(op Op) (sockets []SocketID) {
		w.advance(n, false)
		for _, a := range n.asked {
			if a.Op == op && (op != Send || a.TTL > 0 && a.To.Addr == host.Public) {
				sockets = append(sockets, a.To.Socket)
			}
		}
		return sockets
	}
	var alarm schedule.Alarm
	hold := n.Hold(w.now, &alarm)
	_, ready := hold.Advance(w.now, host)
	asked := count(OpenSocket)
	if ready || len(asked) != punch.BirthdaySockets || len(count(Send)) > 0 {
		t.Fatalf("ready: %v, with %d sockets asked for and %d openers", ready, len(asked), len(count(Send)))
	}
	for i, id := range asked {
		n.SocketOpened(w.now, id, uint16(2000+i))
	}
	for end := w.now.Add(time.Second); alarm.Due.Before(end); {
		w.now, alarm.Due = alarm.Due, time.Time{}
		_, ready = hold.Advance(w.now, host)
	}
	hold.Close()
	if !ready || !slices.Equal(count(Send), asked) || !slices.Equal(count(CloseSocket), asked) {
		t.Errorf("ready: %v, with %d openers and %d sockets closed", ready, len(count(Send)), len(count(CloseSocket)))
	}
}
