package rendezvous

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/lobby/internal/tracker"
	"github.com/muster/muster/transport"
)

// DHTName stands for the DHT where a tracker has its URL.
const DHTName = "the DHT"

const (
	// linger keeps a member listening after its link has come back, so that one which flaps costs one connection.
	linger = 30 * time.Second
	// A member who does not answer gets a few signals, and then one a minute. It speaks first when it returns.
	unansweredBurst, unansweredEvery = 6, time.Minute
	// A host answers a full lobby that asks at once, twice over, and then ten a second.
	answerBurst, answerRate = 64, 10
	// routePrefix starts the routes of this carrier.
	routePrefix = "public "
)

// public is the carrier made of mediums: trackers and the DHT. A host listens under its generated ID, its
// lobby's key and its group, and answers those who ask with a card. A guest listens only until it is linked,
// and a member only while it has lost the host.
type public struct {
	*env
	post    *post
	answers *rate.Limiter
	alarm   *time.Timer // brings on an Attend when the lingering is over

	mu       sync.Mutex
	at       Attendance // zero before Attend
	outlets  []*outlet  // the lobby's
	code     string     // the one that codeKey was stretched from
	codeKey  secret
	stranded time.Time // when this member last needed a signal carried
	quests   []*quest
	pace     map[secret]*rate.Limiter // of signals to members
	away     bool                     // at the last look, no outlet was ready
}

func newPublic(e *env) *public {
	p := &public{env: e, answers: rate.NewLimiter(answerRate, answerBurst), pace: map[secret]*rate.Limiter{}}
	p.post, p.alarm = newPost(e, p.deliver), time.AfterFunc(linger, e.changed.Notify)
	return p
}

// mediums returns those of a venue that this player allows.
func (c Config) mediums(trackers []string, dht medium.Opener) map[string]medium.Opener {
	mediums := make(map[string]medium.Opener)
	for _, name := range trackers[:min(len(trackers), 2*MaxTrackers)] {
		if url, err := tracker.ParseURL(name); err == nil && len(url) <= MaxTrackerURL && !c.NoTrackers && !c.LANOnly {
			mediums[url] = tracker.At(url)
		}
	}
	if dht != nil && !c.LANOnly {
		mediums[DHTName] = dht
	}
	return mediums
}

func (p *public) outletsFor(trackers []string) (outlets []*outlet) {
	for name, open := range p.mediums(trackers, *p.dht.Load()) {
		outlets = append(outlets, p.post.outlet(name, open))
	}
	slices.SortFunc(outlets, func(a, b *outlet) int { return strings.Compare(b.name, a.name) })
	return outlets
}

func (p *public) Attend(a Attendance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.at.Advert
	if p.at = a; !a.Local {
		p.outlets = p.outletsFor(a.Trackers)
	}
	if len(p.outlets) == 0 {
		return
	}
	if a.Advert != nil && a.Advert.Code != p.code {
		p.code, p.codeKey = a.Advert.Code, codeSecret(a.Advert.Code)
	}
	if !p.stranded.IsZero() && p.lostHost() {
		p.strand()
	}
	p.listen()
	away := !slices.ContainsFunc(p.outlets, func(o *outlet) bool { ready, _ := o.Status(); return ready })
	back := p.away && !away
	if p.away = away; back {
		clear(p.pace)
	}
	if now := a.Advert; back || was.group() != now.group() || now.group() != (Group{}) && !bytes.Equal(was.Note, now.Note) {
		for _, g := range slices.Compact([]Group{was.group(), now.group()}) {
			if g != (Group{}) && !away {
				p.post.send(p.outlets, kindNews, secret{}, address{secret: g.watchers()}, nil)
			}
		}
	}
}

func (a *Advert) group() Group {
	if a == nil {
		return Group{}
	}
	return a.Group
}

func (p *public) lostHost() bool {
	host, _ := p.mesh.Peer(p.at.Host)
	return p.at.Advert == nil && host.State != transport.Linked
}

func (p *public) strand() {
	p.stranded = time.Now()
	p.alarm.Reset(linger)
}

func (p *public) inbox() secret { return inboxSecret(p.at.Lobby, p.mesh.Key()) }

// published returns the secrets under which this player answers as the host.
func (p *public) published() (secrets []secret) {
	if a := p.at.Advert; a != nil {
		if secrets = append(secrets, lobbySecret(p.at.Lobby)); a.Code != "" {
			secrets = append(secrets, p.codeKey)
		}
		if a.Group != (Group{}) {
			secrets = append(secrets, a.Group.hosts())
		}
	}
	return secrets
}

// listen is called with p.mu held.
func (p *public) listen() {
	if time.Since(p.stranded) >= linger {
		p.stranded = time.Time{}
	}
	secrets := make(map[*outlet][]secret)
	if p.at.Advert != nil || !p.stranded.IsZero() {
		for _, o := range p.outlets {
			secrets[o] = append(p.published(), p.inbox())
		}
	}
	for _, q := range p.quests {
		for _, o := range q.outlets {
			secrets[o] = append(secrets[o], q.secrets()...)
		}
	}
	p.post.listen(secrets)
}

func (p *public) deliver(to secret, f frame, by *outlet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch a := p.at.Advert; {
	case f.kind == kindSignal && p.mesh != nil:
		delete(p.pace, f.from.secret)
		p.receive(f.body, routePrefix+string(binary.BigEndian.AppendUint64(slices.Concat(to[:], f.from.secret[:]), f.from.session)))
	case f.kind == kindAsk && slices.Contains(p.published(), to) && p.answers.Allow():
		var note, proof []byte
		if a.Group != (Group{}) && to == a.Group.hosts() {
			note = a.Note
		} else if to == lobbySecret(p.at.Lobby) {
			proof, _ = a.Authority.Sign(purposeCard, a.Host).MarshalBinary() // never fails
		}
		p.post.send([]*outlet{by}, kindCard, p.inbox(), f.from, a.card(note, proof))
	default:
		for _, q := range p.quests {
			q.deliver(to, f, by)
		}
	}
}

// outletsAt returns those through which a secret is listened to.
func (p *public) outletsAt(own secret) []*outlet {
	for _, q := range p.quests {
		if q.inbox == own {
			return q.outlets
		}
	}
	if own == p.inbox() && (p.at.Advert != nil || !p.stranded.IsZero()) {
		return p.outlets
	}
	return nil
}

func (p *public) Signal(s transport.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if route, ours := bytes.CutPrefix([]byte(s.Route), []byte(routePrefix)); ours {
		own, back := secret(route), address{secret(route[16:]), binary.BigEndian.Uint64(route[32:])}
		p.post.send(p.outletsAt(own), kindSignal, own, back, s.Data)
		return
	}
	_, member := p.at.Inboxes[s.To]
	for _, q := range p.quests {
		if to, found := q.routes[s.To]; found && !member {
			p.post.send(q.outlets, kindSignal, q.inbox, to, s.Data)
			return
		}
	}
	// Members who both have the host can signal through it.
	if !member || len(p.outlets) == 0 || p.at.Advert == nil && !p.lostHost() {
		return
	}
	if p.at.Advert == nil {
		p.strand()
		p.listen()
	}
	to := inboxSecret(p.at.Lobby, s.To)
	if p.pace[to] == nil {
		p.pace[to] = rate.NewLimiter(rate.Every(unansweredEvery), unansweredBurst)
	}
	if p.pace[to].Allow() {
		p.post.send(p.outlets, kindSignal, p.inbox(), address{secret: to}, s.Data)
	}
}

func (p *public) Report(s *Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range p.outlets {
		ready, err := o.Status()
		switch s.Signals = s.Signals || err == nil; {
		case p.at.Advert == nil:
		case ready:
			s.Published, s.Public, s.Tracked = true, true, s.Tracked || o.name != DHTName
		case err == nil:
			s.Pending = true
		default:
			s.Outages = append(s.Outages, &Failure{o.name, err, true})
		}
	}
}

func (p *public) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.pace)
	for _, o := range p.post.all() {
		o.Reset()
	}
}

// Close tells a group's watchers to ask again. The mediums close with the Set.
func (p *public) Close() {
	p.mu.Lock()
	group, outlets := p.at.Advert.group(), p.outlets
	p.at.Advert = nil
	p.mu.Unlock()
	if group == (Group{}) {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, removeTimeout)
	defer cancel()
	news := p.post.seal(kindNews, secret{}, address{secret: group.watchers()}, nil)
	var sending sync.WaitGroup
	for _, o := range outlets {
		sending.Go(func() { _ = o.send(ctx, group.watchers(), news) }) // or else they notice at their next round
	}
	sending.Wait()
}
