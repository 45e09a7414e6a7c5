package app

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/version"
)

const healthExportVersion = 1

// A healthExport is for a public bug report, so it has no address, key, game ID or chat.
type healthExport struct {
	Version int          `json:"version"`
	Muster  string       `json:"muster"`
	System  string       `json:"system"`
	NAT     string       `json:"nat,omitempty"`
	Player  string       `json:"player"`
	Verdict string       `json:"verdict"`
	Match   *matchExport `json:"match,omitempty"`
	Pairs   []pairExport `json:"pairs"`
	Peers   []peerExport `json:"peers"`

	Advice   string           `json:"advice,omitempty"`
	Timeline []incidentExport `json:"timeline"`
}

type incidentExport struct {
	Kind    health.Kind `json:"kind"`
	Player  string      `json:"player,omitempty"`
	From    time.Time   `json:"from"`
	Seconds float64     `json:"seconds"`
	Ongoing bool        `json:"ongoing,omitempty"`
	Text    string      `json:"text"`
}

type matchExport struct {
	Mode       Mode     `json:"mode"`
	Phase      string   `json:"phase"`
	Tick       int64    `json:"tick"`
	TickHz     int      `json:"tick_hz"`
	InputDelay float64  `json:"input_delay_ms"`
	Waiting    []string `json:"waiting_for,omitempty"`
}

type figures struct {
	RTT    float64 `json:"rtt_ms"`
	Jitter float64 `json:"jitter_ms"`
	Loss   float64 `json:"loss"`
}

type pairExport struct {
	Between [2]string `json:"between"`
	Path    string    `json:"path"`
	Quality string    `json:"quality"`
	figures
}

type peerExport struct {
	Name            string         `json:"name"`
	Path            string         `json:"path"`
	LossOut         float64        `json:"loss_out"`
	LossAfterRepair float64        `json:"loss_after_repair"`
	ByFEC           uint64         `json:"recovered_by_fec"`
	ByResend        uint64         `json:"recovered_by_resend"`
	History         []sampleExport `json:"history"` // one a second, oldest first
}

type sampleExport struct {
	figures
	Sent     int `json:"sent_bytes_per_s"`
	Received int `json:"received_bytes_per_s"`
}

// HealthJSON exports the health view.
func (v View) HealthJSON() []byte {
	const ms = 1000
	e := healthExport{Version: healthExportVersion, Muster: version.String(), System: runtime.GOOS + "/" + runtime.GOARCH}
	if r := v.Network.Report; r != nil {
		e.NAT = string(r.Type)
	}
	if m := v.Match; m != nil {
		e.Match = &matchExport{m.Mode, m.Phase.String(), int64(m.Tick), m.TickHz, m.InputDelay.Seconds() * ms, m.Waiting}
	}
	if room := v.Room; room != nil {
		e.Player, e.Verdict, e.Advice = room.Me().Name, room.Health.Verdict.Text, room.Health.Verdict.Advice
		for _, i := range room.Health.Timeline {
			e.Timeline = append(e.Timeline, incidentExport{i.Kind, i.Who.Name, i.From.UTC(), i.Lasted().Seconds(), i.Ongoing, i.Text})
		}
		for _, p := range room.Health.Pairs {
			e.Pairs = append(e.Pairs, pairExport{[2]string{p.AName, p.BName}, p.Path.String(), p.Quality.String(),
				figures{p.RTT.Seconds() * ms, p.Jitter.Seconds() * ms, p.Loss}})
		}
		for _, p := range room.Health.Peers {
			h := p.Health
			peer := peerExport{p.Name, p.Path.String(), h.LossOut, h.LossAfterRepair, h.RecoveredByFEC, h.RecoveredByResend, nil}
			for _, s := range p.History {
				peer.History = append(peer.History,
					sampleExport{figures{s.RTT.Seconds() * ms, s.Jitter.Seconds() * ms, s.Loss}, int(s.Sent), int(s.Received)})
			}
			e.Peers = append(e.Peers, peer)
		}
	}
	data, _ := json.MarshalIndent(e, "", "  ") // it holds nothing that JSON cannot
	return append(data, '\n')
}

// SaveHealth writes HealthJSON to a new file, and says where in a notice.
func (p *Profile) SaveHealth() {
	v, _ := p.board.View()
	path := filepath.Join(p.dir.Reports(), time.Now().Format("health-2006-01-02-150405.json"))
	p.board.background(func() {
		if err := atomicfile.Write(path, v.HealthJSON()); err != nil {
			p.board.problem(fmt.Errorf("the health report was not saved: %w", err))
		} else {
			p.board.inform("The health report is in %s", path)
		}
	})
}
