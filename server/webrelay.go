package server

// The web relay carries TURN, framed as over TCP, on the API's own port: in a WebSocket or, where a proxy
// allows none, down one endless response and up in short requests, which any instance may take.

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/server/store"
)

const (
	// postsPerRequest is how much more often than other requests an address may post to the relay: a player
	// does so for each tick of a match.
	postsPerRequest = 10
	// postDepth is how many posts wait for the relay. Further ones are lost, as datagrams would be.
	postDepth = 32
	// relayHead ends with an empty TURN message, for proxies that hold a head back until some body follows.
	relayHead = "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nCache-Control: no-store, no-transform\r\n" +
		"X-Accel-Buffering: no\r\nConnection: close\r\n\r\n\x4f\xff\x00\x00"
)

var errNoRelay = refuse(http.StatusNotFound, directory.CodeInvalid, "this server runs no relay")

func (s *Server) openRelay(c *call) error {
	switch {
	case s.relay == nil:
		return errNoRelay
	case c.Header.Get("Upgrade") == "":
		return s.streamRelay(c)
	}
	s.workers.Add(1) // while net/http still counts the connection
	// TURN has its own credentials and no cookies are read, so a page of any origin may connect.
	socket, err := websocket.Accept(c.w, c.Request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		s.workers.Done()
		c.status = http.StatusBadRequest // Accept has answered
		return nil
	}
	c.status = http.StatusSwitchingProtocols
	go func() {
		defer s.workers.Done()
		stream := websocket.NetConn(context.Background(), socket, websocket.MessageBinary)
		s.carry(s.ctx, c.client, stream, func(turn net.Conn) { _, _ = io.Copy(turn, stream) }, socket.CloseNow)
	}()
	return nil
}

// carry joins a client to the relay until either ends or ctx does. feed copies what the client sends.
func (s *Server) carry(ctx context.Context, client netip.Addr, down net.Conn, feed func(turn net.Conn), hangUp func() error) {
	turn, err := s.relay.Connect(client)
	if err != nil {
		_ = hangUp()
		return
	}
	var feeding sync.WaitGroup
	defer feeding.Wait()
	end := func() {
		turn.Close()
		_ = hangUp()
	}
	defer end()
	defer context.AfterFunc(ctx, end)()
	feeding.Go(func() {
		feed(turn)
		turn.Close()
	})
	for buffer := make([]byte, 2048); err == nil; {
		var n int
		if n, err = turn.Read(buffer); err == nil {
			_ = down.SetWriteDeadline(time.Now().Add(writeTimeout))
			_, err = down.Write(buffer[:n])
		}
	}
}

// A subscriber is a store.Listener made of functions.
type subscriber struct {
	deliver func([]byte)
	lost    func()
}

func (l *subscriber) Deliver(payload []byte) { l.deliver(payload) }
func (l *subscriber) Lost()                  { l.lost() }

func (s *Server) unsubscribe(address directory.Address, l store.Listener) {
	ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
	defer cancel()
	s.store.Unsubscribe(ctx, address, l)
}

func (s *Server) streamRelay(c *call) error {
	address, err := c.inboxAddress()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	posts := make(chan []byte, postDepth)
	l := &subscriber{lost: cancel, deliver: func(post []byte) {
		select {
		case posts <- post:
		default:
			s.relayed.Limited.Add(1)
		}
	}}
	s.workers.Add(1)
	release := func() {
		cancel()
		s.unsubscribe(address, l)
		s.workers.Done()
	}
	var down net.Conn
	if err = s.store.Subscribe(c.ctx, address, l); err == nil {
		down, _, err = http.NewResponseController(c.w).Hijack()
	}
	if err != nil {
		release()
		return err
	}
	tcp := down.(*conn).tcp
	_, _ = io.WriteString(down, relayHead) // a failure shows again at the next write
	s.workers.Go(func() {
		_ = tcp.SetReadDeadline(time.Time{})
		_, _ = tcp.Read(make([]byte, 1)) // the client has nothing to say here but goodbye
		cancel()
	})
	go func() {
		defer release()
		defer down.Close()
		s.carry(ctx, c.client, down, func(turn net.Conn) {
			for {
				select {
				case post := <-posts:
					_, _ = turn.Write(post) // if the relay has hung up, so will carry
				case <-ctx.Done():
					return
				}
			}
		}, func() error {
			cancel()
			return tcp.Close()
		})
	}()
	return nil
}

func (s *Server) postToRelay(c *call) error {
	if s.relay == nil {
		return errNoRelay
	}
	address, err := c.inboxAddress()
	if err != nil {
		return err
	}
	return s.publish(c, address, c.body)
}

// instanceAddress is where the instance with a virtual IP address listens in the store. No secret leads to it.
func instanceAddress(ip netip.Addr) (a directory.Address) {
	copy(a[copy(a[:], "relay"):], ip.AsSlice())
	return a
}

func (s *Server) forward(instance netip.Addr, envelope []byte) {
	ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
	defer cancel()
	_ = s.store.Publish(ctx, instanceAddress(instance), envelope) // as if it were lost
}

// hearInstances takes what other instances forward to this one, also after the store has been away.
func (s *Server) hearInstances(own netip.Addr) {
	for s.ctx.Err() == nil {
		session, lost := context.WithCancel(s.ctx)
		l := &subscriber{deliver: s.relay.Deliver, lost: lost}
		ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
		if s.store.Subscribe(ctx, instanceAddress(own), l) == nil {
			<-session.Done()
		}
		cancel()
		lost()
		s.unsubscribe(instanceAddress(own), l)
		wait.Sleep(s.ctx, storeTimeout/4)
	}
}
