// Package fakedht puts a small mainline DHT on a simulated internet, for tests.
package fakedht

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/anacrolix/dht/v2"
	"github.com/anacrolix/dht/v2/krpc"
	"github.com/anacrolix/log"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/simnet"
)

// Port is every node's.
const Port = 6881

// Start runs n nodes that know each other, until the test ends.
func Start(t testing.TB, internet *simnet.Internet, n int) (machines []*simnet.Host) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var nodes []*dht.Server
	for range n {
		machine := internet.AddServer()
		conn, err := netio.Of(machine.Network()).ListenUDP(netip.AddrPortFrom(machine.Addr(), Port), netio.UDPOptions{})
		check(err)
		node, err := dht.NewServer(&dht.ServerConfig{
			Conn: netio.PacketConn(conn), NodeId: krpc.RandomNodeID(), NoSecurity: true, Exp: 2 * time.Hour,
			SendLimiter: rate.NewLimiter(rate.Inf, 1), Logger: log.Default.WithFilterLevel(log.Critical),
		})
		check(err)
		t.Cleanup(node.Close)
		for _, other := range nodes {
			check(node.Ping(other.Addr().(*net.UDPAddr)).Err)
			check(other.Ping(node.Addr().(*net.UDPAddr)).Err)
		}
		nodes, machines = append(nodes, node), append(machines, machine)
	}
	return machines
}
