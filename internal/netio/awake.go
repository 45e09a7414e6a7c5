package netio

import "context"

// A Sleeper is a simulated network whose computer can be suspended.
type Sleeper interface {
	// Awake waits until the computer is running, or ctx ends.
	Awake(ctx context.Context)
}

// Awake waits while h's computer is suspended. A loop that keeps time calls it, holding no lock, after each
// wait, and so sees its clock jump on a simulated computer as it does on a real one, where Awake does nothing.
func Awake(ctx context.Context, h Handle) {
	if s, ok := h.network.(Sleeper); ok {
		s.Awake(ctx)
	}
}
