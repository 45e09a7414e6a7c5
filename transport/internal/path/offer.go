package path

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

// offers is the exchange by which two peers tell each other their addresses and the state of their punch.
type offers struct {
	ours, theirs punch.Offer
	// public is the peer's game port, from its last offer that described that one.
	public  punch.Endpoint
	changed bool // ours is out of date
	resends schedule.Retry
	// introducer is where the peer's last offer came from. mailbox is the last such that was a signal's.
	introducer, mailbox Endpoint
}

// currentOffer returns the offer for this peer, under a new serial if it has changed.
func (f *Finder) currentOffer(now time.Time) punch.Offer {
	x := &f.offers
	if x.changed || x.ours.Serial == 0 {
		serial := x.ours.Serial + 1
		x.ours, x.changed = f.search.describe(f.table.Local.offer), false
		x.ours.Serial, x.resends = serial, schedule.Retry{Next: now.Add(500 * time.Millisecond)}
	}
	o := x.ours
	o.Ack = x.theirs.Serial
	if x.theirs.Ack != o.Serial {
		o.Flags |= punch.WantAck
	}
	return o
}

// sendOffer sends the offer when it has changed, and repeats it until it is acknowledged.
func (f *Finder) sendOffer(now time.Time) {
	x := &f.offers
	if !x.changed && x.theirs.Ack == x.ours.Serial || f.response != nil && f.search.answering {
		return
	}
	fresh := x.changed
	if fresh || x.resends.Ready(now, 250*time.Millisecond, 4*time.Second) {
		packet := f.seal(f.currentOffer(now).Append(f.table.message[:0]))
		if f.active != nil {
			f.active.send(packet)
		}
		if f.active == nil || f.suspect {
			f.broadcast(packet)
		} else if soonest := now.Add(2*f.active.RTT() + 20*time.Millisecond); fresh || soonest.After(x.resends.Next) {
			x.resends.Next = soonest
		}
	}
	f.alarm.At(x.resends.Next)
}

// broadcast sends a control packet by every means that needs no working path.
func (f *Finder) broadcast(packet []byte) {
	t, x := f.table, &f.offers
	if p := f.pathTo(x.introducer); p != nil && p != f.active {
		p.send(packet)
	}
	for _, e := range t.Intermediaries(f.key, f.sweeps.count, sweptRelays) {
		if e != x.introducer {
			t.Send(e, packet)
		}
	}
	// What carried the introduction is seldom still there when a link fails; a member's mailbox is.
	if !f.Role.Member || !t.Signaling || !f.linked && x.mailbox.Mailbox != nil {
		t.Send(x.mailbox, packet)
	} else if f.linked || !x.introducer.InBand() {
		t.Send(t.Mailbox(f.key), packet)
	}
}

func (f *Finder) receiveOffer(now time.Time, a Arrival, o punch.Offer) {
	x, p := &f.offers, f.heardBy(now, a)
	if punch.Newer(o.Serial, x.theirs.Serial) {
		f.takeOffer(now, a.From, o)
		f.punch(now)
	} else if punch.Newer(o.Ack, x.theirs.Ack) {
		x.theirs.Ack = o.Ack
	}
	if p != nil && !f.live(now, p) && p.endpoint.via != nil {
		p.nudge(now)
	}
	// An offer that has changed is about to go out, with the acknowledgement in it.
	if o.Flags&punch.WantAck == 0 || x.changed {
		return
	}
	ack := f.currentOffer(now)
	ack.Flags &^= punch.WantAck
	switch packet := f.seal(ack.Append(f.table.message[:0])); {
	case p != nil:
		p.send(packet)
	case f.active != nil && !f.suspect:
		f.active.send(packet)
	case a.From.Mailbox != nil:
		f.table.Send(a.From, packet)
	default:
		f.broadcast(packet)
	}
}

// takeOffer adopts a newer offer from the peer.
func (f *Finder) takeOffer(now time.Time, from Endpoint, o punch.Offer) {
	x, s := &f.offers, &f.search
	if !slices.Equal(o.Addrs, x.theirs.Addrs) || !slices.Equal(o.Relays, x.theirs.Relays) {
		f.sweeps.restart()
	}
	x.theirs, x.introducer = o, from
	if from.Mailbox != nil {
		x.mailbox = from
	}
	if o.Round.Stage() == 0 || o.Flags&punch.GamePort != 0 || !x.public.Public.IsValid() {
		if moved := o.Endpoint.Public != x.public.Public; moved && o.Round == s.number && o.Round.Stage() == 0 {
			s.start(now, o.Round)
		}
		x.public = o.Endpoint
	}
	if punch.Newer(o.Round, s.number) {
		s.start(now, o.Round)
		x.changed = x.changed || o.Round.Stage() == 0
	}
	f.permit()
}

// permit lets the peer's packets in at this mesh's relay addresses.
func (f *Finder) permit() {
	x := &f.offers
	f.table.out.add(Action{Op: Permit, Relays: x.theirs.Relays, Addrs: append([]netip.AddrPort{x.public.Public}, x.theirs.Addrs...)})
}

// localChanged tells the peer, and if the public address is another, punches again from there.
func (f *Finder) localChanged(now time.Time, what change) {
	switch what {
	case newPublic:
		f.search.start(now, f.search.number.NextSearch())
	case newRelays:
		f.permit()
	}
	if what != newAddrs {
		f.sweeps.retry = schedule.Retry{}
	}
	f.offers.changed = f.offers.changed || what == newRelays || f.search.won || f.search.number.Stage() == 0
	f.alarm.At(now)
}
