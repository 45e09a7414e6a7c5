// Package link is one established link between two peers, as a state machine: datagrams and the time go
// in; datagrams, messages, events and a deadline come out. It owns no socket, goroutine, clock or lock,
// and knows nothing of addresses, handshakes or who the peer is.
//
// After any call its owner takes packets from AppendPacket until there are none, takes the events, and
// arranges to do so again at Deadline.
package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

// The limits that both ends of a link rely on.
const (
	MaxDatagram   = 1200
	MaxReliable   = 16 << 20
	MaxUnreliable = 64 << 10
	MaxName       = 128
	MaxChannels   = 1024

	// CodeViolation is the goodbye code for a broken protocol. The owner defines all others.
	CodeViolation = 255
)

const (
	// defaultKeepalive keeps an idle link's health figures fresh and its NAT mappings open.
	defaultKeepalive = 250 * time.Millisecond
	// A goodbye is not acknowledged, so it is sent several times.
	goodbyeCopies = 3
	maxReason     = 200
)

// Errors that leave the link running.
var (
	ErrForged   = errors.New("packet is not authentic")
	ErrReplayed = errors.New("packet is a repeat or too old")
	ErrFull     = errors.New("channel's send queue is full")
	ErrTooLarge = errors.New("message is too large")
)

// ErrClosed reports that this end closed the link or channel.
var ErrClosed = errors.New("closed")

// A Goodbye is the error of a link that the peer closed. Reason is untrusted text.
type Goodbye struct {
	Code   uint8
	Reason string
}

func (g *Goodbye) Error() string { return fmt.Sprintf("the peer closed the link: %q", g.Reason) }

// A Violation is the error of a link whose peer broke the protocol.
type Violation struct{ Reason string }

func (v *Violation) Error() string { return "the peer broke the protocol: " + v.Reason }

// IsPacket reports whether a datagram is meant for Receive.
func IsPacket(b []byte) bool { return wire.IsPacket(b) }

// Config describes a new link.
type Config struct {
	SendKey, ReceiveKey [32]byte // fresh for this link
	Path                Path
	Keepalive           time.Duration // the longest this end stays silent; zero means 250 ms
	Budget              *Budget       // shared with the mesh's other links; nil means one of its own
}

// A Path is what the owner knows of the way packets take.
type Path struct {
	Overhead int           // bytes of framing that the owner adds to each packet
	RTT      time.Duration // a first guess; zero means none
}

// A Link is not safe for concurrent use.
type Link struct {
	start     time.Time     // the Budget's
	now       time.Duration // since start; never runs backwards
	keepalive time.Duration
	path      Path

	err      error
	farewell Goodbye
	goodbyes int // copies of farewell still to send

	sender
	receiver
	directory
	memory       memory
	smallBuffers freeList[buffer]
	meters       meters
	events       arq.Queue[Event]
}

// New returns a link with no channel open.
func New(c Config, now time.Time) *Link {
	l := &Link{keepalive: c.Keepalive}
	if l.keepalive <= 0 {
		l.keepalive = defaultKeepalive
	}
	if l.memory.shared = c.Budget; c.Budget == nil {
		l.memory.shared = NewBudget()
	}
	if l.memory.shared.start.IsZero() {
		l.memory.shared.start = now
	}
	l.start = l.memory.shared.start
	l.now = max(now.Sub(l.start), 0)
	l.heardAt = l.now
	l.sealer, l.opener = wire.NewCipher(c.SendKey), wire.NewCipher(c.ReceiveKey)
	l.history = arq.NewHistory[cargo]((*outcomes)(l))
	l.openControl()
	l.SetPath(now, c.Path)
	return l
}

func (l *Link) advance(now time.Time) {
	if moved := now.Sub(l.start) - l.now; moved > 0 {
		l.now += moved
		l.history.RTT.Step = l.memory.shared.clock.Moved(moved)
	}
}

// SetPath tells the link that its packets now take another way. Everything measured starts afresh, and
// what is not yet acknowledged is sent again.
func (l *Link) SetPath(now time.Time, p Path) {
	l.advance(now)
	l.path = p
	l.history.Restart(p.RTT)
	l.meters.restart(l.seen.Next())
	l.restartSender()
}

// LastHeard is when the last authentic packet came, or the link began. A link never times out by itself.
func (l *Link) LastHeard() time.Time { return l.start.Add(l.heardAt) }

// Err is nil while the link lives, and then ErrClosed, a *Goodbye or a *Violation.
func (l *Link) Err() error { return l.err }

// Close ends the link and returns its memory to the Budget, so the owner calls it on every link it drops.
// AppendPacket then yields the goodbye. Messages that have arrived stay readable.
func (l *Link) Close(code uint8, reason string) {
	if l.err == nil {
		l.end(ErrClosed)
		l.sayGoodbye(code, reason)
	}
}

func (l *Link) violate(reason string) {
	if l.err == nil {
		l.end(&Violation{reason})
		l.sayGoodbye(CodeViolation, reason)
	}
}

func (l *Link) sayGoodbye(code uint8, reason string) {
	l.farewell, l.goodbyes = Goodbye{code, reason[:min(len(reason), maxReason)]}, goodbyeCopies
}

func (l *Link) end(err error) {
	l.err = err
	l.memory.close()
}

// An EventKind says what happened on a channel.
type EventKind uint8

// The kinds of event.
const (
	Readable EventKind = iota // a message waits where none did
	Writable                  // Send, having returned ErrFull, would now succeed
)

// An Event is news of a channel.
type Event struct {
	Kind    EventKind
	Channel *Channel
}

// NextEvent takes the oldest event.
func (l *Link) NextEvent() (Event, bool) {
	if l.events.Len() == 0 {
		return Event{}, false
	}
	return l.events.Pop(), true
}
