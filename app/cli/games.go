package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	processes "github.com/muster/muster/app/share/program"
)

func (p *program) gamesCommand() *cobra.Command {
	var running bool
	var locate string
	cmd := &cobra.Command{
		Use:   "games",
		Short: "List the presets that --share takes, or the programs that are running",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("locate") {
				preset, path, found := strings.Cut(locate, "=")
				if !found {
					return errors.New("--locate takes a preset and its executable, as in openttd=/opt/openttd/openttd")
				}
				return p.withApp(app.Options{Onlooker: true}, func(player *app.App) error { return player.Shares.Locate(preset, path) })
			}
			presets, err := app.Presets(p.flags.home)
			if running {
				programs, errList := presets.Running(processes.System{})
				p.printer().running(programs)
				err = errors.Join(err, errList)
			} else {
				p.printer().presets(presets)
			}
			if err != nil {
				return failure{err}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&running, "running", false, "list your programs that listen for players, likely games first")
	cmd.Flags().StringVar(&locate, "locate", "", "remember where a game is, for --launch, as `PRESET=FILE`")
	cmd.MarkFlagsMutuallyExclusive("running", "locate")
	return cmd
}

func portNames(ports []share.Port) []string {
	names := []string{}
	for _, port := range ports {
		names = append(names, port.String())
	}
	return names
}

type (
	runningLine struct {
		kind
		Name    string   `json:"name"`
		Game    string   `json:"game"`
		PID     int32    `json:"pid"`
		Ports   []string `json:"ports"`
		Private []string `json:"private_ports"`
	}
	shareUseLine struct {
		kind
		Name      string `json:"name"`
		Game      string `json:"game"`
		Accepted  bool   `json:"accepted"`
		Connected bool   `json:"connected"`
	}
)

func (p jsonPrinter) running(programs []share.Running) {
	for _, r := range programs {
		p.print(runningLine{kind{"running"}, r.Name, r.Title, r.PID, portNames(r.Ports), portNames(r.Private)})
	}
}

func (p textPrinter) running(programs []share.Running) {
	if len(programs) == 0 {
		p.say("None of your programs has a port open. Start the game's server first.")
		return
	}
	rows := []string{"PID\tPROGRAM\tGAME\tPORTS\tFOR THIS COMPUTER ONLY"}
	for _, r := range programs {
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s", r.PID, r.Name, r.Title, strings.Join(portNames(r.Ports), ", "), strings.Join(portNames(r.Private), ", ")))
	}
	p.table(rows)
}

func (p textPrinter) sharing(e app.Sharing) {
	switch s := e.Share; {
	case s.Mine:
		p.say(fmt.Sprintf("You are sharing %s.", e.Port.Port))
	case e.Port.Port != s.Ports[0].Port:
		p.say(fmt.Sprintf("%s also has %s (%s).", s.Name, e.Port.Local, e.Port.Protocol))
	default:
		p.say(strings.TrimSpace(fmt.Sprintf("%s is shared: give the game %s (%s). %s", s.Name, e.Port.Local, e.Port.Protocol, s.Hint)))
		if s.HoldsPorts && s.Preset == "" {
			p.say("If the game says that its port is in use, that is Muster holding it: join again with --free-ports.")
		}
	}
}

func (p textPrinter) shareUse(e app.ShareUse) {
	state := "has left"
	if e.Connected {
		state = "is connected to"
	} else if e.Accepted {
		state = "has accepted, and is not connected to,"
	}
	p.say(fmt.Sprintf("%s %s %s.", e.Name, state, e.Share.Name))
}
