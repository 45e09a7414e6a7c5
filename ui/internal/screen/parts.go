package screen

import (
	"fmt"
	"image/color"
	"math"
	"time"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

const (
	gap       = 14   // between cards
	sideWidth = 300  // of the column beside a page's main card
	pageWidth = 1440 // past which rows grow too long to follow by eye
)

func card(children ...kit.Node) *kit.Box {
	c := look.Colours()
	return kit.Column(children...).Gap(10).Pad(16, 14).Fill(c.Surface, 12).Border(c.Line)
}

func heading(text string) *kit.Label { return kit.Text(text).Size(15).Bold() }

func caption(text string) *kit.Label { return kit.Text(text).Size(11.5).Bold().Muted() }

func paragraph(text string) *kit.Label { return kit.Text(text).Size(13).Muted().Wrap() }

func rule() kit.Node { return kit.Column().Height(1).Fill(look.Colours().Line, 0) }

// bar is a strip along the top or the bottom of the window.
func bar(children ...kit.Node) *kit.Box {
	return kit.Row(children...).Gap(10).Pad(16, 0).Height(56).Fill(look.Colours().Surface, 0)
}

// page centres the content under a bar, and keeps it from spreading over a very wide window.
func page(width float32, content *kit.Box) kit.Node {
	return kit.Row(kit.Column(content.Grow(1)).Width(width).Shrink()).Along(kit.Middle).Across(kit.Stretch).Pad(16, gap).Grow(1)
}

// centred shows one card in the middle of the window, scrolling if it must.
func centred(name string, width float32, content kit.Node) kit.Node {
	return kit.Pin(kit.Middle, kit.Middle, kit.Column(kit.Scroll{Name: name, Content: content, Fit: true}).Width(width).Shrink()).Pad(16, 16).Grow(1)
}

func cell(width float32, children ...kit.Node) *kit.Box {
	return kit.Row(children...).Gap(6).Width(width)
}

func labelled(label string, control kit.Node, help string) *kit.Box {
	return kit.Column(kit.Text(label).Size(12.5).Bold(), control, kit.If(help != "", kit.Note(help).Wrap())).Gap(5)
}

func tint(tone color.NRGBA) color.NRGBA { return look.Mix(look.Colours().Surface, tone, 0.11) }

func badge(icon look.Icon, text string, tone color.NRGBA) *kit.Box {
	return kit.Row(kit.If(icon != "", kit.Icon(icon, 12, tone)), kit.Text(text).Size(11.5).Bold().Colour(tone)).
		Gap(4).Pad(7, 0).Height(20).Fill(tint(tone), 6)
}

// banner is a message that stays for as long as it is true, with what can be done about it.
func banner(icon look.Icon, tone color.NRGBA, text string, actions ...kit.Node) *kit.Box {
	return bannerOf(icon, tone, kit.Text(text).Size(13).Wrap(), actions...)
}

func bannerOf(icon look.Icon, tone color.NRGBA, content kit.Node, actions ...kit.Node) *kit.Box {
	return kit.Row(kit.Icon(icon, 17, tone), kit.Column(content).Grow(1)).Add(actions...).
		Gap(10).Pad(12, 9).Fill(tint(tone), 10).Border(look.Mix(look.Colours().Surface, tone, 0.35))
}

func problem(err error) kit.Node {
	if err == nil {
		return nil
	}
	return banner(look.Warning, look.Colours().Bad, sentence(err.Error()))
}

func caution(err error) kit.Node {
	if err == nil {
		return nil
	}
	return banner(look.Warning, look.Colours().Warn, sentence(err.Error()))
}

func emblem(icon look.Icon, tone color.NRGBA, size float32) kit.Node {
	return kit.Row(kit.Icon(icon, size/2, tone)).Along(kit.Middle).Width(size).Height(size).Fill(tint(tone), size*0.28)
}

// message is a centred picture, title and explanation, for a screen or a list with nothing else to show.
func message(picture kit.Node, title, text string, more ...kit.Node) *kit.Box {
	return kit.Column(
		picture,
		kit.Text(title).Size(18).Bold().Wrap().Align(kit.Middle),
		kit.If(text != "", paragraph(text).Align(kit.Middle)),
	).Add(more...).Gap(10).Across(kit.Middle)
}

func empty(icon look.Icon, title, text string, more ...kit.Node) kit.Node {
	return centred("empty", 380, message(emblem(icon, look.Colours().Link, 56), title, text, more...))
}

// mark is a player's colour and shape.
func mark(livery int, size float32) kit.Node {
	return kit.Drawing{Name: fmt.Sprint("mark", livery), Size: fyne.NewSquareSize(size), Draw: func(c *paint.Canvas) {
		look.Player(livery).Draw(c, c.Size().Mul(0.5), size*0.42)
	}}
}

// meter shows a fraction as the length of a bar.
func meter(fraction float64, tone color.NRGBA) kit.Node {
	done := float32(min(max(fraction, 0), 1))
	return kit.Row(kit.If(done > 0.01, kit.Space().Grow(done).Fill(tone, 2)), kit.Space().Grow(1-done)).
		Across(kit.Stretch).Height(4).Fill(look.Colours().Line, 2)
}

func qualityTone(q health.Quality) color.NRGBA {
	c := look.Colours()
	return [...]color.NRGBA{health.Good: c.Good, health.Fair: c.Warn, health.Poor: c.Bad, health.Down: c.Muted}[q]
}

// signal shows a link's quality by the number of bars, as well as by their colour.
func signal(q health.Quality) kit.Node {
	return kit.Drawing{Name: fmt.Sprint("signal", q), Size: fyne.NewSize(13, 12), Draw: func(c *paint.Canvas) {
		for i := range 3 {
			tone := look.Colours().Line
			if i < int(health.Down-q) {
				tone = qualityTone(q)
			}
			x := float32(5 * i)
			c.Rect(paint.Pt(x, float32(8-4*i)), paint.Pt(x+3, 12), tone)
		}
	}}
}

// spinStep is slow for an animation, since each step repaints the whole window.
const spinStep = 125 * time.Millisecond

// spinner shows that something is going on. The window keeps updating for as long as one is shown.
func (w *Window) spinner(size float32) kit.Node {
	const dots = 8
	w.updateIn(spinStep)
	step := int(time.Now().UnixNano() / int64(spinStep) % dots)
	return kit.Drawing{Name: "spinner", Version: fmt.Sprint(step), Size: fyne.NewSquareSize(size), Draw: func(c *paint.Canvas) {
		for i := range dots {
			at := c.Size().Mul(0.5).Add(paint.Polar(2*math.Pi*float64(step+i)/dots, size*0.38))
			c.Disc(at, size*0.1, look.Fade(look.Colours().Link, float32(i+1)/dots))
		}
	}}
}

// copyButton puts text on the clipboard, and says so for a moment.
func (w *Window) copyButton(b kit.Button, text string) kit.Button {
	const confirmFor = 2 * time.Second
	if b.Name == "" {
		b.Name = b.Label
	}
	name := b.Name
	b.Icon = look.Copy
	if left := confirmFor - time.Since(w.copiedAt); w.copied == name && left > 0 {
		b.Icon, b.Label = look.Check, when(b.Label != "", tr("Copied"))
		w.updateIn(left)
	}
	if text != "" {
		b.OnPress = func() {
			w.copy(text)
			w.copied, w.copiedAt = name, time.Now()
		}
	}
	return b
}

// tab is one of a row of pages.
func tab(icon look.Icon, label string, current bool, open func(), marks ...kit.Node) kit.Node {
	c := look.Colours()
	p := kit.Pressable{Name: label, OnPress: open, Radius: 8}
	ink := c.Muted
	if current {
		ink, p.Fill, p.Border = c.Text, c.Raised, c.Line
	}
	p.Content = kit.Row(kit.Icon(icon, 15, ink), kit.Text(label).Size(13).Bold().Colour(ink)).Add(marks...).Gap(7).Pad(11, 0).Height(32)
	return p
}

// enabled returns the action, or nil to disable its control.
func enabled(condition bool, action func()) func() {
	if !condition {
		return nil
	}
	return action
}

// unreadMark counts what the player has not seen yet, if anything.
func unreadMark(n int) kit.Node {
	c := look.Colours()
	return kit.If(n > 0, kit.Row(kit.Text(trf("%d", n)).Size(10.5).Bold().Colour(c.OnAccent)).Pad(5, 0).Height(16).Fill(c.Accent, 8))
}

// tool is a button with only an icon, which stays lit while what it opens is open.
func tool(name, tip string, icon look.Icon, on bool, press func(), marks ...kit.Node) kit.Node {
	c := look.Colours()
	p, ink := kit.Pressable{Name: name, Tip: tip, OnPress: press, Radius: 8}, c.Muted
	if on {
		ink, p.Fill, p.Border = c.Text, c.Raised, c.Line
	}
	p.Content = kit.Row(kit.Icon(icon, 16, ink)).Add(marks...).Gap(4).Pad(9, 0).Height(34)
	return p
}

// disclosure opens and closes a part of a screen that most players do not need.
func disclosure(label string, open *bool) kit.Button {
	b := kit.Button{Label: label, Icon: look.Forward, Weight: kit.Quiet, Small: true, OnPress: func() { *open = !*open }}
	if *open {
		b.Icon = look.Down
	}
	return b
}

// column is a table's heading, which explains itself.
func column(title, tip string) kit.Node { return kit.Explained("column "+title, tip, caption(title)) }
