package desktop

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// A later start calls the first window of its home folder on the socket window.sock there, which only the
// folder's owner can reach. It sends the link that it was started with, or nothing, and shuts its side;
// the window answers with one byte once it has taken the call.
const (
	socketName, lockName = "window.sock", "window.lock"
	longestLink          = 8 << 10
	// callWait lets the first copy finish starting, as after a double click too many.
	callWait = 5 * time.Second
)

// An Instance is the one window of a home folder that later starts are sent to.
type Instance struct {
	lock     *flock.Flock
	listener net.Listener
	calls    chan string
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

// Claim makes this process the folder's instance. It returns nil if another is, or if the system cannot tell.
// The methods of a nil Instance do nothing.
func Claim(home string) *Instance {
	lock := flock.New(filepath.Join(home, lockName))
	if held, _ := lock.TryLock(); !held {
		return nil
	}
	path := filepath.Join(home, socketName)
	_ = os.Remove(path) // a crash leaves it behind
	listener, err := net.Listen("unix", path)
	if err == nil && os.Chmod(path, 0o600) != nil {
		err = errors.Join(os.ErrPermission, listener.Close())
	}
	if err != nil {
		_ = lock.Unlock()
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	i := &Instance{lock: lock, listener: listener, calls: make(chan string), stop: stop}
	i.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			i.answer(ctx, conn)
		}
	})
	return i
}

func (i *Instance) answer(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, callWait)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	link, err := io.ReadAll(io.LimitReader(conn, longestLink))
	if err != nil {
		return
	}
	select {
	case i.calls <- string(link):
		_, _ = conn.Write([]byte{1}) // the caller may have given up
	case <-ctx.Done():
	}
}

// Calls has one value for each later start: its link, or empty.
func (i *Instance) Calls() <-chan string {
	if i == nil {
		return nil
	}
	return i.calls
}

// Close lets another process claim the folder.
func (i *Instance) Close() error {
	if i == nil {
		return nil
	}
	i.stop()
	err := i.listener.Close()
	i.serving.Wait()
	return errors.Join(err, i.lock.Unlock())
}

// Call hands a link, or nothing, to the folder's instance, and reports whether that took it.
func Call(home, link string) bool {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(home, socketName)})
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(callWait))
	if _, err = io.WriteString(conn, link); err != nil || conn.CloseWrite() != nil {
		return false
	}
	n, _ := conn.Read(make([]byte, 1))
	return n == 1
}
