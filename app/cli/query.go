package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// The commands here answer one question and exit.

// listWait lets every game on a LAN answer, and be pinged.
const listWait = 2 * time.Second

func (p *program) listCommand() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List your groups, the games on the LAN and, with --server, the public ones",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wait < 0 {
				return errors.New("--wait must not be negative")
			}
			out := p.printer()
			return p.withApp(app.Options{Onlooker: true, OnEvent: out.event}, func(player *app.App) error {
				groups := make(chan []lobby.Group, 1)
				go func() { groups <- player.Groups.List(cmd.Context(), wait) }()
				games, hint, err := player.Finder.List(cmd.Context(), wait)
				out.games(games)
				for _, g := range <-groups {
					out.event(app.InGroup{Group: g})
				}
				if hint != nil {
					out.event(app.Notice{Text: hint.Error(), Problem: true})
				}
				return err
			})
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", listWait, "how long to listen")
	return cmd
}

func (p *program) doctorCommand() *cobra.Command {
	var masked, mend bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Measure this network: external address, NAT type, port mapping, IPv6, relay, trackers and the DHT",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := p.printer()
			return p.withApp(app.Options{Onlooker: true, OnEvent: out.event}, func(player *app.App) error {
				if mend {
					if err := player.Doctor.LiftFirewallBlock(cmd.Context()); err != nil {
						return err
					}
				}
				lan, server := make(chan []transport.Finding, 1), make(chan []transport.Finding, 1)
				go func() { server <- player.Doctor.CheckCarriers(cmd.Context()) }()
				go func() { lan <- lanFindings(player.Finder.ListLAN(cmd.Context(), listWait)) }()
				report, err := player.Doctor.Measure(cmd.Context())
				more := append(<-server, <-lan...)
				if block := player.Doctor.CheckFirewall(); block != nil {
					if block.Mendable {
						block.Advice += " To allow Muster on those networks, run muster doctor --mend-firewall."
					}
					more = append(more, block.Finding)
				}
				switch {
				case err != nil:
				case masked:
					out.event(app.Notice{Text: report.Masked(more...)})
				default:
					out.doctor(report, append(report.Findings(), more...))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&masked, "masked", false, "print the report with addresses masked, to post in public")
	cmd.Flags().BoolVar(&mend, "mend-firewall", false, "first change any Windows Firewall rule that blocks Muster to allow it")
	return cmd
}

func lanFindings(games []lobby.Listing, hint error) (findings []transport.Finding) {
	if hint != nil {
		findings = append(findings, transport.Finding{Topic: "LAN discovery", Result: "failing", Advice: hint.Error(), Problem: true})
	}
	for _, g := range games {
		if g.Unreachable {
			findings = append(findings, transport.Finding{
				Topic: "LAN game", Result: "listed but unreachable", Advice: g.Title + ": " + lobby.FirewallAdvice, Problem: true,
			})
		}
	}
	return findings
}

func (p *program) replayCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "replay FILE",
		Short: "Re-simulate a replay as fast as possible and check its checksums",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			ended, complete, err := app.VerifyReplay(args[0])
			if err != nil {
				return failure{err}
			}
			out := p.printer()
			if !complete {
				out.event(app.Notice{Text: "this replay was cut short; it was played up to the cut", Problem: true})
			}
			out.event(ended)
			return nil
		},
	}
}
