package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/lobby/dht"
	"github.com/muster/muster/transport"
)

// PublicTracker is where players meet unless the settings name other trackers, or none. Its operator offers
// it to anyone, games included.
const PublicTracker = "wss://open.ftorrent.com"

// DHTOffer is the question that [App.AnswerDHT] answers.
const DHTOffer = "Meet through the BitTorrent DHT too? It is a public network of strangers' computers with no operator: " +
	"they see your IP address but not your game, and some campuses and offices flag it."

// meetBy names the trackers and the DHT in c.
func meetBy(c *lobby.Config, s home.Settings, dhtNodes []string) {
	c.Trackers, c.NoTrackers = s.TrackerURLs(), s.Trackers == home.None
	// A player who asks no STUN server has no address to pass through a tracker, and wants no public service.
	if s.Trackers == "" && s.STUN != home.None {
		c.Trackers = []string{PublicTracker}
	}
	if s.DHT == home.Yes {
		c.DHT, _ = dht.New(dhtNodes...) // Open has checked them
	}
}

// OfferDHT reports whether the player has yet to answer [DHTOffer], and the DHT might help just now: no
// tracker answers, or none has the host, who may have turned to the DHT for that reason.
func (v View) OfferDHT() bool {
	switch {
	case v.Settings.DHT != "":
		return false
	case v.Stage == Failed:
		return errors.Is(v.Attempt.Err, lobby.ErrNoCarrier) || errors.Is(v.Attempt.Err, lobby.ErrUnknownCode)
	}
	return v.Room != nil && errors.Is(v.Room.ServerErr, lobby.ErrNoCarrier)
}

// AnswerDHT remembers the answer. A yes holds for the open lobby too, and tries a failed join again.
func (a *App) AnswerDHT(yes bool) {
	v, _ := a.View()
	if v.Settings.DHT = home.No; yes {
		v.Settings.DHT = home.Yes
	}
	a.problem(a.Profile.SaveSettings(v.Settings))
	switch visit := a.activities.current().visit.Load(); {
	case !yes:
	case visit != nil:
		visit.lobby.UseDHT(a.Profile.config().DHT)
	case v.Stage == Failed && !v.Attempt.Hosting:
		a.Join(v.Attempt.Join)
	}
}

// CheckCarriers sends a message through the address server, each tracker and the DHT, as far as they are in use.
func (d *Doctor) CheckCarriers(ctx context.Context) (findings []transport.Finding) {
	c := d.profile.config()
	checks, _ := lobby.CheckCarriers(ctx, c) // Measure reports a bad configuration
	works := false
	for _, check := range checks {
		works = works || check.Err == nil
	}
	for _, check := range checks {
		f := transport.Finding{Topic: "DHT", Result: "reachable"}
		if check.Name == c.Server {
			f.Topic = "Address server"
		} else if strings.HasPrefix(check.Name, "ws") {
			f.Topic = "Tracker"
		}
		f.Advice = fmt.Sprintf("A message came back through %s in %v. Game IDs work across the internet.", check.Name, check.Took.Round(time.Millisecond))
		if check.Err != nil {
			f.Result, f.Advice, f.Problem = "not reachable", fmt.Sprintf("No message came back through %s: %v.", check.Name, check.Err), true
		}
		if !works {
			f.Advice += " Until that changes, send the invite rather than the game ID."
		}
		findings = append(findings, f)
	}
	return findings
}

// RunCarriers checks them into View.Network.Carriers. Run leaves them out, so that merely opening the
// program troubles no tracker.
func (d *Doctor) RunCarriers() {
	d.board.update(func(v *View) { v.Network.Carriers = nil })
	d.board.background(func() {
		findings := d.CheckCarriers(d.board.ctx)
		d.board.update(func(v *View) { v.Network.Carriers = findings })
	})
}
