package app

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/internal/wait"
)

// maxNotices is more than a window can show; past it the oldest gives way.
const maxNotices = 8

// A board is where the App's parts post what the player is to see: the view, notices and events.
// It also counts their background work, so that closing can wait for it.
type board struct {
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	events  sync.Mutex // orders calls of onEvent
	onEvent func(Event)

	mu      sync.Mutex
	view    View
	change  wait.Change
	notices int
}

func newBoard(onEvent func(Event)) *board {
	b := &board{onEvent: onEvent}
	b.ctx, b.stop = context.WithCancel(context.Background())
	return b
}

func (b *board) close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.work.Wait()
	b.events.Lock()
	defer b.events.Unlock()
	b.onEvent = nil
}

// View returns the present state, and a channel that closes at its next change.
func (b *board) View() (v View, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.view, b.change.Next()
}

// Dismiss removes a notice.
func (b *board) Dismiss(noticeID int) {
	b.update(func(v *View) {
		v.Notices = slices.DeleteFunc(slices.Clone(v.Notices), func(n Notice) bool { return n.ID == noticeID })
	})
}

// update runs change under the lock. Earlier views share the slices and pointers
// in v, so change replaces them and never writes through them.
func (b *board) update(change func(v *View)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.view)
	b.change.Notify()
}

// background runs f unless the App is closing.
func (b *board) background(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil {
		b.work.Go(f)
	}
}

func (b *board) emit(e Event) {
	b.events.Lock()
	defer b.events.Unlock()
	if b.onEvent != nil {
		b.onEvent(e)
	}
}

// problem tells the player of err, if there is one.
func (b *board) problem(err error) {
	if err != nil {
		b.notify(Notice{Text: err.Error(), Problem: true})
	}
}

func (b *board) inform(format, subject string) { b.notify(Notice{Text: fmt.Sprintf(format, subject)}) }

func (b *board) notify(n Notice) {
	b.update(func(v *View) {
		b.notices++
		n.ID = b.notices
		kept := slices.DeleteFunc(slices.Clone(v.Notices), func(old Notice) bool { return old.Text == n.Text })
		v.Notices = append(kept[max(0, len(kept)-maxNotices+1):], n)
	})
	b.emit(n)
}
