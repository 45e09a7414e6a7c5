package main

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	messageSize = 32
	interval    = time.Second / 60
	// warmUp lets both protocols learn the link's round trip and loss. Its messages are not counted.
	warmUp = 3 * time.Second
	// plainLimit ends plain TCP's download early: with CUBIC, at 5% loss, it would take many minutes.
	plainLimit = 15 * time.Second
)

// delays are sorted.
type delays []time.Duration

func (d delays) quantile(q float64) time.Duration { return d[int(q*float64(len(d)-1))] }

// chat sends timed messages both ways. Both ends are in this process, so they share a clock.
func (r *rig) chat(by route, length, phase time.Duration) (delays, error) {
	server, client, err := r.connect(by)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	defer client.Close()
	count := int((warmUp + length) / interval)
	epoch := time.Now().Truncate(interval).Add(interval + phase)
	var heard [2]delays
	var errs [4]error
	var ends sync.WaitGroup
	for i, conn := range []net.Conn{server, client} {
		if err := conn.SetDeadline(epoch.Add(warmUp + length + 2*patience)); err != nil {
			return nil, err
		}
		ends.Go(func() { errs[i] = speak(conn, epoch, time.Duration(i)*interval/2, count) })
		ends.Go(func() { heard[i], errs[2+i] = listen(conn, epoch, count) })
	}
	ends.Wait()
	all := slices.Concat(heard[:]...)
	slices.Sort(all)
	return all, errors.Join(errs[:]...)
}

func speak(conn net.Conn, epoch time.Time, phase time.Duration, count int) error {
	var message [messageSize]byte
	for i := range count {
		time.Sleep(time.Until(epoch.Add(phase + time.Duration(i)*interval)))
		binary.BigEndian.PutUint64(message[:], uint64(time.Since(epoch)))
		if _, err := conn.Write(message[:]); err != nil {
			return err
		}
	}
	return nil
}

func listen(conn net.Conn, epoch time.Time, count int) (d delays, err error) {
	var message [messageSize]byte
	for range count {
		if _, err := io.ReadFull(conn, message[:]); err != nil {
			return nil, err
		}
		if sent := time.Duration(binary.BigEndian.Uint64(message[:])); sent >= warmUp {
			d = append(d, time.Since(epoch)-sent)
		}
	}
	return d, nil
}

// fetch downloads for at most limit, checks what came, and returns its size and the time that took.
func (r *rig) fetch(by route, size int64, limit time.Duration) (got int64, took time.Duration, err error) {
	server, client, err := r.connect(by)
	if err != nil {
		return 0, 0, err
	}
	defer client.Close()
	noise := func(n int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), n) }
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, noise(size)) // A failure shows as a short download.
	}()
	start, arrived, sent := time.Now(), sha256.New(), sha256.New()
	if err := client.SetDeadline(start.Add(limit)); err != nil {
		return 0, 0, err
	}
	got, err = io.Copy(arrived, client)
	took = time.Since(start)
	_, _ = io.Copy(sent, noise(got))
	if !errors.Is(err, os.ErrDeadlineExceeded) && got != size || !slices.Equal(arrived.Sum(nil), sent.Sum(nil)) {
		return got, took, errors.Join(fmt.Errorf("the download is damaged, or cut short at %d bytes", got), err)
	}
	return got, took, nil
}

func (r *rig) download(size int64) error {
	fmt.Println("Download at 5% loss, 50 ms round trip")
	before := r.peakMemory()
	var speeds []float64
	for _, c := range []struct {
		name  string
		by    route
		limit time.Duration
	}{{"plain TCP", r.plain, plainLimit}, {"shared port", r.shared, 10 * time.Minute}} {
		got, took, err := r.fetch(c.by, size, c.limit)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		mebibytes := float64(got) / (1 << 20)
		speeds = append(speeds, mebibytes/took.Seconds())
		fmt.Printf("%13s  %6.1f MiB intact in %5.1f s: %.2f MiB/s\n", c.name, mebibytes, took.Seconds(), mebibytes/took.Seconds())
	}
	ratio := speeds[1] / speeds[0]
	fmt.Printf("Speed against plain TCP: %.2fx; target at least %.1fx: %s\n", ratio, minSpeed, verdict(ratio >= minSpeed))
	fmt.Printf("Peak memory in KiB, sharer and guest: %s before, %s after\n", before, r.peakMemory())
	return nil
}

func (r *rig) peakMemory() (peaks []string) {
	for _, p := range r.programs {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
		if m := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); m != nil {
			peaks = append(peaks, string(m[1]))
		}
	}
	return peaks
}
