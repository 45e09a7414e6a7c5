package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

const (
	// limit is how long a guest has to join, as in bench/connect.
	limit = 10 * time.Second
	// patience ends a run that hangs.
	patience = time.Minute
)

var errNotJoined = errors.New("the guest did not join")

// A world is a lab with STUN, a tracker, and a home at each site.
type world struct {
	lab     *natlab.Lab
	sites   []*natlab.Site
	homes   string
	tracked []string // the flags that name the tracker
}

func newWorld(delay time.Duration, kinds ...natlab.Kind) (w *world, err error) {
	lab, err := natlab.New()
	if err != nil {
		return nil, err
	}
	w = &world{lab: lab}
	_, errSTUN := lab.Coturn()
	url, _, errTracker := lab.Tracker("..", 8000)
	w.tracked = []string{"--tracker", url}
	w.homes, err = os.MkdirTemp("", "muster-meet")
	errs := []error{err, errSTUN, errTracker}
	for i, kind := range kinds {
		site, err := lab.Site("site"+strconv.Itoa(i), natlab.SiteOptions{Kind: kind, Faults: natlab.Faults{Delay: delay}})
		w.sites, errs = append(w.sites, site), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *world) close() {
	w.lab.Close()
	os.RemoveAll(w.homes)
}

// musterd starts it with no STUN or relay of its own, so that only the carrier differs, and returns its flags.
func (w *world) musterd() ([]string, error) {
	const address = natlab.ServerIP + ":8080"
	_, err := w.lab.Server.Start(exec.Command(filepath.Join(*programs, "musterd"),
		"--home", filepath.Join(w.homes, "musterd"), "--public-ip", natlab.ServerIP, "--stun-port", "0", "--turn-tls-port", "0"))
	for giveUp := time.Now().Add(patience); err == nil && time.Now().Before(giveUp); time.Sleep(50 * time.Millisecond) {
		if conn, err := w.lab.Server.DialTCP(context.Background(), address); err == nil {
			return []string{"--server", "http://" + address, "--tracker", "none"}, conn.Close()
		}
	}
	return nil, errors.Join(err, errors.New("musterd does not listen"))
}

type event struct {
	Event, ID, Message string
	Internet           bool
	Online             int
}

// A player is a muster process.
type player struct {
	*natlab.Process
	out     *os.File
	lines   *bufio.Scanner
	replies int // reply codes printed
}

func (w *world) start(site int, args ...string) (*player, error) {
	name := w.sites[site].Name
	cmd := exec.Command(filepath.Join(*programs, "muster"), slices.Concat(args,
		[]string{"--json", "--no-port-map", "--stun", natlab.ServerIP + ":3478", "--name", name, "--home", filepath.Join(w.homes, name)})...)
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	cmd.Stdout = stdout
	process, err := w.sites[site].Hosts[0].Start(cmd)
	return &player{Process: process, out: out, lines: bufio.NewScanner(out)}, err
}

func (p *player) await(wanted func(event) bool) (e event, err error) {
	if err := p.out.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return e, err
	}
	for ; p.lines.Scan(); e = (event{}) {
		if err := json.Unmarshal(p.lines.Bytes(), &e); err != nil || wanted(e) {
			return e, err
		}
		switch e.Event {
		case "error":
			return e, errors.New(e.Message)
		case "reply":
			p.replies++
		}
	}
	return e, fmt.Errorf("a player's output ended: %w", errors.Join(p.lines.Err(), os.ErrClosed))
}

func stopAll(players ...*player) {
	for _, p := range slices.Backward(players) {
		_ = p.Signal(syscall.SIGTERM) // it may have ended
		<-p.Done()
		p.out.Close()
	}
}

// join times a guest's process from its start, behind routers that have forgotten everything.
func (w *world) join(hostSite, guestSite int, flags ...string) (time.Duration, error) {
	if err := errors.Join(w.sites[hostSite].Flush(), w.sites[guestSite].Flush()); err != nil {
		return 0, err
	}
	host, err := w.start(hostSite, append([]string{"host"}, flags...)...)
	if err != nil {
		return 0, err
	}
	defer stopAll(host)
	hosting, err := host.await(func(e event) bool { return e.Event == "hosting" && e.Internet })
	if err != nil {
		return 0, err
	}
	began := time.Now()
	guest, err := w.start(guestSite, append([]string{"join", hosting.ID, "--timeout", limit.String()}, flags...)...)
	if err != nil {
		return 0, err
	}
	defer stopAll(guest)
	if _, err := guest.await(func(e event) bool { return e.Event == "joined" }); err != nil {
		return 0, fmt.Errorf("%w: %w", errNotJoined, err)
	}
	return time.Since(began), nil
}
