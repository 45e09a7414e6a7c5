// Meet measures how players meet with no server of ours: the real program behind kernel NATs, with coturn's
// STUN and WebTorrent's tracker. It needs root, and runs wholly inside network namespaces of its own.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

var (
	programs  = flag.String("programs", "", "a folder that has muster and musterd already")
	parts     = flag.String("parts", "messages,time,pairs", "what to measure")
	joins     = flag.Int("joins", 15, "timed joins through each carrier")
	tries     = flag.Int("tries", 4, "tries for each pair of NATs; the ends take turns to host")
	birthdays = flag.Int("birthday-tries", 20, "tries for the two pairs that need a birthday punch")
	parallel  = flag.Int("parallel", 6, "pairs at a time")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if min(*joins, *tries, *birthdays, *parallel) < 1 {
		return errors.New("every count must be at least 1")
	}
	if err := natlab.Available(); err != nil {
		return err
	}
	if *programs == "" {
		dir, err := os.MkdirTemp("", "muster-meet")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		build := exec.Command("go", "build", "-C", "..", "-o", dir+"/", ".", "./cmd/musterd")
		build.Env, build.Stderr, *programs = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr, dir
		if err := build.Run(); err != nil {
			return err
		}
	}
	fmt.Println("| Case | Measured | Target | |\n| --- | --- | --- | --- |")
	for part := range strings.SplitSeq(*parts, ",") {
		measure := map[string]func() error{"messages": countMessages, "time": timeJoins, "pairs": linkPairs}[part]
		if measure == nil {
			return fmt.Errorf("there is no part %q", part)
		}
		if err := measure(); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func row(name, measured, target string, met bool) {
	fmt.Printf("| %s | %s | %s | %s |\n", name, measured, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

// countMessages has four friends meet, and meet again from new addresses without the one who began it.
func countMessages() error {
	w, err := newWorld(25*time.Millisecond, natlab.Linux, natlab.PortRestricted, natlab.Linux, natlab.PortRestricted)
	if err != nil {
		return err
	}
	defer w.close()
	evening := func(title string, sites []int, target int) error {
		var friends []*player
		var code string
		defer func() { stopAll(friends...) }()
		messages, commands := 0, 0
		for i, site := range sites {
			command, awaited := []string{"group", "friday"}, "joined"
			if i == 0 {
				awaited = "hosting"
			} else if target > 0 {
				command, messages = []string{"join", code}, 1
			}
			p, err := w.start(site, slices.Concat(command, w.tracked)...)
			if err != nil {
				return err
			}
			friends, commands = append(friends, p), commands+1
			e, err := p.await(func(e event) bool { return e.Event == awaited })
			if err != nil {
				return err
			} else if i == 0 {
				code = e.ID
			}
		}
		for _, p := range friends {
			if _, err := p.await(func(e event) bool { return e.Event == "group" && e.Online == len(sites) }); err != nil {
				return err
			}
			messages += p.replies
		}
		row(title, fmt.Sprintf("messages: %d; commands: %d, for %d players", messages, commands, len(sites)),
			fmt.Sprintf("%d; one each", target), messages <= target)
		return nil
	}
	if err := evening("Four friends behind ordinary routers", []int{0, 1, 2, 3}, 1); err != nil {
		return err
	}
	for _, site := range w.sites {
		if _, err := site.ChangeAddress(); err != nil {
			return err
		}
	}
	return evening("The next day, at new addresses, without the founder", []int{3, 1, 2}, 0)
}

// timeJoins takes turns between the tracker and musterd, each 25 ms from both sites.
func timeJoins() error {
	w, err := newWorld(25*time.Millisecond, natlab.PortRestricted, natlab.Linux)
	if err != nil {
		return err
	}
	defer w.close()
	server, err := w.musterd()
	if err != nil {
		return err
	}
	var took [2][]time.Duration
	for i := range 2 * *joins {
		d, err := w.join(0, 1, [][]string{w.tracked, server}[i%2]...)
		if err != nil {
			return err
		}
		took[i%2] = append(took[i%2], d)
	}
	tracker, musterd := median(took[0]), median(took[1])
	row("Process start to `joined` by ID, through a tracker", fmt.Sprintf("%d ms", tracker.Milliseconds()), "≤ 1,200 ms", tracker <= 1200*time.Millisecond)
	row(fmt.Sprintf("The same, against `musterd`'s %d ms", musterd.Milliseconds()), fmt.Sprintf("%.2f×", tracker.Seconds()/musterd.Seconds()), "≤ 2×", tracker <= 2*musterd)
	return nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[len(times)/2] + times[(len(times)-1)/2]) / 2
}
