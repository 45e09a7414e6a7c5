package share_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func digest(r io.Reader) (sum uint64, size int64, err error) {
	h := xxh3.New()
	size, err = io.Copy(h, r)
	return h.Sum64(), size, err
}

func TestEachWayOfAConnectionClosesOnItsOwn(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		m[1].serve(3979, func(conn netio.TCPConn) {
			_, _ = io.WriteString(conn, "welcome ")
			all, _ := io.ReadAll(conn)
			time.Sleep(time.Minute)
			_, _ = conn.Write(bytes.ToUpper(all))
		})
		id := m[1].share("tcp:3979")
		conn := m[2].dial(id)
		must(io.WriteString(conn, "hello"))
		_ = conn.CloseWrite()
		equal(t, "answer", string(must(io.ReadAll(conn))), "welcome HELLO")
		settle()
		guest, sharer := m[2].view(id).Traffic, m[1].view(id).Traffic
		equal(t, "bytes", [4]uint64{guest.Sent, guest.Received, sharer.Sent, sharer.Received}, [4]uint64{5, 13, 13, 5})
		equal(t, "connections left", guest.Connections+sharer.Connections, 0)
	})
}

func TestDownloadIsIntactUnderLossWhileThePathChanges(t *testing.T) {
	size := int64(100 << 20)
	if testing.Short() || raceDetector {
		size = 12 << 20
	}
	lossy := simnet.Link{Delay: quarter.Delay, Loss: 0.0253} // 5% over two links
	play(t, 3, meshtest.Options{Seed: 1, Link: lossy}, func(t *testing.T, g *meshtest.Group, m []member) {
		m[1].serve(3979, func(conn netio.TCPConn) { _, _ = io.Copy(conn, noise(size)) })
		id := m[1].share("tcp:3979")
		conn, got := m[2].dial(id), xxh3.New()
		path := func() transport.Path {
			p, _ := g.Meshes[2].Peer(g.Members[1].Key)
			return p.Path
		}
		start := time.Now()
		must(io.CopyN(got, conn, size/4))
		g.Net.Partition(g.Hosts[1], g.Hosts[2])
		must(io.CopyN(got, conn, size/4))
		equal(t, "path halfway", path(), transport.PathPlayerRelay)
		g.Net.Heal(g.Hosts[1], g.Hosts[2])
		rest := must(io.Copy(got, conn))
		want, _, _ := digest(noise(size))
		equal(t, "second half", rest, size/2)
		equal(t, "digest", got.Sum64(), want)
		t.Logf("%d MiB in %v, ending on path %v", size>>20, time.Since(start), path())
	})
}

func TestStalledGameHoldsBackItsSenderAndNoOneElse(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		resume := make(chan struct{})
		m[0].serve(7000, func(conn netio.TCPConn) { <-resume; _, _ = io.Copy(io.Discard, conn) })
		m[0].serve(7001, echo)
		stalled, lively := m[1].dial(m[0].share("tcp:7000")), m[1].dial(m[0].share("tcp:7001"))
		_ = stalled.SetWriteDeadline(time.Now().Add(time.Minute))
		written, err := io.Copy(stalled, noise(64<<20))
		if !errors.Is(err, os.ErrDeadlineExceeded) || written > 1<<20 {
			t.Errorf("the tunnel took %d bytes that the game did not read: %v", written, err)
		}
		equal(t, "the other connection works", echoes(lively), true)
		close(resume)
		_ = stalled.SetWriteDeadline(time.Now().Add(time.Minute))
		must(io.Copy(stalled, noise(2<<20)))
	})
}

func TestSmallWritesOvertakeADownload(t *testing.T) {
	narrow := simnet.Link{Delay: quarter.Delay, BitsPerSecond: 2_000_000}
	play(t, 3, meshtest.Options{Link: narrow}, func(t *testing.T, _ *meshtest.Group, m []member) {
		m[0].serve(7000, func(conn netio.TCPConn) { _, _ = io.Copy(conn, noise(1<<30)) })
		m[0].serve(7001, echo)
		lively, download := m[1].dial(m[0].share("tcp:7001")), m[1].dial(m[0].share("tcp:7000"))
		go func() { _, _ = io.Copy(io.Discard, download) }()
		time.Sleep(3 * time.Second)
		for range 10 {
			// The download's window is seconds of this link.
			if start := time.Now(); !echoes(lively) || time.Since(start) > 400*time.Millisecond {
				t.Fatalf("an echo took %v of simulated time", time.Since(start))
			}
		}
	})
}

func TestGamesLastWordsArriveThoughItsGuestIsStillSending(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		m[0].serve(3979, func(conn netio.TCPConn) { _, _ = io.WriteString(conn, "server full") })
		id := m[0].share("tcp:3979")
		conn := m[1].dial(id)
		failed := make(chan error)
		go func() { _, err := io.Copy(conn, noise(64<<20)); failed <- err }()
		said, _ := io.ReadAll(conn)
		equal(t, "last words", string(said), "server full")
		equal(t, "sending fails", <-failed != nil, true)
		settle()
		equal(t, "connections left", m[0].view(id).Traffic.Connections+m[1].view(id).Traffic.Connections, 0)
	})
}

func TestConnectionsAreBoundedAndExpire(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		m[0].serve(3979, echo)
		id := m[0].share("tcp:3979")
		for range 64 {
			equal(t, "within the limit", echoes(m[1].dial(id)), true)
		}
		equal(t, "past the limit", echoes(m[1].dial(id)), false)
		equal(t, "it says why", strings.Contains(m[1].view(id).Problem, "at most 64"), true)
		equal(t, "another member", echoes(m[2].dial(id)), true)
		time.Sleep(31 * time.Minute)
		equal(t, "connections left", m[0].view(id).Traffic.Connections, 0)
		equal(t, "afterwards", echoes(m[1].dial(id)), true)
		equal(t, "problem afterwards", m[1].view(id).Problem, "")
	})
}

func TestConnectionsStayApartAndIntactOnAHostileLink(t *testing.T) {
	hostile := simnet.Link{Delay: quarter.Delay, Jitter: 10 * time.Millisecond, Loss: 0.05, Burst: 3, Reorder: 0.05, Duplicate: 0.05}
	for seed := range uint64(2) {
		play(t, 3, meshtest.Options{Seed: seed, Link: hostile}, func(t *testing.T, _ *meshtest.Group, m []member) {
			var ids []share.ID
			for i, each := range m {
				each.serve(uint16(7000+i), echo)
				ids = append(ids, each.share(fmt.Sprint("tcp:", 7000+i)))
			}
			settle()
			var games sync.WaitGroup
			for i := range 12 {
				conn, random := m[i%3].dial(ids[(i+1+i/6)%3]), rand.New(rand.NewPCG(seed, uint64(i)))
				size := random.Int64N(300_000)
				games.Go(func() {
					for data := noise(size); must(io.Copy(conn, io.LimitReader(data, 1+random.Int64N(1<<random.IntN(16))))) > 0; {
						time.Sleep(time.Duration(random.IntN(5)) * time.Millisecond)
					}
					_ = conn.CloseWrite()
				})
				games.Go(func() {
					want, _, _ := digest(noise(size))
					if got, n, err := digest(conn); got != want || err != nil {
						t.Errorf("seed %d: %d of %d bytes came back, or damaged: %v", seed, n, size, err)
					}
				})
			}
			games.Wait()
			time.Sleep(5 * time.Second)
			for i, id := range ids {
				equal(t, "connections left", m[i].view(id).Traffic.Connections, 0)
			}
		})
	}
}
