package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/medium"
)

const (
	// renewal is the interval that trackers ask for. aquatic drops a peer or a connection after 180 s.
	renewal = 2 * time.Minute
	// patience allows a lost segment to be sent again twice.
	patience = 8 * time.Second
	// probePatience takes its place when the connection is probably dead.
	probePatience = time.Second
	// maxEvent holds the largest signal in base64. Longer events are skipped unread.
	maxEvent = 8 << 10
	// A message has a copy for its listener, and one to spare for that listener's dead connection or another
	// sender. It is sent again if the tracker counts more listeners. aquatic takes ten offers at most.
	fewCopies, mostCopies = 2, 10
	// maxReason bounds how much of a tracker's own words is shown to a player.
	maxReason = 200
)

// A session is one connection. It belongs to the goroutine of run.
type session struct {
	*tracker
	family *family

	conn     *websocket.Conn
	peerID   string
	joined   map[string]medium.Topic // by info hash
	pending  map[string][]pending    // sent, and not yet answered
	overdue  <-chan time.Time        // set while a response is owed
	answered bool                    // the tracker has responded at least once
	probing  bool                    // a Reset has yet to be answered
	err      error                   // of the first write that failed
}

type pending struct {
	request
	copies int
}

// run returns nil once there are no topics.
func (s *session) run(ctx context.Context) (err error) {
	dial, cancel := context.WithTimeout(ctx, patience)
	s.conn, err = netio.DialWebSocket(s.family.Only(dial), s.Network, s.url, nil, nil)
	if cancel(); err != nil {
		return plain(err)
	}
	s.peerID, s.joined, s.pending = randomID(), make(map[string]medium.Topic), make(map[string][]pending)
	ctx, hangUp := context.WithCancelCause(ctx)
	events := make(chan event)
	var reading sync.WaitGroup
	reading.Go(func() { hangUp(s.read(ctx, events)) })
	err = s.serve(ctx, events)
	hangUp(nil)
	_ = s.conn.CloseNow() // the tracker forgets a peer with its connection
	reading.Wait()
	for _, p := range slices.Concat(slices.Collect(maps.Values(s.pending))...) {
		p.result <- wait.ErrNoAnswer
	}
	return err
}

// plain leaves out what the libraries say of themselves.
func plain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return wait.ErrNoAnswer
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return errors.New(text.Clean(err.Error(), maxReason))
}

func (s *session) read(ctx context.Context, events chan<- event) error {
	s.conn.SetReadLimit(-1)
	for {
		var data []byte
		_, r, err := s.conn.Reader(ctx)
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(r, maxEvent))
		}
		if err == nil && len(data) == maxEvent {
			_, err = io.Copy(io.Discard, r)
		}
		if err != nil {
			return errors.New("the connection broke")
		}
		select {
		case events <- parseEvent(data):
		case <-ctx.Done():
		}
	}
}

func (s *session) serve(ctx context.Context, events <-chan event) error {
	renew := time.NewTicker(renewal - rand.N(renewal/16)) // so that hosts who came back together drift apart
	defer renew.Stop()
	for s.err == nil {
		topics, changed := s.wanted()
		if len(topics) == 0 {
			return nil
		}
		s.join(ctx, topics)
		select {
		case <-changed:
		case <-renew.C:
			for hash := range s.joined {
				s.write(ctx, announce{InfoHash: hash})
			}
		case <-s.family.probe:
			s.write(ctx, announce{InfoHash: infoHash(topics[0])})
			s.probing, s.overdue = true, time.After(probePatience)
		case r := <-s.family.requests:
			topics, _ = s.wanted()
			s.join(ctx, topics) // first, or the answer would find nobody
			s.send(ctx, pending{r, fewCopies})
		case e := <-events:
			s.handle(ctx, e)
		case <-s.overdue:
			return wait.ErrNoAnswer
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return s.err
}

// join makes these the topics that the tracker has this peer down for.
func (s *session) join(ctx context.Context, topics []medium.Topic) {
	for hash, topic := range s.joined {
		if !slices.Contains(topics, topic) {
			delete(s.joined, hash)
			s.write(ctx, announce{InfoHash: hash, Event: "stopped"})
		}
	}
	for _, topic := range topics {
		if hash := infoHash(topic); s.joined[hash] != topic {
			s.joined[hash] = topic
			s.write(ctx, announce{InfoHash: hash, Event: "started"})
		}
	}
}

func (s *session) send(ctx context.Context, p pending) {
	hash := infoHash(p.to)
	s.pending[hash] = append(s.pending[hash], p)
	a := announce{InfoHash: hash, NumWant: p.copies, Offers: offersOf(p.message, p.copies)}
	if _, listening := s.joined[hash]; listening {
		s.write(ctx, a)
		return
	}
	a.Left, a.Event = 1, "started"
	s.write(ctx, a)
	s.write(ctx, announce{InfoHash: hash, Left: 1, Event: "stopped"})
}

func (s *session) write(ctx context.Context, a announce) {
	a.Action, a.PeerID = "announce", s.peerID
	data, _ := json.Marshal(a) // never fails
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.err == nil && s.conn.Write(ctx, websocket.MessageText, data) != nil {
		s.err = errors.New("the connection broke")
	}
	if s.overdue == nil && a.Event != "stopped" { // which aquatic does not answer
		s.overdue = time.After(patience)
	}
}

func (s *session) handle(ctx context.Context, e event) {
	topic, listening := s.joined[e.InfoHash]
	switch {
	case e.Failure != "" && (listening || !s.answered):
		s.err = fmt.Errorf("it refuses, saying %q", text.Clean(e.Failure, maxReason))
	case e.Offer != nil && listening:
		s.Receive(topic, e.Offer.SDP)
	case e.Complete != nil && (listening || s.pending[e.InfoHash] != nil):
		if s.overdue, s.probing = nil, false; !s.answered {
			s.answered = true
			s.report(s.family, true, nil)
		}
		others := *e.Complete
		if listening {
			others--
		}
		s.settle(ctx, e.InfoHash, others)
	}
}

// settle ends the requests for a topic that has so many listeners.
func (s *session) settle(ctx context.Context, hash string, listeners int) {
	answered := s.pending[hash]
	delete(s.pending, hash)
	for _, p := range answered {
		switch {
		case listeners <= 0:
			p.result <- medium.ErrNobody
		case listeners > p.copies && p.copies < mostCopies:
			s.send(ctx, pending{p.request, mostCopies})
		default:
			p.result <- nil
		}
	}
	if len(s.pending) > 0 {
		s.overdue = time.After(patience)
	}
}
