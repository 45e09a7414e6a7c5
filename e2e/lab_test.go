package e2e

import (
	"context"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

const (
	// serverURL is where lab.musterd listens.
	serverURL = "http://" + natlab.ServerIP + ":8080"
	// serverSTUN is where lab.musterd or lab.coturn answers STUN.
	serverSTUN = natlab.ServerIP + ":3478"
	// patience bounds every wait. It is there to end a hung test, not to time anything.
	patience = 90 * time.Second
)

// A lab is a natlab.Lab that fails its test on an error, and ends with it.
type lab struct {
	*natlab.Lab
	t *testing.T
	// env is added to the environment of the programs that it starts.
	env []string
	// launcher is the command that runs muster, if not the Linux build.
	launcher []string
}

func newLab(t *testing.T) lab {
	t.Helper()
	if err := natlab.Available(); err != nil {
		t.Skip(err)
	}
	l, err := natlab.New()
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return lab{Lab: l, t: t}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needs skips the test unless each program is installed.
func needs(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("%s is not installed; make test installs it", name)
		}
	}
}

func (l lab) site(name string, o natlab.SiteOptions) *natlab.Site {
	l.t.Helper()
	s, err := l.Site(name, o)
	check(l.t, err)
	return s
}

// home makes a site that is 50 ms of round trip from every other such site.
func (l lab) home(name string, kind natlab.Kind) *natlab.Site {
	l.t.Helper()
	return l.site(name, natlab.SiteOptions{Kind: kind, Faults: natlab.Faults{Delay: 12500 * time.Microsecond}})
}

func (l lab) coturn() {
	l.t.Helper()
	needs(l.t, "turnserver")
	_, err := l.Coturn()
	check(l.t, err)
}

// musterd starts the address server with both public addresses, and waits until it listens.
func (l lab) musterd(args ...string) *process {
	l.t.Helper()
	p := l.start(l.Server, "musterd", program("musterd"),
		append([]string{"--home", l.t.TempDir(), "--public-ip", natlab.ServerIP, "--public-ip", natlab.ServerIP2}, args...)...)
	l.awaitTCP(l.Server, net.JoinHostPort(natlab.ServerIP, "8080"))
	return p
}

// awaitTCP waits until something accepts connections at addr.
func (l lab) awaitTCP(from *natlab.Host, addr string) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	for {
		conn, err := from.DialTCP(ctx, addr)
		if err == nil {
			check(l.t, conn.Close())
			return
		}
		if ctx.Err() != nil {
			l.t.Fatalf("nothing listens at %s: %v", addr, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
