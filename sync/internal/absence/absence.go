// Package absence tells an engine when its own computer was the one away, so that it blames nobody else for the silence.
package absence

import (
	"errors"
	"time"

	"github.com/muster/muster/transport"
)

// LongestWait is how long a peer that cannot play on alone waits for its own network to come back.
const LongestWait = 15 * time.Minute

// ErrOffline is the cause when it does not.
var ErrOffline = errors.New("this computer has not been able to reach anyone for 15 minutes; check its connection")

// A Watch follows a mesh's outages. The zero value is ready to use.
type Watch struct {
	seen  transport.Outage
	since time.Duration // when it last woke, or was online
}

// A Report is what has happened since the last one.
type Report struct {
	Away    bool          // it has been asleep or offline
	Slept   bool          // it has been asleep
	Ongoing bool          // it has no network now
	Offline time.Duration // and for how long it has been awake without
}

// Poll takes the mesh's latest outage.
func (w *Watch) Poll(now time.Duration, o transport.Outage) Report {
	r := Report{Away: o != w.seen || o.Ongoing(), Ongoing: o.Ongoing()}
	if r.Slept = r.Away && o.Asleep; o.Ongoing() && w.seen.Ongoing() {
		r.Offline = now - w.since
	} else {
		w.since = now
	}
	w.seen = o
	return r
}
