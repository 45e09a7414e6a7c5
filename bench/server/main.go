// Server measures musterd under a bounded load on loopback: waiting games and joins, and then STUN and
// relaying beside coturn. It needs Linux. As root it runs in a network namespace of its own, whose
// documentation addresses let relays, which refuse loopback peers, be measured too.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

type bench struct {
	musterd            string
	games              int
	joins, secureJoins int
	duration           time.Duration
	// ip is where servers listen, and peerIP where a relay's peers do. It is zero outside a lab.
	ip, peerIP netip.Addr
	dir        string
}

func main() {
	b := bench{ip: netip.MustParseAddr("127.0.0.1")}
	parts := flag.String("parts", "http,https,redis,udp", "what to measure")
	inLab := flag.Bool("in-lab", false, "set by the program for itself")
	flag.StringVar(&b.musterd, "musterd", "", "the program to measure (default: build it)")
	flag.IntVar(&b.games, "games", 10_000, "waiting games")
	flag.IntVar(&b.joins, "joins", 500, "joins a second over HTTP")
	flag.IntVar(&b.secureJoins, "https-joins", 100, "joins a second over HTTPS, whose handshakes take the load's side much longer")
	flag.DurationVar(&b.duration, "duration", 10*time.Second, "of the joins, and of each server's share of a UDP load")
	flag.Parse()
	if err := b.run(strings.Split(*parts, ","), *inLab); err != nil {
		fmt.Fprintln(os.Stderr, "bench/server:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parts []string, inLab bool) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("this needs Linux, for /proc and for many loopback addresses")
	}
	if b.games < 10 || min(b.joins, b.secureJoins) < 1 || b.duration < time.Second {
		return errors.New("it takes at least 10 games, 1 join a second and 1s")
	}
	if b.dir, err = os.MkdirTemp("", "bench-server"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.musterd == "" {
		b.musterd = filepath.Join(b.dir, "musterd")
		if out, err := exec.Command("go", "build", "-C", "..", "-o", b.musterd, "./cmd/musterd").CombinedOutput(); err != nil {
			return fmt.Errorf("build musterd (run this from bench/): %w\n%s", err, out)
		}
	}
	if inLab {
		b.ip, b.peerIP = netip.MustParseAddr(natlab.ServerIP), netip.MustParseAddr(natlab.ServerIP2)
	} else if natlab.Available() == nil {
		return b.moveIntoLab()
	}
	measures := map[string]func() error{"http": b.overHTTP, "https": b.overHTTPS, "redis": b.withRedis, "udp": b.besideCoturn}
	for _, part := range parts {
		if measures[part] == nil {
			return fmt.Errorf("there is no part %q", part)
		}
		if err := measures[part](); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func (b *bench) moveIntoLab() error {
	lab, err := natlab.New()
	if err != nil {
		return err
	}
	defer lab.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, append([]string{"-in-lab", "-musterd", b.musterd}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	p, err := lab.Server.Start(cmd)
	if err != nil {
		return err
	}
	return p.Wait()
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
