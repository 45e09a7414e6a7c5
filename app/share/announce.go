package share

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// hearTime spans two of Minecraft's announcements, which come every 1.5 s.
	hearTime = 4 * time.Second
	// announceGap passes one copy of an announcement that goes out on several interfaces.
	announceGap     = 250 * time.Millisecond
	maxAnnouncement = 1024
)

// cut splits a payload around its port. It refuses one that names two, of which a game might read the other.
func (a Announcement) cut(payload []byte) (head []byte, port uint16, tail []byte, ok bool) {
	start := bytes.Index(payload, []byte(a.Before)) + len(a.Before)
	if bytes.Count(payload, []byte(a.Before)) != 1 {
		return nil, 0, nil, false
	}
	tail = bytes.TrimLeft(payload[start:], "0123456789")
	number, err := strconv.ParseUint(string(payload[start:len(payload)-len(tail)]), 10, 16)
	return payload[:start], uint16(number), tail, err == nil && number != 0 && bytes.HasPrefix(tail, []byte(a.After))
}

// portIndex returns which of the share's ports an announcement means, preferring TCP, or -1.
func (s *share) portIndex(number uint16) int {
	if i := slices.Index(s.ports, Port{TCP, number}); i >= 0 {
		return i
	}
	return slices.Index(s.ports, Port{UDP, number})
}

// announcementsOf returns what to listen for. Typed ports may be those of any game that announces its port.
func (t *Tunnel) announcementsOf(g Game) (all []Announcement) {
	if g.LAN == ByAnnounce {
		return []Announcement{g.Announcement}
	}
	for _, p := range t.config.Presets {
		if a := p.Announcement; g.LAN == "" && a.Before != "" && !slices.Contains(all, a) {
			all = append(all, a)
		}
	}
	return all
}

func (t *Tunnel) listenFor(a Announcement) (netio.UDPConn, error) {
	conn, err := t.network.ListenUDP(a.To, netio.UDPOptions{Shared: true})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the game's announcements: %w", err)
	}
	for _, i := range t.interfaces {
		if i.Multicast && a.To.Addr().IsMulticast() {
			_ = conn.JoinGroup(a.To.Addr(), i.Index) // The game announces on one of them; any other may fail.
		}
	}
	return conn, nil
}

// ownGame tells a game on this computer from the LAN's, and from a tunnel, which announces from loopback.
// That is why no announcement is ever passed on twice.
func (t *Tunnel) ownGame(from netip.AddrPort) bool {
	return !from.Addr().IsLoopback() && netio.IsLocal(t.interfaces, from.Addr())
}

// hearPort waits for the game on this computer to announce its port.
func (t *Tunnel) hearPort(ctx context.Context, g Game) (uint16, error) {
	t.mu.Lock()
	conn, err := t.listenFor(g.Announcement)
	t.mu.Unlock()
	if err != nil {
		return 0, fmt.Errorf("%w; type its port instead", err)
	}
	defer conn.Close()
	waiting, cancel := context.WithTimeout(ctx, hearTime)
	defer cancel()
	defer context.AfterFunc(waiting, func() { conn.Close() })()
	buf := make([]byte, maxAnnouncement)
	for n, from, err := conn.ReadFrom(buf); err == nil; n, from, err = conn.ReadFrom(buf) {
		t.mu.Lock()
		own := t.ownGame(from)
		t.mu.Unlock()
		if _, port, _, ok := g.Announcement.cut(buf[:n]); ok && own {
			return port, nil
		}
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return 0, fmt.Errorf("%s is not running on this computer: open its world to the LAN first, or type the port that it shows, as in tcp:25565", g.Name)
}

// relayAnnouncements passes the shared game's announcements to every member.
func (t *Tunnel) relayAnnouncements(s *share, a Announcement) {
	conn, err := t.listenFor(a)
	if err != nil {
		return // The share still works by address.
	}
	s.sockets = append(s.sockets, conn)
	t.eachDatagram(conn, func(payload []byte, from netip.AddrPort) {
		if _, port, _, ok := a.cut(payload); a.Before != "" && (!ok || s.portIndex(port) < 0) {
			return
		}
		if s.local == nil || !t.ownGame(from) || !s.mayAnnounce(payload, announceGap) {
			return
		}
		f := frame{kind: kindAnnouncement, id: binary.BigEndian.Uint32(a.To.Addr().AsSlice()), share: s.id.Number, port: a.To.Port(), data: payload}
		for _, p := range t.peers {
			if p.seated && !t.trySend(datagramChannel, p, f) {
				s.traffic.Dropped++
			}
		}
	})
}

func (s *share) mayAnnounce(payload []byte, gap time.Duration) bool {
	if len(payload) > maxAnnouncement || time.Since(s.announced) < gap {
		return false
	}
	s.announced = time.Now()
	return true
}

// takeAnnouncement repeats an announcement to this computer alone, with the local port in it. The address
// must be one in this member's own presets: a sharer cannot aim bytes at any other port.
func (t *Tunnel) takeAnnouncement(p *peer, f frame) {
	s := findShare(p.shares, f.share)
	if s == nil || s.local == nil {
		return
	}
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, f.id))), f.port)
	i := slices.IndexFunc(t.config.Presets, func(g Game) bool {
		return g.Announcement.To == to && (g.Announcement.Before != "" || g.ID == s.preset)
	})
	if i < 0 {
		return
	}
	payload := f.data
	if a := t.config.Presets[i].Announcement; a.Before != "" {
		head, port, tail, ok := a.cut(payload)
		if !ok || s.portIndex(port) < 0 {
			return
		}
		payload = fmt.Appendf(nil, "%s%d%s", head, s.local[s.portIndex(port)].Port(), tail)
	}
	if s.mayAnnounce(payload, announceGap/2) {
		t.announce(s, payload, to)
	}
}

// announce sends from loopback, since a game connects to wherever an announcement came from.
func (t *Tunnel) announce(s *share, payload []byte, to netip.AddrPort) {
	if s.announcer == nil {
		conn, err := t.network.ListenUDP(netip.AddrPortFrom(loopback, 0), netio.UDPOptions{})
		if err != nil {
			s.traffic.Dropped++
			return
		}
		s.announcer, s.sockets = conn, append(s.sockets, conn)
	}
	// Most games bind the whole port, and hear the unicast. One that binds the group hears only the multicast.
	_ = s.announcer.WriteTo(payload, netip.AddrPortFrom(loopback, to.Port()))
	if lo, ok := netio.OnLink(t.interfaces, loopback); ok && s.announcer.JoinGroup(to.Addr(), lo.Index) == nil {
		_ = s.announcer.WriteWith(payload, to, netio.WriteOptions{Interface: lo.Index})
	}
}
