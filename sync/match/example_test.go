package match_test

import (
	"fmt"

	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// banner says why a match stands still, whichever engine runs it.
func banner(r match.Report) string {
	s := r.Common()
	if len(s.Waiting) > 0 {
		return fmt.Sprintf("%v: waiting for seats %v", s.Phase, s.Waiting)
	}
	return s.Phase.String()
}

func ExampleReport() {
	fmt.Println(banner(lockstep.Status{Phase: match.Running, Waiting: []transport.Seat{2}}))
	fmt.Println(banner(authority.Status{Status: match.Status{Phase: match.Reconnecting}}))
	// Output:
	// running: waiting for seats [2]
	// reconnecting
}
