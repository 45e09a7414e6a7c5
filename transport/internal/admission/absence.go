package admission

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/path"
)

const (
	// eagerTime is how long an attempt repeats itself quickly, while someone is likely to be watching.
	eagerTime = 10 * time.Second
	// openEvery keeps mappings that last ten seconds, though one opener be lost.
	openEvery = 4 * time.Second
	// forgetTime is how long a Linux router needs to forget a flow that was never answered, and a little more.
	forgetTime = 35 * time.Second
	// spoilEvery spaces the knocks that may spoil a NAT, so that one who returns has a clean try between two.
	spoilEvery = 2 * time.Minute
)

// A pace is the least and the most pause between repeats.
type pace struct{ least, most time.Duration }

var absentPace = pace{10 * time.Second, 2 * time.Minute}

// An absence is the search for a member who has not answered in eagerTime. It leaves the effort to whoever comes
// back, and so only keeps the way open.
//
// It hardly ever knocks at the member's NAT: a Linux router that hears from us first gives the member another
// port towards us, and keeps it for as long as they send. So one who has returned and gets no answer falls
// silent until their router has forgotten, and tries again.
type absence struct {
	since     time.Time
	returning bool // it is this mesh that was away
	opened    time.Time
	knocked   time.Time // at the NAT
	answered  time.Time // an opener
}

// closedNAT reports whether an address gets nothing in until its owner has sent. That is left to the owner only
// where STUN can show which of the two has been away.
func (a *Attempt) closedNAT(to netip.AddrPort) bool {
	return to == a.to.NAT.Public && !a.to.Open && a.dialer.paths.Local.HasSTUN()
}

// otherHome reports whether a private address lies behind another public one, where only a VPN would reach it.
func (a *Attempt) otherHome(to netip.AddrPort) bool {
	ours, theirs := a.dialer.paths.Local.Offer().Endpoint.Public.Addr(), a.to.NAT.Public.Addr()
	return to.Addr().IsPrivate() && ours.IsValid() && theirs.IsValid() && ours != theirs
}

// keepOpen sends the openers that are due, and the rare knock at a NAT.
func (a *Attempt) keepOpen(now time.Time) {
	s, paths := &a.absence, a.dialer.paths
	if a.alarm.Before(now, s.opened.Add(openEvery)) {
		return
	}
	s.opened = now
	a.alarm.At(now.Add(openEvery))
	quiet := now.Sub(s.since) - eagerTime
	for _, to := range a.targets() {
		switch {
		case a.otherHome(to):
		case !a.closedNAT(to):
			paths.Open(to, true)
		case s.returning && quiet < forgetTime:
		case s.returning && quiet < forgetTime+eagerTime, quiet >= spoilEvery && now.Sub(s.knocked) >= spoilEvery:
			s.knocked = now
			a.knock(now, path.UDP(to))
		default:
			paths.Open(to, false)
		}
	}
}

// ReceiveOpener knocks where an opener came from, if an absent member was last seen on that computer or NAT.
func (d *Dialer) ReceiveOpener(now time.Time, from path.Endpoint) {
	for _, a := range d.attempts {
		known := slices.ContainsFunc(a.to.Addrs, func(addr netip.AddrPort) bool { return addr.Addr() == from.Addr.Addr() })
		if s := &a.absence; a.options.Member && known && from.Socket == path.MainSocket && now.Sub(s.answered) >= openEvery/2 {
			s.answered = now
			a.knock(now, from)
		}
	}
}
