package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

// quiet keeps the work of building labs and starting programs away from the timed part of any try.
var quiet sync.RWMutex

// An outcome is one try.
type outcome struct {
	echo   time.Duration // until the dialler's first message came back; zero if it never did
	direct time.Duration // until the path was direct; zero if it never was
}

func (p *pair) run(contestants []string, tries, birthdayTries int) error {
	quiet.Lock()
	lab, sites, err := p.build()
	quiet.Unlock()
	if lab != nil {
		defer func() {
			quiet.Lock()
			defer quiet.Unlock()
			lab.Close()
		}()
	}
	if err != nil {
		return err
	}
	for i := range max(tries, birthdayTries) {
		for _, name := range contestants {
			if i < tries || name == muster && p.birthday() {
				o, err := p.try(name, sites[i%2], sites[1-i%2])
				if err != nil {
					return fmt.Errorf("%s, %s: %w", p, name, err)
				}
				p.tries[name] = append(p.tries[name], o)
			}
		}
	}
	return nil
}

func (p *pair) build() (lab *natlab.Lab, sites [2]*natlab.Site, err error) {
	if lab, err = natlab.New(); err != nil {
		return nil, sites, err
	}
	for i, kind := range []natlab.Kind{p.a, p.b} {
		if sites[i], err = lab.Site("site"+strconv.Itoa(i), natlab.SiteOptions{Kind: kind, Faults: natlab.Faults{Delay: siteDelay}}); err != nil {
			return lab, sites, err
		}
	}
	if _, err = lab.Coturn(); err == nil && p.confined() {
		err = servePort443(lab)
	}
	return lab, sites, err
}

// A child is an endpoint process.
type child struct {
	*natlab.Process
	in, out *os.File
	lines   *bufio.Scanner
}

// start runs an endpoint behind a router that has forgotten everything, and waits until it is ready.
func (p *pair) start(site *natlab.Site, args ...string) (*child, error) {
	if p.confined() {
		args = append(args, "-network", string(site.Kind))
	}
	self, err := os.Executable()
	if err = errors.Join(err, site.Flush()); err != nil {
		return nil, err
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	process, err := site.Hosts[0].Start(cmd)
	stdout.Close()
	if err != nil {
		return nil, err
	}
	c := &child{process, in, out, bufio.NewScanner(out)}
	if !c.lines.Scan() {
		c.stop()
		return nil, errors.New("the endpoint did not start")
	}
	return c, nil
}

func (c *child) stop() {
	_ = c.Kill() // it may have ended
	<-c.Done()
	c.in.Close()
	c.out.Close()
}

// relay passes c's signals to other, in order and late, and its other lines to results.
func (c *child) relay(other *child, results chan<- []string) {
	type held struct {
		line  string
		until time.Time
	}
	queue := make(chan held, 1024)
	defer close(queue)
	go func() {
		for h := range queue {
			time.Sleep(time.Until(h.until))
			fmt.Fprintln(other.in, h.line)
		}
	}()
	for c.lines.Scan() {
		if line, ok := strings.CutPrefix(c.lines.Text(), "signal "); ok {
			queue <- held{line, time.Now().Add(signalDelay)}
		} else {
			results <- strings.Fields(c.lines.Text())
		}
	}
}

func (p *pair) try(contestant string, dialling, accepting *natlab.Site) (o outcome, err error) {
	quiet.Lock()
	dialler, err := p.start(dialling, "-endpoint", contestant, "-dial")
	acceptor, err2 := p.start(accepting, "-endpoint", contestant)
	quiet.Unlock()
	for _, c := range []*child{dialler, acceptor} {
		if c != nil {
			defer c.stop()
		}
	}
	if err = errors.Join(err, err2); err != nil {
		return o, err
	}
	results := make(chan []string, 8) // more than an endpoint prints
	go dialler.relay(acceptor, results)
	go acceptor.relay(dialler, results)

	quiet.RLock()
	timed := sync.OnceFunc(quiet.RUnlock)
	defer timed()
	fmt.Fprintln(acceptor.in, "go")
	fmt.Fprintln(dialler.in, "go")
	for timeout := time.After(limit); o.echo == 0 || o.direct == 0; {
		select {
		case <-timeout:
			return o, nil
		case result := <-results:
			if len(result) != 2 {
				return o, fmt.Errorf("the endpoint printed %q", result)
			}
			elapsed, err := time.ParseDuration(result[1])
			switch {
			case err != nil:
				return o, err
			case result[0] == "echo":
				o.echo = elapsed
				timed()
			case result[0] == "direct":
				o.direct = elapsed
			default: // "relayed": for good
				return o, nil
			}
		}
	}
	return o, nil
}
