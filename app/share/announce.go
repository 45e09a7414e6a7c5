package share

import (
	"bytes"
	"cmp"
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

// cut splits a payload around its port, with loopback in place of any host name. It refuses one that names
// two ports, of which a game might read the other.
func (a Announcement) cut(payload []byte) (head []byte, port uint16, tail []byte, ok bool) {
	rest, starts := bytes.CutPrefix(payload, []byte(a.BeforeHost))
	head, rest, found := bytes.Cut(rest, []byte(a.Before))
	if !starts || !found || a.BeforeHost == "" && bytes.Contains(rest, []byte(a.Before)) {
		return nil, 0, nil, false
	}
	if a.BeforeHost != "" {
		head = []byte(a.BeforeHost + loopback.String())
	}
	tail = bytes.TrimLeft(rest, "0123456789")
	number, err := strconv.ParseUint(string(rest[:len(rest)-len(tail)]), 10, 16)
	return slices.Concat(head, []byte(a.Before)), uint16(number), tail, err == nil && number != 0 && bytes.HasPrefix(tail, []byte(a.After))
}

// announcementsOf returns what to listen for. Typed ports may be those of any game that announces its port.
func (ps Presets) announcementsOf(g Game) (all []Announcement) {
	if g.LAN == ByAnnounce {
		return []Announcement{g.Announcement}
	}
	for _, p := range ps {
		if a := p.Announcement; g.LAN == "" && a.Before != "" && !slices.Contains(all, a) {
			all = append(all, a)
		}
	}
	return all
}

// hearsAt reports a port at which some game's clients listen for announcements. It is no server's.
func (ps Presets) hearsAt(p Port) bool {
	return p.Protocol == UDP && slices.ContainsFunc(ps, func(g Game) bool { return g.Announcement.To.Port() == p.Number && !slices.Contains(g.Ports, p) })
}

// ownGame tells a game on this computer from the LAN's, and from a tunnel, which announces from loopback.
// That is why no announcement is ever passed on twice.
func (t *Tunnel) ownGame(from netip.AddrPort) bool {
	return !from.Addr().IsLoopback() && t.computer.owns(from.Addr())
}

// hearPort waits for the game on this computer to announce its port.
func (t *Tunnel) hearPort(ctx context.Context, g Game) (uint16, error) {
	conn, err := t.computer.overhear(g.Announcement.To)
	if err != nil {
		return 0, fmt.Errorf("cannot listen for the game's announcements: %w; type its port instead", err)
	}
	defer conn.Close()
	waiting, cancel := context.WithTimeout(ctx, hearTime)
	defer cancel()
	defer context.AfterFunc(waiting, func() { conn.Close() })()
	buf := make([]byte, maxAnnouncement)
	for n, from, err := conn.ReadFrom(buf); err == nil; n, from, err = conn.ReadFrom(buf) {
		if _, port, _, ok := g.Announcement.cut(buf[:n]); ok && t.ownGame(from) {
			return port, nil
		}
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return 0, fmt.Errorf("%s is not running on this computer: open its world to the LAN first, or type the port that it shows, as in tcp:25565", g.Name)
}

// relayAnnouncements passes the shared game's announcements to the members who have accepted it.
func (t *Tunnel) relayAnnouncements(h *hosted, a Announcement) {
	conn, err := t.computer.overhear(a.To)
	if err != nil {
		return // The share still works by address.
	}
	h.sockets = append(h.sockets, conn)
	t.eachDatagram(conn, func(payload []byte, from netip.AddrPort) {
		head, port, tail, named := a.cut(payload)
		if !t.ownGame(from) || a.Before != "" && !named {
			return
		}
		if w, ok := h.locator.(*world); ok && w.hear(port) {
			t.look(h)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if a.Before != "" {
			if ports := h.ports(); !slices.Contains(ports, Port{TCP, port}) && !slices.Contains(ports, Port{UDP, port}) {
				return
			}
			payload = fmt.Appendf(head, "%d%s", port, tail)
		}
		if h.life.Err() != nil || !h.mayAnnounce(payload, announceGap) {
			return
		}
		f := frame{kind: kindAnnouncement, id: binary.BigEndian.Uint32(a.To.Addr().AsSlice()), share: h.id.Number, port: a.To.Port(), data: payload}
		for _, p := range t.peers {
			if p.accepted(h) && !t.trySend(datagramChannel, p, f) {
				h.traffic.Dropped++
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
	r := p.offeredAs(f.share)
	if r == nil || !r.accepted {
		return
	}
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, f.id))), f.port)
	i := slices.IndexFunc(t.config.Presets, func(g Game) bool {
		return g.Announcement.To == to && (g.Announcement.Before != "" || g.ID == r.preset.ID)
	})
	if i < 0 {
		return
	}
	payload := f.data
	if a := t.config.Presets[i].Announcement; a.Before != "" {
		head, port, tail, ok := a.cut(payload)
		d := cmp.Or(r.doors[Port{TCP, port}], r.doors[Port{UDP, port}])
		if !ok || d == nil {
			return
		}
		payload = fmt.Appendf(head, "%d%s", d.number, tail)
	}
	if r.mayAnnounce(payload, announceGap/2) {
		t.announce(r, payload, to)
	}
}

// announce sends from loopback, since a game connects to wherever an announcement came from.
func (t *Tunnel) announce(r *remote, payload []byte, to netip.AddrPort) {
	if r.announcer == nil {
		conn, err := t.computer.ListenUDP(netip.AddrPortFrom(loopback, 0), netio.UDPOptions{})
		if err != nil {
			r.traffic.Dropped++
			return
		}
		r.announcer, r.sockets = conn, append(r.sockets, conn)
	}
	// Most games bind the whole port, and hear the unicast. One that binds the group hears only the multicast.
	_ = r.announcer.WriteTo(payload, netip.AddrPortFrom(loopback, to.Port()))
	if to.Addr().IsMulticast() {
		_ = t.computer.send(r.announcer, payload, to)
	}
}
