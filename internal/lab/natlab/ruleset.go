package natlab

import (
	"fmt"
	"net/netip"
	"strings"
)

const seqFirst, seqCount = 20000, 4096

// rules is a router's nftables. Conntrack alone admits only replies, so the cone kinds keep their
// own table of mappings, which the last chain records.
const rules = `table inet natlab; delete table inet natlab; table inet natlab {
	map inner { type inet_service : ipv4_addr . inet_service; $expiring; }
	map outer { type ipv4_addr . inet_service : ipv4_addr . inet_service; $expiring; }
	set taken { type inet_service; $expiring; }
	set contacted { type inet_service . ipv4_addr; $expiring; }
	chain inbound { type nat hook prerouting priority -100
		$admit
		$hairpin
	}
	chain local { type filter hook input priority 0
		ct state established,related accept
		$ignore
	}
	chain through { type filter hook forward priority 0; policy drop
		$block
		ct state established,related accept
		ct status dnat accept
		iifname != wan oifname wan ct state new accept
		meta nfproto ipv6 oifname != lan accept
	}
	chain outbound { type nat hook postrouting priority 100
		meta nfproto ipv6 accept
		iifname wan accept
		oifname != wan ct status & dnat == 0 accept
		$allocate
		snat ip to $wan
	}
	chain record { type filter hook postrouting priority 110
		$record
	}
}`

func ruleset(o SiteOptions, wan netip.Addr) string {
	const (
		udp     = "meta l4proto udp "
		random  = "snat ip to $wan:1024-65535 fully-random"
		deliver = "ip daddr $wan dnat ip to udp dport map @inner"
	)
	admit, allocate := "", udp+"snat ip to ip saddr . udp sport map @outer\nudp sport @taken "+random
	switch o.Kind {
	case Public:
		return "table inet natlab"
	case FullCone:
		admit = "iifname wan " + deliver
	case Restricted:
		admit = "iifname wan udp dport . ip saddr @contacted " + deliver
	case Linux:
		allocate = "oifname wan masquerade"
	case Symmetric:
		allocate = udp + random
	case SymmetricSeq:
		ports := make([]string, seqCount)
		for i := range ports {
			ports[i] = fmt.Sprintf("%d : %d", i, seqFirst+i)
		}
		allocate = fmt.Sprintf(udp+"snat ip to $wan : numgen inc mod %d map { %s }", seqCount, strings.Join(ports, ", "))
	}
	var record string
	for _, way := range []string{"original", "reply"} {
		record += fmt.Sprintf("ip saddr $wan "+udp+"ct direction %[1]s update @inner { udp sport : %[2]s } "+
			"update @outer { %[2]s : ip saddr . udp sport } update @taken { udp sport } update @contacted { udp sport . ip daddr }\n",
			way, "ct "+way+" ip saddr . ct "+way+" proto-src")
	}
	filled := strings.NewReplacer(
		"$expiring", fmt.Sprintf("flags dynamic,timeout; timeout %ds; size 65535", int(o.UDPTimeout.Seconds())),
		"$admit", admit,
		"$hairpin", when(o.Hairpin, "iifname != wan "+deliver),
		// An unanswered packet to the router itself leaves a conntrack entry, which is Linux's quirk.
		"$ignore", when(o.Kind != Linux, "iifname wan drop; ip daddr $wan "+udp+"drop"),
		"$block", when(o.Kind == UDPBlocked, udp+"drop"),
		"$allocate", allocate,
		"$record", record,
	).Replace(rules)
	return strings.ReplaceAll(filled, "$wan", wan.String())
}
