package room

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/text"
)

// ChatLines is how many lines are kept; the oldest go first.
const ChatLines = 200

// A ChatLine is a Line as it was received.
type ChatLine struct {
	Seq    uint64
	Time   time.Time
	From   string
	Colour int
	Text   string
}

// A chat is the lines that one member has seen. A new host, or one on a new link, sends again all that it
// has, so every line has an ID by which it is recognised.
type chat struct {
	lines []ChatLine
	ids   []uint64 // reach further back than lines, and end with theirs
	seq   uint64   // of the last line
}

func (c *chat) add(now time.Time, line *Line) {
	if slices.Contains(c.ids, line.Id) {
		return
	}
	c.seq++
	c.ids = append(c.ids[max(0, len(c.ids)+1-4*ChatLines):], line.Id)
	c.lines = append(c.lines[max(0, len(c.lines)+1-ChatLines):], ChatLine{
		c.seq, now, text.Name(line.From), int(min(max(line.Colour, 0), Colours-1)), text.Chat(line.Text),
	})
}

// since returns the lines to pass on to a member who has those up to seq.
func (c *chat) since(seq uint64) (lines []*Line) {
	ids := c.ids[len(c.ids)-len(c.lines):]
	for i, line := range c.lines {
		if line.Seq > seq {
			lines = append(lines, &Line{Id: ids[i], From: line.From, Colour: int32(line.Colour), Text: line.Text})
		}
	}
	return lines
}
