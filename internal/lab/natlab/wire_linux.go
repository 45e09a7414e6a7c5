package natlab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// wireName is the program name under which this package takes over a process.
const wireName = "natlab-wire"

// A wire is the owner's end of the lab's first process. That process ends when its socket closes,
// as it does if the owner dies, and the kernel then ends every other process in the lab.
type wire struct {
	cmd          *exec.Cmd
	mounts, pids *os.File

	mu      sync.Mutex
	control *net.UnixConn
}

func startWire() (*wire, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer ours.Close()
	defer theirs.Close()
	control, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	w := &wire{control: control.(*net.UnixConn), cmd: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{wireName}, Stdin: theirs, Stderr: os.Stderr,
		Env:         []string{"GORACE=atexit_sleep_ms=0"},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS},
	}}
	if err := errors.Join(w.cmd.Start(), theirs.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: making its namespaces: %w", ErrUnavailable, err), control.Close())
	}
	if err = w.await(); err == nil {
		w.mounts, err = os.Open(fmt.Sprintf("/proc/%d/ns/mnt", w.cmd.Process.Pid))
	}
	if err == nil {
		w.pids, err = os.Open(fmt.Sprintf("/proc/%d/ns/pid", w.cmd.Process.Pid))
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *wire) await() error {
	if _, err := w.control.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("the lab's first process has ended: %w", err)
	}
	return nil
}

// tell sends an order, with the two devices of the link if it is new, and waits until it holds.
func (w *wire) tell(o wireOrder, devices ...int) error {
	message, err := json.Marshal(o)
	if err != nil {
		return err
	}
	var rights []byte
	if len(devices) > 0 {
		rights = unix.UnixRights(devices...)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, _, err := w.control.WriteMsgUnix(message, rights, nil); err != nil {
		return fmt.Errorf("the lab's first process has ended: %w", err)
	}
	return w.await()
}

// connect gives two hosts a device each, joined through the delay line.
func (w *wire) connect(link int, a *Host, aName string, b *Host, bName string) (err error) {
	var devices []int
	defer func() {
		for _, fd := range devices {
			err = errors.Join(err, unix.Close(fd))
		}
	}()
	open := func(h *Host, name string) error {
		return h.Do(func() error {
			fd, err := openTUN(name)
			if err == nil {
				devices = append(devices, fd)
			}
			return err
		})
	}
	if err := errors.Join(open(a, aName), open(b, bName)); err != nil {
		return err
	}
	return w.tell(wireOrder{Link: link}, devices...)
}

// enter moves the calling thread to a host, so that its children are born in the lab.
func (w *wire) enter(netns *os.File) error {
	// A thread may change its mounts only once it shares no working directory.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return errors.Join(enterNetwork(netns), setns(w.mounts, unix.CLONE_NEWNS), setns(w.pids, unix.CLONE_NEWPID))
}

func (w *wire) close() error {
	return errors.Join(w.control.Close(), w.cmd.Wait(), w.mounts.Close(), w.pids.Close())
}
