//go:build !windows

package desktop

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// UseTerminal makes two things plain errors that would otherwise stop the process with no
// goodbye: reading the terminal from a background job, and writing to a closed pipe.
func UseTerminal() { signal.Ignore(syscall.SIGTTIN, syscall.SIGPIPE) }

// Prepare checks that a window can open. Links are registered by the package's
// desktop entry, or on macOS its Info.plist.
func Prepare() error {
	if runtime.GOOS != "darwin" && os.Getenv("DISPLAY") == "" {
		return errors.New("there is no display for the window (DISPLAY is not set); start Muster from a desktop, or use a command: see muster --help")
	}
	return nil
}
