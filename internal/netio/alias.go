package netio

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// maxPinned bounds the senders who are remembered to use an alias.
const maxPinned = 1024

// Aliases returns the addresses that the internet can reach as well as a source, but that the system does not
// answer from: older temporary IPv6 addresses, a server's second address, or Wi-Fi beside a cable to one router.
func Aliases(interfaces []Interface) (aliases []netip.Addr) {
	for _, routed := range interfaces {
		for _, source := range routed.Sources {
			for _, i := range interfaces {
				for _, p := range i.Addrs {
					a := p.Addr()
					if a != source && a.Is4() == source.Is4() && a.IsGlobalUnicast() && (i.Index == routed.Index || p.Contains(source)) {
						aliases = append(aliases, a)
					}
				}
			}
		}
	}
	return aliases
}

// AnswerFrom makes a socket that is bound to every address write to each sender from the one of these that the
// sender last used, as their NAT or firewall lets in no other. It does nothing where the system does not say
// which address a datagram came to (Windows).
func AnswerFrom(c UDPConn, aliases []netip.Addr) {
	s, ok := c.(*udpSocket)
	if !ok || len(aliases) == 0 {
		if ok {
			s.pins.Store(nil)
		}
		return
	}
	s.wantInfo.Do(s.askForInfo)
	p := &pins{bySender: map[netip.AddrPort][]byte{}}
	for _, a := range aliases {
		control := (&ipv6.ControlMessage{Src: a.AsSlice()}).Marshal()
		if a.Is4() {
			control = (&ipv4.ControlMessage{Src: a.AsSlice()}).Marshal()
		}
		p.aliases = append(p.aliases, alias{a.AsSlice(), control})
	}
	s.pins.Store(p)
}

// An alias is an address, and the control message that sends from it.
type alias struct{ addr, control []byte }

type pins struct {
	aliases  []alias
	mu       sync.Mutex
	bySender map[netip.AddrPort][]byte
}

// note takes a datagram's control message. Every system's holds the destination's bytes as they are, and looking
// for them does not allocate, as parsing would.
func (p *pins) note(from netip.AddrPort, control []byte) {
	i := slices.IndexFunc(p.aliases, func(a alias) bool {
		return len(a.addr)*8 == from.Addr().BitLen() && bytes.Contains(control, a.addr)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.bySender) == maxPinned {
		clear(p.bySender) // a peer's next packet brings it back
	}
	if i < 0 {
		delete(p.bySender, from)
	} else {
		p.bySender[from] = p.aliases[i].control
	}
}

// control returns the control message for a datagram to that address, or nil. A nil pins has none.
func (p *pins) control(to netip.AddrPort) []byte {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bySender[to]
}
