package wire

import (
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// A Channel is one of a match's channels.
type Channel uint8

const (
	ChannelTick    Channel = iota // unreliable: a packet, or one of the first four kinds of message
	ChannelControl                // reliable
	ChannelSums                   // reliable, and waits to ride on a packet
	ChannelBulk                   // reliable, and yields to everything else
	Channels
)

// A Message is a kind byte followed by what its walk method visits.
type Message interface{ walk(*coder) }

// Kinds has one message of each kind, at the index that is its first byte.
var Kinds = []Message{
	new(Ping), new(Pong), new(Feed), new(FeedAck), new(Packet), new(Presence),
	new(Prepare), new(Promise), new(Accept), new(Accepted), new(Refusal), new(Decision),
	new(Follow), new(Grant), new(Chunk), new(ChunkAck),
	new(Check), new(Evidence), new(Repair), new(Finding), new(Restored),
	new(Conclusion), new(Goodbye), new(GoodbyeAck),
}

// kindPacket is left out on ChannelTick, where any first byte from this one up opens a packet.
const kindPacket = 4

// Marshal encodes a message for the given channel.
func Marshal(l Channel, m Message) []byte {
	dst := make([]byte, 0, 32)
	kind := slices.IndexFunc(Kinds, func(k Message) bool { return reflect.TypeOf(k) == reflect.TypeOf(m) })
	if l != ChannelTick || kind != kindPacket {
		dst = append(dst, byte(kind))
	}
	return Encode(dst, m)
}

// Unmarshal undoes Marshal, and reports whether data was exactly one message within the limits.
func Unmarshal(l Channel, data []byte) (Message, bool) {
	if len(data) == 0 {
		return nil, false
	}
	kind, body := int(data[0]), data[1:]
	if l == ChannelTick && kind >= kindPacket {
		kind, body = kindPacket, data
	}
	if kind >= len(Kinds) {
		return nil, false
	}
	m := reflect.New(reflect.TypeOf(Kinds[kind]).Elem()).Interface().(Message)
	return m, Decode(body, m)
}

// A Ping and its pong measure the clock of whoever sets the start.
type Ping struct{ Sent time.Duration }
type Pong struct{ Sent, Answered time.Duration }

func (c *coder) time(p *time.Duration) { number(c, p, 1<<60) }
func (m *Ping) walk(c *coder)          { c.time(&m.Sent) }
func (m *Pong) walk(c *coder)          { c.time(&m.Sent); c.time(&m.Answered) }

// A Prepare asks the members to stop and report, so that the view can end.
type Prepare struct {
	Vote
	From TurnNo // the proposer has the log up to here
	Fork bool
}

// A Ballot is a round and, in its low bits, the proposer's seat.
type Ballot uint64

const seatBits = 6

// Next returns the given seat's ballot in the round after b's.
func (b Ballot) Next(seat transport.Seat) Ballot { return (b>>seatBits+1)<<seatBits | Ballot(seat) }

func (b Ballot) Round() uint64        { return uint64(b >> seatBits) }
func (b Ballot) Seat() transport.Seat { return transport.Seat(b & (1<<seatBits - 1)) }

// A Vote names one attempt to end a view.
type Vote struct {
	View   uint64
	Ballot Ballot
}

// A Promise answers a prepare, and rules out every lower ballot.
type Promise struct {
	Vote
	Final      TurnNo
	Log        Span
	Streams    [Slots]Stream
	Cost       time.Duration // how badly the sender is linked
	AcceptedIn Ballot
	Accepted   *Decision
}

// An Accept asks the members to back a decision, and accepted does so.
type Accept struct {
	Vote
	Decision Decision
}
type Accepted struct{ Vote }

// A Refusal names the higher ballot that the sender has promised.
type Refusal struct{ Vote }

func (m *Vote) walk(c *coder)    { c.serial(&m.View); number(c, &m.Ballot, 1<<56) }
func (m *Prepare) walk(c *coder) { m.Vote.walk(c); c.turnNo(&m.From); c.flags(&m.Fork) }
func (m *Accept) walk(c *coder)  { m.Vote.walk(c); m.Decision.walk(c) }

func (m *Promise) walk(c *coder) {
	m.Vote.walk(c)
	c.turnNo(&m.Final)
	m.Log.walk(c)
	for i := range m.Streams {
		m.Streams[i].walk(c)
	}
	c.time(&m.Cost)
	number(c, &m.AcceptedIn, 1<<56)
	optional(c, &m.Accepted, (*Decision).walk)
}

// A Decision ends a view: it fixes the log up to the start of the next, and who plays from there.
type Decision struct {
	View    View
	Log     Span
	StartAt time.Duration // in the first decision, when turn 0 begins on its author's clock
}

func (m *Decision) walk(c *coder) {
	m.View.walk(c)
	m.Log.walk(c)
	c.time(&m.StartAt)
	c.require(m.View.Number > 0 && m.Log.End() == m.View.Start)
}

// A Follow asks a member for the log.
type Follow struct {
	ID        uint64
	Branch    uint64
	Resume    bool // the sender has everything before have, on that branch
	Have      TurnNo
	Snapshots []SnapshotID // the snapshots that the sender has
}

type SnapshotID struct {
	At  TurnNo
	Sum uint64
}

// A Grant answers a follow with where the feed starts, and where the state at that turn comes from.
type Grant struct {
	ID     uint64
	Branch uint64
	From   TurnNo
	Source Source
}

type Source uint8

const (
	FromHistory Source = iota
	FromOwnSnapshot
	FromTransfer
)

// Feed carries the log to a follower, and FeedAck says how much has arrived.
type Feed struct {
	Stable TurnNo
	Turns  Span
}
type FeedAck struct {
	ID   uint64
	Have TurnNo
}

func (m *Follow) walk(c *coder) {
	c.hash(&m.ID)
	c.hash(&m.Branch)
	c.flags(&m.Resume)
	c.turnNo(&m.Have)
	list(c, &m.Snapshots, 8, func(o *SnapshotID, c *coder) { c.turnNo(&o.At); c.hash(&o.Sum) })
}

func (m *Grant) walk(c *coder) {
	c.hash(&m.ID)
	c.hash(&m.Branch)
	c.turnNo(&m.From)
	number(c, &m.Source, FromTransfer)
}

func (m *Feed) walk(c *coder)    { c.turnNo(&m.Stable); m.Turns.walk(c) }
func (m *FeedAck) walk(c *coder) { c.hash(&m.ID); c.turnNo(&m.Have) }

// A Parcel is a state for a peer that lacks it.
type Parcel struct {
	Frame Frame
	Bad   []byte // in a repair: the game after the first bad turn, if the sender still has it
}

func (p *Parcel) walk(c *coder) {
	p.Frame.walk(c)
	c.bytes(&p.Bad, state.MaxSize)
}

// A Chunk is the next piece of a parcel, and a ChunkAck counts the bytes that have arrived.
type Chunk struct {
	ID    uint64
	Total int
	Data  []byte
}
type ChunkAck struct {
	ID   uint64
	Have int
}

func (m *Chunk) walk(c *coder) {
	c.hash(&m.ID)
	number(c, &m.Total, MaxParcel)
	c.bytes(&m.Data, ChunkSize)
}

func (m *ChunkAck) walk(c *coder) { c.hash(&m.ID); number(c, &m.Have, MaxParcel) }

// A Check sums up the turns of the window that ends at end, and the state after each.
type Check struct {
	End           TurnNo
	Inputs, State uint64 // 32 bits each
}

// Evidence spells out a window that is in dispute. With no turns, the sender abstains.
type Evidence struct {
	Log  Span
	Sums []uint64
}

// A Repair asks for the majority's state after the first bad turn, and for its newest.
type Repair struct {
	ID  uint64
	Bad TurnNo
}

// A Finding tells everyone how the sender's state differed in the window that starts at window.
type Finding struct {
	Window      TurnNo
	Differences []state.Difference
}

// Restored says that the sender's checks count again.
type Restored struct{}

func (m *Check) walk(c *coder)  { c.turnNo(&m.End); c.fixed(&m.Inputs, 4); c.fixed(&m.State, 4) }
func (m *Repair) walk(c *coder) { c.hash(&m.ID); c.turnNo(&m.Bad) }
func (*Restored) walk(*coder)   {}

func (m *Evidence) walk(c *coder) {
	m.Log.walk(c)
	list(c, &m.Sums, MaxTickRate, func(sum *uint64, c *coder) { c.hash(sum) })
	c.require(len(m.Sums) == len(m.Log.Turns))
}

func (m *Finding) walk(c *coder) {
	c.turnNo(&m.Window)
	list(c, &m.Differences, MaxDifferences, func(d *state.Difference, c *coder) {
		for _, s := range []*string{&d.Path, &d.A, &d.B} {
			c.text(s, 4*MaxDifferenceText)
		}
	})
}

// A Conclusion says that the match ends where its log does, with that state.
type Conclusion struct {
	Branch uint64
	Sum    uint64
	Log    Span
}

// A Goodbye is a peer's last message. A member leaves its vote behind, so that nobody need wait for it.
type Goodbye struct {
	LastVote     *Promise
	Late, Differ Seats // why the match could not start
}
type GoodbyeAck struct{}

func (m *Conclusion) walk(c *coder) { c.hash(&m.Branch); c.hash(&m.Sum); m.Log.walk(c) }
func (*GoodbyeAck) walk(*coder)     {}

func (m *Goodbye) walk(c *coder) {
	optional(c, &m.LastVote, (*Promise).walk)
	c.seats(&m.Late)
	c.seats(&m.Differ)
}

// An Envelope is a message on its way out.
type Envelope struct {
	To      transport.Key
	Channel Channel
	Data    []byte
}
