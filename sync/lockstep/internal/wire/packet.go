package wire

// The packet that goes to each other member every tick:
//
//	varint   view<<2 | has log<<1 | has heartbeat
//	2 bytes  head: the low 16 bits of how many turns the sender has made input for
//	varint   ack - head, signed: how many turns of the receiver's input the sender has
//	varint   count: the packet speaks for the turns [head-count, head)
//	heartbeat     a few times a second
//	log      when a leader orders the input
//	parts    to the end, each: varint head - turn, varint size<<1 | has action, [action], data
//
// An idle player's packet is five bytes. View 0 never has packets, so the first bytes 0 to 3 are
// free for the other unreliable messages.

// A Packet's turn numbers are relative to its head, until Widen makes them whole.
type Packet struct {
	View      uint64
	Head      uint64
	Ack       TurnNo
	Count     TurnNo
	Heartbeat *Heartbeat
	Log       *LogNews
	Parts     []Part // at counts back from head; the seat is the sender's, whatever it might claim
}

// A Heartbeat tells where the sender's clock and log stand.
type Heartbeat struct {
	Pos   int    // the sender's clock less head, in PosUnits to a turn
	Final TurnNo // the sender's final turns, less head
	// Tight says that some of the receiver's input since the last heartbeat came only just in time, or late.
	// Slack is then how many milliseconds early the worst was.
	Tight bool
	Slack int
	// Busy: its computer is behind. Blocked: it is waiting for others. Unhappy: it wants another leader.
	Busy, Blocked, Unhappy bool
}

// LogNews carries turns from the leader, and everyone's count of the turns that they hold.
type LogNews struct {
	Held  TurnNo
	Late  Seats // whose input the leader lacks
	Turns Span
}

const (
	PosUnits = 64
	// MaxSlack is the most that a heartbeat can say of slack, in one byte.
	MaxSlack = 63
	// maxOffset bounds how far from head a number in a packet may lie.
	maxOffset = 1 << 20
)

func (p *Packet) walk(c *coder) {
	first := p.View << 2
	if p.Heartbeat != nil {
		first |= 1
	}
	if p.Log != nil {
		first |= 2
	}
	c.serial(&first)
	c.fixed(&p.Head, 2)
	signed(c, &p.Ack, MaxTurn)
	number(c, &p.Count, maxOffset)
	if c.reading {
		p.View = first >> 2
		if first&1 != 0 {
			p.Heartbeat = new(Heartbeat)
		}
		if first&2 != 0 {
			p.Log = new(LogNews)
		}
	}
	if b := p.Heartbeat; b != nil {
		signed(c, &b.Pos, maxOffset*PosUnits)
		signed(c, &b.Final, maxOffset)
		if c.flags(&b.Busy, &b.Blocked, &b.Unhappy, &b.Tight); b.Tight {
			signed(c, &b.Slack, MaxSlack)
		}
	}
	if l := p.Log; l != nil {
		c.turnNo(&l.Held)
		c.seats(&l.Late)
		l.Turns.walk(c)
	}
	for i := 0; i < len(p.Parts) || c.reading && len(c.buf) > 0; i++ {
		if c.reading {
			p.Parts = append(p.Parts, Part{})
			c.require(i < maxParts)
		}
		number(c, &p.Parts[i].At, p.Count)
		p.Parts[i].walkBody(c)
	}
}

// Widen returns the number closest to near whose low 16 bits are low.
func Widen(low uint64, near TurnNo) TurnNo {
	return near + TurnNo(int16(uint16(low)-uint16(near)))
}
