package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
)

func (p *program) groupCommand() *cobra.Command {
	var forget bool
	cmd := p.hostingCommand(false, func(cmd *cobra.Command, args []string, o app.HostOptions, stay stayFlags) error {
		name := strings.Join(args, " ") // a name of several words needs no quotes
		if text.Title(name) == "" {
			return errors.New("say which group: the name of one that you are in, or a new one")
		} else if err := text.Check("group's name", name, text.MaxTitle); err != nil {
			return err
		} else if forget {
			return p.withApp(app.Options{OnEvent: p.printer().event}, func(player *app.App) error { return player.Groups.ForgetNamed(name) })
		}
		// What was not given is as the group had it last.
		given := cmd.Flags().Changed
		if !given("seats") {
			o.Seats = 0
		}
		if !given("mode") {
			o.Match.Mode = ""
		}
		if !given("tick-hz") {
			o.Match.TickHz = 0
		}
		if given("computers") && o.Match.Computers == nil {
			o.Match.Computers = []skirmish.Computer{}
		}
		return p.stay(cmd.Context(), stay, func(player *app.App) { player.EnterGroup(name, o) })
	})
	cmd.Use, cmd.Args = "group NAME", cobra.ArbitraryArgs
	cmd.Short = "Enter a group's lobby, or open it if nobody is there; an unknown name makes a new group"
	cmd.Flags().BoolVar(&forget, "forget", false, "take the group off this player's list instead")
	return cmd
}

type groupLine struct {
	kind
	Name        string   `json:"name"`
	Members     int      `json:"members"`
	Online      int      `json:"online"`
	Names       []string `json:"names"`
	OnlineNames []string `json:"online_names"`
}

func groupLineOf(g lobby.Group) groupLine {
	l := groupLine{kind{"group"}, g.Name, len(g.Members), g.Online, []string{}, []string{}}
	for _, m := range g.Members {
		if l.Names = append(l.Names, m.Name); m.Online {
			l.OnlineNames = append(l.OnlineNames, m.Name)
		}
	}
	return l
}

func groupText(g lobby.Group) string {
	line := fmt.Sprintf("Group %s: %d of %d seen online", g.Name, g.Online, max(g.Online, len(g.Members)))
	if names := groupLineOf(g).OnlineNames; len(names) > 0 {
		line += " (" + strings.Join(names, ", ") + ")"
	}
	return line + "."
}

func offerText(e app.SharesOffered) string {
	return fmt.Sprintf("Last time you shared %s here. To share that again, type: resume", strings.Join(e.Games, " and "))
}
