package natlab

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func permitted() error {
	if os.Geteuid() != 0 {
		return errors.New("it needs root, to make network namespaces")
	}
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		return fmt.Errorf("it needs the kernel's TUN device: %w", err)
	}
	netns, err := newNetwork()
	if err != nil {
		return fmt.Errorf("this root may not make network namespaces (a container needs --privileged): %w", err)
	}
	return netns.Close()
}

// onOwnThread runs f on a thread that ends with it, so that f may change the thread's namespaces.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread never ends, and /proc/self speaks for it. Holding it forces another.
		defer runtime.UnlockOSThread()
		result <- onOwnThread(f)
	}()
	return <-result
}

// newNetwork returns a new network namespace, which lasts as long as the file or any user.
func newNetwork() (netns *os.File, err error) {
	err = onOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		netns, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	return netns, err
}

func enterNetwork(netns *os.File) error { return setns(netns, unix.CLONE_NEWNET) }

func setns(namespace *os.File, kind int) error {
	raw, err := namespace.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), kind) }) != nil {
		return errClosed
	}
	return os.NewSyscallError("setns", err)
}

// openTUN makes a TUN device in the calling thread's network.
func openTUN(name string) (int, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return -1, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("opening /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return -1, errors.Join(fmt.Errorf("making device %s: %w", name, err), unix.Close(fd))
	}
	return fd, nil
}
