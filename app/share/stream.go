package share

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/app/share/internal/pipe"
	"github.com/muster/muster/internal/netio"
)

const (
	// maxPrompt is the largest piece that overtakes downloads. It fits one packet, like a game message.
	maxPrompt = 1000

	// openTime outlasts a search for a new path. A paused game may be silent for long; one that has
	// closed half of its connection is not coming back.
	openTime, halfClosedIdle, streamIdle = 30 * time.Second, 5 * time.Minute, 30 * time.Minute
)

var tooManyStreams = fmt.Sprintf("A connection was refused: at most %d with one member, and %d in all, can be open.", maxPeerStreams, maxStreams)

// A stream is one TCP connection's end of the tunnel. It drives a pipe each way. The sharer's first credit
// tells the guest that the game has answered.
type stream struct {
	t      *Tunnel
	peer   *peer
	share  *share
	key    flowKey
	port   uint16
	ctx    context.Context
	cancel context.CancelFunc

	// Under t.mu.
	wake   sync.Cond
	conn   netio.TCPConn // nil while the sharer dials
	out    pipe.Sender
	in     pipe.Receiver
	active time.Time
	// due is the kind of credit to send next, or zero. Until it is open, a guest sends open in its place.
	due             kind
	open, resending bool
	// ended and peerEnded say that each way is finished. broken says that the game takes no more.
	ended, peerEnded, broken, closed bool
}

func (t *Tunnel) newStream(p *peer, sh *share, key flowKey, port uint16) *stream {
	if t.streams == maxStreams || len(p.streams) == maxPeerStreams {
		sh.traffic.Dropped++
		t.setProblem(sh, tooManyStreams)
		return nil
	}
	s := &stream{
		t: t, peer: p, share: sh, key: key, port: port, active: time.Now(), due: kindCredit,
		out: pipe.NewSender(&t.budget), in: pipe.NewReceiver(&t.budget),
	}
	s.wake.L = &t.mu
	s.ctx, s.cancel = context.WithCancel(t.life)
	p.streams[key] = s
	t.streams++
	sh.traffic.Connections++
	return s
}

// openStream carries a connection that a game on the guest's computer has made.
func (t *Tunnel) openStream(r *remote, port uint16, conn netio.TCPConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var s *stream
	if r.accepted {
		s = t.newStream(r.peer, &r.share, r.peer.freshKey(), port)
	}
	if s == nil {
		abort(conn)
		return
	}
	s.conn = conn
	t.workers.Go(s.run)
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
	h := t.hostedAs(open.share)
	if h == nil || !slices.Contains(h.ports(), Port{TCP, open.port}) {
		t.refuse(p, open, reasonClosed)
		return
	}
	s := t.newStream(p, &h.share, flowKey{id: open.id}, open.port)
	if s == nil {
		t.refuse(p, open, reasonFull)
		return
	}
	s.out.OnCredit(pipe.Credit{Limit: pipe.FirstWindow})
	t.workers.Go(func() {
		if s.dial(h) {
			s.run()
		}
	})
}

// dial looks first, as the port may have passed to another program since the last look.
func (s *stream) dial(h *hosted) bool {
	t := s.t
	t.look(h)
	t.mu.Lock()
	game, leads := h.target(Port{TCP, s.port})
	t.mu.Unlock()
	var conn netio.TCPConn
	if leads {
		conn, _ = t.computer.DialTCPFrom(s.ctx, t.computer.source(s.peer.address, game.Addr()), game)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case conn == nil:
		s.reset(reasonNotRunning)
	case s.closed:
		abort(conn)
	default:
		s.conn, s.open = conn, true
		t.setProblem(s.share, "")
	}
	return !s.closed
}

// run carries both ways until they end, and the peer's game has all that this one wrote.
func (s *stream) run() {
	s.t.workers.Go(s.deliver)
	buf := make([]byte, maxHeader+pipe.MaxPiece)
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.flush(buf)
	clean := s.forward(buf)
	s.ended = true
	s.await(func() bool { return !clean || s.broken || s.peerEnded && s.out.Drained() })
	if !s.closed && (!clean || s.broken) {
		s.out.Add(pipe.Abort, nil)
		s.flush(buf)
		s.await(func() bool { return false }) // The peer answers with a reset once its game has the rest.
	}
	s.close(true)
}

func (s *stream) await(done func() bool) {
	for !s.closed && !done() {
		s.wake.Wait()
	}
}

// unlocked runs what may block.
func (s *stream) unlocked(work func()) {
	s.t.mu.Unlock()
	defer s.t.mu.Lock()
	work()
}

// forward reads from the game while there is room, and reports whether it ended cleanly.
func (s *stream) forward(buf []byte) bool {
	for {
		if s.await(func() bool { return s.out.Room() > 0 }); s.closed {
			return false
		}
		var data []byte
		var err error
		room := buf[:s.out.Room()]
		s.unlocked(func() {
			var n int
			n, err = s.conn.Read(room)
			data = bytes.Clone(room[:n])
		})
		if len(data) > 0 && !s.closed {
			s.out.Add(pipe.Data, data)
			s.active, s.share.traffic.Sent = time.Now(), s.share.traffic.Sent+uint64(len(data))
		}
		eof := errors.Is(err, io.EOF) && !s.closed
		if eof {
			s.out.Add(pipe.End, nil)
		}
		if s.flush(buf); err != nil {
			return eof
		}
	}
}

// flush sends what is due, and waits for room on the link. What a failing link loses, resume sends again.
func (s *stream) flush(scratch []byte) {
	for f, ok := s.nextFrame(); ok; f, ok = s.nextFrame() {
		f.id, f.fromGuest = s.key.id, s.key.guest
		channel := s.t.channels[promptChannel]
		if len(f.data) > maxPrompt {
			channel = s.t.channels[bulkChannel]
		}
		s.unlocked(func() { _ = channel.Send(s.ctx, s.peer.key, f.appendTo(scratch[:0])) })
	}
}

func (s *stream) nextFrame() (frame, bool) {
	if s.closed || !s.peer.present || s.conn == nil {
		return frame{}, false
	}
	due, credit := s.due, s.in.Credit()
	if s.due = 0; due != 0 && !s.open {
		return frame{kind: kindOpen, share: s.share.id.Number, port: s.port}, true
	} else if due != 0 {
		return frame{kind: due, number: credit.Limit, delivered: credit.Delivered}, true
	}
	piece, ok := s.out.Next()
	return pieceFrame(piece), ok
}

// resume sends a credit, and again all that the peer's game may lack. Each end does so when it has the other back,
// and when the other says so: whichever comes later finds both ready.
func (s *stream) resume(credit kind) {
	s.out.Rewind()
	if s.due, s.active = max(s.due, credit), time.Now(); s.resending {
		return
	}
	s.resending = true
	s.t.workers.Go(func() {
		s.t.mu.Lock()
		defer s.t.mu.Unlock()
		s.flush(make([]byte, maxHeader+pipe.MaxPiece))
		s.resending = false
		s.wake.Broadcast()
	})
}

// take handles a frame from the peer.
func (s *stream) take(f frame) {
	defer s.wake.Broadcast()
	switch f.kind {
	case kindOpen:
		s.resume(kindCredit)
	case kindCredit, kindResume:
		if !s.open && s.key.guest {
			s.open = true
			s.t.setProblem(s.share, "")
		}
		if s.out.OnCredit(pipe.Credit{Limit: f.number, Delivered: f.delivered}); f.kind == kindResume {
			s.resume(kindCredit)
		}
	case kindReset:
		s.close(s.ended && s.peerEnded && !s.broken) // The peer closed first, and its last credit is late or lost.
		if s.key.guest && f.number == reasonFull {
			s.t.setProblem(s.share, tooManyStreams)
		} else if s.key.guest && f.number == reasonNotRunning {
			s.t.setProblem(s.share, notRunning)
		}
	default:
		if fresh, err := s.in.Take(f.piece()); err != nil {
			s.reset(reasonClosed)
		} else if fresh {
			s.open = s.open || s.key.guest // The game's first words have overtaken the credit.
			s.active, s.share.traffic.Received = time.Now(), s.share.traffic.Received+uint64(len(f.data))
		}
	}
}

// deliver writes the pieces to the game in order, and returns credit for them. If the game has gone, what it
// wrote before may still be on its way, so the pieces are discarded until forward has seen the end.
func (s *stream) deliver() {
	var scratch [maxHeader]byte
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	for {
		var piece pipe.Piece
		var err error
		s.await(func() (come bool) { piece, come = s.in.Peek(); return come })
		switch {
		case s.closed:
		case piece.Kind == pipe.Abort:
			s.broken = true
			s.reset(reasonClosed)
		case piece.Kind == pipe.End:
			s.unlocked(func() { _ = s.conn.CloseWrite() }) // It fails only if the game has closed its end already.
		default:
			s.unlocked(func() { _, err = s.conn.Write(piece.Data) })
		}
		if s.closed {
			return
		}
		if s.in.Deliver() {
			s.due = max(s.due, kindCredit)
			s.flush(scratch[:])
			s.wake.Broadcast()
		}
		if piece.Kind == pipe.End || err != nil {
			s.peerEnded, s.broken = s.peerEnded || err == nil, s.broken || err != nil
			s.wake.Broadcast()
		}
	}
}

// patience is how long the stream may go without traffic.
func (s *stream) patience() time.Duration {
	switch {
	case !s.open:
		return openTime
	case s.ended || s.peerEnded:
		return halfClosedIdle
	default:
		return streamIdle
	}
}

// reset drops the connection at both ends. If the peer cannot be told now, it is when it next speaks of it.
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
	s.closed = true
	s.in.Close()
	s.out.Close()
	s.cancel()
	s.wake.Broadcast()
	delete(s.peer.streams, s.key)
	s.t.streams--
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
