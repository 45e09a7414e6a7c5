package catchup

import (
	"maps"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

const (
	// feedSilence ends the feed of a follower that has frozen or died.
	feedSilence = 3 * time.Second
	// followEvery limits how often one peer can make this one copy a snapshot.
	followEvery = 500 * time.Millisecond
	// ownSnapshotAge is how much older than the donor's a follower's own state may be, and still be used.
	// It bounds the time to catch up, however old the match is.
	ownSnapshotAge = 15 * time.Second
)

// A Donor feeds the stable part of a member's log to its followers. Nothing in the match waits for them.
type Donor struct {
	roster  *roster.Roster
	log     *history.Log
	frames  *history.Frames
	uploads *transfer.Uploads
	feeds   map[*roster.Peer]*feed
	granted map[*roster.Peer]time.Duration // within the last followEvery
}

type feed struct {
	exchange.Outflow
	id            uint64
	heard, sentAt time.Duration
	sentTo        wire.TurnNo
	open          bool // the follower has had the grant; before that it would ignore the log
}

// NewDonor returns a Donor with no followers.
func NewDonor(r *roster.Roster, log *history.Log, frames *history.Frames, u *transfer.Uploads) *Donor {
	return &Donor{r, log, frames, u, map[*roster.Peer]*feed{}, map[*roster.Peer]time.Duration{}}
}

// OnFollow starts a feed from the newest state that p has and this peer vouches for, or else sends it one.
func (d *Donor) OnFollow(now time.Duration, p *roster.Peer, m *wire.Follow) {
	r, snapshot := d.roster, d.frames.Snapshot()
	maps.DeleteFunc(d.granted, func(_ *roster.Peer, at time.Duration) bool { return now-at >= followEvery })
	if _, lately := d.granted[p]; lately || r.Role() != wire.Member || r.IsClient() {
		return
	}
	g := &wire.Grant{ID: m.ID, Branch: r.View().Branch, From: snapshot.At, Source: wire.FromTransfer}
	oldest := max(d.log.Start(), snapshot.At-r.Rate.Turns(ownSnapshotAge))
	for _, s := range m.Snapshots {
		if f := d.frames.At(s.At); f != nil && s.At >= oldest && s.At <= d.frames.Settled() && f.Sum == s.Sum && (g.Source == wire.FromTransfer || s.At > g.From) {
			g.From, g.Source = s.At, wire.FromOwnSnapshot
		}
	}
	if m.Resume && m.Branch == g.Branch && m.Have >= oldest {
		g.From, g.Source = m.Have, wire.FromHistory
	}
	d.Stop(p)
	d.feeds[p], d.granted[p] = &feed{id: m.ID, Outflow: exchange.Outflow{Acked: g.From}, heard: now}, now
	r.Send(p, wire.ChannelBulk, g) // the channel of the chunks, which must not overtake it
	if g.Source == wire.FromTransfer {
		d.uploads.Start(p, m.ID, &wire.Parcel{Frame: *snapshot})
	}
}

// OnAck notes how much a follower has.
func (d *Donor) OnAck(now time.Duration, p *roster.Peer, m *wire.FeedAck) {
	if f := d.feeds[p]; f != nil && f.id == m.ID {
		f.Acked, f.heard, f.open = max(f.Acked, m.Have), now, true
	}
}

// Has returns how much of the log p is known to have.
func (d *Donor) Has(p *roster.Peer) wire.TurnNo {
	if f := d.feeds[p]; f != nil {
		return f.Acked
	}
	return d.log.Start()
}

// Stop ends p's feed, and any upload to it.
func (d *Donor) Stop(p *roster.Peer) {
	delete(d.feeds, p)
	d.uploads.Cancel(p)
}

// StopFeed makes a follower ask again, and StopFeeds every one.
func (d *Donor) StopFeed(p *roster.Peer) { delete(d.feeds, p) }
func (d *Donor) StopFeeds()              { clear(d.feeds) }

// Send sends each follower what is due, and this peer's latest checks.
func (d *Donor) Send(now time.Duration, checks []wire.Check) {
	r, stable := d.roster, d.log.Stable()
	for _, p := range r.Peers() {
		f := d.feeds[p]
		if f == nil {
			continue
		}
		if now-f.heard > feedSilence || f.Acked < d.log.Start() {
			d.Stop(p)
			continue
		}
		for _, c := range checks {
			r.Send(p, wire.ChannelSums, &c)
		}
		gap := wire.MaxSilence
		if f.Next() < stable {
			gap = min(gap, r.Rate.Interval())
		}
		if f.open && (f.sentTo < stable || now-f.sentAt >= gap) {
			turns, channel := f.Batch(d.log, stable)
			f.sentAt, f.sentTo = now, stable
			r.Send(p, channel, &wire.Feed{Stable: stable, Turns: turns})
		}
	}
}
