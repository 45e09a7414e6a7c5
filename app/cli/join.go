package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
)

func (p *program) joinCommand() *cobra.Command {
	var o app.JoinOptions
	var stay stayFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "join TARGET",
		Short: "Join one match without a window; a computer player takes the seat",
		Long: "Join one match without a window; a computer player takes the seat.\n" +
			"TARGET is an invite, a game ID, ID@SERVER, or an address with or without a port.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// An ID of several words, or a wrapped invite, needs no quotes.
			if o.Target = strings.Join(args, " "); strings.TrimSpace(o.Target) == "" {
				return errors.New("say what to join: an invite, a game ID, ID@SERVER or an address")
			}
			if timeout <= 0 {
				return errors.New("--timeout must be above zero, such as 15s")
			}
			if cmd.Flags().Changed("timeout") {
				o.Timeout = timeout
			}
			var err error
			if o.Password, err = stay.password.read(p.env); err != nil {
				return err
			}
			return p.stay(cmd.Context(), stay, func(player *app.App) { player.Join(o) })
		},
	}
	set := cmd.Flags()
	set.DurationVar(&timeout, "timeout", 15*time.Second, "how long to try; by default two minutes after a knock, and ten once a reply code is printed")
	set.BoolVar(&o.Spectate, "spectate", false, "watch instead of playing")
	stay.register(cmd)
	return cmd
}
