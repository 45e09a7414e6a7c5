package server

import (
	"cmp"
	"hash/fnv"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/stunurl"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/relay"
)

// maxOffered is how many servers of a fleet one client is told of: one to use, and one to fall back on.
const maxOffered = 2

func (s *Server) getServices(c *call) error { return reply(c, s.services(c, false)) }

func (s *Server) secret() string { return cmp.Or(s.config.Secret, s.store.Secret()) }

// services is what a client is offered. Only one that has a game is given a relay.
func (s *Server) services(c *call, hasGame bool) directory.Services {
	offer := directory.Services{STUN: pick(s.config.OfferSTUN, c.client)}
	if len(offer.STUN) == 0 {
		offer.STUN = s.ownAddresses(c)
	}
	if !hasGame {
		return offer
	}
	urls := pick(s.config.OfferTURN, c.client)
	if len(urls) == 0 && s.relay != nil && !s.relay.OnlyWeb() {
		for _, address := range s.ownAddresses(c) {
			urls = append(urls, "turn:"+address+"?transport=udp", "turn:"+address+"?transport=tcp")
		}
		if s.config.TLS != nil { // by name, for the certificate's sake
			urls = append(urls, "turns:"+c.hostWithPort(s.relay.TLSPort())+"?transport=tcp")
		}
	}
	if len(urls) > 0 || s.relay != nil {
		now := time.Now()
		username, password, expires := relay.Credentials(s.secret(), now)
		offer.Relay = &directory.Relay{
			URLs: append([]string{}, urls...), Username: username, Password: password, TTL: int(expires.Sub(now).Seconds()),
		}
		if s.relay != nil {
			offer.Relay.Web = directory.RelayPath
		}
	}
	return offer
}

// ownAddresses are where the client can reach this instance's STUN port: at the first public address of
// each family or, with none given, at the name that it used for HTTP.
func (s *Server) ownAddresses(c *call) []string {
	if s.config.NoUDP {
		return nil
	}
	if len(s.config.PublicIPs) == 0 {
		return []string{c.hostWithPort(s.STUNPort())}
	}
	var own []string
	for _, r := range s.reflectors {
		own = append(own, r.Public().String())
	}
	return slices.Compact(own)
}

func (c *call) hostWithPort(port uint16) string {
	return net.JoinHostPort((&url.URL{Host: c.Host}).Hostname(), strconv.Itoa(int(port)))
}

// pick spreads clients over a fleet by rendezvous hashing, so that each is told the same every time and by
// every instance. It returns all the offers of the hosts that it picks.
func pick(offers []string, client netip.Addr) []string {
	weight := func(offer string) uint64 {
		h := fnv.New64a()
		h.Write([]byte(hostOf(offer) + " " + limit.Source(client).String()))
		return h.Sum64() * 0x9e3779b97f4a7c15 // FNV alone hardly lets the last bytes reach the high bits
	}
	sorted := slices.SortedStableFunc(slices.Values(offers), func(a, b string) int { return cmp.Compare(weight(a), weight(b)) })
	for i, hosts := 1, 1; i < len(sorted); i++ {
		if hostOf(sorted[i]) != hostOf(sorted[i-1]) {
			if hosts++; hosts > maxOffered {
				return sorted[:i]
			}
		}
	}
	return sorted
}

// hostOf takes host:port or a TURN URL.
func hostOf(offer string) string {
	u, _ := stunurl.Parse(offer)
	return u.Host
}
