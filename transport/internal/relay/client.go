package relay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pion/stun/v4"
)

const (
	// refreshEvery keeps the NAT mapping to the server, which may last only ten seconds, and soon shows
	// a server that has restarted.
	refreshEvery = 7 * time.Second
	// renewEvery is for permissions and channels. They last five minutes, and traffic does not extend them.
	renewEvery = 2 * time.Minute
	// lifetime is short, so that a crashed player's allocation soon stops counting against a quota.
	lifetime = 2 * time.Minute
	// A request over UDP is sent this many times, with a wait that starts at firstWait and doubles.
	tries, firstWait = 6, 100 * time.Millisecond
	// checkWait is how long the server has to answer a Check, beyond two round trips.
	checkWait = 500 * time.Millisecond
	// maxPeers bounds the addresses that an allocation talks to: a few for each member.
	maxPeers = 256
	// idleLife ends the renewals for an address that nothing is sent to.
	idleLife = 10 * time.Minute
	// spareAfter is the idleness after which an address gives way to a new one in a full table.
	spareAfter = time.Minute

	firstChannel, lastChannel = 0x4000, 0x4FFF
)

// ErrSilent is why an allocation fails when its server does not answer.
var ErrSilent = errors.New("the TURN server does not answer")

// A Refusal is an answer that gave no allocation.
type Refusal struct {
	// Code is STUN's, or zero for a grant that cannot be believed.
	Code stun.ErrorCode
	// Alternate is the server to ask instead, if this one names any.
	Alternate netip.AddrPort
}

// Error leaves out the server's own words, as they would reach the player.
func (r *Refusal) Error() string {
	switch r.Code {
	case 0:
		return "the TURN server's answer was not signed with the password, or held no address"
	case stun.CodeUnauthorized, stun.CodeBadRequest, stun.CodeWrongCredentials:
		return fmt.Sprintf("the TURN server did not accept the user name and password (error %d)", r.Code)
	case stun.CodeAllocQuotaReached, stun.CodeInsufficientCapacity:
		return fmt.Sprintf("the TURN server is full (error %d)", r.Code)
	}
	return fmt.Sprintf("the TURN server refused with error %d", r.Code)
}

// Credentials are a TURN server's long-term credentials.
type Credentials struct{ Username, Password string }

// A Client holds one allocation on a TURN server (RFC 8656). It is not safe for concurrent use.
//
// It never waits: data for a new address follows the request for its permission at once, in an indication,
// and moves to a channel when that is bound.
type Client struct {
	send        func([]byte)
	stream      bool
	credentials Credentials
	next        Credentials // to change to when those are refused

	realm     stun.Realm
	nonce     stun.Nonce
	integrity stun.MessageIntegrity

	six            bool // the server has no IPv4 to relay from
	relayed        netip.AddrPort
	err            error
	check          time.Time // by when a Check must be answered
	checked, heard time.Time
	rtt            time.Duration
	refresh        time.Time
	requests       []*request
	peers          map[netip.AddrPort]*remote // with port 0 for a bare permission
	channels       map[uint16]*remote
	channel        uint16
	buf            []byte
}

// A remote is an address that the allocation talks to.
type remote struct {
	addr          netip.AddrPort
	channel       uint16
	bound         bool
	used, renewAt time.Time
}

type request struct {
	method     stun.Method
	remote     *remote
	message    *stun.Message
	signed     bool
	sent       int
	first, due time.Time
	retries    int  // after 401 or 438
	forged     bool // an answer came that could not be believed
}

// NewClient asks for an allocation. send writes one message to the server; stream says that it is reliable.
func NewClient(now time.Time, c Credentials, stream bool, send func([]byte)) *Client {
	client := &Client{
		send: send, stream: stream, credentials: c, next: c, channel: firstChannel,
		peers: map[netip.AddrPort]*remote{}, channels: map[uint16]*remote{},
	}
	client.start(now, &request{method: stun.MethodAllocate})
	return client
}

// Relayed is the allocation's address, which is zero until the server has granted it.
func (c *Client) Relayed() netip.AddrPort { return c.relayed }

// Err says why the allocation was refused or cannot be kept. What is bound may still work for a while.
func (c *Client) Err() error { return c.err }

// Answered reports whether the server has been heard at all.
func (c *Client) Answered() bool { return c.rtt > 0 }

// SetCredentials gives the credentials to try when the server refuses the present ones.
func (c *Client) SetCredentials(next Credentials) { c.next = next }

// Check asks the server whether the allocation stands, unless it has just been heard. A stream that then
// stays silent fails it, as a connection whose address has changed gives no other sign.
func (c *Client) Check(now time.Time) {
	if !c.relayed.IsValid() || now.Sub(c.heard) < checkWait/2 || now.Sub(c.checked) < checkWait {
		return
	}
	if c.checked, c.refresh = now, now; c.stream && c.check.IsZero() {
		c.check = now.Add(2*c.rtt + checkWait)
	}
}

// Release gives the allocation back, without waiting to hear that it has been.
func (c *Client) Release() {
	if c.relayed.IsValid() {
		c.send(c.build(stun.MethodRefresh, seconds(0)).Raw)
	}
}

// Permit lets packets from an IP address in, for as long as it is called now and then.
func (c *Client) Permit(now time.Time, ip netip.Addr) { c.remote(now, netip.AddrPortFrom(ip, 0)) }

// remote returns the entry for a, asking for its permission or channel if it is new. It may return nil.
func (c *Client) remote(now time.Time, a netip.AddrPort) *remote {
	r := c.peers[a]
	if r == nil {
		if !c.relayed.IsValid() || a.Addr().Is4() != c.relayed.Addr().Is4() || !c.makeRoom(now) {
			return nil
		}
		r = &remote{addr: a}
		c.peers[a] = r
		for a.Port() != 0 && r.channel == 0 {
			if c.channels[c.channel] == nil {
				r.channel, c.channels[c.channel] = c.channel, r
			}
			if c.channel++; c.channel > lastChannel {
				c.channel = firstChannel
			}
		}
		c.renew(now, r)
	}
	r.used = now
	return r
}

// makeRoom reports whether there is room for another address, if need be by forgetting the idlest.
func (c *Client) makeRoom(now time.Time) bool {
	if len(c.peers) < maxPeers {
		return true
	}
	var idlest *remote
	for _, r := range c.peers {
		if idlest == nil || r.used.Before(idlest.used) {
			idlest = r
		}
	}
	if now.Sub(idlest.used) < spareAfter {
		return false
	}
	c.forget(idlest)
	return true
}

func (c *Client) forget(r *remote) {
	delete(c.peers, r.addr)
	delete(c.channels, r.channel)
}

func (c *Client) renew(now time.Time, r *remote) {
	r.renewAt = now.Add(renewEvery)
	if r.channel == 0 {
		c.start(now, &request{method: stun.MethodCreatePermission, remote: r})
	} else {
		c.start(now, &request{method: stun.MethodChannelBind, remote: r})
	}
}

// Send relays a packet. It reports whether that started a request, so that Poll is due sooner.
func (c *Client) Send(now time.Time, to netip.AddrPort, packet []byte) (poll bool) {
	before := len(c.requests)
	switch r := c.remote(now, to); {
	case r == nil:
	case r.bound:
		c.buf = binary.BigEndian.AppendUint16(c.buf[:0], r.channel)
		c.buf = append(binary.BigEndian.AppendUint16(c.buf, uint16(len(packet))), packet...)
		for c.stream && len(c.buf)%4 != 0 {
			c.buf = append(c.buf, 0)
		}
		c.send(c.buf)
	default:
		c.send(stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodSend, stun.ClassIndication),
			peerAddress(to), stun.RawAttribute{Type: stun.AttrData, Value: packet}).Raw)
	}
	return len(c.requests) > before
}

func (c *Client) start(now time.Time, r *request) {
	var attributes []stun.Setter
	switch r.method {
	case stun.MethodAllocate:
		const udp = 17
		attributes = append(attributes, stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{udp, 0, 0, 0}}, seconds(lifetime))
		if c.six {
			attributes = append(attributes, stun.RawAttribute{Type: stun.AttrRequestedAddressFamily, Value: []byte{2, 0, 0, 0}})
		}
	case stun.MethodRefresh:
		attributes = append(attributes, seconds(lifetime))
	case stun.MethodChannelBind:
		number := binary.BigEndian.AppendUint32(nil, uint32(r.remote.channel)<<16)
		attributes = append(attributes, stun.RawAttribute{Type: stun.AttrChannelNumber, Value: number})
		fallthrough
	default:
		attributes = append(attributes, peerAddress(r.remote.addr))
	}
	r.message, r.signed = c.build(r.method, attributes...), c.integrity != nil
	r.sent, r.first, r.due = 1, now, now.Add(c.rtt+firstWait)
	c.requests = append(c.requests, r)
	c.send(r.message.Raw)
}

func (c *Client) build(method stun.Method, attributes ...stun.Setter) *stun.Message {
	all := append([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes...)
	if c.integrity != nil {
		name := stun.RawAttribute{Type: stun.AttrUsername, Value: []byte(c.credentials.Username)}
		all = append(all, name, c.realm, c.nonce, c.integrity)
	}
	return stun.MustBuild(append(all, stun.Fingerprint)...) // realm and nonce were checked when they came
}

// Poll sends what is due, and returns when to call it again; zero once the allocation has failed.
func (c *Client) Poll(now time.Time) (next time.Time) {
	due := func(t time.Time) bool {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
		return !t.IsZero() && !t.After(now)
	}
	if due(c.check) {
		c.fail(ErrSilent)
	}
	if c.err != nil {
		return time.Time{}
	}
	if due(c.refresh) {
		c.refresh = now.Add(refreshEvery)
		due(c.refresh)
		c.start(now, &request{method: stun.MethodRefresh})
		c.renewAll(now)
	}
	c.requests = slices.DeleteFunc(c.requests, func(r *request) bool {
		if !due(r.due) {
			return false
		}
		if r.sent == tries {
			switch {
			case r.remote != nil:
				r.remote.renewAt = now
			case r.forged:
				c.fail(&Refusal{})
			default:
				c.fail(ErrSilent)
			}
			return true
		}
		if !c.stream {
			c.send(r.message.Raw)
		}
		r.due = now.Add(firstWait << r.sent)
		r.sent++
		return due(r.due)
	})
	return next
}

func (c *Client) renewAll(now time.Time) {
	for _, r := range c.peers {
		// A server keeps a channel's number reserved for 15 minutes after its last renewal.
		switch idle := now.Sub(r.used); {
		case idle > idleLife+16*time.Minute || idle > idleLife && r.channel == 0:
			c.forget(r)
		case idle > idleLife:
			r.bound = false
		case !r.renewAt.After(now):
			c.renew(now, r)
		}
	}
}

func (c *Client) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Handle takes a message from the server. If it holds a relayed packet, that is returned with its sender.
// Otherwise mine says whether it answered a request, and Poll is due.
func (c *Client) Handle(now time.Time, message []byte) (from netip.AddrPort, packet []byte, mine bool) {
	if from, packet, mine = c.read(now, message); mine {
		c.heard, c.check = now, time.Time{}
	}
	return from, packet, mine
}

func (c *Client) read(now time.Time, message []byte) (from netip.AddrPort, packet []byte, mine bool) {
	if len(message) >= 4 && message[0]&0xC0 == 0x40 {
		r, size := c.channels[binary.BigEndian.Uint16(message)], int(binary.BigEndian.Uint16(message[2:]))
		if r == nil || 4+size > len(message) {
			return netip.AddrPort{}, nil, false
		}
		return r.addr, message[4 : 4+size], true
	}
	// Checking integrity writes into spare capacity, which on a stream is the next message.
	m := &stun.Message{Raw: slices.Clip(message)}
	if m.Decode() != nil {
		return netip.AddrPort{}, nil, false
	}
	if m.Type == stun.NewType(stun.MethodData, stun.ClassIndication) {
		data, err := m.Get(stun.AttrData)
		from = addressIn(m, stun.AttrXORPeerAddress)
		return from, data, err == nil && from.IsValid()
	}
	i := slices.IndexFunc(c.requests, func(r *request) bool { return r.message.TransactionID == m.TransactionID })
	if i < 0 {
		return netip.AddrPort{}, nil, false
	}
	r := c.requests[i]
	success := m.Type.Class == stun.ClassSuccessResponse
	if !c.believes(r, m) {
		// On a stream no true answer can follow.
		if r.forged = true; c.stream {
			c.fail(&Refusal{})
			return netip.AddrPort{}, nil, true
		}
		return netip.AddrPort{}, nil, false
	}
	c.requests = slices.Delete(c.requests, i, i+1)
	if r.sent == 1 || c.rtt == 0 {
		c.rtt = max(now.Sub(r.first), time.Microsecond)
	}
	if success {
		c.granted(now, r, m)
	} else {
		c.refused(now, r, m)
	}
	return netip.AddrPort{}, nil, true
}

// believes reports whether m answers r, and cuts off what follows its signature. A success must be signed
// with the password. An error need not be, as a server cannot sign for a password that it refuses.
func (c *Client) believes(r *request, m *stun.Message) bool {
	success := m.Type == stun.NewType(r.method, stun.ClassSuccessResponse)
	signature := slices.IndexFunc(m.Attributes, func(a stun.RawAttribute) bool { return a.Type == stun.AttrMessageIntegrity })
	switch {
	case !success && m.Type != stun.NewType(r.method, stun.ClassErrorResponse):
		return false
	case !r.signed || signature < 0:
		return !success
	case c.integrity.Check(m) != nil:
		return false
	}
	m.Attributes = m.Attributes[:signature]
	return true
}

func (c *Client) granted(now time.Time, r *request, m *stun.Message) {
	switch r.method {
	case stun.MethodAllocate:
		c.refresh = now.Add(refreshEvery)
		if c.relayed = addressIn(m, stun.AttrXORRelayedAddress); !c.relayed.IsValid() {
			c.fail(&Refusal{})
		}
	case stun.MethodChannelBind:
		r.remote.bound = true
	}
}

func (c *Client) refused(now time.Time, r *request, m *stun.Message) {
	var code stun.ErrorCodeAttribute
	_ = code.GetFrom(m) // without a code it is a refusal all the same
	const mostRetries, mostText = 3, 763
	retry := r.retries < mostRetries
	switch {
	case code.Code == stun.CodeStaleNonce, code.Code == stun.CodeUnauthorized && !r.signed:
	case code.Code == stun.CodeUnauthorized && c.next != c.credentials:
		c.credentials = c.next
	case code.Code == stun.CodeAddrFamilyNotSupported && r.method == stun.MethodAllocate && !c.six:
		c.six = true
		c.start(now, r)
		return
	default:
		retry = false
	}
	realm, _ := m.Get(stun.AttrRealm)
	nonce, _ := m.Get(stun.AttrNonce)
	if retry && len(nonce) > 0 && len(nonce) <= mostText && len(realm) <= mostText {
		if c.nonce = slices.Clone(nonce); len(realm) > 0 {
			c.realm = slices.Clone(realm)
		}
		c.integrity = stun.NewLongTermIntegrity(c.credentials.Username, c.realm.String(), c.credentials.Password)
		r.retries++
		c.start(now, r)
	} else if r.remote == nil {
		// A server may forbid one address; the allocation is none the worse.
		refusal := &Refusal{Code: code.Code}
		if other := new(stun.AlternateServer); code.Code == stun.CodeTryAlternate && other.GetFrom(m) == nil {
			ip, _ := netip.AddrFromSlice(other.IP)
			refusal.Alternate = netip.AddrPortFrom(ip.Unmap(), uint16(other.Port))
		}
		c.fail(refusal)
	}
}
