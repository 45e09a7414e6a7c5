//go:build !windows

package desktop

import (
	"errors"
	"os"
	"os/exec"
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

// Alert shows a failure in a dialog, if macOS started the program, which then has nowhere to print it.
func Alert(text string) {
	if runtime.GOOS == "darwin" && os.Getppid() == 1 {
		const script = `display alert "Muster cannot start" message (item 1 of argv) as critical`
		_ = exec.Command("/usr/bin/osascript", "-e", "on run argv", "-e", script, "-e", "end run", "--", text).Run() // there is no one else to tell
	}
}
