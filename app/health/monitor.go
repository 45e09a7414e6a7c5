package health

import (
	"slices"
	"time"

	"github.com/muster/muster/transport"
)

const (
	// Interval is how often Sample is to be called.
	Interval = time.Second
	// historyLength fills the graphs' minute.
	historyLength = 60
	// reportEvery keeps reports among eight players near 25 bytes a second on each link.
	reportEvery = 2
	// reportLife outlasts two lost reports.
	reportLife = 3*reportEvery*Interval + Interval
	// linger lets a report ride on a match's packet at any tick rate.
	linger = 250 * time.Millisecond
)

// A Monitor watches one mesh. It is not safe for concurrent use.
type Monitor struct {
	mesh    *transport.Mesh
	channel *transport.Channel
	samples int
	traces  map[transport.Key]trace
	reports map[transport.Key]report
	judge   judge
}

// A trace is the history of one path.
type trace struct {
	last    transport.Peer
	at      time.Time
	history []Sample
}

type report struct {
	at      time.Time
	entries []entry
}

// NewMonitor borrows the mesh, and needs no closing once that is closed.
func NewMonitor(mesh *transport.Mesh) (*Monitor, error) {
	channel, err := mesh.Open(channelName, transport.ChannelOptions{Delivery: transport.Unreliable, Linger: linger})
	if err != nil {
		return nil, err
	}
	return &Monitor{mesh: mesh, channel: channel, reports: map[transport.Key]report{}, judge: judge{self: mesh.Key()}}, nil
}

// Sample adds a point to each link's history, trades reports with the peers, and extends the timeline.
func (m *Monitor) Sample(now time.Time, members []Member, match Match) {
	peers, _ := m.mesh.Peers()
	traces := make(map[transport.Key]trace, len(peers))
	var own []entry
	for _, p := range peers {
		if p.Seat != transport.NoSeat {
			traces[p.Key] = m.traces[p.Key].extend(now, p)
			own = append(own, entryOf(p))
		}
	}
	m.traces = traces
	if m.samples++; m.samples%reportEvery == 0 && len(own) > 1 {
		data := appendReport(nil, own)
		for key := range traces {
			_ = m.channel.TrySend(key, data) // a report that cannot go is replaced by the next
		}
	}
	for msg := new(transport.Message); m.channel.TryReceive(msg); {
		if entries, ok := parseReport(msg.Data); ok {
			m.reports[msg.From] = report{now, entries}
		}
	}
	for key, r := range m.reports {
		// What a silent peer last said is no evidence of how its links are now.
		if now.Sub(r.at) > reportLife || traces[key].last.State != transport.Linked {
			delete(m.reports, key)
		}
	}
	m.judge.observe(now, m.survey(members), match)
}

func (t trace) follows(p transport.Peer) bool {
	was := t.last
	return was.Epoch == p.Epoch && was.Path == p.Path && was.Addr == p.Addr && was.Via == p.Via &&
		was.Health.BytesSent <= p.Health.BytesSent && was.Health.BytesReceived <= p.Health.BytesReceived
}

// extend copies the history, since earlier pictures still hold it.
func (t trace) extend(now time.Time, p transport.Peer) trace {
	next := trace{last: p, at: now}
	seconds := now.Sub(t.at).Seconds()
	if p.Path == transport.PathNone || !t.follows(p) || seconds <= 0 {
		return next
	}
	h, was := p.Health, t.last.Health
	next.history = append(slices.Clip(t.history[max(0, len(t.history)-historyLength+1):]), Sample{
		RTT: h.RTT, Jitter: h.Jitter, Loss: h.Loss,
		Sent:     float64(h.BytesSent-was.BytesSent) / seconds,
		Received: float64(h.BytesReceived-was.BytesReceived) / seconds,
	})
	return next
}

// Health pictures the mesh as it is now.
func (m *Monitor) Health(members []Member) Health {
	s := m.survey(members)
	return Health{Peers: s.peers, Pairs: s.pairs, Verdict: m.judge.verdict(s), Timeline: m.judge.timeline}
}

// A survey is what is known of the links at one moment.
type survey struct {
	members []Member
	peers   []Peer
	pairs   []Pair
	outage  transport.Outage // this player's latest
}

func (m *Monitor) survey(members []Member) survey {
	h := survey{members: members, outage: m.mesh.Outage()}
	var own []entry
	peers, _ := m.mesh.Peers()
	for _, p := range peers {
		i := slices.IndexFunc(members, func(m Member) bool { return m.Key == p.Key })
		if i < 0 {
			continue
		}
		e := entryOf(p)
		own = append(own, e)
		peer := Peer{Peer: p, Name: members[i].Name, Quality: grade(e.path, e.rtt, e.jitter, e.loss)}
		if t := m.traces[p.Key]; t.follows(p) {
			peer.History = t.history
		}
		h.peers = append(h.peers, peer)
	}
	self := m.mesh.Key()
	h.pairs = pairs(members, func(k transport.Key) []entry {
		if k == self {
			return own
		}
		return m.reports[k].entries
	})
	return h
}

// pairs lists the links that at least one end has reported.
func pairs(members []Member, reported func(transport.Key) []entry) []Pair {
	var all []Pair
	for i, a := range members {
		for _, b := range members[i+1:] {
			ends := slices.Concat(about(reported(a.Key), b.Seat), about(reported(b.Key), a.Seat))
			if len(ends) == 0 {
				continue
			}
			p := Pair{A: a.Key, B: b.Key, AName: a.Name, BName: b.Name, Path: ends[0].path}
			for _, e := range ends {
				p.RTT, p.Jitter, p.Loss = max(p.RTT, e.rtt), max(p.Jitter, e.jitter), max(p.Loss, e.loss)
				if e.path == transport.PathNone || p.Path != transport.PathNone && e.path > p.Path {
					p.Path = e.path
				}
			}
			p.Quality = grade(p.Path, p.RTT, p.Jitter, p.Loss)
			all = append(all, p)
		}
	}
	return all
}

func about(entries []entry, seat transport.Seat) []entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.seat == seat }); i >= 0 {
		return entries[i : i+1]
	}
	return nil
}
