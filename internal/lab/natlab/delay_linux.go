package natlab

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != wireName || os.Getpid() != 1 {
		return
	}
	if err := runWire(); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "natlab:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

const (
	controlFD   = 0
	maxInFlight = 50_000 // packets; more are dropped, as by a full router
	packetSize  = 2048   // above the devices' MTU
	readBurst   = 32     // packets from one device before the others get a turn
)

// runWire is the lab's first process. It returns io.EOF when the owner has gone.
func runWire() error {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	// With no name server, look-ups fail at once.
	if err := unix.Mount("/dev/null", "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("hiding /etc/resolv.conf: %w", err)
	}
	signal.Ignore(unix.SIGCHLD) // the kernel then reaps orphans
	// Real-time priority keeps the delays true on a busy machine. Without it they are only rougher.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_RR, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
	d := &delayLine{polled: []unix.PollFd{{Fd: controlFD, Events: unix.POLLIN}}, ends: []end{{}}, faults: map[int]Faults{}}
	if _, err := unix.Write(controlFD, []byte{0}); err != nil {
		return err
	}
	for {
		if err := d.turn(); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// A delayLine carries packets between pairs of TUN devices, on one thread.
type delayLine struct {
	polled []unix.PollFd // the control socket, then the devices
	ends   []end         // beside polled
	faults map[int]Faults
	flying flights
	spare  []*flight
	serial uint64
}

type end struct{ link, other int }

type flight struct {
	due    time.Time
	serial uint64
	to     int
	size   int
	packet [packetSize]byte
}

func (d *delayLine) turn() error {
	var timeout *unix.Timespec
	if len(d.flying) > 0 {
		wait := unix.NsecToTimespec(max(time.Until(d.flying[0].due), 0).Nanoseconds())
		timeout = &wait
	}
	if _, err := unix.Ppoll(d.polled, timeout, nil); err != nil {
		return err
	}
	for i := 1; i < len(d.polled); i++ {
		if events := d.polled[i].Revents; events&unix.POLLIN != 0 {
			d.receive(int(d.polled[i].Fd), d.ends[i])
		} else if events != 0 {
			d.polled[i].Fd = -1 // the device is gone; polling it again would spin
		}
	}
	for now := time.Now(); len(d.flying) > 0 && !d.flying[0].due.After(now); {
		f := heap.Pop(&d.flying).(*flight)
		_, _ = unix.Write(f.to, f.packet[:f.size]) // a device that is down loses the packet
		d.spare = append(d.spare, f)
	}
	if d.polled[0].Revents != 0 {
		return d.obey()
	}
	return nil
}

func (d *delayLine) receive(fd int, e end) {
	faults := d.faults[e.link]
	for range readBurst {
		if len(d.spare) == 0 {
			d.spare = append(d.spare, new(flight))
		}
		f := d.spare[len(d.spare)-1]
		n, err := unix.Read(fd, f.packet[:])
		if err != nil {
			return
		}
		if rand.Float64() < faults.Loss || len(d.flying) >= maxInFlight {
			continue
		}
		d.spare, d.serial = d.spare[:len(d.spare)-1], d.serial+1
		f.due = time.Now().Add(faults.Delay + time.Duration((2*rand.Float64()-1)*float64(faults.Jitter)))
		f.serial, f.to, f.size = d.serial, e.other, n
		heap.Push(&d.flying, f)
	}
}

func (d *delayLine) obey() error {
	message, rights := make([]byte, 256), make([]byte, unix.CmsgSpace(2*4))
	n, rightsSize, _, _, err := unix.Recvmsg(controlFD, message, rights, 0)
	if errors.Is(err, unix.ECONNRESET) || err == nil && n == 0 {
		return io.EOF
	} else if err != nil {
		return err
	}
	var o wireOrder
	if err := json.Unmarshal(message[:n], &o); err != nil {
		return err
	}
	d.faults[o.Link] = o.Faults
	if rightsSize > 0 {
		header, data, _, err := unix.ParseOneSocketControlMessage(rights[:rightsSize])
		if err != nil {
			return err
		}
		fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
		if err != nil {
			return err
		}
		for i, fd := range fds {
			d.polled = append(d.polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
			d.ends = append(d.ends, end{o.Link, fds[1-i]})
		}
	}
	_, err = unix.Write(controlFD, []byte{0})
	return err
}

// flights is a heap of packets by when they are due.
type flights []*flight

func (f flights) Len() int      { return len(f) }
func (f flights) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f flights) Less(i, j int) bool {
	return f[i].due.Before(f[j].due) || f[i].due.Equal(f[j].due) && f[i].serial < f[j].serial
}
func (f *flights) Push(x any) { *f = append(*f, x.(*flight)) }
func (f *flights) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}
