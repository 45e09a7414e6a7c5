// Package transfer moves a game's state to another peer in chunks, for a follower or to mend a desync.
package transfer

import (
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

const (
	// chunksAhead keeps a fast link busy, while little is queued for a peer that has frozen.
	chunksAhead = 16
	// ChunkWait lets a chunk through at 26 kbit/s. A transfer that is slower than that is asked of someone else.
	ChunkWait = 10 * time.Second
)

// Uploads are the parcels on their way out, one at most to each peer.
type Uploads struct {
	roster *roster.Roster
	to     map[*roster.Peer]*upload
}

type upload struct {
	id   uint64
	data []byte
	sent int
}

// NewUploads returns Uploads that send through r.
func NewUploads(r *roster.Roster) *Uploads { return &Uploads{r, map[*roster.Peer]*upload{}} }

// Start begins to answer p's request id.
func (u *Uploads) Start(p *roster.Peer, id uint64, parcel *wire.Parcel) {
	u.to[p] = &upload{id: id, data: wire.Encode(nil, parcel)}
	u.OnAck(p, &wire.ChunkAck{ID: id})
}

func (u *Uploads) Cancel(p *roster.Peer) { delete(u.to, p) }

// OnAck sends as many chunks as p has room for.
func (u *Uploads) OnAck(p *roster.Peer, m *wire.ChunkAck) {
	s := u.to[p]
	if s == nil || s.id != m.ID {
		return
	}
	for s.sent < len(s.data) && s.sent < min(m.Have, s.sent)+chunksAhead*wire.ChunkSize {
		data := s.data[s.sent:min(s.sent+wire.ChunkSize, len(s.data))]
		s.sent += len(data)
		u.roster.Send(p, wire.ChannelBulk, &wire.Chunk{ID: s.id, Total: len(s.data), Data: data})
	}
	if s.sent == len(s.data) {
		u.Cancel(p)
	}
}

// A Download is a parcel on its way in. It grows only as its bytes come.
type Download struct {
	roster *roster.Roster
	from   *roster.Peer // nil once the last chunk has come
	id     uint64
	total  int
	data   []byte
	heard  time.Duration
}

// Expect returns a Download of p's answer to the request id.
func Expect(now time.Duration, r *roster.Roster, p *roster.Peer, id uint64) *Download {
	return &Download{roster: r, from: p, id: id, heard: now}
}

// Stuck reports whether it is time to ask someone else.
func (d *Download) Stuck(now time.Duration) bool { return now-d.heard > ChunkWait }

// Progress goes from 0 to 1.
func (d *Download) Progress() float64 { return float64(len(d.data)) / float64(max(d.total, 1)) }

// OnChunk reports whether m was the last chunk, and then returns the parcel, or nil if that is damaged.
func (d *Download) OnChunk(now time.Duration, p *roster.Peer, m *wire.Chunk) (parcel *wire.Parcel, last bool) {
	if d.from != p || d.id != m.ID {
		return nil, false
	}
	if d.total, d.data, d.heard = m.Total, append(d.data, m.Data...), now; len(d.data) < d.total {
		d.roster.Send(p, wire.ChannelControl, &wire.ChunkAck{ID: d.id, Have: len(d.data)})
		return nil, false
	}
	if parcel = new(wire.Parcel); !wire.Decode(d.data, parcel) {
		d.roster.Discard()
		parcel = nil
	}
	d.from, d.data = nil, nil
	return parcel, true
}
