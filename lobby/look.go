package lobby

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/transport"
)

// IsOpen reports whether the game that an invite or ID names is on the LAN, at its address server or on its
// trackers now. It dials nobody, so it does not find a game that can be reached only at its own address.
func IsOpen(ctx context.Context, c Config, target string) bool {
	c, err := c.checked()
	t, errTarget := parseTarget(target)
	if err != nil || errTarget != nil {
		return false
	}
	q := t.query()
	q.Host, q.Address = transport.Contact{}, ""
	carriers := rendezvous.New(c.carriers(), nil)
	defer carriers.Close()
	ctx, stop := context.WithTimeout(ctx, defaultTimeout)
	defer stop()
	var open atomic.Bool
	var looking sync.WaitGroup
	for _, find := range carriers.Find(q) {
		looking.Go(func() {
			ctx, giveUp := context.WithCancel(ctx)
			defer giveUp()
			find(ctx, func(lead rendezvous.Lead) {
				if lead.Protocol != 0 {
					open.Store(true)
					stop()
				}
			}, func(error) { giveUp() })
		})
	}
	looking.Wait()
	return open.Load()
}
