package cli

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/muster/muster/app"
)

func TestASecondStartGoesToTheOpenWindowUnlessItHasFlags(t *testing.T) {
	dir, shown := t.TempDir(), make(chan string, 1)
	if !canClaim(dir) {
		t.Skip("this system has no Unix sockets, as wine has not")
	}
	ctx, quit := context.WithCancel(t.Context())
	start := func(window func(calls <-chan string), args ...string) int {
		return Run(ctx, append([]string{"--home", dir}, args...), Env{
			Stdout: io.Discard, Stderr: io.Discard,
			Window: func(_ context.Context, _ *app.App, _ string, calls <-chan string) error { window(calls); return nil },
		})
	}
	first := make(chan int)
	go func() {
		first <- start(func(calls <-chan string) {
			for link := "the first window"; ctx.Err() == nil; {
				shown <- link
				select {
				case link = <-calls:
				case <-ctx.Done():
				}
			}
		})
	}()
	<-shown
	for args, want := range map[string]string{"muster://game": "muster://game", "--new-window": "another", "--name=Bob": "another"} {
		if status := start(func(<-chan string) { shown <- "another" }, args); status != 0 {
			t.Fatalf("%s: exit status %d", args, status)
		}
		if got := <-shown; got != want {
			t.Errorf("%s showed %q, want %q", args, got, want)
		}
	}
	quit()
	<-first
}

// canClaim asks only on Windows: elsewhere a failure to claim is a fault.
func canClaim(dir string) bool {
	if runtime.GOOS != "windows" {
		return true
	}
	probe, err := net.Listen("unix", filepath.Join(dir, "probe"))
	return err == nil && probe.Close() == nil
}
