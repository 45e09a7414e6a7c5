//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

const (
	// The screen is the size of the windows, so that they fill it wherever they are put.
	width, height = 1080, 700
	// poll is much shorter than a frame.
	poll = 2 * time.Millisecond
	// patience is for a cold start on a busy machine.
	patience = 30 * time.Second
)

// A display is an Xvfb in a network of its own, whose pixels are read straight from memory,
// so that watching it asks nothing of the programs on it.
type display struct {
	host   *natlab.Host
	dir    string
	pixels []byte
}

func newDisplay(host *natlab.Host, dir string) (*display, error) {
	// With only its abstract socket, which belongs to the lab's network, the display's number cannot clash.
	xvfb := exec.Command("Xvfb", ":77", "-nolock", "-nolisten", "unix", "-noreset", "-nocursor", "-fbdir", dir,
		"-screen", "0", strconv.Itoa(width)+"x"+strconv.Itoa(height)+"x24")
	if _, err := host.Start(xvfb); err != nil {
		return nil, err
	}
	d := &display{host: host, dir: dir}
	if !await(func() bool { return d.xdotool("mousemove", "540", "350") == nil }) {
		return nil, errors.New("the display did not start; install xvfb, xdotool and libgl1-mesa-dri")
	}
	f, err := os.Open(filepath.Join(dir, "Xvfb_screen0"))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	xwd, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	const colourCountAt, colourSize = 76, 12 // an XWD file is a header, a colour map and the pixels
	d.pixels = xwd[binary.BigEndian.Uint32(xwd)+colourSize*binary.BigEndian.Uint32(xwd[colourCountAt:]):]
	return d, nil
}

func await(done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(poll) {
		if done() {
			return true
		}
	}
	return false
}

func (d *display) xdotool(args ...string) error {
	_, err := d.host.Run("env", append([]string{"DISPLAY=:77", "xdotool"}, args...)...)
	return err
}

func (d *display) rows(first, count int) []byte { return d.pixels[4*width*first:][:4*width*count] }

// blank reports whether the middle of the screen is still the black of the root window.
func (d *display) blank() bool {
	return bytes.Equal(d.rows(height/2, 1)[2*width:][:3], []byte{0, 0, 0})
}

// framesPerSecond counts how often a band across the screen changes. A frame in which nothing there moved is missed.
func (d *display) framesPerSecond(span time.Duration) float64 {
	const oneFrame = 6 * time.Millisecond // changes closer than this are one frame, caught while it was being copied
	band := d.rows(height/2-60, 120)
	seen := bytes.Clone(band)
	var frames int
	var last time.Time
	start := time.Now()
	for ; time.Since(start) < span; time.Sleep(poll) {
		if !bytes.Equal(seen, band) {
			copy(seen, band)
			if time.Since(last) > oneFrame {
				frames, last = frames+1, time.Now()
			}
		}
	}
	return float64(frames) / time.Since(start).Seconds()
}

// A window is a program on the display.
type window struct {
	*natlab.Process
	startedIn time.Duration
	output    string // a file
}

// open starts a program and waits for its first frame.
func (d *display) open(program string, args ...string) (*window, error) {
	if !await(d.blank) {
		return nil, errors.New("the last window did not close")
	}
	output, err := os.CreateTemp(d.dir, "output")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "DISPLAY=:77", "HOME="+d.dir, "LIBGL_ALWAYS_SOFTWARE=1", "LANG=en_US.UTF-8", "FYNE_SCALE=1")
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	start := time.Now()
	p, err := d.host.Start(cmd)
	if err != nil {
		return nil, err
	}
	if !await(func() bool { return !d.blank() }) {
		return nil, errors.New(program + " drew nothing")
	}
	return &window{p, time.Since(start), output.Name()}, nil
}

func (w *window) close() {
	_ = w.Kill() // it can only fail if the program has ended already
	<-w.Done()
}

// lastNumber returns the last line that the program printed, or 0.
func (w *window) lastNumber() int {
	text, _ := os.ReadFile(w.output)
	lines := strings.Fields("0 " + string(text))
	n, _ := strconv.Atoi(lines[len(lines)-1])
	return n
}

// usage returns the CPU time used so far, and the resident memory in bytes.
func (w *window) usage() (cpu time.Duration, memory int, err error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(w.Pid()) + "/stat")
	if err != nil {
		return 0, 0, err
	}
	const utime, stime, rss, userHz = 11, 12, 21, 100 // see proc(5); counted from the field after the name
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	return time.Duration(number(utime)+number(stime)) * time.Second / userHz, number(rss) * os.Getpagesize(), nil
}
