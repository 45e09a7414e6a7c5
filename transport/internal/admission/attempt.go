package admission

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// addressWait is how long a signal waits for the first STUN answer. One without a public address still
	// works, and costs a round of signals more.
	addressWait = 300 * time.Millisecond
	// knockDelay holds back knocks at a NAT while a signal is on its way. A Linux router that is knocked
	// at before it has opened moves its mapping, and spoils the plain punch.
	knockDelay = 500 * time.Millisecond
	// replyCodeAfter is the silence after which a host is taken to be out of reach.
	replyCodeAfter = 3 * time.Second
	// replyCodeLife is how long a member's reply code works after it was last asked for.
	replyCodeLife = 10 * time.Minute
	// renewEvery is the life of a member's initiation. Its offer ages, and its answer may have expired.
	renewEvery = 6 * time.Second
	// signalDelay gives the player who is likeliest to know both a chance, before others or a server are troubled.
	signalDelay = 500 * time.Millisecond
)

// A Target is whom an attempt is for, and what is known of them.
type Target struct {
	Key   path.Key
	Addrs []netip.AddrPort
	// NAT is their game port as the internet sees it. Open says that a stranger's packet is likely to get in.
	NAT  punch.Endpoint
	Open bool
}

// Options say what kind of attempt it is.
type Options struct {
	// Member says that both are on one roster. Otherwise the attempt asks for admission, with Hello.
	Member bool
	Hello  []byte
	// Signaled says that signals can reach a player who is no member.
	Signaled bool
	// ReplyCode asks for one to be made if nobody answers.
	ReplyCode bool
}

// An Attempt repeats an initiation by every means that may reach one player.
type Attempt struct {
	dialer  *Dialer
	to      Target
	options Options
	mailbox path.Endpoint // unless it is for a member
	started time.Time
	alarm   schedule.Alarm
	err     error

	current            *initiation
	absence            absence
	stale              bool // the mesh's address has changed since current was made
	knocks, signals    schedule.Retry
	cookies            map[netip.AddrPort]handshake.Cookie
	turn               int  // rotates the players in between
	forwarded          bool // some player has been given the initiation
	wrongKey, answered bool

	replyCode *initiation
	hold      *path.Hold
	heldAt    netip.Addr // the public address that the hold was made at
	codeAsked time.Time
}

type initiation struct {
	*handshake.Initiator
	number uint32
	made   time.Time
}

// Retarget replaces what is known of the player, and tries it at once. signaled says that signals have a new way there.
func (a *Attempt) Retarget(now time.Time, to Target, signaled bool) {
	if !slices.Equal(to.Addrs, a.to.Addrs) {
		a.knocks = schedule.Retry{}
	}
	if a.to = to; signaled {
		a.options.Signaled, a.signals = true, schedule.Retry{}
	}
	a.advance(now)
}

// Stop ends the attempt. A nil Attempt is stopped.
func (a *Attempt) Stop() {
	if a != nil {
		a.dialer.attempts = slices.DeleteFunc(a.dialer.attempts, func(other *Attempt) bool { return other == a })
		a.hold.Close()
	}
}

// Key returns whom the attempt is for.
func (a *Attempt) Key() path.Key { return a.to.Key }

// Err is set if no initiation can be made for the key.
func (a *Attempt) Err() error { return a.err }

// WrongKey reports whether some other player has answered at one of the addresses.
func (a *Attempt) WrongKey() bool { return a.wrongKey }

// Insist answers a member's initiation, which crossed this one, with this one: where it came from evidently works.
func (a *Attempt) Insist(now time.Time, from path.Endpoint) {
	if from == (path.Endpoint{}) {
		from = a.dialer.paths.Mailbox(a.to.Key)
	}
	a.knock(now, from)
}

// ReplyCode returns the reply code, or nil until there is one. A member's is made, and kept good, by asking.
func (a *Attempt) ReplyCode(now time.Time) []byte {
	if a.codeAsked = now; a.options.Member {
		a.await(now)
	}
	if a.replyCode == nil {
		return nil
	}
	return slices.Clone(a.replyCode.Packet)
}

func (a *Attempt) targets() []netip.AddrPort { return a.dialer.paths.Local.Targets(a.to.Addrs) }

func (a *Attempt) initiate(now time.Time, purpose handshake.Purpose, offer punch.Offer) *initiation {
	d := a.dialer
	d.serial.Attempt++
	request := handshake.Request{Purpose: purpose, Greeting: d.Greeting(a.options.Hello)}
	offer.Serial = 1
	request.Offer = offer.Append(nil)
	i, err := handshake.Initiate(d.self.Static, a.to.Key, request)
	if a.err = err; err != nil {
		return nil
	}
	return &initiation{i, d.serial.Attempt, now}
}

// advance sends whatever is due.
func (a *Attempt) advance(now time.Time) {
	paths, o := a.dialer.paths, a.options
	if a.alarm.Clear(); o.Signaled && a.mailbox.Mailbox == nil {
		a.mailbox = paths.Mailbox(a.to.Key)
	}
	if a.current == nil && a.err == nil {
		offer := paths.Local.Offer()
		unknown := !offer.Endpoint.Public.IsValid() && !paths.Local.Settled()
		if o.Member {
			a.current = a.initiate(now, handshake.Member, offer)
		} else if !o.Signaled || !unknown || a.alarm.Passed(now, a.started.Add(addressWait)) {
			a.current = a.initiate(now, handshake.Dial, offer)
		}
	}
	if a.current == nil {
		return
	}
	knocks, signals := pace{100 * time.Millisecond, 400 * time.Millisecond}, pace{500 * time.Millisecond, 3 * time.Second}
	switch age := now.Sub(a.absence.since); {
	case age < eagerTime:
	case !o.Member:
		knocks.most = 2 * time.Second
	default:
		if knocks = absentPace; now.Sub(a.dialer.offered) >= eagerTime {
			signals = absentPace
		}
		a.keepOpen(now)
	}
	if a.knocks.Ready(now, knocks.least, knocks.most) {
		a.knockAll(now)
	}
	a.alarm.At(a.knocks.Next)
	if o.Signaled || o.Member && a.alarm.Passed(now, a.started.Add(signalDelay)) {
		if a.signals.Ready(now, signals.least, signals.most) {
			a.knock(now, paths.Mailbox(a.to.Key))
		}
		a.alarm.At(a.signals.Next)
	}
	if a.hold != nil || o.ReplyCode && a.alarm.Passed(now, a.started.Add(replyCodeAfter)) {
		a.await(now)
	}
}

func (a *Attempt) knockAll(now time.Time) {
	o := a.options
	spare := a.hold != nil && !o.Member || o.Signaled && !a.to.Open && now.Sub(a.started) < knockDelay
	late := o.Member && now.Sub(a.absence.since) >= eagerTime
	for _, to := range a.targets() {
		switch {
		case spare && path.BehindNAT(to), late && a.closedNAT(to):
		case late && a.otherHome(to):
			a.dialer.paths.Open(to, true)
		default:
			a.knock(now, path.UDP(to))
		}
	}
	if o.Member {
		between := 3
		if now.Sub(a.started) < signalDelay {
			between = 1
		}
		for _, e := range a.dialer.paths.Intermediaries(a.to.Key, a.turn, between) {
			a.knock(now, e)
			a.forwarded = true
		}
		a.turn++
	}
}

func (a *Attempt) knock(now time.Time, to path.Endpoint) {
	if a.current == nil || to == (path.Endpoint{}) {
		return
	}
	if a.options.Member && (a.stale || now.Sub(a.current.made) >= renewEvery) {
		// The key has made one initiation, so it makes another.
		a.current, a.stale = a.initiate(now, handshake.Member, a.dialer.paths.Local.Offer()), false
	}
	packet := a.current.Packet
	if to.Addressed() {
		packet = handshake.AppendKnock(nil, a.cookies[to.Addr], packet)
	}
	a.dialer.paths.Send(to, packet)
}

// await makes the reply code, and keeps the NAT open for its answer.
func (a *Attempt) await(now time.Time) {
	paths, purpose := a.dialer.paths, handshake.Patient
	public := paths.Local.Offer().Endpoint.Public.Addr()
	if a.options.Member {
		purpose = handshake.Returning
		expired := now.Sub(a.codeAsked) > replyCodeLife
		if expired || a.heldAt != public {
			a.hold.Close()
			a.hold, a.replyCode = nil, nil
		}
		if expired {
			return
		}
	}
	if a.hold == nil {
		a.hold, a.heldAt = paths.Hold(now, &a.alarm), public
	}
	if offer, ready := a.hold.Advance(now, a.to.NAT); ready && a.replyCode == nil {
		a.replyCode = a.initiate(now, purpose, offer)
	}
}
