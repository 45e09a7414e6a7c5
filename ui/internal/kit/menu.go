package kit

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"github.com/muster/muster/ui/internal/look"
)

// An Item is one line of a menu.
type Item struct {
	Label   string
	Checked bool
	Action  func()
}

// Choices returns a menu with a tick by the chosen label.
func Choices(labels []string, chosen int, choose func(int)) []Item {
	items := make([]Item, len(labels))
	for i, label := range labels {
		items[i] = Item{Label: label, Checked: i == chosen, Action: func() { choose(i) }}
	}
	return items
}

// openMenu shows the control's menu below it, or as near as fits, with the focus on the chosen or the first item.
func (c *Control) openMenu() {
	items, canvas := c.spec.Menu, c.canvas()
	corner := fyne.CurrentApp().Driver().AbsolutePositionForObject(c).AddXY(0, c.Size().Height+4)
	var s *Surface
	dismiss := func() { canvas.Overlays().Remove(s) }
	s = NewSurface(fyne.Size{}, func() Node {
		colours := look.Colours()
		list := Column()
		for _, item := range items {
			tick := Row(If(item.Checked, Icon(look.Check, 14, colours.Link))).Width(14)
			list.Add(Pressable{
				Name: item.Label, Radius: 6, Content: Row(Text(item.Label).Size(13), Space(), tick).Gap(6).Pad(10, 0).Height(30),
				OnPress: func() { dismiss(); item.Action(); c.surface.root.Update() },
			})
		}
		const gutter, margin = 18, 24 // for a scroll bar; from the window's edges
		box := Column(Scroll{Name: "menu", Content: list, Fit: true, Tallest: canvas.Size().Height - margin}).
			Width(list.measure(canvas.Size().Width).Width+gutter).Pad(4, 4).Fill(colours.Surface, 10).Border(colours.Faint)
		size := box.measure(canvas.Size().Width)
		return Layers(Object(newBackdrop(dismiss)), At(corner.AddXY(size.Width/2, size.Height/2), box))
	})
	s.OnKey = func(e *fyne.KeyEvent) {
		if e.Name == fyne.KeyEscape {
			dismiss()
		}
	}
	s.Resize(canvas.Size())
	canvas.Overlays().Add(s)
	canvas.Focus(s.Control(items[max(slices.IndexFunc(items, func(i Item) bool { return i.Checked }), 0)].Label))
}

// A backdrop hears the click that misses a menu.
type backdrop struct {
	widget.BaseWidget
	onTap func()
}

func newBackdrop(onTap func()) *backdrop {
	b := &backdrop{onTap: onTap}
	b.ExtendBaseWidget(b)
	return b
}

func (b *backdrop) Tapped(*fyne.PointEvent) { b.onTap() }

func (*backdrop) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(&fyne.Container{})
}
