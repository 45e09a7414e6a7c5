// Command transport measures Muster's transport beside kcp-go, quic-go and ENet, through a seeded link
// emulator on 127.0.0.1. It needs Linux, cgo and ENet (Debian: libenet-dev). The script run builds it for
// both clocks and runs it all.
package main

import (
	"fmt"
	"math"
	"os"
	"time"
)

const usage = `usage: bench/transport/run [COMMAND [flags]]   (COMMAND -h lists the flags)

  latency     game traffic through the emulator: delay and bytes a message
  hard        the same on links that are thin or that change
  sweep       the same on links drawn from a seed
  congestion  game traffic on a link that is full
  bulk        time to move 1 MiB over 20 Mbit/s
  loopback    throughput and CPU a message, with no emulator`

func main() {
	commands := map[string]func([]string) error{
		"latency": latencyCmd, "hard": hardCmd, "sweep": sweepCmd,
		"congestion": congestionCmd, "bulk": bulkCmd, "loopback": loopbackCmd,
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

var epoch = time.Now()

// now is the monotonic clock that both ends and the link share.
func now() time.Duration { return time.Since(epoch) }

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// quantile is the nearest-rank quantile of a sorted sample.
func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))))-1)]
}
