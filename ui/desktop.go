//go:build cgo

package ui

import (
	"context"
	"time"

	"fyne.io/fyne/v2"
	fynedesktop "fyne.io/fyne/v2/driver/desktop"
	"fyne.io/systray"
	"github.com/go-gl/glfw/v3.3/glfw"

	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/ui/internal/screen"
)

// A realDesktop does through Fyne's own libraries what Fyne has no call for.
type realDesktop struct {
	app  fynedesktop.App
	tray bool // there was one at the start, which is the only time that Fyne can take it up
	icon fyne.Resource

	ctx  context.Context
	wake context.CancelFunc // nil unless dozing
}

func newDesktop(ctx context.Context, a fyne.App) *realDesktop {
	app, ok := a.(fynedesktop.App)
	return &realDesktop{ctx: ctx, app: app, tray: ok && desktop.HasTray()}
}

func (d *realDesktop) HasTray() bool { return d.tray && desktop.HasTray() }

func (d *realDesktop) SetTray(t screen.Tray) {
	if !d.tray {
		return
	}
	if d.icon == nil {
		systray.SetOnTapped(func() { fyne.Do(t.Open) })
	}
	d.app.SetSystemTrayMenu(t.Menu)
	if d.icon != nil { // before that the tray is not up, and takes the app's icon when it is
		systray.SetTooltip(t.Status)
		if t.Icon != d.icon {
			d.app.SetSystemTrayIcon(t.Icon)
		}
	}
	d.icon = t.Icon
}

func (*realDesktop) ShowOnTop(w fyne.Window) {
	glfw.WindowHint(glfw.Floating, glfw.True)
	defer glfw.WindowHint(glfw.Floating, glfw.False)
	w.Show()
}

// Doze holds Fyne's loop up, which would otherwise look for input sixty times a second with nothing on show.
// That alone takes more than a hundredth of a core.
func (d *realDesktop) Doze(on bool) {
	const nap = 250 * time.Millisecond // the longest that a click on the tray then waits
	switch {
	case on && d.wake == nil:
		var ctx context.Context
		ctx, d.wake = context.WithCancel(d.ctx)
		go func() {
			for ctx.Err() == nil {
				fyne.DoAndWait(func() { wait.Sleep(ctx, nap) })
			}
		}()
	case !on && d.wake != nil:
		d.wake()
		d.wake = nil
	}
}
