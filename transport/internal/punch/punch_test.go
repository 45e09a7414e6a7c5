package punch

import (
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/transport/internal/handshake"
)

var at = netip.MustParseAddrPort

const (
	storedOffer = "0200030002000901" + "03ff" + "04cb0071070050" + "0104c0a80102bfc6" + "0104cb007102c000"
	storedProbe = "0103" + "0000000000000001" + "0000000000000002" + "04cb0071070050" + "000000000000000000000000"
)

func unhex(s string) []byte {
	b, _ := hex.DecodeString(s)
	return b
}

func TestStoredMessagesStillRead(t *testing.T) {
	offer := Offer{3, 2, 9, Opened, Endpoint{at("203.0.113.7:80"), Sequential, -1}, []netip.AddrPort{at("192.168.1.2:49094")}, []netip.AddrPort{at("203.0.113.2:49152")}}
	if got, err := ParseOffer(unhex(storedOffer)); err != nil || !reflect.DeepEqual(got, offer) {
		t.Errorf("offer %+v, %v", got, err)
	}
	if got, err := ParseProbe(unhex(storedProbe)); err != nil || got != (Probe{Nominated | TimedOut, 1, 2, at("203.0.113.7:80")}) {
		t.Errorf("probe %+v, %v", got, err)
	}
}

func TestLargestOfferFitsAHandshake(t *testing.T) {
	six := []netip.AddrPort{at("[2001:db8::1]:1")}
	o := Offer{Endpoint: Endpoint{Public: six[0]}, Addrs: slices.Repeat(six, MaxAddrs), Relays: slices.Repeat(six, MaxRelays)}
	if size := len(o.Append(nil)); size > handshake.MaxOffer {
		t.Errorf("%d bytes", size)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(unhex(storedOffer))
	f.Add(unhex(storedProbe))
	f.Fuzz(func(t *testing.T, b []byte) {
		if p, err := ParseProbe(b); err == nil {
			if again, err := ParseProbe(p.Append(nil)); err != nil || again != p {
				t.Errorf("%+v became %+v, %v", p, again, err)
			}
		}
		if o, err := ParseOffer(b); err == nil {
			if again, err := ParseOffer(o.Append(nil)); err != nil || !reflect.DeepEqual(again, o) {
				t.Errorf("%+v became %+v, %v", o, again, err)
			}
			own := Endpoint{at("203.0.113.9:1"), Mapping(o.Serial % 6), 1}
			if n := Choose(own, o.Endpoint, o.Round.Stage(), true, rand.New(rand.NewPCG(1, 1))).Flows(); n > birthdayProbes {
				t.Errorf("%+v makes us open %d flows", o, n)
			}
		}
		new(Ruler).Handle(b)
	})
}

func TestARulerThatAskedNothingTakesNoAnswer(t *testing.T) {
	answer := stun.MustBuild(stun.NewTransactionIDSetter([stun.TransactionIDSize]byte{11: firstTTL}), stun.BindingSuccess)
	if r := new(Ruler); r.Handle(answer.Raw) || r.Reach != 0 {
		t.Errorf("it measured %d hops", r.Reach)
	}
}

func TestSequentialRunsMeetHoweverTheCountersHaveDrifted(t *testing.T) {
	a, b := Endpoint{at("203.0.113.1:20000"), Sequential, 1}, Endpoint{at("203.0.113.2:30000"), Sequential, -2}
	ours, theirs := Choose(a, b, 1, true, nil).Targets, Choose(b, a, 1, false, nil).Targets
	port := func(e Endpoint, n int) uint16 { return uint16(int(e.Public.Port()) + n*int(e.Step)) }
	for driftA := range predicted / 2 {
		for driftB := range predicted / 2 {
			met := false
			for i := range ours {
				j := slices.IndexFunc(theirs, func(to netip.AddrPort) bool { return to.Port() == port(a, driftA+i) })
				met = met || j >= 0 && ours[i].Port() == port(b, driftB+j)
			}
			if !met {
				t.Fatalf("no flows meet after drifts of %d and %d", driftA, driftB)
			}
		}
	}
}

func TestBirthdayPunchMeetsAsOftenAsClaimed(t *testing.T) {
	rng, met := rand.New(rand.NewPCG(1, 1)), 0
	easy, hard := Endpoint{at("203.0.113.1:1"), Stable, 0}, Endpoint{at("203.0.113.2:1"), Random, 0}
	for range 500 {
		open := map[uint16]bool{}
		for range Choose(hard, easy, 1, true, rng).Sockets {
			open[uint16(firstPort+rng.IntN(1<<16-firstPort))] = true
		}
		if slices.ContainsFunc(Choose(easy, hard, 1, false, rng).Targets, func(to netip.AddrPort) bool { return open[to.Port()] }) {
			met++
		}
	}
	if met < 480 {
		t.Errorf("%d of 500 met", met)
	}
}

func TestBudgetRefillsAndTakesBackWhatWasUnused(t *testing.T) {
	var b Budget
	now := time.Now()
	first := b.Take(now, birthdayProbes)
	if first == nil || b.Take(now, birthdayProbes) != nil {
		t.Fatal("there should be room for one birthday punch, and not two")
	}
	if first.Flows = 100; b.Take(now, birthdayProbes) == nil || b.Take(now.Add(time.Minute), birthdayProbes) != nil {
		t.Fatal("there should be room for one more")
	}
	if left := b.Left(now.Add(grantLife)); left != FlowsPerMinute-plainFlows {
		t.Errorf("%d flows after the grants expired", left)
	}
}

func TestTrackerMovesOnFromAServerThatDies(t *testing.T) {
	first, second := at("203.0.113.1:3478"), at("203.0.113.2:3478")
	sees := map[netip.AddrPort]netip.AddrPort{first: at("198.51.100.1:7"), second: at("198.51.100.1:7")}
	tracker, now := new(Tracker), time.Now()
	run := func(d time.Duration) View {
		for end := now.Add(d); now.Before(end); now = now.Add(10 * time.Millisecond) {
			answers := map[netip.AddrPort][]byte{}
			tracker.Poll(now, func(request []byte, to netip.AddrPort) {
				if seen, ok := sees[to]; ok {
					answers[to] = stun.MustBuild(stun.NewTransactionIDSetter([12]byte(request[8:])), stun.BindingSuccess,
						&stun.XORMappedAddress{IP: seen.Addr().AsSlice(), Port: int(seen.Port())}).Raw
				}
			})
			for _, from := range []netip.AddrPort{first, second} {
				tracker.Handle(now, from, answers[from])
			}
		}
		return tracker.View()
	}
	tracker.SetServers(now, []netip.AddrPort{first, second})
	if v := run(time.Second); v != (View{true, Endpoint{sees[first], Stable, 0}, first, false}) {
		t.Fatalf("at first: %+v", v)
	}
	delete(sees, first)
	sees[second] = at("198.51.100.2:8")
	if v := run(15 * time.Second); v.Public != sees[second] || v.Server != second || v.Mapping.Hard() {
		t.Errorf("after the move: %+v", v)
	}
}
