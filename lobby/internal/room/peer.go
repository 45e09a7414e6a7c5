package room

import (
	"bytes"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/transport"
)

// A peer is what this member knows at first hand about another member, a missing one, or an arrival.
type peer struct {
	key       Key
	heard     time.Time // when the link was last alive, or when waiting for it began
	present   time.Time // for a host: when it last followed this one
	firstLine uint64    // the chat from before it came is not its to read
	requests  *rate.Limiter
	link
}

// link is the part of a peer that starts afresh with each epoch, as messages never cross one.
type link struct {
	epoch    uint32
	linked   bool
	live     bool  // linked, and its path has not fallen silent
	local    bool  // the last path was on the LAN
	err      error // why it is down
	queue    [][]byte
	stance   *Stance
	standing standing  // what the stance's proof shows
	told     *Stance   // this member's, as last sent
	claimed  time.Time // when this host last sent it a claim

	// What a host has sent, and has yet to.
	revision uint64
	line     uint64
	granted  []byte // the proof under which its grant was made
	results  []*Result
	// asked is the last request that a member has sent to its host.
	asked uint64
}

func (p *peer) observe(now time.Time, l transport.Peer, self Key) {
	if l.State == transport.Linked || p.live && l.Heard.IsZero() {
		p.heard = now
	} else if p.live || p.linked && l.Heard.After(p.heard) {
		p.heard = l.Heard
	}
	if p.follows(self) && p.heard.After(p.present) {
		p.present = p.heard
	}
	if l.Epoch != p.epoch {
		p.link = link{epoch: l.Epoch, local: p.local}
	}
	p.live, p.err = l.State == transport.Linked, nil
	p.linked = p.live || l.State == transport.Searching
	if p.live {
		p.local = l.Path == transport.PathLAN
	} else if l.State == transport.Down {
		p.err = l.Err
	}
}

// left reports whether p said goodbye.
func (p *peer) left() bool {
	_, goodbye := errors.AsType[*transport.GoodbyeError](p.err)
	return goodbye
}

// follows reports whether p says that host is its host.
func (p *peer) follows(host Key) bool { return p.linked && bytes.Equal(p.stance.GetHost(), host[:]) }

func (p *peer) setStance(s *Stance) {
	if !bytes.Equal(s.Host, p.stance.GetHost()) {
		// Whatever passed between the two while they disagreed on the host was ignored.
		p.revision, p.line, p.granted, p.asked = 0, 0, nil, 0
	}
	if !bytes.Equal(s.Proof, p.stance.GetProof()) {
		p.standing = standing{}
	}
	s.Strangers = s.Strangers[:min(len(s.Strangers), MaxMembers)] // the host reads them in every turn
	p.stance = s
}

func (p *peer) send(body isEnvelope_Body) {
	if p.linked {
		p.queue = append(p.queue, Encode(&Envelope{Body: body}))
	}
}

// flush reports whether nothing is left to offer again.
func (p *peer) flush(send func(Key, []byte) bool) bool {
	for len(p.queue) > 0 && p.linked && send(p.key, p.queue[0]) {
		p.queue = p.queue[1:]
	}
	return len(p.queue) == 0 || !p.linked
}
