package transport_test

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestDialCarriesHelloAndWelcome(t *testing.T) {
	for name, strip := range map[string]func(*transport.Contact){
		"by contact":      func(*transport.Contact) {},
		"by bare address": func(c *transport.Contact) { *c = transport.Contact{Addrs: c.Addrs} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lan := simnet.New(1).AddLAN(simnet.LANOptions{Link: simnet.Link{Delay: time.Millisecond, MTU: 900}})
				host, guest := listen(t, lan.AddHost(), transport.Config{}), listen(t, lan.AddHost(), transport.Config{})
				channels := openAll(t, host, guest)
				hello := bytes.Repeat([]byte{1}, transport.MaxHello)
				serve(t, host, func(r *transport.Request) {
					if r.Key != guest.Key() || !bytes.Equal(r.Hello, hello) || !r.Local || r.Addr != guest.Contact().Addrs[0] {
						t.Errorf("request %+v", r)
					}
					must(t, r.Admit(r.Hello))
					must(t, channels[0].TrySend(r.Key, []byte("sent before the link is up")))
				})
				contact := host.Contact()
				strip(&contact)
				welcome, err := guest.Dial(within(t, time.Second), contact, transport.DialOptions{Hello: hello})
				must(t, err)
				if welcome.Key != host.Key() || !bytes.Equal(welcome.Data, hello) {
					t.Errorf("welcome %+v", welcome)
				}
				if m := receive(t, channels[1]); string(m.Data) != "sent before the link is up" || m.Seat != transport.NoSeat {
					t.Errorf("message %+v", m)
				}
				await(t, guest, host.Key(), time.Second, onPath(transport.PathLAN))
			})
		})
	}
}

func TestRefusalCarriesCodeAndCleanReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, guest := w.player(simnet.PortRestricted), w.player(simnet.Public)
		serve(t, host.Mesh, func(r *transport.Request) { r.Refuse(7, "full\x1b[2J") })
		guestAddr := guest.host.Addr()
		w.Tap(func(p simnet.Packet) {
			if p.Sender == host.host && p.To.Addr() == guestAddr {
				t.Error("the host showed its address to a player it refused")
			}
		})
		_, err := guest.Dial(within(t, time.Second), transport.Contact{Key: host.Key()}, transport.DialOptions{Signaled: signals(t, guest.Mesh, host.Mesh)})
		if refused, ok := errors.AsType[*transport.RefusedError](err); !ok || *refused != (transport.RefusedError{Code: 7, Reason: "full[2J"}) {
			t.Fatalf("got %v", err)
		}
		if peers, _ := host.Peers(); len(peers) != 0 {
			t.Errorf("the host lists %v", peers)
		}
	})
}

func TestMismatchIsRefusedAtOnceAndShowsBoth(t *testing.T) {
	for _, want := range []transport.MismatchError{{What: "application", Ours: "chess", Theirs: "go"}, {What: "rules", Ours: "2", Theirs: "1"}} {
		for _, bare := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				inet := simnet.New(1)
				ours := transport.Config{App: "go", Rules: "2"}
				if want.What == "application" {
					ours.App = "chess"
				}
				host := listen(t, inet.AddHost(simnet.Public, wan), transport.Config{App: "go", Rules: "1"})
				contact := host.Contact()
				if bare {
					contact.Key = transport.Key{}
				}
				_, err := listen(t, inet.AddHost(simnet.Public, wan), ours).Dial(within(t, 60*time.Millisecond), contact, transport.DialOptions{})
				if got, ok := errors.AsType[*transport.MismatchError](err); !ok || *got != want ||
					!strings.Contains(err.Error(), `"`+want.Ours+`"`) || !strings.Contains(err.Error(), `"`+want.Theirs+`"`) {
					t.Errorf("got %v, want %v", err, &want)
				}
			})
		}
	}
}

func TestAddressWithTheWrongKeyIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		home := w.AddSite(simnet.SiteOptions{Link: wan})
		housemate, guest := w.playerAt(home.AddHost()), w.playerAt(home.AddHost())
		host := w.player(simnet.FullCone) // has the housemate's LAN address
		serve(t, housemate.Mesh, func(*transport.Request) { t.Error("the housemate was asked") })
		admitAll(t, host.Mesh)
		contact := host.gather(t)
		_, err := guest.Dial(within(t, time.Second), transport.Contact{Key: host.Key(), Addrs: contact.Addrs[1:]}, transport.DialOptions{})
		if e, ok := errors.AsType[*transport.UnreachableError](err); !ok || !e.WrongKey || !errors.Is(err, context.DeadlineExceeded) ||
			!strings.Contains(err.Error(), "a different player") {
			t.Fatalf("with the LAN address alone: %v", err)
		}
		_, err = guest.Dial(within(t, time.Second), contact, transport.DialOptions{})
		must(t, err)
		awaitPath(t, guest, host, transport.PathDirect, time.Second)
	})
}

func TestRepeatedKnocksMakeOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, guest := w.player(simnet.Public), w.player(simnet.PortRestricted)
		var requests atomic.Int32
		serve(t, host.Mesh, func(r *transport.Request) {
			requests.Add(1)
			time.Sleep(2 * time.Second)
			must(t, r.Admit(nil))
		})
		_, err := guest.Dial(within(t, 3*time.Second), host.gather(t), transport.DialOptions{Signaled: signals(t, guest.Mesh, host.Mesh)})
		must(t, err)
		time.Sleep(5 * time.Second)
		if requests.Load() != 1 {
			t.Errorf("%d requests", requests.Load())
		}
	})
}

func TestDialsThatCrossLeaveOneLink(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			inet := simnet.New(seed)
			link := simnet.Link{Delay: 20 * time.Millisecond, Jitter: 15 * time.Millisecond, Loss: 0.1}
			a, b := listen(t, inet.AddHost(simnet.Public, link), transport.Config{}), listen(t, inet.AddHost(simnet.Public, link), transport.Config{})
			admitAll(t, a)
			admitAll(t, b)
			errs := make(chan error)
			for i, pair := range [][2]*transport.Mesh{{a, b}, {b, a}} {
				go func() {
					time.Sleep(time.Duration(uint64(i)*seed) * 4 * time.Millisecond)
					_, err := pair[0].Dial(within(t, 10*time.Second), pair[1].Contact(), transport.DialOptions{})
					errs <- err
				}()
			}
			must(t, errors.Join(<-errs, <-errs))
			time.Sleep(20 * time.Second)
			channels := openAll(t, a, b)
			must(t, channels[0].TrySend(b.Key(), []byte("hi")))
			receive(t, channels[1])
		})
	}
}

func TestBusyPortFallsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := simnet.New(1).AddLAN(simnet.LANOptions{}).AddHost()
		first, second := listen(t, h, transport.Config{}), listen(t, h, transport.Config{})
		if first.Port() != transport.DefaultPort || second.Port() == transport.DefaultPort {
			t.Fatalf("ports %d and %d", first.Port(), second.Port())
		}
		admitAll(t, second)
		_, err := first.Dial(within(t, time.Second), second.Contact(), transport.DialOptions{})
		must(t, err)
	})
}

func TestQueryReportsInfoAndDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		host := listen(t, inet.AddHost(simnet.Public, wan), transport.Config{App: "go", Rules: "1"})
		must(t, host.SetInfo([]byte("2 of 8")))
		a, err := listen(t, inet.AddHost(simnet.Symmetric, wan), transport.Config{}).Query(within(t, time.Second), transport.Contact{Addrs: host.Contact().Addrs})
		must(t, err)
		if a.Key != host.Key() || a.App != "go" || a.Rules != "1" || a.Protocol != transport.ProtocolVersion ||
			string(a.Info) != "2 of 8" || a.RTT.Round(2*time.Millisecond) != 50*time.Millisecond {
			t.Errorf("answer %+v", a)
		}
	})
}

func TestLANOnlyIgnoresTheInternet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		h := w.AddHost(simnet.Public, wan)
		w.Tap(func(p simnet.Packet) {
			if p.Sender == h {
				t.Errorf("a packet went to %v", p.To)
			}
		})
		host := listen(t, h, transport.Config{LANOnly: true, Servers: w.servers})
		admitAll(t, host)
		if _, err := w.player(simnet.Public).Dial(within(t, 3*time.Second), host.Contact(), transport.DialOptions{}); err == nil {
			t.Error("a player from the internet got in")
		}
	})
}

func TestGatherOutlastsDeadServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		dead := []string{"nowhere.example:3478", netip.AddrPortFrom(w.AddServer().Addr(), 3478).String()}
		for _, c := range []struct {
			servers []string
			addrs   int
			limit   time.Duration
		}{{nil, 1, 0}, {dead, 1, 2 * time.Second}, {append(dead, w.servers.STUN...), 2, time.Second}} {
			m := listen(t, w.AddHost(simnet.PortRestricted, wan), transport.Config{NoPortMap: true, Servers: transport.Servers{STUN: c.servers}})
			start := time.Now()
			contact, err := m.Gather(t.Context())
			if err != nil || len(contact.Addrs) != c.addrs || time.Since(start) > c.limit {
				t.Errorf("with %v: %v, %v after %v", c.servers, contact.Addrs, err, time.Since(start))
			}
		}
	})
}

func TestLimitsAreNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := simnet.New(1).AddHost(simnet.Public, wan)
		m := listen(t, host, transport.Config{})
		_, hello := m.Dial(t.Context(), transport.Contact{}, transport.DialOptions{Hello: make([]byte, transport.MaxHello+1)})
		_, app := transport.Listen(t.Context(), transport.Config{Network: host.Network(), App: strings.Repeat("x", 65)})
		var roster []transport.Member
		for range transport.MaxMembers + 1 {
			roster = append(roster, transport.Member{Key: transport.NewIdentity().Key()})
		}
		for err, limit := range map[error]string{hello: "400", app: "64", m.SetMembers(roster): "32", m.SetInfo(make([]byte, 401)): "400"} {
			if !errors.Is(err, transport.ErrTooLarge) || !strings.HasSuffix(err.Error(), "the limit is "+limit) {
				t.Errorf("got %v", err)
			}
		}
	})
}

// A query's answer is cleaned, so such a mesh would not match itself when dialled by address.
func TestAppAndRulesMustBePrintable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New(1).AddHost(simnet.Public, wan).Network()
		for _, c := range []transport.Config{{Network: network, App: "go\n"}, {Network: network, Rules: "\xff\x01"}} {
			m, err := transport.Listen(t.Context(), c)
			if err == nil {
				m.Close()
			}
			if err == nil || !strings.Contains(err.Error(), "printable") {
				t.Errorf("%q and %q: got %v", c.App, c.Rules, err)
			}
		}
	})
}

func TestDialFollowsLeadsAsTheyArrive(t *testing.T) {
	for _, kind := range []simnet.Kind{simnet.Public, simnet.PortRestricted} {
		t.Run(string(kind), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				host, guest := w.player(kind), w.player(simnet.PortRestricted)
				admitAll(t, host.Mesh)
				lead := transport.Lead{Addrs: host.gather(t).Addrs}
				if kind != simnet.Public {
					lead = transport.Lead{Signaled: true}
					guest.OnSignal(func(s transport.Signal) { _ = host.ReceiveSignal(s.Data, "guest") })
					host.OnSignal(func(s transport.Signal) {
						if s.Route == "guest" {
							_ = guest.ReceiveSignal(s.Data, "host")
						}
					})
				}
				leads := make(chan transport.Lead, 1)
				time.AfterFunc(20*time.Second, func() { leads <- lead })
				began := time.Now()
				_, err := guest.Dial(within(t, 21*time.Second), transport.Contact{Key: host.Key()}, transport.DialOptions{Leads: leads})
				if must(t, err); time.Since(began) < 20*time.Second {
					t.Error("linked with no lead")
				}
			})
		})
	}
}
