package mdns

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/lan"
	"github.com/muster/muster/transport/simnet"
)

var ethernet = netio.Interface{Index: 2, Name: "eth0", Addrs: []netip.Prefix{netip.MustParsePrefix("192.168.1.9/24")}}

func record(name string, ttl uint32, body dns.ResourceBody) dns.Resource {
	return dns.Resource{Header: dns.ResourceHeader{Name: dns.MustNewName(name), Class: dns.ClassINET, TTL: ttl}, Body: body}
}

// foreign is a version 1 game as another responder might publish it.
func foreign(serviceName string, addrs ...string) []byte {
	name := "My Game." + serviceName
	m := response([]dns.Resource{record(serviceName, 4500, &dns.PTRResource{PTR: dns.MustNewName(name)})})
	for _, text := range addrs {
		if a := netip.MustParseAddr(text); a.Is4() {
			m.Additionals = append(m.Additionals, record("PC.local.", 120, &dns.AResource{A: a.As4()}))
		} else {
			m.Additionals = append(m.Additionals, record("PC.local.", 120, &dns.AAAAResource{AAAA: a.As16()}))
		}
	}
	m.Additionals = append(m.Additionals,
		record(name, 4500, &dns.TXTResource{TXT: []string{"l1=bG8", "TXTVERS=1", "l0=aGVs", "id=abc", "id=other", "more"}}),
		record(name, 120, &dns.SRVResource{Port: 7, Target: dns.MustNewName("pc.local.")}))
	return pack(m)
}

func learn(packet []byte) (cache, time.Time) {
	c, now := cache{}, time.Unix(1000, 0)
	m, _ := parse(packet)
	c.learn(now, m.Answers, ethernet)
	return c, now
}

func TestForeignRecordsAreReadAndOnlyNearAddressesKept(t *testing.T) {
	c, now := learn(foreign("_Muster._UDP.local.", "192.168.1.2", "fe80::1", "127.0.0.1", "203.0.113.9", "224.0.0.1"))
	hosts := c.hosts(now)
	want := []netip.AddrPort{netip.MustParseAddrPort("192.168.1.2:7"), netip.MustParseAddrPort("[fe80::1%eth0]:7")}
	if len(hosts) != 1 || hosts[0].Instance != "abc" || string(hosts[0].Listing) != "hello" || !slices.Equal(hosts[0].Addrs, want) {
		t.Errorf("got %+v, want abc saying hello at %v", hosts, want)
	}
}

func TestOtherServicesAreNotCached(t *testing.T) {
	if c, _ := learn(foreign("_ipp._tcp.local.", "192.168.1.2")); len(c) != 0 {
		t.Errorf("the cache holds %v", c)
	}
}

func TestMissingAddressIsAskedFor(t *testing.T) {
	c, now := learn(foreign(service))
	asks, _ := c["my game."+service].questions(now, now.Add(time.Hour))
	host := dns.MustNewName("pc.local.")
	if len(asks) != 2 || fold(asks[0].Name) != fold(host) || asks[0].Type != dns.TypeA || asks[1].Type != dns.TypeAAAA {
		t.Errorf("it asks %v, want the addresses of %v", asks, host)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(foreign(service, "192.168.1.2", "fe80::1"))
	f.Add(pack(dns.Message{Questions: []dns.Question{question(dns.MustNewName(service), dns.TypePTR)}}))
	f.Fuzz(func(t *testing.T, packet []byte) {
		m, _ := parse(packet)
		wanted(m, record(service, recordTTL, &dns.PTRResource{PTR: dns.MustNewName("a." + service)}))
		c, now := learn(packet)
		c.expire(now)
		c.hosts(now)
		for _, in := range c {
			if _, next := in.questions(now, now.Add(time.Hour)); !next.After(now) {
				t.Error("the browser would spin")
			}
		}
		if c.expire(now.Add(maxTTL)); len(c) > 0 {
			t.Error("a record never expires")
		}
	})
}

// ask sends a query from a port, and returns the responses of the next two seconds.
func ask(t *testing.T, h *simnet.Host, from uint16, query dns.Message) (responses []dns.Message) {
	t.Helper()
	n := netio.Of(h.Network())
	conn, err := n.ListenUDP(netip.AddrPortFrom(netip.IPv4Unspecified(), from), netio.UDPOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	on := lan.Usable((&netio.Adapters{Network: h.Network()}).List(), func(netio.Interface) bool { return true })[0].Index
	if err := conn.JoinGroup(groups[0], on); err != nil {
		t.Fatal(err)
	}
	if err := conn.WriteWith(pack(query), netip.AddrPortFrom(groups[0], port), netio.WriteOptions{Interface: on}); err != nil {
		t.Fatal(err)
	}
	_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
	for b := make([]byte, 2000); ; {
		size, _, err := conn.ReadFrom(b)
		if err != nil {
			return responses
		}
		if m, _ := parse(b[:size]); m.Response {
			responses = append(responses, m)
		}
	}
}

func TestResponderAnswersWhatIsAskedAndNotKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := simnet.New(1).AddLAN(simnet.LANOptions{})
		a, err := Advertise(l.AddHost().Network(), lan.Advert{Instance: "a", Port: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
		time.Sleep(5 * time.Second)
		h := l.AddHost()
		query := func(name string, known ...dns.Resource) dns.Message {
			return dns.Message{Header: dns.Header{ID: 7}, Questions: []dns.Question{question(dns.MustNewName(name), dns.TypePTR)}, Answers: known}
		}

		legacy := ask(t, h, 0, query(service))
		if len(legacy) != 1 || legacy[0].ID != 7 || len(legacy[0].Questions) != 1 || legacy[0].Answers[0].Header.TTL != legacyTTL {
			t.Fatalf("a plain DNS client gets %+v, want one answer with its ID, its question and a short TTL", legacy)
		}
		own := legacy[0].Answers[0].Body
		for name, c := range map[string]struct {
			query dns.Message
			want  int
		}{
			"nothing known":      {query(service), 1},
			"another game known": {query(service, record(service, 120, &dns.PTRResource{PTR: dns.MustNewName("b." + service)})), 1},
			"this game known":    {query(service, record(service, 60, own)), 0},
			"about to expire":    {query(service, record(service, 59, own)), 1},
			"which services":     {query(allServices), 1},
			"another service":    {query("_ipp._tcp.local."), 0},
		} {
			got := ask(t, h, port, c.query)
			if len(got) != c.want || c.want > 0 && fold(got[0].Answers[0].Header.Name) != fold(c.query.Questions[0].Name) {
				t.Errorf("%s: the responses are %+v, want %d to the question", name, got, c.want)
			}
		}
	})
}
