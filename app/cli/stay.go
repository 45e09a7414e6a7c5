package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
)

// foregroundPoll is how often a background job, which may not read its terminal, tries again.
const foregroundPoll = time.Second

// stayFlags are shared by the commands that sit in a lobby.
type stayFlags struct {
	password passwordFlags
	options  app.Options
	forever  bool // go on after a match
}

func (f *stayFlags) register(cmd *cobra.Command) {
	set := cmd.Flags()
	f.password.register(set)
	set.DurationVar(&f.options.Patience, "patience", 30*time.Second, "how long a cut-off player tries to get back before playing on alone")
	set.StringArrayVar(&f.options.Shares, "share", nil, "offer a local `game` to the lobby: program:NAME, pid:N, PORT, tcp:PORT, udp:PORT or a preset such as openttd (repeatable)")
	set.BoolVar(&f.options.SharePublicly, "share-publicly", false, "share even in a public or open lobby with no password")
	set.BoolVar(&f.options.AcceptShares, "accept-shares", false, "accept every game that others share")
	set.BoolVar(&f.options.Launch, "launch", false, "accept them, and start each game whose preset says how")
	set.BoolVar(&f.options.FreePorts, "free-ports", false, "leave an accepted game's own port numbers free, for games that bind them")
}

// stay enters a lobby, and prints what happens until a match is over or ctx ends.
func (p *program) stay(ctx context.Context, f stayFlags, enter func(*app.App)) error {
	if f.options.Patience <= 0 {
		return errors.New("--patience must be above zero, such as 30s")
	}
	out := newSpool(p.printer())
	defer out.close(ctx)
	var measuring sync.WaitGroup
	defer measuring.Wait()
	staying, leave := context.WithCancel(ctx)
	defer leave()

	over := make(chan error, 1)
	var last app.Event
	f.options.Autopilot, f.options.OneMatch = true, !f.forever
	f.options.OnEvent = func(e app.Event) {
		if last != nil {
			return
		}
		switch e := e.(type) {
		case app.Failure:
			last = e
			over <- e.Err
			return
		case app.Ended:
			if !f.forever {
				last = e
				over <- e.Result.Err
				return
			}
			if e.Result.Err != nil {
				out.add(app.Notice{Text: e.Result.Err.Error(), Problem: true})
			}
		}
		out.add(e)
	}
	err := p.withApp(f.options, func(player *app.App) error {
		enter(player)
		if !p.flags.lan {
			measuring.Go(func() {
				if report, err := player.Doctor.MeasureNAT(staying); err == nil && staying.Err() == nil {
					out.add(app.Measured{Report: report})
				}
			})
		}
		if p.env.Stdin != nil {
			go readLines(staying, p.env.Stdin, player) // a read cannot be interrupted, so it is not waited for
		}
		select {
		case err := <-over:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	if err == nil {
		measuring.Wait() // a short match can end before the NAT is known
	}
	if last != nil {
		out.add(last) // the result is the last line
	}
	return err
}

// readLines takes reply codes and answers to questions, one a line. A line too long
// to be either is taken in pieces, which are refused, so that it does not end the reading.
func readLines(ctx context.Context, r io.Reader, player *app.App) {
	for lines := bufio.NewReader(r); ; {
		line, _, err := lines.ReadLine()
		if errors.Is(err, syscall.EIO) && ctx.Err() == nil {
			time.Sleep(foregroundPoll)
			continue
		}
		if err != nil {
			return
		}
		switch words := strings.Fields(strings.ToLower(string(line))); {
		case len(words) == 0:
		case words[0] == "admit":
			player.Room.Admit(strings.Join(words[1:], " "))
		case words[0] == "decline":
			player.Room.Decline(strings.Join(words[1:], " "))
		case words[0] == "save":
			player.Saves.Stop()
		case words[0] == "resume":
			player.Groups.ResumeSharesIfMeant()
		default:
			player.Room.PasteReply(strings.TrimSpace(string(line)))
		}
	}
}
