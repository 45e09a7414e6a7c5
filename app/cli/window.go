package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/app/home"
)

// window opens the window, or turns to the one that is open on the same home folder. That one could not apply
// any other flag, so a start that has one gets a window of its own.
func (p *program) window(cmd *cobra.Command, args []string) error {
	if p.env.Window == nil {
		return errors.New("this build of Muster has no window; give it a command, such as host or join")
	}
	dir, err := home.Open(p.flags.home)
	if err != nil {
		return failure{err}
	}
	target, separate := strings.Join(args, " "), false
	cmd.Flags().Visit(func(f *pflag.Flag) { separate = separate || f.Name != "home" })
	instance := desktop.Claim(string(dir))
	defer instance.Close()
	if instance == nil && !separate && desktop.Call(string(dir), target) {
		return nil
	}
	return p.withApp(app.Options{}, func(player *app.App) error {
		return p.env.Window(cmd.Context(), player, target, instance.Calls())
	})
}
