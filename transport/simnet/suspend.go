package simnet

import "context"

// Suspend closes the lid of a laptop, until Resume. Its traffic is dropped, and its meshes' timers stand
// still, so that they find on waking that the clock has jumped. One process has one clock, so other timers
// of the program go on firing.
func (h *Host) Suspend() {
	h.inet.lock()
	defer h.inet.unlock()
	if h.wakes == nil {
		h.cut, h.wakes = true, make(chan struct{})
	}
}

// Resume undoes Suspend, and Cut.
func (h *Host) Resume() {
	h.inet.lock()
	defer h.inet.unlock()
	if h.wakes != nil {
		close(h.wakes)
	}
	h.cut, h.wakes = false, nil
}

func (s *stack) Awake(ctx context.Context) {
	s.inet.lock()
	wakes := s.host.wakes
	s.inet.unlock()
	if wakes != nil {
		select {
		case <-wakes:
		case <-ctx.Done():
		}
	}
}
