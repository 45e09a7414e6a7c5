package cli

import (
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// The events that scripts rely on. Fields may be added, but never renamed or removed.
type (
	kind struct {
		Event string `json:"event"`
	}
	hostingLine struct {
		kind
		ID       string `json:"id"`
		Invite   string `json:"invite"`
		Port     int    `json:"port"`
		Code     string `json:"code"`
		Internet bool   `json:"internet"`
		Warning  string `json:"warning,omitempty"`
	}
	gameLine struct {
		kind
		ID           string   `json:"id"`
		Title        string   `json:"title"`
		Game         string   `json:"game"`
		Host         string   `json:"host"`
		Players      int      `json:"players"`
		MaxPlayers   int      `json:"max_players"`
		RTT          float64  `json:"rtt_ms"`
		Sources      []string `json:"sources"`
		Locked       bool     `json:"locked"`
		Running      bool     `json:"running"`
		Incompatible bool     `json:"incompatible"`
		Unreachable  bool     `json:"unreachable"`
		Target       string   `json:"target"`
	}
	natLine struct {
		kind
		External string          `json:"external"`
		Type     string          `json:"type"`
		Meaning  string          `json:"meaning"`
		Findings []findingObject `json:"findings,omitempty"`
	}
	findingObject struct {
		Topic   string `json:"topic"`
		Result  string `json:"result"`
		Advice  string `json:"advice"`
		Problem bool   `json:"problem"`
	}
	presetLine struct {
		kind
		ID    string   `json:"id"`
		Name  string   `json:"name"`
		Ports []string `json:"ports"`
	}
	replyLine struct {
		kind
		Code string `json:"code"`
	}
	knockLine struct {
		kind
		Name   string `json:"name"`
		Ticket string `json:"ticket"`
	}
	joinedLine struct {
		kind
		Seat  transport.Seat `json:"seat"`
		ID    string         `json:"id"`
		Title string         `json:"title"`
	}
	chatLine struct {
		kind
		Name string `json:"name"`
		Text string `json:"text"`
	}
	peerLine struct {
		kind
		Name   string  `json:"name"`
		Path   string  `json:"path"`
		RTT    float64 `json:"rtt_ms"`
		Jitter float64 `json:"jitter_ms"`
		Loss   float64 `json:"loss"`

		LossOut         float64 `json:"loss_out"`
		LossAfterRepair float64 `json:"loss_after_repair"`
		ByFEC           uint64  `json:"recovered_by_fec"`
		ByResend        uint64  `json:"recovered_by_resend"`
		Sent            int     `json:"sent_bytes_per_s"`
		Received        int     `json:"received_bytes_per_s"`
	}
	sharingLine struct {
		kind
		Protocol string `json:"protocol"`
		Port     uint16 `json:"port"`
		Local    string `json:"local"`
		Name     string `json:"name"`
	}
	startedLine struct {
		kind
		Mode    app.Mode `json:"mode"`
		Players int      `json:"players"`
		Names   []string `json:"names"`
	}
	seatLine struct {
		kind
		Name string     `json:"name"`
		Tick clock.Tick `json:"tick"`
	}
	desyncLine struct {
		kind
		Tick    clock.Tick `json:"tick"`
		Players []string   `json:"players"`
		Field   string     `json:"field"`
		Report  string     `json:"report"`
	}
	resultLine struct {
		kind
		Ticks    clock.Tick `json:"ticks"`
		Checksum string     `json:"checksum"`
		Stalled  int64      `json:"stalled_ms"`
		Forked   bool       `json:"forked"`
		Replay   string     `json:"replay"`
		Outcome  string     `json:"outcome"`
		Saved    bool       `json:"saved"`
	}
	messageLine struct {
		kind
		Message string `json:"message"`
	}
)

// A line is one of the types above.
type line interface{ isLine() }

func (kind) isLine() {}

type jsonPrinter struct{ stdout, stderr io.Writer }

func (p jsonPrinter) print(l line) {
	encoder := json.NewEncoder(p.stdout)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(l) // with the reader gone, there is no one to tell
}

func (p jsonPrinter) event(e app.Event) {
	switch e := e.(type) {
	case app.Hosting:
		s := e.State
		l := hostingLine{kind{"hosting"}, s.ID, s.Invite, s.Port, s.Code, s.Reach == lobby.ReachRegistered, ""}
		if s.InviteErr != nil {
			l.Warning = s.InviteErr.Error()
		}
		p.print(l)
	case app.Joined:
		p.print(joinedLine{kind{"joined"}, e.State.Me().Seat, e.State.ID, e.State.Title})
	case app.Chat:
		p.print(chatLine{kind{"chat"}, e.Line.From, e.Line.Text})
	case app.Measured:
		p.doctor(e.Report, nil)
	case app.Reply:
		p.print(replyLine{kind{"reply"}, e.Code})
	case app.InGroup:
		p.print(groupLineOf(e.Group))
	case app.SharesOffered:
		p.print(messageLine{kind{"notice"}, offerText(e)})
	case app.Knock:
		p.print(knockLine{kind{"knock"}, e.Name, e.Ticket})
	case app.Link:
		h := e.Peer.Health
		p.print(peerLine{kind{"peer"}, e.Peer.Name, e.Peer.Path.String(), millis(h.RTT), millis(h.Jitter), fraction(h.Loss),
			fraction(h.LossOut), fraction(h.LossAfterRepair), h.RecoveredByFEC, h.RecoveredByResend, int(h.SendRate), int(h.ReceiveRate)})
	case app.ShareUse:
		p.print(shareUseLine{kind{"share_use"}, e.Name, e.Share.Name, e.Accepted, e.Connected})
	case app.Sharing:
		p.print(sharingLine{kind{"sharing"}, string(e.Port.Protocol), e.Port.Number, e.Port.Local.String(), e.Share.Name})
	case app.Started:
		p.print(startedLine{kind{"started"}, e.Mode, len(e.Players), e.Players})
	case app.Left:
		p.print(seatLine{kind{"left"}, e.Name, e.Tick})
	case app.Rejoined:
		p.print(seatLine{kind{"rejoined"}, e.Name, e.Tick})
	case app.Desync:
		p.print(desyncLine{kind{"desync"}, e.Tick, e.Players, e.Field, e.Report})
	case app.Ended:
		if r := e.Result; r.Err == nil {
			p.print(resultLine{kind{"result"}, r.Ticks, checksumText(r.Checksum), r.Stalled.Milliseconds(), r.Forked, r.Replay, e.Outcome, r.Saved})
		}
	case app.Notice:
		if e.Problem {
			complain(p.stderr, e.Text)
			p.print(messageLine{kind{"warning"}, e.Text})
		} else {
			p.print(messageLine{kind{"notice"}, e.Text})
		}
	}
}

func (p jsonPrinter) games(games []lobby.Listing) {
	for _, g := range games {
		p.print(gameLine{kind{"game"}, g.ID, g.Title, g.Label, g.Host, g.Players, g.MaxPlayers, millis(g.RTT),
			g.Sources.Names(), g.Locked, g.Running, g.Incompatible, g.Unreachable, g.Target})
	}
}

func (p jsonPrinter) presets(presets share.Presets) {
	for _, g := range presets {
		p.print(presetLine{kind{"preset"}, g.ID, g.Name, portNames(g.Ports)})
	}
}

func (p jsonPrinter) doctor(r transport.Report, findings []transport.Finding) {
	l := natLine{kind: kind{"nat"}, Type: string(r.Type), Meaning: r.Meaning()}
	if r.External.IsValid() {
		l.External = r.External.String()
	}
	for _, f := range findings {
		l.Findings = append(l.Findings, findingObject(f))
	}
	p.print(l)
}

func (p jsonPrinter) failure(err error) {
	p.print(messageLine{kind{"error"}, err.Error()})
	complain(p.stderr, err.Error())
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func fraction(f float64) float64 { return math.Round(f*1e4) / 1e4 }
