// Package cli is the command line: a thin view of package app that prints
// events as text or JSON. It knows nothing of Fyne.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// An Env is what the command line takes from the world around it.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string // nil: no variables
	ProgramDir     string              // its settings file supplies defaults
	Network        transport.Network   // zero: the operating system's

	// Window runs the window until it is closed, joining target first if that is
	// not empty. Calls has the target of each later start. It is nil in a build that has none.
	Window func(ctx context.Context, player *app.App, target string, calls <-chan string) error
}

// A failure is an error in carrying a command out. Any other error is wrong usage.
type failure struct{ error }

// Run carries out one command and returns its exit status. Ending ctx makes it
// say goodbye to its peers and return.
func Run(ctx context.Context, args []string, env Env) int {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stdout := &output{w: env.Stdout, readerGone: stop}
	env.Stdout = stdout
	p := &program{env: env}
	root := p.command()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = stdout.err()
	}
	if err != nil && cmd == root && env.Window != nil {
		defer desktop.Alert(err.Error())
	}
	var failed failure
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &failed):
		p.printer().failure(failed.error)
		return exitFailed
	}
	fmt.Fprintf(env.Stderr, "muster: %s\nRun '%s --help' for usage.\n", printable(err.Error()), cmd.CommandPath())
	return exitUsage
}

// A program is one run of the command line.
type program struct {
	env   Env
	flags commonFlags
}

// allowDoubleClick lets Explorer open the window. The setting is a global of cobra's.
var allowDoubleClick = sync.OnceFunc(func() { cobra.MousetrapHelpText = "" })

func (p *program) command() *cobra.Command {
	allowDoubleClick()
	root := &cobra.Command{
		Use:   "muster [INVITE]",
		Short: "Get a group of friends into one game, on a LAN or across the internet",
		Long: "Muster gets a group of friends into one game, on a LAN or across the internet.\n" +
			"With no command it opens the window, and joins the invite if one is given.",
		Version:       version.String(),
		Args:          inviteOrNothing,
		RunE:          p.window,
		SilenceErrors: true,
		SilenceUsage:  true,

		SuggestionsMinimumDistance: 2,
	}
	p.flags.register(root)
	root.Flags().Bool("new-window", false, "open a second copy, as another player, although one is running")
	root.AddCommand(p.hostCommand(false), p.joinCommand(), p.groupCommand(), p.hostCommand(true),
		p.listCommand(), p.gamesCommand(), p.doctorCommand(), p.replayCommand())
	return root
}

// inviteOrNothing keeps a mistyped command from opening the window.
func inviteOrNothing(cmd *cobra.Command, args []string) error {
	target := strings.Join(args, " ")
	if target == "" || lobby.IsInvite(target) || strings.HasPrefix(strings.ToLower(target), "muster:") {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
	}
	return fmt.Errorf("%q is neither a command nor an invite; to join a game ID or an address, use 'muster join'", target)
}

// withApp adds the common flags to o, and closes the App when use returns.
func (p *program) withApp(o app.Options, use func(*app.App) error) error {
	if err := p.flags.apply(&o, p.env); err != nil {
		return err
	}
	player, err := app.Open(o)
	if errors.As(err, new(app.BadShareError)) {
		return fmt.Errorf("--share: %w", err)
	}
	if err == nil {
		err = use(player)
		err = errors.Join(err, player.Close())
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
