package simnet

import (
	"cmp"
	"net/netip"
	"os"
	"time"
)

// SlowListing makes each listing of the host's interfaces take d, as it does on Windows with many adapters.
func (h *Host) SlowListing(d time.Duration) {
	h.inet.lock()
	defer h.inet.unlock()
	h.listing = d
}

// StallWrites makes a UDP write to that address hang until its deadline, or for a minute without one, as can
// happen on macOS, and on Windows to a neighbour who has gone. The zero address ends it.
func (h *Host) StallWrites(to netip.Addr) {
	h.inet.lock()
	defer h.inet.unlock()
	h.stalled = to
}

func (u *udpSocket) SetWriteDeadline(t time.Time) error {
	u.stack.inet.lock()
	defer u.stack.inet.unlock()
	u.writeBy = t
	return nil
}

// stall gives up the simulation for as long as a write hangs.
func (u *udpSocket) stall(to netip.Addr) error {
	if n := u.stack.inet; to.IsValid() && to == u.stack.host.stalled {
		wait := cmp.Or(u.writeBy, n.now.Add(time.Minute)).Sub(n.now)
		n.unlock()
		time.Sleep(wait)
		n.lock()
		return os.ErrDeadlineExceeded
	}
	return nil
}
