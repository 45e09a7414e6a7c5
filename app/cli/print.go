package cli

import (
	"fmt"
	"io"
	"unicode"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// A printer shows what happens, to a person or to a script.
type printer interface {
	event(app.Event)
	games([]lobby.Listing)
	presets(share.Presets)
	running([]share.Running)
	doctor(transport.Report, []transport.Finding)
	failure(error)
}

func (p *program) printer() printer {
	if p.flags.json {
		return jsonPrinter{p.env.Stdout, p.env.Stderr}
	}
	return textPrinter{p.env.Stdout, p.env.Stderr}
}

// printable keeps other people's text from steering the terminal. Names and chat
// are cleaned where they arrive; this also covers what errors quote.
func printable(s string) string { return text.Printable(s, "\n\t", unicode.ReplacementChar) }

// complain writes to standard error, also when standard output is JSON.
func complain(stderr io.Writer, message string) { fmt.Fprintln(stderr, "muster:", printable(message)) }

func checksumText(sum uint64) string { return fmt.Sprintf("%016x", sum) }
