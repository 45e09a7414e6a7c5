// Package pipe numbers, orders and meters the pieces of a TCP connection that crosses a link. A piece is kept
// until the game at the far end has it, so a connection outlives the link. The package does no I/O, and
// nothing in it is safe for concurrent use.
package pipe

import "errors"

const (
	// A window is the most that one connection holds for a game that is slow to read. It doubles while the
	// game keeps up. maxWindow covers the three round trips that a lost piece holds up the rest, at 50 MiB/s and 50 ms.
	FirstWindow, maxWindow = 128 << 10, 8 << 20
	// spare is what all connections together may hold beyond their first windows, in each direction.
	spare = 32 << 20
	// creditEvery is less than a sender may always keep, so that it never waits for a credit that is not due.
	creditEvery = FirstWindow / 4
	// PieceCost is charged to the window for each piece, so that tiny ones are bounded too.
	PieceCost = 64
	// MaxPiece is the most data in one piece.
	MaxPiece = 16 << 10
)

// ErrOverrun means that the peer sent more than its credit allows.
var ErrOverrun = errors.New("more was sent than the credit allows")

// A Kind says what a piece does.
type Kind uint8

// The kinds of piece.
const (
	Data  Kind = iota
	End        // no more data this way
	Abort      // the connection broke, after the data before it
)

// A Piece is one step of one direction. Sequences count from 0.
type Piece struct {
	Kind     Kind
	Sequence uint64
	Data     []byte
}

func (p Piece) cost() uint64 { return uint64(len(p.Data)) + PieceCost }

// A Credit is what a receiver tells its sender. Both numbers only grow, so credits may be repeated or reordered.
type Credit struct {
	// Limit is the total cost that may have been sent, and Delivered the count of pieces that the game has.
	Limit, Delivered uint64
}

// A Budget is the memory that connections share. The zero Budget is unused.
type Budget struct{ kept, lent uint64 }

// A Sender keeps one direction's pieces until they are delivered.
type Sender struct {
	budget            *Budget
	pieces            []Piece // from delivered on
	delivered, cursor uint64
	spent, limit      uint64
	kept              uint64 // the cost of pieces
}

// NewSender returns a sender with no credit.
func NewSender(b *Budget) Sender { return Sender{budget: b} }

// Room returns how much data the next piece may hold. It is zero while earlier pieces wait for Next.
func (s *Sender) Room() int {
	unsent := s.cursor < s.added()
	if unsent || s.limit <= s.spent+PieceCost || s.kept >= maxWindow || s.kept >= FirstWindow && s.budget.kept >= spare {
		return 0
	}
	return int(min(s.limit-s.spent-PieceCost, MaxPiece))
}

func (s *Sender) added() uint64 { return s.delivered + uint64(len(s.pieces)) }

// Add queues a piece, and keeps data. An Abort needs no room.
func (s *Sender) Add(k Kind, data []byte) {
	p := Piece{k, s.added(), data}
	s.pieces = append(s.pieces, p)
	s.spent, s.kept, s.budget.kept = s.spent+p.cost(), s.kept+p.cost(), s.budget.kept+p.cost()
}

// Next returns the next piece to put on the link.
func (s *Sender) Next() (Piece, bool) {
	if s.cursor == s.added() {
		return Piece{}, false
	}
	s.cursor++
	return s.pieces[s.cursor-1-s.delivered], true
}

// Rewind makes Next start again from the first piece that is not known to be delivered.
func (s *Sender) Rewind() { s.cursor = s.delivered }

// OnCredit takes the receiver's credit.
func (s *Sender) OnCredit(c Credit) {
	s.limit = max(s.limit, c.Limit)
	for ; s.delivered < c.Delivered && len(s.pieces) > 0; s.delivered++ {
		cost := s.pieces[0].cost()
		s.kept, s.budget.kept = s.kept-cost, s.budget.kept-cost
		s.pieces[0] = Piece{}
		s.pieces = s.pieces[1:]
	}
	s.cursor = max(s.cursor, s.delivered)
}

// Drained reports whether every piece has been delivered.
func (s *Sender) Drained() bool { return len(s.pieces) == 0 }

// Close drops the pieces, and returns their memory to the budget.
func (s *Sender) Close() { s.OnCredit(Credit{Delivered: s.added()}) }

// A Receiver puts one direction's pieces in order, and gives credit as the game takes them.
type Receiver struct {
	budget            *Budget
	inbox             map[uint64]Piece
	delivered         uint64
	arrived, consumed uint64 // costs
	window, limit     uint64
}

// NewReceiver returns a receiver that allows FirstWindow.
func NewReceiver(b *Budget) Receiver {
	return Receiver{budget: b, inbox: map[uint64]Piece{}, window: FirstWindow, limit: FirstWindow}
}

// Take keeps a piece and its data, and reports whether it is new.
func (r *Receiver) Take(p Piece) (fresh bool, err error) {
	if _, held := r.inbox[p.Sequence]; held || p.Sequence < r.delivered {
		return false, nil
	}
	if r.arrived += p.cost(); r.arrived > r.limit+PieceCost { // An abort may follow the last of the credit.
		return false, ErrOverrun
	}
	r.inbox[p.Sequence] = p
	return true, nil
}

// Peek returns the piece that the game is to have next, if it has come.
func (r *Receiver) Peek() (Piece, bool) {
	p, ok := r.inbox[r.delivered]
	return p, ok
}

// Deliver notes that the game has the piece that Peek returned, and reports whether to send Credit.
func (r *Receiver) Deliver() (creditDue bool) {
	p := r.inbox[r.delivered]
	delete(r.inbox, r.delivered)
	r.delivered, r.consumed = r.delivered+1, r.consumed+p.cost()
	if p.Kind == Data && r.consumed+r.window-r.limit < creditEvery {
		return false
	}
	if r.consumed >= 2*r.window && r.window < maxWindow && r.budget.lent+r.window <= spare {
		r.budget.lent += r.window
		r.window *= 2
	}
	r.limit = r.consumed + r.window
	return true
}

// Credit returns what to tell the sender.
func (r *Receiver) Credit() Credit { return Credit{r.limit, r.delivered} }

// Close drops the pieces, and returns the window to the budget.
func (r *Receiver) Close() {
	r.budget.lent -= r.window - FirstWindow
	r.inbox, r.window = nil, FirstWindow
}
