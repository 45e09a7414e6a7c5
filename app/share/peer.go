package share

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/app/share/internal/offer"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/transport"
)

// maxOffers is several times the largest sound list.
const maxOffers = 16 << 10

// A peer is another member, for as long as one link to it lasts.
type peer struct {
	key     transport.Key
	epoch   uint32
	seated  bool
	told    int // the version of this member's shares that it was sent
	offers  []*offer.Share
	shares  []*share // its offers, while it is seated
	streams map[flowKey]*stream
	flows   map[flowKey]*flow
}

// A flowKey names a connection or flow with one peer. guest says that this end opened it.
type flowKey struct {
	id    uint32
	guest bool
}

// followMesh brings the peers in line with the mesh's.
func (t *Tunnel) followMesh() (changed <-chan struct{}) {
	all, changed := t.mesh.Peers()
	if t.life.Err() != nil {
		return changed
	}
	current := make(map[transport.Key]transport.Peer, len(all))
	for _, m := range all {
		current[m.Key] = m
	}
	linked := func(m transport.Peer) bool { return m.State == transport.Linked || m.State == transport.Searching }
	for _, p := range t.peers {
		if m, ok := current[p.key]; !ok || !linked(m) || m.Epoch != p.epoch {
			t.forget(p)
		}
	}
	maps.DeleteFunc(t.choices, func(c choice, _ bool) bool { return current[c.id.Owner].Key.IsZero() })
	for _, m := range all {
		if !linked(m) {
			continue
		}
		p := t.peers[m.Key]
		if p == nil {
			p = &peer{key: m.Key, epoch: m.Epoch, streams: map[flowKey]*stream{}, flows: map[flowKey]*flow{}}
			t.peers[m.Key] = p
		}
		t.seat(p, m.Seat != transport.NoSeat)
	}
	t.tell()
	return changed
}

// sender returns the peer that m came from, or nil if that link is over.
func (t *Tunnel) sender(m *transport.Message) *peer {
	if p := t.peers[m.From]; p == nil || p.epoch != m.Epoch || p.seated != (m.Seat != transport.NoSeat) {
		t.followMesh()
	}
	if p := t.peers[m.From]; p != nil && p.epoch == m.Epoch {
		return p
	}
	return nil
}

func (t *Tunnel) seat(p *peer, seated bool) {
	if p.seated == seated {
		return
	}
	if p.seated = seated; !seated {
		p.cut(func(*share) bool { return true })
	}
	t.showOffers(p)
}

func (t *Tunnel) forget(p *peer) {
	t.seat(p, false)
	delete(t.peers, p.key)
}

// cut closes the peer's connections and flows that belong to the chosen shares.
func (p *peer) cut(chosen func(*share) bool) {
	for _, s := range p.streams {
		if chosen(s.share) {
			s.reset(reasonClosed)
		}
	}
	for _, f := range p.flows {
		if chosen(f.share) {
			f.close()
		}
	}
}

func (p *peer) expire(now time.Time) {
	for _, s := range p.streams {
		if now.Sub(s.active) > s.patience() {
			s.reset(reasonClosed)
		}
	}
	for _, f := range p.flows {
		if now.Sub(f.active) > flowIdle {
			f.close()
		}
	}
}

// tell sends this member's shares to whoever has an older list. A full queue is tried again later.
func (t *Tunnel) tell() {
	var list []byte
	for _, p := range t.peers {
		if !p.seated || p.told == t.version {
			continue
		}
		if list == nil {
			list = encodeOffers(t.mine)
		}
		if t.channels[offersChannel].TrySend(p.key, list) == nil {
			p.told = t.version
		}
	}
}

func encodeOffers(shares []*share) []byte {
	var list offer.List
	for _, s := range shares {
		o := &offer.Share{Number: s.id.Number, Name: s.name, Preset: s.preset, Broadcast: s.broadcast}
		for i, p := range s.ports {
			o.Ports = append(o.Ports, &offer.Port{Udp: p.Protocol == UDP, Number: uint32(p.Number), Listening: s.listening[i]})
		}
		list.Shares = append(list.Shares, o)
	}
	data, err := proto.Marshal(&list)
	if err != nil {
		panic(err) // Only text that is not UTF-8 fails, and this has been cleaned.
	}
	return data
}

// parseOffers returns false unless the whole list is sound.
func parseOffers(data []byte) ([]*offer.Share, bool) {
	var list offer.List
	if len(data) > maxOffers || proto.Unmarshal(data, &list) != nil || len(list.Shares) > MaxShares {
		return nil, false
	}
	for i, o := range list.Shares {
		if checkPorts(portsOf(o)) != nil || slices.ContainsFunc(list.Shares[:i], func(other *offer.Share) bool { return other.Number == o.Number }) {
			return nil, false
		}
		o.Name = text.Title(o.Name)
	}
	return list.Shares, true
}

func portsOf(o *offer.Share) []Port {
	ports := make([]Port, len(o.Ports))
	for i, p := range o.Ports {
		if ports[i].Protocol = TCP; p.Udp {
			ports[i].Protocol = UDP
		}
		if p.Number <= 65535 {
			ports[i].Number = uint16(p.Number)
		}
	}
	return ports
}

func (t *Tunnel) takeOffers(p *peer, data []byte) {
	offers, ok := parseOffers(data)
	if !ok {
		return
	}
	p.offers = offers
	maps.DeleteFunc(t.choices, func(c choice, _ bool) bool {
		return c.id.Owner == p.key && !slices.ContainsFunc(offers, func(o *offer.Share) bool { return choiceOf(p, o) == c })
	})
	t.showOffers(p)
}

// A choice names what was accepted or declined. It has the ports, so that a sharer cannot swap them afterwards.
type choice struct {
	id    ID
	ports string
}

func choiceOf(p *peer, o *offer.Share) choice {
	return choice{ID{p.key, o.Number}, listPorts(portsOf(o))}
}
func (s *share) choice() choice { return choice{s.id, listPorts(s.ports)} }

// showOffers makes the peer's shares match its offers.
func (t *Tunnel) showOffers(p *peer) {
	var offers []*offer.Share
	if p.seated {
		offers = p.offers
	}
	if len(offers)+len(p.shares) == 0 {
		return
	}
	p.shares = slices.DeleteFunc(p.shares, func(s *share) bool {
		gone := !slices.ContainsFunc(offers, func(o *offer.Share) bool { return choiceOf(p, o) == s.choice() })
		if gone {
			t.release(s)
		}
		return gone
	})
	for _, o := range offers {
		s := findShare(p.shares, o.Number)
		if s == nil {
			s = t.newShare(ID{p.key, o.Number}, Game{ID: o.Preset, Name: o.Name, Ports: portsOf(o)})
			s.peer, s.broadcast = p, o.Broadcast
			p.shares = append(p.shares, s)
			if wanted, chosen := t.choices[s.choice()]; wanted || !chosen && t.config.AcceptAll {
				_ = t.accept(s) // A failure shows as the share's problem.
			}
		}
		for i, port := range o.Ports {
			if port.Listening && !s.listening[i] && s.problem == notRunning {
				s.problem = ""
			}
			s.listening[i] = port.Listening
		}
	}
	t.changed.Notify()
}
