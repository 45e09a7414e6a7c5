package desktop

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestALaterStartReachesTheFirst(t *testing.T) {
	home := t.TempDir()
	if runtime.GOOS == "windows" {
		probe, err := net.Listen("unix", filepath.Join(home, "probe"))
		if err != nil {
			t.Skipf("this system has no Unix sockets, as wine has not: %v", err)
		}
		probe.Close()
	}
	if err := os.WriteFile(filepath.Join(home, socketName), nil, 0o600); err != nil { // as after a crash
		t.Fatal(err)
	}
	if Call(home, "") {
		t.Error("a call was taken with no window open")
	}
	first := Claim(home)
	if first == nil || Claim(home) != nil {
		t.Fatal("the first claim must succeed, and the second fail")
	}
	for _, link := range []string{"", "muster://invite"} {
		taken := make(chan bool)
		go func() { taken <- Call(home, link) }()
		if got := <-first.Calls(); got != link || !<-taken {
			t.Errorf("the window got %q, want %q", got, link)
		}
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if next := Claim(home); next == nil || next.Close() != nil {
		t.Error("the folder stays claimed")
	}
}
