package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/transport/simnet"
)

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A command is a run of the program on a simulated host, in a synctest bubble.
type command struct {
	t              *testing.T
	stdin          io.Writer
	stdout, stderr buffer
	interrupt      context.CancelFunc
	done           chan struct{}
	status         int
}

func run(t *testing.T, host *simnet.Host, args ...string) *command {
	return runThrough(t, host, func(w io.Writer) io.Writer { return w }, args...)
}

// runThrough puts something between the command and its standard output.
func runThrough(t *testing.T, host *simnet.Host, through func(io.Writer) io.Writer, args ...string) *command {
	ctx, cancel := context.WithCancel(t.Context())
	stdin, toStdin := io.Pipe()
	c := &command{t: t, stdin: toStdin, interrupt: cancel, done: make(chan struct{})}
	args = append([]string{"--home", t.TempDir()}, args...)
	go func() {
		defer close(c.done)
		defer toStdin.Close()
		c.status = Run(ctx, args, Env{Stdin: stdin, Stdout: through(&c.stdout), Stderr: &c.stderr, Network: host.Network()})
	}()
	t.Cleanup(func() { <-c.done })
	return c
}

func (c *command) exits(want int) *command {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(5 * time.Minute):
		c.t.Fatalf("still running:\n%s%s", &c.stdout, &c.stderr)
	}
	if c.status != want {
		c.t.Fatalf("exit status %d, want %d:\n%s%s", c.status, want, &c.stdout, &c.stderr)
	}
	return c
}

// fields are an event's, as they were printed.
type fields map[string]json.RawMessage

func (f fields) text(name string) (s string) {
	_ = json.Unmarshal(f[name], &s) // anything else reads as empty
	return s
}

// await returns the first event of this kind, which must have the named fields.
func (c *command) await(kind string, names ...string) fields {
	c.t.Helper()
	for range 1200 {
		for line := range strings.Lines(c.stdout.String()) {
			var f fields
			if err := json.Unmarshal([]byte(line), &f); err != nil {
				c.t.Fatalf("%q: %v", line, err)
			}
			if f.text("event") != kind {
				continue
			}
			if i := slices.IndexFunc(names, func(name string) bool { return f[name] == nil }); i >= 0 {
				c.t.Errorf("%s has no %s", line, names[i])
			}
			return f
		}
		time.Sleep(100 * time.Millisecond)
	}
	c.t.Fatalf("no %s event in:\n%s%s", kind, &c.stdout, &c.stderr)
	return nil
}

func TestAMatchPrintsTheEventsThatScriptsRelyOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		stun := inet.AddSTUN(simnet.STUNOptions{})
		lan := inet.AddSite(simnet.SiteOptions{Kind: simnet.FullCone})
		host := run(t, lan.AddHost(), "host", "--json", "--stun", stun, "--id", "Brave Otter", "--players", "3", "--ticks", "150")
		invite := host.await("hosting", "id", "invite", "port").text("invite")
		run(t, lan.AddHost(), "list", "--json").exits(0).await("game", "id", "title", "players", "max_players", "rtt_ms", "sources")
		near := run(t, lan.AddHost(), "join", "brave", "otter", "--json", "--lan")
		far := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{Delay: 20 * time.Millisecond}), "join", invite, "--json", "--stun", stun)

		far.await("joined", "seat")
		if nat := far.await("nat", "external"); nat.text("type") != "port-restricted" {
			t.Errorf("got %s", nat)
		}
		want := host.exits(0).await("result")
		for _, c := range []*command{host, near, far} {
			c.await("peer", "name", "path", "rtt_ms", "jitter_ms", "loss")
			c.await("started", "mode", "players")
			got := c.exits(0).await("result", "stalled_ms", "replay")
			if got.text("checksum") != want.text("checksum") || string(got["ticks"]) != "150" || string(got["forked"]) != "false" {
				t.Errorf("got %s, and the host %s", got, want)
			}
		}
	})
}

func TestWrongUsageExitsWith2AndNamesTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := simnet.New(1).AddLAN(simnet.LANOptions{}).AddHost()
		for args, want := range map[string]string{
			"hots":                                   `did you mean "host"`,
			"brave-otter":                            "muster join",
			"join":                                   "say what to join",
			"join x --timeout 0":                     "--timeout",
			"host --mode chess":                      "rollback",
			"serve --mode rollback":                  "dedicated",
			"host --players 9":                       "--seats",
			"host --players 4 --computers 5":         "takes 8",
			"host --seats 33":                        "32",
			"host --ticks -1":                        "-1 ticks",
			"host --tick-hz 1000":                    "240",
			"host --tick-hz 0":                       "--tick-hz",
			"host --port 70000":                      "--port",
			"host --stun a:b":                        "--stun",
			"host --turn nonsense":                   "--turn",
			"host --name " + strings.Repeat("x", 33): "32",
			"host --id " + strings.Repeat("x", 65):   "64",
			"doctor --bind here":                     "--bind",
			"list --\x1b[2J":                         "unknown flag",
			"host --share tcp:0":                     "--share",
			"host --simulate loss=lots":              "--simulate",
			"replay":                                 "1 arg",
		} {
			got := run(t, host, strings.Fields(args)...).exits(exitUsage).stderr.String()
			if !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
				t.Errorf("%s: got %q, want %q", args, got, want)
			}
		}
	})
}

func TestAFailureExitsWith1AndIsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := run(t, simnet.New(1).AddLAN(simnet.LANOptions{}).AddHost(), "join", "no-such-game", "--json").exits(exitFailed)
		if message := c.await("error").text("message"); !strings.Contains(message, "no-such-game") || !strings.Contains(c.stderr.String(), message) {
			t.Errorf("the event says %q, and standard error %q", message, &c.stderr)
		}
	})
}

func TestAnInterruptedHostSaysGoodbyeAndPeoplesTextStaysText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		host := run(t, lan.AddHost(), "host", "--lan", "--id", "x", "--name", "\x1b[31mAda\u202e", "--title", "100%s\x07")
		time.Sleep(time.Second)
		list := run(t, lan.AddHost(), "list").exits(0)
		guest := run(t, lan.AddHost(), "join", "x", "--lan")
		time.Sleep(5 * time.Second)
		host.interrupt()
		host.exits(0)
		time.Sleep(time.Second) // far less than it takes to notice a silent peer
		if got := guest.stdout.String(); !strings.Contains(got, "left") {
			t.Errorf("the guest saw no goodbye:\n%s", got)
		}
		for _, c := range []*command{host, list, guest} {
			if got := c.stdout.String(); strings.ContainsAny(got, "\x1b\x07\u202e") || !strings.Contains(got, "100%s") {
				t.Errorf("printed %q", got)
			}
		}
	})
}

func TestTheWindowGetsTheFlagsAndTheDefaultsBesideTheProgram(t *testing.T) {
	programDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(programDir, "settings.ini"), []byte("name = Guest\ntheme = dark\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var got string
	window := func(_ context.Context, player *app.App, target string, _ <-chan string) error {
		v, _ := player.View()
		got = v.Settings.Name + " " + v.Settings.Theme + " " + target
		return nil
	}
	env := Env{Stdout: io.Discard, Stderr: io.Discard, ProgramDir: programDir, Window: window}
	if status := Run(t.Context(), []string{"--home", t.TempDir(), "--name", "Ada", "--", "muster://cut"}, env); status != 0 || got != "Ada dark muster://cut" {
		t.Errorf("exit status %d, and the window got %q", status, got)
	}
}

func TestASuccessorStartsTheMatchThatTheHostAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		host := run(t, lan.AddHost(), "host", "--lan", "--id", "x", "--players", "3", "--ticks", "30")
		join := func() *command { return run(t, lan.AddHost(), "join", "x", "--lan", "--json") }
		heir := join()
		heir.await("joined")
		host.interrupt()
		heir.await("hosting")
		for _, c := range []*command{join(), join(), heir} {
			c.exits(0).await("result")
		}
	})
}

func TestAServerStartsNoMatchWithAPlayerWhoIsLeaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		server := run(t, lan.AddHost(), "serve", "--lan", "--json", "--id", "x", "--players", "1", "--ticks", "30", "--mode", "lockstep")
		const matches = 10
		for range matches {
			run(t, lan.AddHost(), "join", "x", "--lan").exits(0)
		}
		server.interrupt()
		if got := strings.Count(server.exits(0).stdout.String(), `"started"`); got != matches || server.stderr.String() != "" {
			t.Errorf("%d matches, and %q", got, &server.stderr)
		}
	})
}

func TestANamelessServerIsNotListedAsAPlayer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		run(t, lan.AddHost(), "serve", "--lan", "--json").await("hosting")
		if game := run(t, lan.AddHost(), "list", "--json").exits(0).await("game"); game.text("host") != "Server" {
			t.Errorf("listed %s", game)
		}
	})
}
