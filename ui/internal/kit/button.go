package kit

import (
	"image/color"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/ui/internal/look"
)

// A Weight is how strongly a button asks to be pressed.
type Weight int

// The weights.
const (
	Plain Weight = iota
	Primary
	Quiet
	Danger
)

// A Button is a label, an icon or both that can be pressed, or that opens a menu.
type Button struct {
	Name    string // the default is Label; a button without one needs it
	Label   string
	Icon    look.Icon
	Weight  Weight
	Small   bool
	OnPress func() // with no Menu, nil disables it
	Menu    []Item
	Tip     string
}

func (b Button) pressable() Pressable {
	colours := look.Colours()
	p := Pressable{Name: b.Name, OnPress: b.OnPress, Menu: b.Menu, Tip: b.Tip, Radius: 8}
	if p.Name == "" {
		p.Name = b.Label
	}
	ink := colours.Text
	switch b.Weight {
	case Plain:
		p.Fill, p.Border = colours.Raised, colours.Line
	case Primary:
		p.Fill, ink = colours.Accent, colours.OnAccent
	case Quiet:
		ink = colours.Muted
	case Danger:
		p.Fill, p.Border, ink = look.Mix(colours.Surface, colours.Bad, 0.1), look.Mix(colours.Surface, colours.Bad, 0.4), colours.Bad
	}
	if b.OnPress == nil && len(b.Menu) == 0 {
		ink = colours.Faint
		if b.Weight != Quiet {
			p.Fill, p.Border = colours.Raised, color.NRGBA{}
		}
	}
	height, pad, size := float32(36), float32(14), float32(13.5)
	if b.Small {
		height, pad, size = 28, 10, 12.5
	}
	content := Row(If(b.Icon != "", Icon(b.Icon, size+2.5, ink))).Gap(7).Along(Middle).Height(height)
	if b.Label == "" {
		content.Width(height)
	} else {
		content.Pad(pad, 0).Add(Text(b.Label).Size(size).Bold().Colour(ink))
	}
	p.Content = content
	return p
}

func (b Button) measure(width float32) fyne.Size { return b.pressable().measure(width) }

func (b Button) place(s *Surface, at fyne.Position, size fyne.Size) { b.pressable().place(s, at, size) }

// Segments offers a few choices side by side. A nil choose shows the choice without offering to change it.
func Segments(labels []string, chosen int, choose func(int)) *Box {
	colours := look.Colours()
	row := Row().Pad(3, 3).Gap(2).Fill(colours.Background, 9).Border(colours.Line)
	for i, label := range labels {
		text := Text(label).Size(12.5).Bold().Muted()
		p := Pressable{Name: label, Radius: 6, Content: Row(text).Pad(11, 0).Height(26).Along(Middle)}
		if choose != nil {
			p.OnPress = func() { choose(i) }
		}
		if i == chosen {
			text.Colour(colours.Text)
			p.Fill, p.Border = colours.Raised, look.Mix(colours.Line, colours.Faint, 0.5)
		}
		row.Add(p)
	}
	return row
}

// Dropdown shows one of several choices, and the rest in a menu. A nil choose shows the choice as plain text.
func Dropdown(name string, labels []string, chosen int, choose func(int)) Node {
	colours := look.Colours()
	var current string
	if chosen >= 0 && chosen < len(labels) {
		current = labels[chosen]
	}
	content := Row(Text(current).Size(13)).Height(28).Gap(6)
	if choose == nil {
		return content
	}
	return Pressable{
		Name: name, Menu: Choices(labels, chosen, choose), Fill: colours.Raised, Border: colours.Line, Radius: 7,
		Content: content.Pad(9, 0).Add(Icon(look.Down, 13, colours.Muted)),
	}
}

// Switch is an on-off setting with a line that explains it.
func Switch(label, detail string, on bool, set func(bool)) Node {
	colours := look.Colours()
	knob := Row(If(on, Icon(look.Check, 11, colours.Accent))).Along(Middle).Width(16).Height(16).Fill(colours.OnAccent, 8)
	track := Row(knob).Width(38).Height(22).Pad(3, 0).Fill(colours.Faint, 11)
	if on {
		track.Along(End).Fill(colours.Accent, 11)
	}
	words := Column(Text(label), If(detail != "", Note(detail).Wrap())).Grow(1)
	return Pressable{Name: label, OnPress: func() { set(!on) }, Radius: 8, Content: Row(words, track).Gap(16).Pad(0, 4)}
}
