package share

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// A window is the most that one connection holds for a game that is slow to read. It doubles while the
	// game keeps up, out of spareWindow, so all connections together stay within 64 MiB.
	firstWindow, maxWindow, spareWindow = 128 << 10, 2 << 20, 32 << 20
	// pieceCost is charged to the window for each piece, so that tiny ones are bounded too.
	pieceCost = 64
	maxPiece  = 16 << 10
	// maxPrompt is the largest piece that overtakes downloads. It fits one packet, like a game message.
	maxPrompt = 1000

	// openTime outlasts a search for a new path. A paused game may be silent for long; one that has
	// closed half of its connection is not coming back.
	openTime, halfClosedIdle, streamIdle = 30 * time.Second, 5 * time.Minute, 30 * time.Minute
)

var tooManyStreams = fmt.Sprintf("A connection was refused: at most %d with one member, and %d in all, can be open.", maxPeerStreams, maxStreams)

// A stream is one TCP connection's end of the tunnel. Each side sends numbered pieces, as far as the
// other's credit allows. The sharer's first credit tells the guest that the game has answered.
type stream struct {
	t      *Tunnel
	peer   *peer
	share  *share
	key    flowKey
	ctx    context.Context
	cancel context.CancelFunc

	// Under t.mu.
	wake           sync.Cond
	conn           netio.TCPConn // nil while the sharer dials
	active         time.Time
	sent, next     uint64 // sequence numbers: to send, and to deliver
	spent, limit   uint64 // of the peer's credit
	arrived, grant uint64 // of this end's
	window         uint64
	inbox          map[uint64]frame
	// ended and peerEnded say that each way is finished. broken says that the game takes no more.
	ended, peerEnded, broken, closed bool
}

func (t *Tunnel) newStream(p *peer, sh *share, key flowKey) *stream {
	if t.streams == maxStreams || len(p.streams) == maxPeerStreams {
		sh.traffic.Dropped++
		t.setProblem(sh, tooManyStreams)
		return nil
	}
	s := &stream{t: t, peer: p, share: sh, key: key, active: time.Now(), grant: firstWindow, window: firstWindow, inbox: map[uint64]frame{}}
	s.wake.L = &t.mu
	s.ctx, s.cancel = context.WithCancel(t.life)
	p.streams[key] = s
	t.streams++
	sh.traffic.Connections++
	return s
}

// openStream carries a connection that a game on the guest's computer has made.
func (t *Tunnel) openStream(sh *share, port uint16, conn netio.TCPConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var s *stream
	if sh.local != nil {
		s = t.newStream(sh.peer, sh, sh.peer.freshKey())
	}
	if s == nil {
		abort(conn)
		return
	}
	s.conn = conn
	t.workers.Go(func() { s.run(frame{kind: kindOpen, share: sh.id.Number, port: port}) })
}

func (p *peer) freshKey() flowKey {
	for {
		if key := (flowKey{rand.Uint32(), true}); p.streams[key] == nil && p.flows[key] == nil {
			return key
		}
	}
}

// serveStream connects a guest to the game. The guest names only a share and one of its ports.
func (t *Tunnel) serveStream(p *peer, open frame) {
	key, sh := flowKey{id: open.id}, t.shared(open.share, Port{TCP, open.port})
	if !open.fromGuest || p.streams[key] != nil {
		return
	}
	if sh == nil {
		t.trySend(promptChannel, p, frame{kind: kindReset, id: open.id, number: reasonClosed})
		return
	}
	s := t.newStream(p, sh, key)
	if s == nil {
		t.trySend(promptChannel, p, frame{kind: kindReset, id: open.id, number: reasonFull})
		return
	}
	s.limit = firstWindow
	t.workers.Go(func() {
		if s.dial(open.port) {
			s.run(frame{kind: kindCredit, number: firstWindow})
		}
	})
}

func (s *stream) dial(port uint16) bool {
	conn, err := s.t.network.DialTCP(s.ctx, netip.AddrPortFrom(loopback, port))
	if err != nil {
		conn, err = s.t.network.DialTCP(s.ctx, netip.AddrPortFrom(netip.IPv6Loopback(), port))
	}
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	switch {
	case err != nil:
		s.reset(reasonNotRunning)
	case s.closed:
		abort(conn)
	default:
		s.conn = conn
		s.t.setProblem(s.share, "")
	}
	return !s.closed
}

// run sends the first frame, and carries both ways until they end.
func (s *stream) run(first frame) {
	s.t.workers.Go(s.deliver)
	buf := make([]byte, maxHeader+maxPiece)
	clean := s.send(buf, first) && s.forward(buf)

	s.t.mu.Lock()
	for s.ended = true; clean && !s.peerEnded && !s.broken && !s.closed; {
		s.wake.Wait()
	}
	clean, closed := clean && !s.broken, s.closed
	s.t.mu.Unlock()
	if !clean && !closed {
		s.send(buf, frame{kind: kindAbort, number: s.sent})
	}
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.close(clean)
}

// send waits for room on the link. buf is scratch space, of which f.data may be the part after maxHeader.
func (s *stream) send(buf []byte, f frame) bool {
	f.id, f.fromGuest = s.key.id, s.key.guest
	channel := promptChannel
	if len(f.data) > maxPrompt {
		channel = bulkChannel
	}
	return s.t.channels[channel].Send(s.ctx, s.peer.key, f.appendTo(buf[:0])) == nil
}

// forward reads from the game while there is credit, and reports whether it ended cleanly.
func (s *stream) forward(buf []byte) bool {
	for {
		s.t.mu.Lock()
		for s.limit <= s.spent+pieceCost && !s.closed {
			s.wake.Wait()
		}
		room, closed := min(s.limit-s.spent-pieceCost, maxPiece), s.closed
		s.t.mu.Unlock()
		if closed {
			return false
		}
		n, err := s.conn.Read(buf[maxHeader:][:room])
		if n > 0 && !s.sendPiece(buf, kindData, buf[maxHeader:][:n]) {
			return false
		}
		if err != nil {
			return errors.Is(err, io.EOF) && s.sendPiece(buf, kindEnd, nil)
		}
	}
}

func (s *stream) sendPiece(buf []byte, k kind, data []byte) bool {
	if !s.send(buf, frame{kind: k, number: s.sent, data: data}) {
		return false
	}
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.sent, s.spent, s.active = s.sent+1, s.spent+cost(data), time.Now()
	s.share.traffic.Sent += uint64(len(data))
	return true
}

func cost(data []byte) uint64 { return uint64(len(data)) + pieceCost }

// take handles a frame from the peer.
func (s *stream) take(f frame) {
	_, repeated := s.inbox[f.number]
	switch f.kind {
	case kindCredit:
		if s.limit == 0 {
			s.t.setProblem(s.share, "")
		}
		s.limit = max(s.limit, f.number)
	case kindReset:
		s.close(false)
		if s.key.guest && f.number == reasonFull {
			s.t.setProblem(s.share, tooManyStreams)
		} else if s.key.guest && f.number == reasonNotRunning {
			s.t.setProblem(s.share, notRunning)
		}
	default:
		// An abort may follow the end, and needs no credit.
		if s.arrived += cost(f.data); s.arrived > s.grant+pieceCost || f.number < s.next || repeated {
			s.reset(reasonClosed)
			return
		}
		f.data = bytes.Clone(f.data)
		s.inbox[f.number], s.active = f, time.Now()
		s.share.traffic.Received += uint64(len(f.data))
	}
	s.wake.Broadcast()
}

// deliver writes the pieces to the game in order, and returns credit for them. If the game has gone, what it
// wrote before may still be on its way, so the pieces are discarded until forward has seen the end.
func (s *stream) deliver() {
	var consumed uint64
	var header [maxHeader]byte
	for f, ok := s.nextPiece(); ok; f, ok = s.nextPiece() {
		var err error
		if f.kind == kindEnd {
			_ = s.conn.CloseWrite() // It fails only if the game has closed its end already.
		} else {
			_, err = s.conn.Write(f.data)
		}
		consumed += cost(f.data)
		s.t.mu.Lock()
		s.peerEnded, s.broken = s.peerEnded || f.kind == kindEnd, s.broken || err != nil
		limit, due := s.renewCredit(consumed)
		if s.peerEnded || s.broken {
			s.wake.Broadcast()
		}
		s.t.mu.Unlock()
		if due {
			s.send(header[:], frame{kind: kindCredit, number: limit})
		}
	}
}

// renewCredit returns the peer's new limit, once a quarter of the window has been read.
func (s *stream) renewCredit(consumed uint64) (limit uint64, due bool) {
	if s.closed || consumed+s.window-s.grant < s.window/4 {
		return 0, false
	}
	if consumed >= 2*s.window && s.window < maxWindow && s.t.lent+s.window <= spareWindow {
		s.t.lent += s.window
		s.window *= 2
	}
	s.grant = consumed + s.window
	return s.grant, true
}

func (s *stream) nextPiece() (frame, bool) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	for !s.closed {
		switch f, ok := s.inbox[s.next]; {
		case !ok:
			s.wake.Wait()
		case f.kind == kindAbort:
			s.close(false)
		default:
			delete(s.inbox, s.next)
			s.next++
			return f, true
		}
	}
	return frame{}, false
}

// patience is how long the stream may go without traffic.
func (s *stream) patience() time.Duration {
	switch {
	case s.limit == 0 || s.conn == nil:
		return openTime
	case s.ended || s.peerEnded:
		return halfClosedIdle
	default:
		return streamIdle
	}
}

// reset drops the connection at both ends. If the peer cannot be told, its end expires.
func (s *stream) reset(reason uint64) {
	if !s.closed {
		s.t.trySend(promptChannel, s.peer, frame{kind: kindReset, fromGuest: s.key.guest, id: s.key.id, number: reason})
		s.close(false)
	}
}

func (s *stream) close(clean bool) {
	if s.closed {
		return
	}
	s.closed, s.inbox = true, nil
	s.cancel()
	s.wake.Broadcast()
	delete(s.peer.streams, s.key)
	s.t.streams--
	s.t.lent -= s.window - firstWindow
	s.share.traffic.Connections--
	if clean {
		s.conn.Close()
	} else if s.conn != nil {
		abort(s.conn)
	}
}

// abort closes with a reset, so that the game cannot take a stream that was cut short for a whole one.
func abort(conn netio.TCPConn) {
	_ = conn.SetLinger(0)
	conn.Close()
}
