package dht

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	mainline "github.com/anacrolix/dht/v2"
	nearest "github.com/anacrolix/dht/v2/k-nearest-nodes"
	"github.com/anacrolix/dht/v2/krpc"
	"github.com/anacrolix/dht/v2/traversal"
	"github.com/anacrolix/dht/v2/types"
	"github.com/anacrolix/log"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/netio"
)

const (
	// queryTimeout is a trip round the world. Many listed nodes are gone, and a lookup waits for each.
	queryTimeout = 600 * time.Millisecond
	// lookupTimeout ends a lookup that nodes keep feeding.
	lookupTimeout = 10 * time.Second
	// parallel is how many queries a lookup has in flight.
	parallel = 8
	// sendRate bounds the packets a second, and in a burst.
	sendRate = 250
)

// A client is a read-only node (BEP 43) of the IPv4 DHT. It opens its socket when it is first used.
type client struct {
	network  netio.Handle
	starters []string
	private  atomic.Bool // a starter is on a local network, so other nodes may be

	once   sync.Once
	server *mainline.Server
	socket *socket
	err    error
}

// A socket holds back a read error until it is closed, since the library panics on any before that.
type socket struct {
	net.PacketConn
	closed chan struct{}
}

func (s *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := s.PacketConn.ReadFrom(b)
	if err != nil {
		<-s.closed
	}
	return n, from, err
}

func (c *client) open() {
	conn, err := netio.Of(c.network).ListenUDP(netio.AnyPort(0), netio.UDPOptions{})
	if c.err = err; err != nil {
		return
	}
	c.socket = &socket{netio.PacketConn(conn), make(chan struct{})}
	c.server, c.err = mainline.NewServer(&mainline.ServerConfig{
		Conn: c.socket, NodeId: krpc.RandomNodeID(), Passive: true, NoSecurity: true,
		QueryResendDelay: func() time.Duration { return queryTimeout },
		SendLimiter:      rate.NewLimiter(sendRate, sendRate), Logger: log.Default.WithFilterLevel(log.Critical),
	})
}

func (c *client) close() {
	if c.once.Do(func() { c.err = net.ErrClosed }); c.server != nil {
		c.server.Close()
		_ = c.socket.Close() // the library only starts to
		close(c.socket.closed)
	}
}

func (c *client) query(ctx context.Context, to krpc.NodeAddr, method string, args krpc.MsgArgs) mainline.QueryResult {
	return c.server.Query(ctx, mainline.NewAddr(to.UDP()), method, mainline.QueryInput{MsgArgs: args, NumTries: 1})
}

// allowed keeps strangers from pointing this computer at its own network.
func (c *client) allowed(n types.AddrMaybeId) bool {
	addr := n.Addr.Addr().Unmap()
	return addr.Is4() && n.Addr.Port() != 0 && (netio.IsPublic(addr) || c.private.Load())
}

// closest returns the nodes that hold a target, or would.
func (c *client) closest(ctx context.Context, target krpc.ID) ([]krpc.NodeAddr, error) {
	if c.once.Do(c.open); c.err != nil {
		return nil, c.err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs := c.walk(ctx, target, c.server.Nodes())
	if len(addrs) >= parallel {
		return addrs, nil
	}
	nodes, err := c.start(ctx, target)
	if addrs = c.walk(ctx, target, nodes); len(addrs) == 0 {
		return nil, err
	}
	return addrs, nil
}

// start returns the first starter to answer, and the nodes that it names. The error is for when none leads
// anywhere. Routers are asked with find_node, as some know no other query.
func (c *client) start(ctx context.Context, target krpc.ID) ([]krpc.NodeInfo, error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		nodes []krpc.NodeInfo
		err   error
	}
	answers := make(chan answer, len(c.starters))
	for _, starter := range c.starters {
		asking.Go(func() {
			addrs, err := netio.Resolve(ctx, c.network, starter)
			if err != nil {
				answers <- answer{err: fmt.Errorf("%w: %w", errSilent, err)}
				return
			}
			answers <- answer{c.neighbours(ctx, addrs[0], target), errSilent}
		})
	}
	var a answer
	for range c.starters {
		if a = <-answers; len(a.nodes) > 0 {
			break
		}
	}
	return a.nodes, a.err
}

func (c *client) neighbours(ctx context.Context, starter netip.AddrPort, target krpc.ID) []krpc.NodeInfo {
	if !netio.IsPublic(starter.Addr()) {
		c.private.Store(true)
	}
	addr := krpc.NodeAddr{IP: starter.Addr().AsSlice(), Port: int(starter.Port())}
	for range maxMisses {
		if r := c.query(ctx, addr, "find_node", krpc.MsgArgs{Target: target}).Reply.R; r != nil {
			return append(r.Nodes, krpc.NodeInfo{ID: r.ID, Addr: addr})
		}
	}
	return nil
}

// walk asks ever closer nodes, beginning with these.
func (c *client) walk(ctx context.Context, target krpc.ID, from []krpc.NodeInfo) (addrs []krpc.NodeAddr) {
	var asked atomic.Bool
	op := traversal.Start(traversal.OperationInput{
		Target: target, Alpha: parallel, NodeFilter: c.allowed,
		DoQuery: func(ctx context.Context, to krpc.NodeAddr) traversal.QueryResult {
			defer asked.Store(true)
			result := c.query(ctx, to, "get", krpc.MsgArgs{Target: target}).TraversalQueryResult(to)
			if result.ClosestData == nil { // it gave no token, so it stores nothing
				result.ResponseFrom = nil
			}
			return result
		},
	})
	// The first stall may be from before there were any nodes.
	for waiting := op.AddNodes(types.AddrMaybeIdSliceFromNodeInfoSlice(from)) > 0; waiting; waiting = ctx.Err() == nil && !asked.Load() {
		select {
		case <-op.Stalled():
		case <-ctx.Done():
		}
	}
	op.Stop()
	<-op.Stopped()
	op.Closest().Range(func(e nearest.Elem) { addrs = append(addrs, e.Addr.ToNodeAddr()) })
	return addrs
}
