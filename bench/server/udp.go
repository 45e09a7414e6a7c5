package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/pion/stun/v4"
	"golang.org/x/net/ipv4"

	"github.com/muster/muster/server/relay"
)

const (
	secret = "only for this benchmark"
	// clients each keep window packets in flight, which no default socket buffer overflows with.
	clients, window = 8, 16
	payloadSize     = 100
	channel         = 0x4000
	rounds          = 5
)

type contender struct {
	*process
	at netip.AddrPort
}

func (b *bench) besideCoturn() error {
	if _, err := exec.LookPath("turnserver"); err != nil || !b.peerIP.IsValid() {
		fmt.Println("STUN and relaying: skipped, as they need root and coturn")
		return nil
	}
	const unlimited = "1000000000"
	ours, theirs := contender{at: netip.AddrPortFrom(b.ip, 3478)}, contender{at: netip.AddrPortFrom(b.ip, 4478)}
	var err error
	// The limits are still checked for each packet. The relay's range takes in the peers' ports, since they
	// are on the server's own machine.
	if ours.process, err = start(ours.at, b.musterd, "--http", "127.0.0.1:0", "--public-ip", b.ip.String(), "--secret", secret,
		"--relay-ports", "32768-65535", "--max-stun-per-address", "10000000", "--max-relay-kbit", unlimited, "--max-allocation-kbit", unlimited); err != nil {
		return err
	}
	defer ours.kill()
	if theirs.process, err = start(theirs.at, "turnserver", "-n", "-L", b.ip.String(), "-E", b.ip.String(), "-p", strconv.Itoa(int(theirs.at.Port())),
		"-r", "muster", "--use-auth-secret", "--static-auth-secret", secret, "--no-cli", "--no-tls", "--no-dtls",
		"--no-rfc5780", "--no-stun-backward-compatibility", "--no-software-attribute", "-l", "stdout", "--pidfile", "", "-b", ":memory:"); err != nil {
		return err
	}
	defer theirs.kill()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "a second\tmusterd\tcoturn\tratio\ttarget\t\tCPU µs each: musterd\tcoturn")
	for _, test := range []struct {
		name   string
		target float64
		drive  func(contender) (rate, cost float64, err error)
	}{{"STUN answers", 1, b.driveSTUN}, {"relayed packets", 0.7, b.driveRelay}} {
		var rates, costs [2][]float64
		for range rounds { // in turns, so that a busy moment is not all one side's
			for i, c := range []contender{ours, theirs} {
				rate, cost, err := test.drive(c)
				if err != nil {
					return fmt.Errorf("%s at %v: %w", test.name, c.at, err)
				}
				rates[i], costs[i] = append(rates[i], rate), append(costs[i], cost)
			}
		}
		ratio := median(rates[0]) / median(rates[1])
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.2f×\t≥ %.1f×\t%s\t%.1f\t%.1f\n", test.name, median(rates[0]), median(rates[1]),
			ratio, test.target, verdict(ratio >= test.target), median(costs[0]), median(costs[1]))
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (b *bench) driveSTUN(c contender) (rate, cost float64, err error) {
	request := stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw
	success := binary.BigEndian.AppendUint16(nil, stun.BindingSuccess.Value())
	return b.drive(c, 1, request, success, func(*net.UDPConn) error { return nil })
}

// driveRelay sends through a channel to a peer that echoes, so each answer is two relayed packets.
func (b *bench) driveRelay(c contender) (rate, cost float64, err error) {
	peer, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(b.peerIP, 0)))
	if err != nil {
		return 0, 0, err
	}
	defer peer.Close()
	go echo(ipv4.NewPacketConn(peer))
	packet := append([]byte{channel >> 8, channel & 0xff, 0, payloadSize}, make([]byte, payloadSize)...)
	return b.drive(c, 2, packet, packet, func(conn *net.UDPConn) error { return bindChannel(conn, peer.LocalAddr().(*net.UDPAddr)) })
}

// batch makes room for packets that are read or written with one system call, which leaves more of the
// machine to the server.
func batch(n int, content []byte) []ipv4.Message {
	messages := make([]ipv4.Message, n)
	for i := range messages {
		messages[i].Buffers = [][]byte{bytes.Clone(content)}
	}
	return messages
}

func echo(conn *ipv4.PacketConn) {
	for packets := batch(clients*window, make([]byte, payloadSize)); ; {
		n, err := conn.ReadBatch(packets, 0)
		if err != nil {
			return
		}
		_, _ = conn.WriteBatch(packets[:n], 0) // a loss lowers the figure
	}
}

// drive answers each good answer with a new request for one round. It returns packets a second, at weight
// for each answer, and the server's microseconds for each.
func (b *bench) drive(c contender, weight int, request, answer []byte, prepare func(*net.UDPConn) error) (rate, cost float64, err error) {
	var conns []*net.UDPConn
	for range clients {
		conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(c.at))
		if err != nil {
			return 0, 0, err
		}
		defer conn.Close()
		if err := prepare(conn); err != nil {
			return 0, 0, err
		}
		conns = append(conns, conn)
	}
	var answers atomic.Int64
	var senders sync.WaitGroup
	began, before := time.Now(), c.cpu()
	for _, conn := range conns {
		senders.Go(func() {
			batches, out, in := ipv4.NewPacketConn(conn), batch(window, request), batch(window, make([]byte, 256))
			for owed := window; time.Since(began) < b.duration/rounds; {
				_, _ = batches.WriteBatch(out[:owed], 0)
				_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
				if owed, _ = batches.ReadBatch(in, 0); owed <= 0 {
					owed = window // all were lost
					continue
				}
				for _, m := range in[:owed] {
					if bytes.HasPrefix(m.Buffers[0][:m.N], answer) {
						answers.Add(1)
					}
				}
			}
		})
	}
	senders.Wait()
	packets := float64(answers.Load()) * float64(weight)
	if packets == 0 {
		return 0, 0, errors.New("nothing came back")
	}
	return packets / time.Since(began).Seconds(), float64((c.cpu() - before).Microseconds()) / packets, nil
}

// peerAddress is XOR-PEER-ADDRESS.
type peerAddress struct{ stun.XORMappedAddress }

func (a peerAddress) AddTo(m *stun.Message) error { return a.AddToAs(m, stun.AttrXORPeerAddress) }

// bindChannel makes an allocation for conn, with one channel to the peer.
func bindChannel(conn *net.UDPConn, peer *net.UDPAddr) error {
	var login []stun.Setter
	ask := func(method stun.Method, parts ...stun.Setter) (*stun.Message, error) {
		request := stun.MustBuild(slices.Concat([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, parts, login)...)
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		defer conn.SetDeadline(time.Time{}) //nolint:errcheck // it fails only once conn is closed
		if _, err := conn.Write(request.Raw); err != nil {
			return nil, err
		}
		buffer, m := make([]byte, 1500), new(stun.Message)
		n, err := conn.Read(buffer)
		if err == nil {
			err = stun.Decode(buffer[:n], m)
		}
		if err == nil && login != nil && m.Type.Class != stun.ClassSuccessResponse {
			err = fmt.Errorf("the answer is %v", m)
		}
		return m, err
	}
	udp := stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{17, 0, 0, 0}}
	challenge, err := ask(stun.MethodAllocate, udp)
	if err != nil {
		return err
	}
	var realm stun.Realm
	var nonce stun.Nonce
	if err := challenge.Parse(&realm, &nonce); err != nil {
		return err
	}
	user, password, _ := relay.Credentials(secret, time.Now())
	login = []stun.Setter{stun.NewUsername(user), realm, nonce, stun.NewLongTermIntegrity(user, realm.String(), password)}
	if _, err := ask(stun.MethodAllocate, udp); err != nil {
		return err
	}
	_, err = ask(stun.MethodChannelBind, stun.RawAttribute{Type: stun.AttrChannelNumber, Value: []byte{channel >> 8, channel & 0xff, 0, 0}},
		peerAddress{stun.XORMappedAddress{IP: peer.IP, Port: peer.Port}})
	return err
}
