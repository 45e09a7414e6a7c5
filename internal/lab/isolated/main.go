// Isolated runs a command with only loopback and a LAN that leads nowhere (eth0, 192.168.1.2/24),
// so that its broadcasts and STUN requests stay on this machine. X11 works. It needs root.
//
//	go run ./internal/lab/isolated COMMAND [ARGUMENT...]
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/muster/muster/internal/lab/natlab"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: isolated COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(exec.Command(os.Args[1], os.Args[2:]...))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "isolated:", err)
		os.Exit(1)
	}
}

func run(cmd *exec.Cmd) (err error) {
	lab, err := natlab.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Close()) }()
	hosts, err := lab.LAN("isolated", 1)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	p, err := hosts[0].Start(cmd)
	if err != nil {
		return err
	}
	for {
		select {
		case s := <-signals:
			_ = p.Signal(s) // it fails only if the command has just ended
		case <-p.Done():
			return p.Wait()
		}
	}
}
