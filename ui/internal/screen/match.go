package screen

import (
	"slices"
	"time"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/field"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

const (
	// hudStep is how often the figures round the battlefield follow it.
	hudStep = 200 * time.Millisecond
	// zoomStep is one press of + or -.
	zoomStep = 1.3
)

type sidePanel int

const (
	noPanel sidePanel = iota
	healthPanel
	chatPanel
)

// The matchScreen shows a match or a replay.
type matchScreen struct {
	w      *Window
	field  *field.Field
	frames *fyne.Animation
	world  *skirmish.View // nil until the first frame
	hudAt  time.Time
	panel  sidePanel
	lesson lesson
	seek   *seekBar
}

func newMatchScreen(w *Window) *matchScreen {
	s := &matchScreen{w: w, field: field.New(), seek: newSeekBar(w)}
	s.field.OnChange = w.update
	s.field.OnOrder = func(order []byte) {
		s.lesson.ordered = s.lesson.ordered || s.field.Selected() > 0
		w.engine.Match.Order(order)
	}
	// An animation is how Fyne calls back once for each frame that it draws.
	s.frames = &fyne.Animation{Duration: time.Second, RepeatCount: fyne.AnimationRepeatForever, Tick: func(float32) { s.frame(time.Now()) }}
	return s
}

func (s *matchScreen) frame(now time.Time) {
	f, ok := s.w.engine.Match.Frame()
	if !ok {
		return
	}
	s.world = f.World
	s.field.Present(f.World, f.Alpha, now)
	if now.Sub(s.hudAt) >= hudStep {
		s.hudAt = now
		s.w.update()
	}
}

func (s *matchScreen) replaying() bool { return s.w.view.Stage == app.Replaying }

// me returns the player's side, while they have one to command.
func (s *matchScreen) me() (skirmish.Side, bool) {
	if s.world == nil || s.world.Me < 0 || s.replaying() {
		return skirmish.Side{}, false
	}
	side := s.world.Sides[s.world.Me]
	return side, !side.Defeated && !side.Surrendered
}

func (s *matchScreen) build() kit.Node {
	stage := kit.Layers(kit.Object(s.field), s.baseNames(), s.messages())
	bottom := s.commandBar()
	if s.replaying() {
		bottom = s.replayBar()
	}
	return kit.Column(s.topBar(), rule(), kit.Row(stage, s.side()).Across(kit.Stretch).Grow(1), rule(), bottom)
}

// messages lays out all that is said over the battlefield, so that none of it covers another.
func (s *matchScreen) messages() kit.Node {
	alerts := s.w.alerts().Width(360).Shrink()
	return kit.Column(
		kit.Row(kit.Column(s.waiting(), s.chatter()).Gap(6).Across(kit.Start).Shrink(), kit.Space(), alerts).Gap(8).Across(kit.Start),
		kit.Layers(s.teach(), s.status()),
	).Gap(8).Pad(12, 12)
}

func (s *matchScreen) side() kit.Node {
	c := look.Colours()
	if s.panel == noPanel || s.w.view.Room == nil {
		return nil
	}
	var content kit.Node
	if s.panel == chatPanel {
		content = s.w.room.chat.build().Grow(1).Pad(4, 0).Fill(c.Surface, 0).Border(c.Surface)
	} else {
		content = kit.Scroll{Name: "health", Content: s.w.room.connections.panel()}
	}
	return kit.Column(content).Width(sideWidth).Pad(10, 10).Fill(c.Surface, 0)
}

func (s *matchScreen) toggle(p sidePanel) {
	if s.panel == p {
		p = noPanel
	}
	s.panel = p
}

func (s *matchScreen) togglePause() {
	s.w.engine.Match.SetPaused(s.w.view.Match.Phase != lockstep.Paused)
}

func (s *matchScreen) typedKey(key fyne.KeyName) {
	switch key {
	case fyne.KeyE:
		s.field.SelectAll()
	case fyne.KeyX:
		s.field.Halt()
	case fyne.KeySpace:
		if s.replaying() {
			s.togglePause()
		}
		s.field.GoHome()
	case fyne.KeyEqual, fyne.KeyPlus:
		s.field.Zoom(zoomStep)
	case fyne.KeyMinus:
		s.field.Zoom(1 / zoomStep)
	case fyne.Key1, fyne.Key2, fyne.Key3, fyne.Key4:
		s.produce(producible[key[0]-'1'])
	case fyne.KeyP:
		s.togglePause()
	case fyne.KeyH:
		s.toggle(healthPanel)
	case fyne.KeyReturn, fyne.KeyEnter:
		if s.w.view.Room != nil {
			s.panel = chatPanel
			s.field.Release()
			s.w.focus(s.w.room.chat.entry)
		}
	case fyne.KeyF1:
		s.showControls()
	case fyne.KeyEscape:
		s.openMenu()
	default:
	}
}

func (s *matchScreen) openMenu() {
	w := s.w
	if s.replaying() {
		w.engine.Leave()
		return
	}
	s.field.Release()
	w.openDialog(tr("Match"), func() (kit.Node, []kit.Node) {
		_, playing := s.me()
		choice := func(b kit.Button, effect string) kit.Node {
			return kit.Row(kit.Column(b).Width(170), kit.Column(paragraph(effect)).Grow(1)).Gap(14)
		}
		return kit.Column(
			choice(kit.Button{Label: tr("Controls"), Icon: look.Help, OnPress: s.showControls}, tr("The mouse, the keys and how to win.")),
			kit.If(s.missesSomeone(), choice(kit.Button{Label: tr("Paste reply code"), Icon: look.Link, OnPress: w.askForReply},
				tr("Bring back a player who was cut off."))),
			kit.If(playing && w.view.Match.Savable, choice(kit.Button{Label: tr("Save and stop"), Icon: look.Export, OnPress: func() {
				w.confirm(tr("Save and stop?"), tr("The match stops for everyone. Any of you can host it again, from the lobby or your group."), tr("Save and stop"), w.engine.Saves.Stop)
			}}, tr("Go on another day."))),
			kit.If(playing, choice(kit.Button{Label: tr("Surrender"), Icon: look.Flag, Weight: kit.Danger, OnPress: func() {
				w.confirm(tr("Surrender?"), tr("You lose your army and your base. This cannot be undone."), tr("Surrender"), w.engine.Match.Surrender)
			}},
				tr("Give up, and stay to watch the rest."))),
			choice(kit.Button{Label: tr("Leave the game"), Icon: look.Leave, Weight: kit.Danger, OnPress: w.closing(w.leave)},
				tr("Leave the match and its lobby.")),
		).Gap(10), nil
	})
}

func (s *matchScreen) missesSomeone() bool {
	return s.world != nil && slices.ContainsFunc(s.world.Sides, func(side skirmish.Side) bool { return side.Away }) ||
		s.w.view.Room != nil && worstQuality(s.w.view.Room.Health) == health.Down
}
