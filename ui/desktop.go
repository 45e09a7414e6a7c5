//go:build cgo

package ui

import (
	"fyne.io/fyne/v2"
	fynedesktop "fyne.io/fyne/v2/driver/desktop"
	"fyne.io/systray"
	"github.com/go-gl/glfw/v3.3/glfw"

	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/ui/internal/screen"
)

// A realDesktop does through Fyne's own libraries what Fyne has no call for.
type realDesktop struct {
	app  fynedesktop.App
	tray bool // there was one at the start, which is the only time that Fyne can take it up
	icon fyne.Resource
}

func newDesktop(a fyne.App) *realDesktop {
	app, ok := a.(fynedesktop.App)
	return &realDesktop{app: app, tray: ok && desktop.HasTray()}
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
