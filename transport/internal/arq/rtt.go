package arq

import "time"

// unknownRTT is assumed until there is a sample or a better guess.
const unknownRTT = 200 * time.Millisecond

// An RTT estimates one path's round-trip time, without the time the peer held each ack.
type RTT struct {
	Smoothed, Min, Latest time.Duration
	Deviation             time.Duration // mean distance of a sample from Smoothed
	Jitter                time.Duration // mean distance of a sample from the one before, as in RFC 3550
	Samples               int64
	// Step is how coarse the clock is. The owner sets it.
	Step time.Duration
}

// Reset forgets all samples. A guess of zero means none.
func (r *RTT) Reset(guess time.Duration) {
	if guess <= 0 {
		guess = unknownRTT
	}
	*r = RTT{Smoothed: guess, Min: guess, Latest: guess, Deviation: guess / 2, Step: r.Step}
}

// Add takes one sample.
func (r *RTT) Add(sample time.Duration) {
	if r.Samples == 0 {
		r.Reset(sample)
	}
	r.Samples++
	// Early samples weigh more, so that one slow first answer is soon forgotten.
	n := time.Duration(r.Samples)
	r.Deviation += ((sample - r.Smoothed).Abs() - r.Deviation) / min(n+1, 8)
	r.Smoothed += (sample - r.Smoothed) / min(n, 8)
	r.Jitter += ((sample - r.Latest).Abs() - r.Jitter) / min(n, 16)
	r.Min, r.Latest = min(r.Min, sample), sample
}

// A Clock finds by how much the clock moves at the least, which on Windows is up to 15.6 ms.
type Clock struct {
	least time.Duration
	moves int
}

// Moved takes the time between two readings that differ, and returns the step as far as it is known.
func (c *Clock) Moved(by time.Duration) time.Duration {
	const coarsest, enough = 16 * time.Millisecond, 16
	if c.moves++; c.moves == 1 || by < c.least {
		c.least = by
	}
	if c.moves < enough || c.least > coarsest {
		return 0
	}
	return c.least
}
