// Package screen holds the window's screens. Each is a function from the latest app.View to a tree of kit nodes,
// with a small struct for what only the window knows, such as the open tab or a half-typed line.
// Everything runs on Fyne's goroutine, except Window.Follow.
package screen

import (
	"context"
	"sync"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

var (
	minSize     = fyne.NewSize(900, 600)
	openingSize = fyne.NewSize(1080, 700)
)

// A Window shows one player's view, and sends what they do to the engine.
type Window struct {
	fyne.Window
	app    fyne.App
	engine Engine
	view   app.View

	surface *kit.Surface
	dialog  *dialog
	wake    chan time.Duration // asks Follow for an update after a while
	wakeAt  time.Time

	presence presence
	herald   herald
	glance   glance

	target        string // to join once the player is past the welcome screen
	copied        string // the button that last copied something
	copiedAt      time.Time
	seenClipboard string
	noticesSeen   map[int]sighting

	welcome welcomeScreen
	home    homeScreen
	attempt attemptScreen
	room    roomScreen
	match   *matchScreen // nil outside a match or replay
}

// New opens the window. It joins target, unless that is empty, as soon as the player has a name.
func New(app fyne.App, engine Engine, system Desktop, target string) *Window {
	w := &Window{app: app, engine: engine, target: target, wake: make(chan time.Duration, 1), noticesSeen: map[int]sighting{}}
	w.presence, w.herald, w.glance = presence{w: w, desktop: system}, herald{w: w}, glance{w: w}
	w.view, _ = engine.View()
	w.applyTheme()
	w.Window = app.NewWindow("Muster")
	w.SetMaster()
	w.SetPadded(false)
	w.Resize(openingSize)

	// Loading the fonts takes as long as setting up OpenGL, and neither needs the other while the window is empty.
	var loading sync.WaitGroup
	loading.Go(func() {
		loadTranslations()
		kit.LoadFonts()
	})
	w.Show()
	loading.Wait()

	w.welcome, w.home, w.attempt, w.room = newWelcomeScreen(w), newHomeScreen(w), newAttemptScreen(w), newRoomScreen(w)
	w.surface = kit.NewSurface(minSize, w.build)
	w.surface.OnKey = w.typedKey
	w.SetContent(w.surface)
	w.Canvas().SetOnTypedKey(w.typedKey)
	if c, ok := w.Canvas().(desktop.Canvas); ok {
		c.SetOnKeyDown(func(e *fyne.KeyEvent) { w.heldKey(e.Name, true) })
		c.SetOnKeyUp(func(e *fyne.KeyEvent) { w.heldKey(e.Name, false) })
	}
	app.Lifecycle().SetOnEnteredForeground(func() { w.presence.setBehind(false) })
	app.Lifecycle().SetOnExitedForeground(func() { w.presence.setBehind(true) })
	w.SetCloseIntercept(w.presence.close)
	w.presence.showState()

	w.enterStage()
	if w.greeting() {
		w.focus(w.welcome.name)
	} else {
		w.begin()
	}
	return w
}

// greeting reports whether the welcome screen is still to be passed.
func (w *Window) greeting() bool {
	return w.view.Settings.Name == "" || w.view.Preferences.NoteSeen < noteEdition && w.view.Stage == app.Home
}

// prefer changes what the window remembers.
func (w *Window) prefer(change func(*home.Preferences)) {
	was := w.view.Preferences
	if change(&w.view.Preferences); w.view.Preferences != was {
		w.engine.Profile.SetPreferences(w.view.Preferences)
	}
}

// begin is the first use of the network, and comes only after the welcome screen has said what is sent to whom.
func (w *Window) begin() {
	w.engine.Browse()
	if w.target != "" {
		w.engine.Join(app.JoinOptions{Target: w.target})
	}
}

// Follow keeps the window in step with the engine, and takes the calls of later starts, until ctx ends.
// It runs on a goroutine of its own.
func (w *Window) Follow(ctx context.Context, calls <-chan string) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	_, changed := w.engine.View()
	for {
		select {
		case <-ctx.Done():
			return
		case d := <-w.wake:
			timer.Reset(d)
			continue
		case target := <-calls:
			fyne.Do(func() { w.called(target) })
		case <-changed:
		case <-timer.C:
		}
		_, changed = w.engine.View()
		fyne.DoAndWait(w.sync) // waiting keeps updates from piling up behind a blocked window
	}
}

// updateIn asks for an update within d, for something on show that changes with time alone.
func (w *Window) updateIn(d time.Duration) {
	at := time.Now().Add(d)
	if w.wakeAt.After(time.Now()) && w.wakeAt.Before(at) {
		return
	}
	w.wakeAt = at
	select {
	case <-w.wake:
	default:
	}
	w.wake <- d
}

// sync shows the engine's latest view.
func (w *Window) sync() {
	old := w.view
	w.view, _ = w.engine.View()
	if w.view.Settings.Theme != old.Settings.Theme {
		w.applyTheme()
	}
	if old.Room != nil && w.view.Room == nil {
		w.room = newRoomScreen(w)
	}
	if w.view.Stage != old.Stage {
		w.closeDialog()
		if w.view.Stage == app.Playing || w.Canvas().Focused() != w.room.chat.entry { // a line may be half typed
			w.Canvas().Unfocus()
		}
		w.home.offer = ""
		w.enterStage()
	}
	if w.view.Stage == app.Finished && old.Stage != app.Finished {
		w.room.noteResult()
	}
	w.herald.announce(old)
	w.presence.showState()
	w.expireNotices()
	w.glance.update()
	w.update()
	switch {
	case w.view.Stage == app.Failed && old.Stage != app.Failed:
		w.attempt.failed()
	case w.view.Stage == app.Home && w.home.hosting.reopen:
		w.home.hosting.open()
	}
}

func (w *Window) enterStage() {
	if w.match != nil {
		w.match.frames.Stop()
		w.match = nil
	}
	if w.view.Stage == app.Playing || w.view.Stage == app.Replaying {
		w.match = newMatchScreen(w)
		w.presence.pace()
	}
}

func (w *Window) update() {
	if w.presence.hidden {
		return
	}
	w.surface.Update()
	if w.dialog != nil {
		w.dialog.surface.Update()
	}
}

func (w *Window) build() kit.Node {
	switch {
	case w.greeting():
		return w.overAlerts(w.welcome.build())
	case w.view.Stage == app.Connecting || w.view.Stage == app.Failed:
		return w.overAlerts(w.attempt.build())
	case w.match != nil && w.view.Match != nil:
		return w.match.build()
	case w.view.Room != nil:
		return w.room.build()
	default:
		return w.overAlerts(w.home.build())
	}
}

func (w *Window) applyTheme() {
	fixed := map[string]*look.Palette{"light": &look.Light, "dark": &look.Dark}
	if t := (look.Theme{Fixed: fixed[w.view.Settings.Theme]}); w.app.Settings().Theme() != t {
		w.app.Settings().SetTheme(t) // Fyne then loads every font again
	}
}

// focus gives a field the keyboard, once it is on show.
func (w *Window) focus(e *kit.Entry) {
	w.update()
	w.Canvas().Focus(e)
}

func (w *Window) heldKey(key fyne.KeyName, down bool) {
	if w.match != nil && w.dialog == nil {
		w.match.field.Hold(key, down)
	}
}

// typedKey handles the keys that no field or control has used.
func (w *Window) typedKey(e *fyne.KeyEvent) {
	const pageStep = 0.8
	top := w.surface
	if w.dialog != nil {
		top = w.dialog.surface
	}
	switch {
	case e.Name == fyne.KeyPageDown:
		top.Page(pageStep)
	case e.Name == fyne.KeyPageUp:
		top.Page(-pageStep)
	case e.Name == fyne.KeyF11:
		w.SetFullScreen(!w.FullScreen())
	case w.dialog != nil:
		if e.Name == fyne.KeyEscape {
			w.closeDialog()
		}
	case e.Name == fyne.KeyEscape && (w.view.Stage == app.Connecting || w.view.Stage == app.Failed):
		w.engine.Leave()
	case e.Name == fyne.KeyEscape && w.Canvas().Focused() != nil:
		w.Canvas().Unfocus()
	case w.match != nil:
		w.match.typedKey(e.Name)
	case w.view.Room != nil && e.Name == fyne.KeyReturn:
		w.room.chat.open = w.room.chat.open || w.room.page == healthPage
		w.focus(w.room.chat.entry)
	}
	w.update()
}
