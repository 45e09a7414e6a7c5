package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

type loopbackTest struct {
	name        string
	size, count int
	run         func(*pair) (time.Duration, error)
}

var loopbackTests = []loopbackTest{
	{"throughput", 32 << 10, 2048, func(p *pair) (time.Duration, error) { return transfer(p, 32<<10, 2048, 16) }},
	{"stream", 32, 50_000, func(p *pair) (time.Duration, error) { return transfer(p, 32, 50_000, 128) }},
	{"ping-pong", 32, 20_000, func(p *pair) (time.Duration, error) { return pingPong(p, 10_000) }},
}

// processUsage returns the CPU time and Go allocations of this process so far.
func processUsage() (time.Duration, uint64) {
	var ru unix.Rusage
	var m runtime.MemStats
	_ = unix.Getrusage(unix.RUSAGE_SELF, &ru) // fails only for a bad argument
	runtime.ReadMemStats(&m)
	return time.Duration(ru.Utime.Nano() + ru.Stime.Nano()), m.Mallocs
}

// usages holds a figure for each run, by the message.
type usages struct{ rate, cpu, allocs []float64 }

func (u *usages) add(t loopbackTest, peer string) error {
	p, err := connect(peer, nil, 0)
	if err != nil {
		return err
	}
	cpu0, allocs0 := processUsage()
	took, err := t.run(p)
	if err != nil {
		return fmt.Errorf("%s %s: %w", peer, t.name, err)
	}
	cpu1, allocs1 := processUsage()
	n := float64(t.count)
	u.rate, u.cpu = append(u.rate, n/took.Seconds()), append(u.cpu, 1000*ms(cpu1-cpu0)/n)
	u.allocs = append(u.allocs, float64(allocs1-allocs0)/n)
	return nil
}

func loopbackCmd(args []string) (err error) {
	fs := flag.NewFlagSet("loopback", flag.ExitOnError)
	peerList := fs.String("peers", "muster,enet,quic,kcp,kcp-lazy", "peers, which take turns")
	only := fs.String("test", "", "run only throughput, stream or ping-pong")
	runs := fs.Int("runs", 5, "report the median of this many runs")
	profileTo := fs.String("cpuprofile", "", "write a CPU profile to this `file`")
	if err := fs.Parse(args); err != nil {
		return err
	}
	if *profileTo != "" {
		f, createErr := os.Create(*profileTo)
		if createErr != nil {
			return createErr
		}
		defer func() { pprof.StopCPUProfile(); err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
	}
	peers := strings.Split(*peerList, ",")
	t := newTable("Loopback, both ends in one process", "test", "peer", "MB/s", "messages/s", "CPU µs a message", "allocations a message")
	var verdicts []verdict
	for _, test := range loopbackTests {
		if *only != "" && *only != test.name {
			continue
		}
		all := map[string]usages{}
		for range max(*runs, 1) {
			for _, peer := range peers {
				u := all[peer]
				if err := u.add(test, peer); err != nil {
					return err
				}
				all[peer] = u
			}
		}
		for _, peer := range peers {
			u := all[peer]
			t.row("%s\t%s\t%.1f\t%.0f\t%.2f\t%.2f", test.name, peer,
				median(u.rate)*float64(test.size)/1e6, median(u.rate), median(u.cpu), median(u.allocs))
		}
		switch own, kcp, quic := all["muster"], all["kcp"], all["quic"]; {
		case own.rate == nil:
		case test.name == "throughput" && kcp.rate != nil:
			verdicts = append(verdicts, atLeast("throughput ÷ kcp", median(own.rate)/median(kcp.rate), 2))
		case test.name == "stream" && quic.rate != nil:
			verdicts = append(verdicts, atLeast("small messages a second ÷ quic", median(own.rate)/median(quic.rate), 1))
		case test.name == "ping-pong" && quic.rate != nil:
			// The first messages fill the pools, so a run's count is not quite zero.
			verdicts = append(verdicts, atMost("ping-pong CPU ÷ quic", median(own.cpu)/median(quic.cpu), 1),
				atMost("ping-pong allocations a message", median(own.allocs), 0.05))
		}
	}
	return t.finish(verdicts)
}
