package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

const (
	// siteDelay puts the two sites 50 ms of round trip apart.
	siteDelay = 12500 * time.Microsecond
	patience  = 30 * time.Second
)

// A rig is two public computers, so that plain TCP can take the very link that Muster takes.
type rig struct {
	lab           *natlab.Lab
	sites         [2]*natlab.Site // the sharer's and the guest's
	programs      [2]*natlab.Process
	plain, shared route
}

// A route is a game's listener on the sharer's computer, and the address at which the guest dials it.
type route struct {
	game net.Listener
	dial string
}

func newRig(program, dir string) (r *rig, err error) {
	r = new(rig)
	if r.lab, err = natlab.New(); err != nil {
		return nil, err
	}
	if err := r.build(program, dir); err != nil {
		return nil, errors.Join(err, r.lab.Close())
	}
	return r, nil
}

func (r *rig) build(program, dir string) (err error) {
	for i, name := range []string{"sharer", "guest"} {
		if r.sites[i], err = r.lab.Site(name, natlab.SiteOptions{Kind: natlab.Public, Faults: natlab.Faults{Delay: siteDelay}}); err != nil {
			return err
		}
	}
	sharer := r.sites[0].Hosts[0]
	r.plain.dial = sharer.IP.String() + ":7000"
	if r.plain.game, err = sharer.ListenTCP(r.plain.dial); err != nil {
		return err
	}
	if r.shared.game, err = sharer.ListenTCP("127.0.0.1:7001"); err != nil {
		return err
	}
	hosting, err := r.start(0, "hosting", program, dir, "host", "--share", "tcp:7001")
	if err != nil {
		return err
	}
	sharing, err := r.start(1, "sharing", program, dir, "join", hosting.Invite, "--accept-shares")
	r.shared.dial = sharing.Local
	return err
}

type event struct{ Event, Invite, Local string }

// start runs muster at a site, and returns its first event of the awaited kind.
func (r *rig) start(site int, awaited, program, dir string, args ...string) (e event, err error) {
	name := r.sites[site].Name
	cmd := exec.Command(program, append(args, "--json", "--stun", "none", "--name", name, "--home", filepath.Join(dir, name))...)
	out, in, err := os.Pipe()
	if err != nil {
		return e, err
	}
	cmd.Stdout, cmd.Stderr = in, os.Stderr
	r.programs[site], err = r.sites[site].Hosts[0].Start(cmd)
	if err = errors.Join(err, in.Close(), out.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return e, err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if json.Unmarshal(lines.Bytes(), &e) == nil && e.Event == awaited {
			err = out.SetReadDeadline(time.Time{})
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return e, err
		}
	}
	return e, fmt.Errorf("the %s printed no %s event", name, awaited)
}

func (r *rig) impair(loss float64) error {
	f := natlab.Faults{Delay: siteDelay, Loss: loss}
	return errors.Join(r.sites[0].Impair(f), r.sites[1].Impair(f))
}

// connect returns both ends of a new connection, with Nagle's algorithm off as Go has it.
func (r *rig) connect(by route) (server, client net.Conn, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if client, err = r.sites[1].Hosts[0].DialTCP(ctx, by.dial); err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { by.game.Close() })()
	server, err = by.game.Accept()
	return server, client, err
}
