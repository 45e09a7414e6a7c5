//go:build unix

package share

import (
	"os/exec"
	"syscall"
)

// detach keeps a Ctrl-C meant for Muster from ending the game before it has saved.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
