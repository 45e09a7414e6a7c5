package screen

import (
	"math"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

var speeds = []float64{0.5, 1, 2, 4, 8}

// A seekBar follows a replay, except while the player is moving it.
type seekBar struct {
	widget.Slider
	w       *Window
	movedAt time.Time
}

func newSeekBar(w *Window) *seekBar {
	b := &seekBar{Slider: widget.Slider{Max: 1, Step: 1}, w: w}
	b.ExtendBaseWidget(b)
	b.OnChanged = func(seconds float64) {
		b.movedAt = time.Now()
		w.engine.Replays.Seek(clock.Tick(seconds * float64(w.view.Match.TickHz)))
	}
	return b
}

// TypedKey keeps the keys that move the slider, and passes on the rest.
func (b *seekBar) TypedKey(e *fyne.KeyEvent) {
	if e.Name == fyne.KeyLeft || e.Name == fyne.KeyRight {
		b.Slider.TypedKey(e)
	} else {
		b.w.typedKey(e)
	}
}

func (b *seekBar) follow(first, now, end time.Duration) {
	const settle = 500 * time.Millisecond // for a seek to show in the view
	lo, value, hi := first.Truncate(time.Second).Seconds(), now.Truncate(time.Second).Seconds(), math.Ceil(end.Seconds())
	if time.Since(b.movedAt) > settle && (b.Min != lo || b.Value != value || b.Max != hi) && hi > lo {
		b.Min, b.Value, b.Max = lo, value, hi
		b.Refresh()
	}
}

func (s *matchScreen) replayBar() kit.Node {
	m, engine := s.w.view.Match, s.w.engine
	at := func(t clock.Tick) time.Duration { return ticksToTime(int(t), m.TickHz) }
	s.seek.follow(at(m.First), at(m.Tick), at(m.Length))
	toggle := kit.Button{Name: "pause", Icon: look.Pause, Weight: kit.Primary, OnPress: s.togglePause}
	switch {
	case m.Tick >= m.Length:
		toggle.Icon, toggle.OnPress = look.Renew, func() { engine.Replays.Seek(m.First); engine.Match.SetPaused(false) }
	case m.Phase == lockstep.Paused:
		toggle.Icon = look.Play
	}
	labels := make([]string, len(speeds))
	for i, speed := range speeds {
		labels[i] = trf("%g×", speed)
	}
	var outcome string
	if s.world != nil {
		outcome = s.world.Outcome()
	}
	return strip(
		toggle,
		cell(92, kit.Text(formatClock(at(m.Tick))+" / "+formatClock(at(m.Length))).Size(13)),
		kit.Column(kit.Object(s.seek)).Grow(1),
		kit.If(outcome != "", cell(180, kit.Icon(look.Trophy, 16, look.Colours().Warn), kit.Text(outcome).Size(13).Bold())),
		kit.Segments(labels, slices.Index(speeds, m.Speed), func(i int) { engine.Replays.SetSpeed(speeds[i]) }),
	)
}
