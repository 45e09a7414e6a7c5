package share

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/app/share/internal/offer"
	"github.com/muster/muster/internal/text"
)

// maxOffers is several times the largest sound list.
const maxOffers = 16 << 10

// tell sends each peer its list, if that has changed. A full queue is tried again later.
func (t *Tunnel) tell() {
	shares := offersOf(t.mine)
	for _, p := range t.peers {
		if !p.present {
			continue
		}
		list := &offer.List{Shares: shares, Spectator: p.spectator}
		for _, r := range p.shares {
			if r.accepted {
				list.Accepted = append(list.Accepted, r.id.Number)
			}
		}
		data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, list)
		if err != nil {
			panic(err) // Only text that is not UTF-8 fails, and this has been cleaned.
		}
		// Even an empty list is sent once on a new link: the peer may remember one from before a restart.
		if (p.told == nil || !bytes.Equal(data, p.told)) && t.channels[offersChannel].TrySend(p.key, data) == nil {
			p.told = data
		}
	}
}

func offersOf(mine []*hosted) (offers []*offer.Share) {
	for _, h := range mine {
		o := &offer.Share{Number: h.id.Number, Name: h.name, Preset: h.preset.ID, Broadcast: h.broadcast, Follows: h.follows}
		for _, r := range h.routes {
			o.Ports = append(o.Ports, &offer.Port{Udp: r.Protocol == UDP, Number: uint32(r.Number), Listening: r.open})
		}
		offers = append(offers, o)
	}
	return offers
}

// parseOffers returns false unless the whole list is sound.
func parseOffers(data []byte) (*offer.List, bool) {
	list := new(offer.List)
	if len(data) > maxOffers || proto.Unmarshal(data, list) != nil || len(list.Shares) > MaxShares {
		return nil, false
	}
	for i, o := range list.Shares {
		repeated := slices.ContainsFunc(list.Shares[:i], func(other *offer.Share) bool { return other.Number == o.Number })
		if repeated || (len(o.Ports) > 0 || !o.Follows) && checkPorts(portsOf(o)) != nil {
			return nil, false
		}
		o.Name = text.Title(o.Name)
	}
	return list, true
}

func portsOf(o *offer.Share) []Port {
	ports := make([]Port, len(o.Ports))
	for i, p := range o.Ports {
		if p.Number <= 65535 {
			ports[i] = portOf(p.Udp, uint16(p.Number))
		}
	}
	return ports
}

func (t *Tunnel) takeOffers(p *peer, data []byte) {
	list, ok := parseOffers(data)
	if !ok {
		return
	}
	p.list = list
	maps.DeleteFunc(t.choices, func(k terms, _ choice) bool { return k.id.Owner == p.key && !p.offers(k) })
	t.showOffers(p)
	t.tell()
}

// terms are what is accepted or declined. Unless the share follows its game they include the ports, so that a
// sharer cannot swap them afterwards.
type terms struct {
	id    ID
	ports string
}

type choice struct{ accepted, freePorts bool }

func (p *peer) termsOf(o *offer.Share) terms {
	if o.Follows {
		return terms{id: ID{p.key, o.Number}}
	}
	return terms{ID{p.key, o.Number}, listPorts(portsOf(o))}
}

func (p *peer) offers(k terms) bool {
	return slices.ContainsFunc(p.list.GetShares(), func(o *offer.Share) bool { return p.termsOf(o) == k })
}

// showOffers makes the peer's shares match its list.
func (t *Tunnel) showOffers(p *peer) {
	defer t.changed.Notify()
	member := p.present || !p.lost.IsZero()
	p.shares = slices.DeleteFunc(p.shares, func(r *remote) bool {
		gone := !member || !p.offers(r.terms)
		if gone {
			t.leave(r)
		}
		return gone
	})
	if !p.present {
		return
	}
	for _, o := range p.list.GetShares() {
		r := p.offeredAs(o.Number)
		if r == nil {
			r = &remote{peer: p, terms: p.termsOf(o), doors: map[Port]*door{}, sources: map[source]*flow{}}
			r.share = share{id: r.terms.id, preset: t.config.Presets.ByID(o.Preset), follows: o.Follows, broadcast: o.Broadcast}
			p.shares = append(p.shares, r)
		}
		r.name, r.ports = cmp.Or(o.Name, listPorts(portsOf(o))), nil
		for i, port := range portsOf(o) {
			if r.ports = append(r.ports, SharedPort{Port: port, Listening: o.Ports[i].Listening}); o.Ports[i].Listening && r.problem == notRunning {
				r.problem = ""
			}
		}
		if t.choiceOf(r).accepted && !p.list.Spectator {
			_ = t.enter(r) // A failure shows as the share's problem.
		} else if r.accepted {
			t.leave(r)
		}
	}
}

func (t *Tunnel) choiceOf(r *remote) choice {
	if c, chosen := t.choices[r.terms]; chosen {
		return c
	}
	return choice{t.config.AcceptAll, t.config.FreePorts}
}
