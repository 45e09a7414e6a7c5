package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/muster/muster/server/servertest"
)

// waitTime lets every host send a heartbeat and be pinged.
const waitTime = 45 * time.Second

// A load is one run of musterd.
type load struct {
	name         string
	games, joins int
	args         []string
	trust        *tls.Config
	store        *process
	restart      bool
}

type outcome struct {
	peak float64
	p99  time.Duration
	back time.Duration
}

func (b *bench) overHTTP() error {
	small, err := b.apply(load{name: "HTTP", games: b.games / 10, joins: b.joins, restart: true})
	if err != nil {
		return err
	}
	large, err := b.apply(load{name: "HTTP", games: b.games, joins: b.joins})
	if err != nil {
		return err
	}
	fmt.Printf("%d games in at most 400 MB: %.0f MB, %s\n", b.games, large.peak, verdict(large.peak <= 400))
	fmt.Printf("p99 under 50 ms at %d joins a second: %s, %s\n", b.joins, ms(large.p99), verdict(large.p99 < 50*time.Millisecond))
	fmt.Printf("ten times the games in at most ten times the memory: %.1f×, %s\n", large.peak/small.peak, verdict(large.peak <= 10*small.peak))
	fmt.Printf("%d hosts back within 10 s of a restart: %.1f s, %s\n\n", b.games/10, small.back.Seconds(), verdict(small.back <= 10*time.Second))
	return nil
}

func (b *bench) overHTTPS() error {
	certificate, err := servertest.SelfSigned(b.ip.String())
	if err != nil {
		return err
	}
	certFile, keyFile, err := servertest.WritePEM(certificate, b.dir)
	if err != nil {
		return err
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(certificate.Leaf)
	_, err = b.apply(load{name: "HTTPS", games: b.games, joins: b.secureJoins, trust: trust, args: []string{"--tls-cert", certFile, "--tls-key", keyFile}})
	return err
}

func (b *bench) withRedis() error {
	if _, err := exec.LookPath("redis-server"); err != nil {
		fmt.Println("Redis: skipped, as redis-server is not installed")
		return nil
	}
	at, err := b.freePort()
	if err != nil {
		return err
	}
	at = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), at.Port())
	store, err := start(at, "redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(int(at.Port())), "--save", "", "--dir", b.dir)
	if err != nil {
		return err
	}
	defer store.kill()
	_, err = b.apply(load{name: "HTTP with Redis", games: b.games, joins: b.joins, store: store, args: []string{"--store", "redis://" + at.String()}})
	return err
}

// pauseCollector keeps the crowd's own memory management out of the times, since real players share no heap.
// It also touches the memory that the joins will need, which a virtual machine is slow to supply. The server's
// collector runs as usual.
func pauseCollector() (resume func()) {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(4<<30)
	spare := make([]byte, 1<<30)
	for i := 0; i < len(spare); i += os.Getpagesize() {
		spare[i] = 1
	}
	runtime.KeepAlive(spare)
	runtime.GC()
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

func ms(d time.Duration) string {
	if d == never {
		return "never"
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

// share runs f, and says how much of a core the server and any store used meanwhile.
func (l load) share(server *process, f func()) string {
	used := func() (own, store time.Duration) {
		if l.store != nil {
			store = l.store.cpu()
		}
		return server.cpu(), store
	}
	began := time.Now()
	ownBefore, storeBefore := used()
	f()
	own, store := used()
	percent := func(d time.Duration) float64 { return 100 * d.Seconds() / time.Since(began).Seconds() }
	text := fmt.Sprintf("%.0f MB, %.1f%% of a core", server.megabytes("VmRSS"), percent(own-ownBefore))
	if l.store != nil {
		text += fmt.Sprintf("; the store %.0f MB, %.1f%%", l.store.megabytes("VmRSS"), percent(store-storeBefore))
	}
	return text
}

func (b *bench) apply(l load) (o outcome, err error) {
	at, err := b.freePort()
	if err != nil {
		return o, err
	}
	args := append([]string{"--http", at.String(), "--public-ip", b.ip.String(), "--stun-port", "0", "--turn-tls-port", "0", "--home", b.dir}, l.args...)
	server, err := start(at, b.musterd, args...)
	if err != nil {
		return o, err
	}
	c := &crowd{url: "http://" + at.String(), trust: l.trust}
	defer c.close()
	defer func() { server.kill() }()
	arrivals := 1000
	if l.trust != nil {
		c.url, arrivals = "https://"+at.String(), 400
	}
	fmt.Printf("%s, %d games\n  empty    %.0f MB\n", l.name, l.games, server.megabytes("VmRSS"))
	if err := c.host(l.games, arrivals); err != nil {
		return o, err
	}
	resume := pauseCollector()
	fmt.Printf("  waiting  %s\n", l.share(server, func() { time.Sleep(waitTime) }))
	runtime.GC()
	time.Sleep(time.Second)
	var times []time.Duration
	var failed int
	use := l.share(server, func() { times, failed = c.joins(int(b.duration.Seconds()*float64(l.joins)), l.joins) })
	resume()
	o.peak, o.p99 = server.megabytes("VmHWM"), times[len(times)*99/100]
	fmt.Printf("  joining  %s; %d a second: median %s, p99 %s, %d of %d failed\n  peak     %.0f MB\n",
		use, l.joins, ms(times[len(times)/2]), ms(o.p99), failed, len(times), o.peak)

	metrics, err := c.metrics()
	games, inboxes := number(metrics, "musterd_games "), number(metrics, "musterd_inboxes ")
	heartbeats := number(metrics, `musterd_http_requests_total\{route="register",status="200"\} `) - games
	if err != nil || int(games) != l.games || inboxes < games || heartbeats < games {
		return o, fmt.Errorf("the load was not whole: %.0f games, %.0f inboxes, %.0f heartbeats (%v)", games, inboxes, heartbeats, err) //nolint:errorlint // it may be nil
	}
	if !l.restart {
		return o, nil
	}
	server.kill()
	time.Sleep(5 * time.Second) // by which time every host has slowed to its longest wait
	if err := c.await(0); err != nil {
		return o, err
	}
	began := time.Now()
	restarted, err := start(at, b.musterd, args...)
	if err != nil {
		return o, err
	}
	server, err = restarted, c.await(l.games)
	o.back = time.Since(began)
	return o, err
}
