// Package app holds one player's whole state and commands. The window and the
// command line are thin views of it: they send commands, which return at once,
// and read immutable views. It knows nothing of Fyne or of terminals.
package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/transport"
)

// maxNotices is more than a window can show; past it the oldest gives way.
const maxNotices = 8

// An App is one player. Its methods are safe to call from any goroutine.
type App struct {
	options  Options
	dir      home.Dir
	slot     *home.Slot
	identity transport.Identity

	startShares []share.Game // options.Shares

	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	files  sync.Mutex // orders writes to the home folder
	events sync.Mutex // orders calls of options.OnEvent

	mu       sync.Mutex
	view     View
	changed  chan struct{}
	activity *activity
	browsing bool
	probes   int // started so far; only the latest may report
	searches int // likewise
	notices  int
}

// Open loads the player's settings and key. It uses no network until told to.
func Open(o Options) (*App, error) {
	dir, err := home.Open(o.Home)
	if err != nil {
		return nil, err
	}
	a := &App{options: o, dir: dir, changed: make(chan struct{})}
	presets, errPresets := share.LoadPresets(dir.Presets())
	for _, text := range o.Shares {
		game, err := presets.Parse(text)
		if err != nil {
			return nil, BadShareError{errors.Join(err, errPresets)}
		}
		a.startShares = append(a.startShares, game)
	}
	if !o.Onlooker {
		if err := a.takeSlot(); err != nil {
			return nil, err
		}
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	settings, errSettings := dir.LoadSettings(o.Defaults)
	recent, errRecent := dir.Recent()
	a.view.Settings, a.view.Recent, a.view.Presets = o.over(settings), recent, presets
	a.problem(errSettings)
	a.problem(errRecent)
	a.problem(errPresets)
	return a, nil
}

func (a *App) takeSlot() (err error) {
	if a.slot, err = a.dir.LockSlot(); err != nil {
		return err
	}
	if a.identity, err = a.slot.Identity(); errors.Is(err, home.ErrKeyNotSaved) {
		a.problem(err)
	} else if err != nil {
		return errors.Join(err, a.slot.Close())
	}
	a.view.Unfinished = a.unfinished().Title
	return nil
}

// Close says goodbye to any peers, and waits for everything that the App started.
func (a *App) Close() error {
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	a.work.Wait()
	if a.slot == nil {
		return nil
	}
	return a.slot.Close()
}

// View returns the present state, and a channel that closes at its next change.
func (a *App) View() (v View, changed <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.view, a.changed
}

// Dismiss removes a notice.
func (a *App) Dismiss(noticeID int) {
	a.update(func(v *View) {
		v.Notices = slices.DeleteFunc(slices.Clone(v.Notices), func(n Notice) bool { return n.ID == noticeID })
	})
}

// update runs change under the lock. Earlier views share the slices and pointers
// in v, so change replaces them and never writes through them.
func (a *App) update(change func(v *View)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.view)
	close(a.changed)
	a.changed = make(chan struct{})
}

// background runs f unless the App is closing.
func (a *App) background(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() == nil {
		a.work.Go(f)
	}
}

func (a *App) emit(e Event) {
	if a.options.OnEvent != nil {
		a.events.Lock()
		defer a.events.Unlock()
		a.options.OnEvent(e)
	}
}

// problem tells the player of err, if there is one.
func (a *App) problem(err error) {
	if err != nil {
		a.notify(Notice{Text: err.Error(), Problem: true})
	}
}

func (a *App) inform(format, subject string) { a.notify(Notice{Text: fmt.Sprintf(format, subject)}) }

func (a *App) notify(n Notice) {
	a.update(func(v *View) {
		a.notices++
		n.ID = a.notices
		kept := slices.DeleteFunc(slices.Clone(v.Notices), func(old Notice) bool { return old.Text == n.Text })
		v.Notices = append(kept[max(0, len(kept)-maxNotices+1):], n)
	})
	a.emit(n)
}
