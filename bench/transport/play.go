package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// A workload is what each end sends.
type workload struct {
	size int
	tick time.Duration
}

var workloads = map[string]workload{"small": {32, time.Second / 60}, "medium": {200, time.Second / 30}, "large": {1000, time.Second / 30}}

func (w workload) String() string { return fmt.Sprintf("%d B at %.0f Hz", w.size, 1/w.tick.Seconds()) }

// period makes the server's clock 0.1% slow, as no two real clocks agree, so a
// run sweeps through every phase between the two ends' ticks.
func (w workload) period(end int) time.Duration { return w.tick + time.Duration(end)*w.tick/1000 }

const (
	warmUp = 3 * time.Second  // left out of latency and of bytes
	drain  = 10 * time.Second // messages not delivered by then count as that late
)

type gameResult struct {
	latencies      []float64 // ms, sorted, both directions
	upward         []float64 // the same, from client to server only
	sent           int
	packets, bytes int
}

// play runs one connection. Latency counts from the time a message was due, so
// a Write that blocks cannot hide delay, less the tick timer's own lateness.
func play(peer string, prof profile, w workload, seed uint64, length time.Duration) (r gameResult, err error) {
	p, err := connect(peer, &prof, seed)
	if err != nil {
		return r, err
	}
	return p.play(w, length)
}

func (p *pair) play(w workload, length time.Duration) (r gameResult, err error) {
	closePair := sync.OnceFunc(p.close)
	defer closePair()
	start, warmUp := now(), warmUp+p.profile.shortUntil
	from, until := start+warmUp, start+warmUp+length
	var (
		senders, receivers sync.WaitGroup
		latencies          [2][]float64
		errs               [2]error
	)
	for end, conn := range p.ends {
		period := w.period(end)
		first, last := int(warmUp/period), int((warmUp+length)/period)
		r.sent += last - first
		// The ticker goes on after the last measured message, as a game would.
		stamps := make(chan time.Duration, (warmUp+length+drain)/period)
		go func() {
			defer close(stamps)
			for i := range cap(stamps) {
				time.Sleep(start + time.Duration(i)*period - now())
				stamps <- now()
			}
		}()
		senders.Go(func() {
			msg, seq := make([]byte, w.size), uint64(0)
			for stamp := range stamps {
				binary.LittleEndian.PutUint64(msg, seq)
				binary.LittleEndian.PutUint64(msg[8:], uint64(stamp))
				if _, err := conn.Write(msg); err != nil {
					return
				}
				seq++
			}
		})
		receivers.Go(func() {
			msg := make([]byte, w.size)
			for i := range last {
				if _, err := io.ReadFull(p.ends[1-end], msg); err != nil {
					return
				}
				if binary.LittleEndian.Uint64(msg) != uint64(i) {
					errs[end] = fmt.Errorf("message %d is out of order", i)
					return
				}
				if i >= first {
					latencies[end] = append(latencies[end], ms(now()-time.Duration(binary.LittleEndian.Uint64(msg[8:]))))
				}
			}
		})
	}
	time.Sleep(from - now())
	p.link.take()
	time.Sleep(until - now())
	for _, c := range p.link.take() {
		r.packets, r.bytes = r.packets+c.Packets, r.bytes+c.Bytes
	}
	defer time.AfterFunc(drain, closePair).Stop()
	receivers.Wait()
	closePair()
	senders.Wait()
	r.latencies = slices.Concat(latencies[:]...)
	for len(r.latencies) < r.sent {
		r.latencies = append(r.latencies, ms(drain))
	}
	slices.Sort(r.latencies)
	r.upward = slices.Sorted(slices.Values(latencies[up]))
	return r, errors.Join(errs[:]...)
}
