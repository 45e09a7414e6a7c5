package cli

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// gated asks before each write, which the gate may delay or fail.
func gated(gate func() error) func(io.Writer) io.Writer {
	return func(w io.Writer) io.Writer {
		return writerFunc(func(p []byte) (int, error) {
			if err := gate(); err != nil {
				return 0, err
			}
			return w.Write(p)
		})
	}
}

func TestOutputThatIsNotReadHoldsNoOneUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		reading := make(chan struct{})
		paused := gated(func() error { <-reading; return nil })
		host := runThrough(t, lan.AddHost(), paused, "host", "--lan", "--json", "--id", "x", "--players", "2", "--ticks", "90")
		idle := runThrough(t, lan.AddHost(), paused, "host", "--lan")
		want := run(t, lan.AddHost(), "join", "x", "--lan", "--json").exits(0).await("result")
		idle.interrupt()
		idle.exits(0)
		close(reading)
		if got := host.exits(0).await("result"); got.text("checksum") != want.text("checksum") || string(got["forked"]) != "false" {
			t.Errorf("got %s, and the guest %s", got, want)
		}
	})
}

func TestAFullSpoolKeepsTheResultAndCountsWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stdout, stderr buffer
		reading := make(chan struct{})
		s := newSpool(jsonPrinter{gated(func() error { <-reading; return nil })(&stdout), &stderr})
		s.add(app.Link{})
		synctest.Wait()
		for range maxSpooled {
			s.add(app.Link{})
		}
		s.add(app.Ended{})
		close(reading)
		s.close(t.Context())
		if !strings.Contains(stdout.String(), `"result"`) || !strings.Contains(stderr.String(), "2048 events") {
			t.Errorf("no result, or no count in %q", &stderr)
		}
	})
}

func TestAClosedPipeSaysGoodbyeAndLostOutputIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		host := run(t, lan.AddHost(), "host", "--lan", "--id", "x")
		runThrough(t, lan.AddHost(), gated(func() error { return syscall.EPIPE }), "join", "x", "--lan").exits(0)
		time.Sleep(time.Second)
		if got := host.stdout.String(); !strings.Contains(got, "left") {
			t.Errorf("the host saw no goodbye:\n%s", got)
		}
		full := runThrough(t, lan.AddHost(), gated(func() error { return syscall.ENOSPC }), "games").exits(exitFailed)
		if got := full.stderr.String(); !strings.Contains(got, syscall.ENOSPC.Error()) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAShortMatchReportsTheNATBeforeItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		c := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{}), "host", "--json", "--stun", inet.AddSTUN(simnet.STUNOptions{}),
			"--players", "1", "--computers", "1", "--ticks", "1").exits(0)
		c.await("nat")
		lines := strings.Split(strings.TrimSpace(c.stdout.String()), "\n")
		if last := lines[len(lines)-1]; !strings.Contains(last, `"result"`) {
			t.Errorf("the last line is %s", last)
		}
	})
}

func TestAChosenPortThatIsBusyGetsAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		computer := simnet.New(1).AddLAN(simnet.LANOptions{}).AddHost()
		first := run(t, computer, "host", "--lan", "--json", "--port", "5000")
		first.await("hosting")
		second := run(t, computer, "host", "--lan", "--json", "--port", "5000")
		got, port := second.await("warning").text("message"), string(second.await("hosting")["port"])
		if !strings.Contains(got, "5000") || !strings.Contains(got, port) || first.stderr.String() != "" {
			t.Errorf("the second was told %q, and the first %q", got, &first.stderr)
		}
	})
}

func TestAJoinMeasuresItsNATWithTheServerThatTheTargetNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		server := servertest.Start(t, inet.AddServer().Network()).URL
		host := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{}), "host", "--json", "--server", server)
		guest := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{}), "join", host.await("hosting").text("invite"), "--json")
		if nat := guest.await("nat"); nat.text("external") == "" {
			t.Errorf("got %s", nat)
		}
	})
}

func TestTheDoctorNamesADeadServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		live := servertest.Start(t, inet.AddServer().Network()).URL
		for server, want := range map[string]string{live: "  Address server: reachable", "192.0.2.99": "! Address server: not reachable"} {
			got := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{}), "doctor", "--server", server).exits(0).stdout.String()
			if !strings.Contains(got, want) {
				t.Errorf("got %s, want %q", got, want)
			}
		}
	})
}
