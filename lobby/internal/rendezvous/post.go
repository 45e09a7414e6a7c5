package rendezvous

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/lobby/internal/medium"
)

// sendTimeout allows for a first connection.
const sendTimeout = 10 * time.Second

// A post exchanges frames through several mediums at once. It seals what goes out, and passes on only what
// is authentic and new. It is safe for concurrent use.
type post struct {
	*env
	session uint64
	deliver func(to secret, f frame, by *outlet) // called with no lock held

	mu      sync.Mutex
	outlets map[string]*outlet
	boxes   map[medium.Topic]secret
	counter uint32
	replays replays
}

// An outlet is a medium in use.
type outlet struct {
	medium.Medium
	name  string
	sends chan struct{} // one for each that is under way
}

func newPost(e *env, deliver func(secret, frame, *outlet)) *post {
	return &post{env: e, session: rand.Uint64() | 1, deliver: deliver, outlets: map[string]*outlet{}, replays: replays{}}
}

// outlet returns the medium of that name, which it opens the first time.
func (p *post) outlet(name string, open medium.Opener) *outlet {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outlets[name] == nil {
		o := &outlet{name: name, sends: make(chan struct{}, maxPosts)}
		o.Medium = open(medium.Config{
			Network: p.Network, Changed: p.changed.Notify,
			Receive: func(topic medium.Topic, data []byte) { p.unseal(topic, data, o) },
		})
		p.outlets[name] = o
		p.workers.Go(func() { <-p.ctx.Done(); o.Close() })
	}
	return p.outlets[name]
}

// listen replaces all that is listened to.
func (p *post) listen(secrets map[*outlet][]secret) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.boxes = make(map[medium.Topic]secret)
	for _, o := range p.outlets {
		var topics []medium.Topic
		for _, s := range secrets[o] {
			if topic := s.topic(); !slices.Contains(topics, topic) {
				topics, p.boxes[topic] = append(topics, topic), s
			}
		}
		o.Listen(topics)
	}
}

func (p *post) unseal(topic medium.Topic, data []byte, by *outlet) {
	p.mu.Lock()
	to, listening := p.boxes[topic]
	plain, authentic := to.open(data)
	f, ok := parseFrame(plain)
	ok = listening && authentic && ok && f.from.session != p.session && (f.forSession == 0 || f.forSession == p.session) && p.replays.fresh(f)
	p.mu.Unlock()
	if ok {
		p.deliver(to, f, by)
	}
}

func (p *post) seal(kind uint8, replyTo secret, to address, body []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counter++
	return to.seal(frame{kind, address{replyTo, p.session}, p.counter, to.session, body}.encode())
}

// send sends one frame through each outlet, in the background. One that is too far behind drops it.
func (p *post) send(through []*outlet, kind uint8, replyTo secret, to address, body []byte) {
	sealed := p.seal(kind, replyTo, to, body)
	for _, o := range through {
		select {
		case o.sends <- struct{}{}:
			go func() {
				_ = o.send(p.ctx, to.secret, sealed) // whoever needs it to arrive sends it again
				<-o.sends
			}()
		default:
		}
	}
}

func (o *outlet) send(ctx context.Context, to secret, sealed []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout+o.Delay())
	defer cancel()
	return o.Send(ctx, to.topic(), sealed)
}

func (p *post) all() []*outlet {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.outlets))
}
