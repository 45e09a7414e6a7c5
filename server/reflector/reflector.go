// Package reflector answers STUN binding requests (RFC 8489), with NAT behaviour discovery (RFC 5780)
// where it has two addresses. It knows nothing of TURN, whose packets it hands on.
package reflector

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/stunreply"
	"github.com/muster/muster/server/limit"
)

// maxDatagram holds any packet that is not fragmented on Ethernet.
const maxDatagram = 1500

// maxCopies is about where the locks that readers share would take back what more of them gain.
const maxCopies = 8

// An IP is one of the server's addresses.
type IP struct {
	// Public is the address that clients see, and Local the one to bind. Both may be zero: every address.
	Public, Local netip.Addr
}

// Counters are shared by the reflectors of one server.
type Counters struct{ Answered, Limited, Malformed atomic.Uint64 }

// Config describes a Reflector.
type Config struct {
	Network netio.Handle
	// IPs holds one address, or two of one family for RFC 5780, which also uses the next port.
	IPs []IP
	// Port 0 is any free port.
	Port     uint16
	Rate     *limit.Rate
	Counters *Counters
	// Shared leaves the first socket to a caller of ReadOther.
	Shared bool
}

type socket struct {
	netio.UDPConn
	public netip.AddrPort
	// These are its reader's own.
	batch     *netio.Batch
	responder stunreply.Responder
}

// A Reflector owns one socket, or four.
type Reflector struct {
	config Config
	// sockets go by address and then by port, so each differs in both from its mirror image.
	sockets []*socket
	readers sync.WaitGroup
}

// Listen opens the sockets and starts to answer. Where the system spreads clients over sockets that share a
// port, it returns a Reflector for each core, all at the same addresses.
func Listen(c Config) ([]*Reflector, error) {
	ports := []uint16{c.Port}
	if len(c.IPs) > 1 {
		ports = append(ports, c.Port+min(c.Port, 1))
	}
	// Unshared, so that a port which another program has is noticed.
	first, err := open(c, ports, netio.UDPOptions{})
	if err != nil {
		return nil, err
	}
	all := []*Reflector{first}
	if cores := min(runtime.GOMAXPROCS(0), maxCopies); cores > 1 && runtime.GOOS == "linux" && c.Network == (netio.Handle{}) {
		first.Close()
		for all = nil; len(all) < cores; {
			r, err := open(c, ports, netio.UDPOptions{Shared: true})
			if err != nil {
				for _, r := range all {
					r.Close()
				}
				return nil, err
			}
			all = append(all, r)
		}
	}
	for _, r := range all {
		for i := range r.sockets {
			if i > 0 || !c.Shared {
				r.readers.Go(func() { r.serve(i) })
			}
		}
	}
	return all, nil
}

// open binds each address at each port, and fills in the ports that are 0.
func open(c Config, ports []uint16, o netio.UDPOptions) (*Reflector, error) {
	r := &Reflector{config: c}
	for _, ip := range c.IPs {
		for i, port := range ports {
			conn, err := netio.Of(c.Network).ListenUDP(netip.AddrPortFrom(ip.Local, port), o)
			if err != nil {
				r.Close()
				return nil, fmt.Errorf("open UDP port %d: %w", port, err)
			}
			ports[i] = conn.LocalAddr().Port()
			r.sockets = append(r.sockets, &socket{
				UDPConn: conn, public: netip.AddrPortFrom(ip.Public, ports[i]), batch: netio.NewBatch(conn, maxDatagram),
			})
		}
	}
	return r, nil
}

// Conn is the first socket, for writing answers to what ReadOther returns.
func (r *Reflector) Conn() netio.UDPConn { return r.sockets[0].UDPConn }

// Public is where clients reach the first socket.
func (r *Reflector) Public() netip.AddrPort { return r.sockets[0].public }

// Close closes the sockets and waits for their readers.
func (r *Reflector) Close() {
	for _, s := range r.sockets {
		s.Close()
	}
	r.readers.Wait()
}

func (r *Reflector) serve(at int) {
	buffer := make([]byte, maxDatagram)
	for {
		if _, _, err := r.read(at, buffer); err != nil {
			return
		}
		r.config.Counters.Malformed.Add(1)
	}
}

// ReadOther answers binding requests on the first socket until something else arrives there, and returns
// that. It is for the one reader of a shared socket, and fails only after Close.
func (r *Reflector) ReadOther(b []byte) (int, netip.AddrPort, error) { return r.read(0, b) }

func (r *Reflector) read(at int, b []byte) (int, netip.AddrPort, error) {
	for {
		n, from, err := r.sockets[at].batch.ReadFrom(b)
		switch {
		case errors.Is(err, net.ErrClosed):
			return 0, from, err
		case err != nil:
			time.Sleep(10 * time.Millisecond) // such as a shortage of memory, which may pass
		case stunreply.IsRequest(b[:n]):
			r.answer(at, b[:n], from)
		default:
			r.sockets[at].batch.Flush() // the caller may take its time
			return n, from, nil
		}
	}
}

func (r *Reflector) answer(at int, request []byte, from netip.AddrPort) {
	// An answer is larger than its request, and a UDP sender's address can be forged.
	if !r.config.Rate.Allow(time.Now(), from.Addr()) {
		r.config.Counters.Limited.Add(1)
		return
	}
	var other netip.AddrPort
	if len(r.sockets) > 1 {
		other = r.sockets[len(r.sockets)-1-at].public
	}
	reply, ok := r.sockets[at].responder.Answer(request, from, r.sockets[at].public, other)
	if !ok {
		r.config.Counters.Malformed.Add(1)
		return
	}
	r.config.Counters.Answered.Add(1)
	for i, s := range r.sockets {
		switch {
		case s.public != reply.From:
		case i == at:
			s.batch.Queue(reply.Data, reply.To)
		default:
			_ = s.WriteTo(reply.Data, reply.To) // the client asks again
		}
	}
}
