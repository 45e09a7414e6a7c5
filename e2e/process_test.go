package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

func program(name string) string { return filepath.Join(programs, name) }

// A process is a program in a lab. If its test fails, the end of its output is logged.
type process struct {
	*natlab.Process
	t              *testing.T
	name           string
	stdin          *os.File
	stdout, stderr output
}

// output collects what a process writes.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (l lab) start(host *natlab.Host, name, path string, args ...string) *process {
	l.t.Helper()
	return l.startCommand(host, name, exec.Command(path, args...))
}

// startCommand is for a program that needs its own environment or folder.
func (l lab) startCommand(host *natlab.Host, name string, cmd *exec.Cmd) *process {
	l.t.Helper()
	p := &process{t: l.t, name: name}
	stdin, toStdin, err := os.Pipe()
	check(l.t, err)
	defer stdin.Close()
	p.stdin, cmd.Stdin, cmd.Stdout, cmd.Stderr = toStdin, stdin, &p.stdout, &p.stderr
	cmd.Env = append(cmd.Environ(), l.env...)
	p.Process, err = host.Start(cmd)
	check(l.t, err)
	l.t.Cleanup(func() {
		p.kill()
		_ = toStdin.Close()
		if l.t.Failed() {
			l.t.Logf("%s wrote:\n%s\n%s", name, tail(p.stdout.String()), tail(p.stderr.String()))
		}
	})
	return p
}

func tail(s string) string { return s[max(0, len(s)-4000):] }

// kill ends the process as a crash would.
func (p *process) kill() {
	_ = p.Kill() // it may have ended by itself
	<-p.Done()
}

// stop asks the process to end, and expects it to do so cleanly.
func (p *process) stop() {
	p.t.Helper()
	check(p.t, p.Signal(syscall.SIGTERM))
	p.exits(0)
}

// exits waits for the process to end with this status.
func (p *process) exits(want int) {
	p.t.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience):
		p.t.Fatalf("%s did not exit", p.name)
	}
	got := 0
	var exit *exec.ExitError
	if err := p.Wait(); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		check(p.t, err)
	}
	if got != want {
		p.t.Fatalf("%s exited with status %d, want %d", p.name, got, want)
	}
}

// paste writes a line to the process's standard input.
func (p *process) paste(line string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.stdin, line)
	check(p.t, err)
}

// until waits for done to hold, and fails if the process ends first.
func (p *process) until(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.After(patience); !done(); {
		select {
		case <-p.Done():
			if !done() {
				p.t.Fatalf("%s ended (%v) without %s", p.name, p.Wait(), what)
			}
		case <-deadline:
			p.t.Fatalf("%s: gave up waiting for %s", p.name, what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// prints waits for text on either of the process's outputs.
func (p *process) prints(text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("printing %q", text), func() bool {
		return strings.Contains(p.stdout.String(), text) || strings.Contains(p.stderr.String(), text)
	})
}
