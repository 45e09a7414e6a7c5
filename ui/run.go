//go:build cgo

package ui

import (
	"context"
	"runtime/debug"
	"time"

	"fyne.io/fyne/v2"
	fyneapp "fyne.io/fyne/v2/app"

	"github.com/muster/muster/app"
	"github.com/muster/muster/icons"
	"github.com/muster/muster/ui/internal/screen"
)

const appID = "io.github.muster.muster"

// Run shows the window until it is closed or ctx ends, and joins target at once unless that is empty.
// Calls has the target of each later start.
// It must be called on the main goroutine, and only once. The caller then closes the player, which says goodbye.
func Run(ctx context.Context, player *app.App, target string, calls <-chan string) error {
	fyneapp.SetMetadata(fyne.AppMetadata{
		ID: appID, Name: "Muster", Icon: fyne.NewStaticResource("muster.png", icons.PNG),
		Migrations: map[string]bool{"fyneDo": true},
	})
	a := fyneapp.NewWithID(appID)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := screen.New(a, screen.EngineOf(player), newDesktop(ctx, a), target)
	go w.Follow(ctx, calls)
	defer context.AfterFunc(ctx, func() { fyne.Do(a.Quit) })()
	// Reading the fonts leaves 30 MB of garbage, which an idle window would otherwise hold for minutes.
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	a.Run()
	return nil
}
