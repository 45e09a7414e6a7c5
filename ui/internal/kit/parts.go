package kit

import (
	"fyne.io/fyne/v2/canvas"
)

// parts are the canvas objects that a surface keeps from one update to the next.
type parts struct {
	rects      pool[rectStyle, *canvas.Rectangle]
	texts      pool[textRun, *canvas.Text]
	drawings   pool[string, *picture]
	controls   pool[string, *Control]
	panes      pool[string, *pane]
	selections pool[string, *Selection]

	// repaint is never shown. Refreshing it asks for a new frame without discarding any texture.
	repaint canvas.Rectangle
}

func (p *parts) sweep() {
	p.rects.sweep()
	p.texts.sweep()
	p.drawings.sweep()
	p.controls.sweep()
	p.panes.sweep()
	p.selections.sweep()
}

// A pool hands the nth request for a key the object that the nth request got in the last update.
type pool[K comparable, V any] struct {
	slots map[K]*slot[V]
}

type slot[V any] struct {
	values []V
	used   int
}

func (p *pool[K, V]) get(key K, create func() V) V {
	s := p.slots[key]
	if s == nil {
		if p.slots == nil {
			p.slots = map[K]*slot[V]{}
		}
		s = &slot[V]{}
		p.slots[key] = s
	}
	if s.used == len(s.values) {
		s.values = append(s.values, create())
	}
	s.used++
	return s.values[s.used-1]
}

// sweep ends an update, and forgets what it did not ask for.
func (p *pool[K, V]) sweep() {
	for key, s := range p.slots {
		if s.used == 0 {
			delete(p.slots, key)
		}
		s.values, s.used = s.values[:s.used], 0
	}
}
