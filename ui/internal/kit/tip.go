package kit

import (
	"fyne.io/fyne/v2"

	"github.com/muster/muster/ui/internal/look"
)

// Explained shows a tip while the pointer or the focus is on n. Fyne has no tooltips.
func Explained(name, tip string, n Node) Node {
	return Pressable{Name: name, Tip: tip, Content: n, Radius: 6}
}

// offerTip follows the pointer and the focus: the tip shown is that of the control which last gained either.
func (c *Control) offerTip(gained bool) {
	switch root := c.surface.root; {
	case gained && c.spec.Tip != "":
		root.tip = c
		root.Update()
	case !gained && root.tip == c:
		root.tip = nil
		root.Update()
	}
}

// placeTip puts the tip under its control, or over it if there is no room.
func (s *Surface) placeTip() {
	const widest, clearance = 300, 4
	c := s.tip
	if c == nil || !holds(s.objects, c) {
		s.tip = nil
		return
	}
	at := c.Position()
	for p := c.surface.parent; p != nil; p = p.outer.parent {
		at = at.Add(p.Position()).Subtract(p.scroll.Offset)
	}
	colours := look.Colours()
	box := Column(Text(c.spec.Tip).Size(12.5).Wrap()).Pad(10, 7).Fill(colours.Raised, 8).Border(colours.Faint)
	size := box.measure(min(widest, s.Size().Width))
	y := at.Y + c.Size().Height + clearance
	if y+size.Height > s.Size().Height {
		y = max(at.Y-size.Height-clearance, 0)
	}
	box.place(s, fyne.NewPos(max(min(at.X, s.Size().Width-size.Width-clearance), 0), y), size)
}
