package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
)

// hostCommand makes host, or with dedicated, serve.
func (p *program) hostCommand(dedicated bool) *cobra.Command {
	return p.hostingCommand(dedicated, func(cmd *cobra.Command, _ []string, o app.HostOptions, stay stayFlags) error {
		return p.stay(cmd.Context(), stay, func(player *app.App) { player.Host(o) })
	})
}

// hostingCommand makes a command with host's flags, which it checks before it calls run.
func (p *program) hostingCommand(dedicated bool, run func(*cobra.Command, []string, app.HostOptions, stayFlags) error) *cobra.Command {
	o := app.HostOptions{Dedicated: dedicated}
	stay := stayFlags{forever: dedicated}
	var computers int
	cmd := &cobra.Command{
		Use:   "host",
		Short: "Host one match without a window; a computer player takes the seat",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if computers < 0 || computers >= skirmish.MaxPlayers {
				return fmt.Errorf("--computers must be from 0 to %d", skirmish.MaxPlayers-1)
			}
			if o.Match.TickHz == 0 {
				return errors.New("--tick-hz must be above zero, such as 30")
			}
			for range computers {
				o.Match.Computers = append(o.Match.Computers, skirmish.Computer{Difficulty: skirmish.Normal})
			}
			if err := checkHosting(o); err != nil {
				return err
			}
			if dedicated && o.Match.StartAt == 0 {
				p.printer().event(app.Notice{Text: "No match will start, as --players was not given."})
			}
			var err error
			if o.Password, err = stay.password.read(p.env); err != nil {
				return err
			}
			return run(cmd, args, o, stay)
		},
	}
	mode, modes := app.Lockstep, "lockstep, bucket, rollback, snapshot or state"
	if dedicated {
		cmd.Use, cmd.Short = "serve", "Run a dedicated server: it takes no seat, and starts match after match"
		mode, modes = app.State, "state, snapshot, lockstep or bucket"
	}
	set := cmd.Flags()
	set.StringVar(&o.ID, "id", "", "game `ID` (default: generated)")
	set.StringVar(&o.Title, "title", "", "the game's `title` in lists")
	set.BoolVar(&o.Public, "public", false, "put the game on the address server's public list")
	set.BoolVar(&o.Open, "open", false, "admit whoever reaches the port, with no invite, ID or knock")
	set.IntVar(&o.Seats, "seats", skirmish.MaxPlayers, "how many players may join")
	set.IntVar(&o.Match.StartAt, "players", 0, "start once `N` seats are ready (default: stay in the lobby)")
	set.IntVar(&computers, "computers", 0, "add `N` computer players")
	set.StringVar((*string)(&o.Match.Mode), "mode", string(mode), modes)
	set.IntVar(&o.Match.Ticks, "ticks", 0, "play exactly `N` ticks, whoever is winning")
	set.IntVar(&o.Match.TickHz, "tick-hz", skirmish.Settings{}.Rate(), "ticks a second")
	set.IntVar(&o.Match.Units, "units", 0, "`N` units in all at the start (default: 12 for each player)")
	set.Uint64Var(&o.Match.Seed, "seed", 0, "the map's seed (default, or 0: another for each match)")
	if !dedicated {
		set.BoolVar(&stay.options.Fresh, "fresh", false, "start anew, even if the same players left this match unfinished")
	}
	stay.register(cmd)
	return cmd
}

// checkHosting refuses flags that could only fail later, with guests waiting.
func checkHosting(o app.HostOptions) error {
	switch sides := o.Match.StartAt + len(o.Match.Computers); {
	case o.Seats < 1 || o.Seats > lobby.MaxMembers:
		return fmt.Errorf("--seats must be from 1 to %d", lobby.MaxMembers)
	case o.Match.StartAt < 0 || o.Match.StartAt > o.Seats:
		return fmt.Errorf("--players must be from 1 to the %d of --seats", o.Seats)
	case sides > skirmish.MaxPlayers:
		return fmt.Errorf("that makes %d players, and Skirmish takes %d", sides, skirmish.MaxPlayers)
	}
	if err := text.Check("title", o.Title, text.MaxTitle); err != nil {
		return err
	}
	if err := text.Check("game ID", o.ID, text.MaxID); err != nil {
		return err
	}
	return o.Match.Validate(o.Dedicated)
}
