package screen

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"sync"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/icons"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

// A Desktop is what the window needs of the system beyond Fyne.
type Desktop interface {
	// HasTray reports whether a hidden window could be brought back from the tray.
	HasTray() bool
	SetTray(Tray)
	// ShowOnTop shows a new window above all others.
	ShowOnTop(fyne.Window)
	// Doze says that nothing is on show, so that input may wait a moment.
	Doze(bool)
}

// A Tray is what the icon in the tray shows and does.
type Tray struct {
	Status string
	Icon   fyne.Resource
	Menu   *fyne.Menu
	Open   func()
}

// presence is where the window stands on the desktop: in front, behind others, or only in the tray.
type presence struct {
	w              *Window
	desktop        Desktop
	behind, hidden bool
	unread         int // pieces of news since the window was last in front
	shown          trayState
}

type trayState struct {
	status         string
	unread         int
	muted, inLobby bool
}

func (p *presence) away() bool { return p.behind || p.hidden }

// setBehind follows the keyboard's focus.
func (p *presence) setBehind(behind bool) {
	if p.behind = behind; p.w.match != nil {
		p.w.match.field.Release()
	}
	if !p.away() {
		p.unread = 0
		p.showState()
		p.w.readClipboard()
		p.w.update()
	}
}

// close is the window's close button. In a lobby it only hides the window, if there is a tray to bring it back.
func (p *presence) close() {
	w := p.w
	switch {
	case w.view.Room == nil:
		w.Close()
	case !p.desktop.HasTray():
		w.confirm(tr("Quit Muster?"), lines(append(consequences(w.view), tr("You leave the lobby. To stay in it, minimise the window instead."))), tr("Quit"), w.Close)
	case w.view.Preferences.TrayExplained:
		p.hide()
	default:
		w.openDialog(tr("Muster stays in the tray"), func() (kit.Node, []kit.Node) {
			hide := func() { w.prefer(func(p *home.Preferences) { p.TrayExplained = true }); p.hide() }
			return paragraph(tr("While you are in a lobby, closing the window only hides it, so that shared games and chat go on. Its icon in the tray opens it again, or quits.")),
				[]kit.Node{kit.Button{Label: tr("Quit instead"), OnPress: w.closing(p.quit)}, kit.Button{Label: tr("Hide"), Weight: kit.Primary, OnPress: w.closing(hide)}}
		})
	}
}

func (p *presence) quit() {
	if lost := consequences(p.w.view); len(lost) > 0 {
		p.open()
		p.w.confirm(tr("Quit Muster?"), lines(lost), tr("Quit"), p.w.Close)
	} else {
		p.desktop.Doze(false)
		p.w.Close()
	}
}

func (p *presence) hide() {
	p.hidden = true
	p.pace()
	p.w.Hide()
}

func (p *presence) open() {
	p.hidden = false
	p.pace()
	p.setBehind(false)
	p.w.Show()
	p.w.RequestFocus()
}

// pace does no more work than what is on show needs.
func (p *presence) pace() {
	p.desktop.Doze(p.hidden && p.w.glance.window == nil)
	if m := p.w.match; m != nil {
		if m.frames.Stop(); !p.hidden {
			m.frames.Start()
		}
	}
}

// showState keeps the tray and the window's title up to date.
func (p *presence) showState() {
	w := p.w
	state := trayState{lobbyStatus(w.view), p.unread, w.view.Preferences.Muted, w.view.Room != nil}
	if state == p.shown {
		return
	}
	p.shown = state
	tray := Tray{Status: state.status, Icon: plainIcon, Open: p.open}
	if state.unread > 0 {
		tray.Status, tray.Icon = dotted(state.status, trf("%d new", state.unread)), markedIcon()
	}
	w.SetTitle(when(state.unread > 0, trf("(%d) ", state.unread)) + "Muster")
	tray.Menu = fyne.NewMenu("Muster",
		&fyne.MenuItem{Label: tray.Status, Disabled: true},
		fyne.NewMenuItemSeparator(),
		fyne.NewMenuItem(tr("Open Muster"), p.open),
		&fyne.MenuItem{Label: tr("Links on top"), Disabled: !state.inLobby, Action: w.glance.toggle},
		&fyne.MenuItem{Label: tr("Mute notifications"), Checked: state.muted, Action: func() {
			w.prefer(func(p *home.Preferences) { p.Muted = !p.Muted })
		}},
		fyne.NewMenuItemSeparator(),
		&fyne.MenuItem{Label: tr("Quit"), IsQuit: true, Action: p.quit},
	)
	p.desktop.SetTray(tray)
}

func lobbyStatus(v app.View) string {
	switch {
	case v.Stage == app.Connecting:
		return tr("Connecting")
	case v.Room == nil:
		return tr("Not in a lobby")
	}
	var shared string
	if n := len(v.Room.Shares); n > 0 {
		shared = trn("%d shared game", "%d shared games", n)
	}
	return dotted(lobbyName(v.Room), trn("%d player", "%d players", len(v.Room.Members)), shared,
		when(v.Stage == app.Playing, tr("In a match")), when(v.Room.Reconnecting || v.Room.CutOff, tr("Reconnecting")))
}

var plainIcon fyne.Resource = fyne.NewStaticResource("muster.png", icons.PNG)

// markedIcon has a dot in its corner.
var markedIcon = sync.OnceValue(func() fyne.Resource {
	plain, err := png.Decode(bytes.NewReader(icons.PNG))
	if err != nil {
		return plainIcon
	}
	size := plain.Bounds().Size()
	c := paint.New(size.X, size.Y, float32(size.X))
	draw.Draw(c.Image, c.Image.Rect, plain, image.Point{}, draw.Src)
	c.Disc(paint.Pt(0.74, 0.26), 0.26, look.RGB(0xffffff))
	c.Disc(paint.Pt(0.74, 0.26), 0.21, look.RGB(0xe5342c))
	var marked bytes.Buffer
	_ = png.Encode(&marked, c.Image) // a buffer takes every write
	return fyne.NewStaticResource("muster-unread.png", marked.Bytes())
})
