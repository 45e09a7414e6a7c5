package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// linkEvery spaces a link's figures out, in samples, so that they do not bury everything else.
const linkEvery = 10

type textPrinter struct{ stdout, stderr io.Writer }

func (p textPrinter) say(s string) { fmt.Fprintln(p.stdout, printable(s)) }

func (p textPrinter) event(e app.Event) {
	switch e := e.(type) {
	case app.Hosting:
		p.hosting(e.State)
	case app.Joined:
		p.say(fmt.Sprintf("Joined %s as %s.", e.State.Title, e.State.Me().Name))
	case app.Chat:
		if e.Line.From == "" {
			p.say(e.Line.Text)
		} else {
			p.say("<" + e.Line.From + "> " + e.Line.Text)
		}
	case app.Measured:
		p.nat(e.Report)
	case app.Reply:
		p.say("There is no link yet. Leave this running, and send " + e.To + " this reply code to paste:\n" + e.Code)
	case app.InGroup:
		p.say(groupText(e.Group))
	case app.SharesOffered:
		p.say(offerText(e))
	case app.Knock:
		p.say(fmt.Sprintf("Someone who gives the name %q knocks. To let them in, type: admit %s", e.Name, e.Ticket))
	case app.Link:
		if h := e.Peer.Health; !e.Periodic || time.Now().Unix()%linkEvery == 0 {
			p.say(fmt.Sprintf("%s: %s, %.0f ms round trip, %.0f ms jitter, %.1f%% loss",
				e.Peer.Name, e.Peer.Path, millis(h.RTT), millis(h.Jitter), 100*h.Loss))
		}
	case app.Sharing:
		p.sharing(e)
	case app.ShareUse:
		p.shareUse(e)
	case app.Started:
		p.say(fmt.Sprintf("The match has started (%s): %s.", e.Mode, strings.Join(e.Players, ", ")))
	case app.Ended:
		p.ended(e)
	case app.Notice:
		if e.Problem {
			complain(p.stderr, e.Text)
		} else {
			p.say(e.Text)
		}
	}
}

func (p textPrinter) hosting(s lobby.State) {
	p.say(fmt.Sprintf("Hosting %s on port %d.", s.Title, s.Port))
	where := "works only on this LAN"
	switch {
	case s.Reach == lobby.ReachRegistering:
		where = "so far works only on this LAN"
	case s.Reach != lobby.ReachRegistered:
	case s.Server != "" && s.ServerErr == nil && s.Code == s.ID:
		where = "at " + s.Server
	case s.Untracked:
		where = "beyond this LAN, works only for those who use the DHT or your address server as you do"
	default:
		where = "works from the internet"
	}
	p.say(fmt.Sprintf("Game ID: %s (%s)", s.Code, where))
	if s.Code != s.ID {
		p.say(fmt.Sprintf("Also:    %s (works only on this LAN, or through an address server)", s.ID))
	}
	p.say("Invite:  " + s.Invite)
	if s.InviteErr != nil {
		complain(p.stderr, s.InviteErr.Error())
	}
}

func (p textPrinter) ended(e app.Ended) {
	r := e.Result
	if r.Err != nil {
		return
	}
	if e.Outcome != "" {
		p.say(e.Outcome + ".")
	}
	p.say(fmt.Sprintf("%d ticks, checksum %s, stalled for %d ms.", r.Ticks, checksumText(r.Checksum), r.Stalled.Milliseconds()))
	if r.Forked {
		p.say("This player went on without a majority, so the others' result differs.")
	}
	if r.Saved {
		p.say("The match is saved. The same commands resume it.")
	}
	if r.Replay != "" {
		p.say("Replay: " + r.Replay)
	}
}

func (p textPrinter) games(games []lobby.Listing) {
	if len(games) == 0 {
		p.say("No games found.")
		return
	}
	rows := []string{"ID\tTITLE\tGAME\tHOST\tPLAYERS\tPING\tFOUND BY\tSTATE"}
	unreachable := false
	for _, g := range games {
		ping := "-"
		if g.RTT > 0 {
			ping = fmt.Sprintf("%.0f ms", millis(g.RTT))
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d/%d\t%s\t%s\t%s",
			g.ID, g.Title, g.Label, g.Host, g.Players, g.MaxPlayers, ping, strings.Join(g.Sources.Names(), ","), listingState(g)))
		unreachable = unreachable || g.Unreachable
	}
	if p.table(rows); unreachable {
		p.say("\n" + lobby.FirewallAdvice)
	}
}

func listingState(g lobby.Listing) string {
	var states []string
	for i, is := range []bool{g.Locked, g.Full(), g.Running, g.Incompatible, g.Unreachable} {
		if is {
			states = append(states, [...]string{"locked", "full", "running", "another version", "unreachable"}[i])
		}
	}
	if states == nil {
		return "open"
	}
	return strings.Join(states, ", ")
}

func (p textPrinter) nat(r transport.Report) {
	external := "unknown"
	if r.External.IsValid() {
		external = r.External.String()
	}
	p.say(fmt.Sprintf("External address: %s. NAT type: %s. %s", external, r.Type, r.Meaning()))
}

func (p textPrinter) doctor(_ transport.Report, findings []transport.Finding) {
	for _, f := range findings {
		mark := "  "
		if f.Problem {
			mark = "! "
		}
		if p.say(mark + f.Topic + ": " + f.Result); f.Advice != "" {
			p.say("    " + strings.ReplaceAll(f.Advice, "\n", "\n    "))
		}
	}
}

func (p textPrinter) presets(presets share.Presets) {
	rows := []string{"ID\tGAME\tPORTS"}
	for _, g := range presets {
		rows = append(rows, g.ID+"\t"+g.Name+"\t"+cmp.Or(strings.Join(portNames(g.Ports), ", "), "as the game announces"))
	}
	p.table(rows)
}

// table aligns rows whose cells are parted by tabs.
func (p textPrinter) table(rows []string) {
	table := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, printable(strings.Join(rows, "\n")))
	_ = table.Flush() // with the reader gone, there is no one to tell
}

func (p textPrinter) failure(err error) { complain(p.stderr, err.Error()) }
