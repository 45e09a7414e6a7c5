package fec

import (
	"math"
	"time"
)

const (
	// PacketCost is what a packet costs on the wire beyond its data: IP, UDP, header, tag, ack and frame.
	PacketCost = 58
	// packetWork is a packet's cost in processor time and air time, as bytes. It favours fewer shards.
	packetWork = 40
	// minShard keeps that cost from swamping the data.
	minShard = 64
	// maxCopies bounds how often a small message is sent without being asked for.
	maxCopies = MaxRatio + 1
	// rideBytes bounds what a small message's rides cost: about two more packets' headers.
	rideBytes = 128
	// burstyAbove is the chance of one loss following another at which copies are better spread out.
	burstyAbove = 0.45
	// A message of up to fewPacketsSize takes fewPackets at most: radios and routers pay by the packet.
	fewPacketsSize, fewPackets = 500, 3
	// Up to tinyMessage, a mix's header costs more than it gains, unless the path has under tinyHeadroom.
	tinyMessage, tinyHeadroom = 34, 4
	// heavyLoss is where one mix a message no longer keeps up.
	heavyLoss = 0.17
	// oftenLate is a share of late messages that is well past the 99th percentile.
	oftenLate = 0.02
	// smallFailure is the chance of needing a resend that copies of a small message aim for.
	smallFailure = 1e-4
)

// MaxRatio bounds a Policy's Ratio.
const MaxRatio = 7

// A Policy bounds redundancy, as extra data for each byte of a message. The zero value follows the loss.
type Policy struct {
	Ratio          float64
	Pinned, Capped bool
}

func (p Policy) extra(k int) int { return int(math.Ceil(p.Ratio * float64(k))) }

func (p Policy) allows(k, n int) bool { return !p.Capped || float64(n-k) <= p.Ratio*float64(k) }

// Copies is how often a small message is sent without being asked for.
type Copies struct {
	// Prompt copies get a packet of their own if need be, and the rest ride on later packets.
	Prompt, Total int
	// Spread has the prompt copies leave far apart, as a burst would take them all.
	Spread bool
	// Mixed has each copy be a mix with the messages before.
	Mixed bool
}

// Copies plans a small message.
func (m *Model) Copies(size int, p Policy) Copies {
	if p.Pinned {
		return Copies{Prompt: 1 + p.extra(1), Total: 1 + p.extra(1)}
	}
	if !m.on {
		return Copies{Prompt: 1, Total: 1}
	}
	o := m.fit()
	c, budget := Copies{Prompt: 2, Total: 2}, rideBytes
	// Another prompt copy costs a whole packet, so it waits for loss that defeats the next ride too.
	if o.enter > 0.15 {
		c.Prompt, c.Total = 3, 3
	} else if c.Spread = o.stay > burstyAbove; c.Spread && 2*(size+1) <= budget-PacketCost {
		c.Prompt, c.Total, budget = 3, 3, budget-PacketCost
	}
	for c.Total < min(maxCopies, 2+budget/(size+1)) && o.fail[1][c.Total] > smallFailure {
		c.Total++
	}
	for !p.allows(1, c.Total) {
		c.Total--
	}
	c.Prompt = min(c.Prompt, c.Total)
	return c
}

// A Request describes a block that is about to be sent.
type Request struct {
	Size     int
	MaxShard int           // MaxData shards of this size hold the block
	RTT      time.Duration // what a resend would cost
	Resend   bool          // it is late already, and as that is rare more may be spent on it
	Policy   Policy
	Headroom float64 // how many times over the path could carry it; zero means no limit
}

// Shards plans a block as k data shards and n in all. With k of 1 the others are plain copies. It weighs
// bytes against the chance of a resend, and returns n equal to k if redundancy does not pay.
func (m *Model) Shards(r Request) (k, n int) {
	least := ShardSize(r.Size, r.MaxShard)
	if r.Policy.Pinned {
		k = max(least, min(4, r.Size/(4*minShard)))
		return k, k + r.Policy.extra(k)
	}
	if !m.on {
		return least, least
	}
	o := m.fit()
	plain := float64(r.Size + least*PacketCost)
	// At 50 ms, one resend fewer in a hundred messages is worth sending each of them twice.
	worth := min(max(2000*r.RTT.Seconds(), 40), 400)
	budget := max(plain*(2.08+6*min(max(o.enter-0.12, 0), 0.15)), min(3*plain, 800))
	// Bursts take neighbouring shards together, and parity that saves under half of the resends is waste.
	useful := float64(o.fail[least][least]) / 2
	if r.Resend {
		worth, budget, useful = 4*worth, 1.7*budget, 1
	}
	if r.Headroom > 0 {
		budget = min(budget, r.Headroom*plain)
	}
	most := maxVolley
	if r.Size <= fewPacketsSize {
		most = fewPackets
	}
	k, n = least, least
	best := 1 + float64(k*packetWork)/plain + worth*float64(o.fail[k][n])
	for data := least; data <= max(least, min(MaxData, r.Size/minShard)); data++ {
		each := float64(ShardSize(r.Size, data) + PacketCost)
		for all := data + 1; all <= most && float64(all)*each <= budget && r.Policy.allows(data, all); all++ {
			fail := float64(o.fail[data][all])
			if score := float64(all)*(each+packetWork)/plain + worth*fail; score < best && fail < useful {
				best, k, n = score, data, all
			}
		}
	}
	return k, n
}

// Mixes plans a reliable message that fits one packet, and reports whether mixes serve it better than copies or
// shards would. A resend holds up the messages of the next round trip too, which come one a tick.
func (m *Model) Mixes(r Request, tick time.Duration) (c Copies, better bool) {
	if !m.on || r.Policy.Pinned || r.Policy.Capped {
		return c, false
	}
	o := m.fit()
	c = Copies{Prompt: 2, Spread: o.stay > burstyAbove, Mixed: true}
	if o.enter > heavyLoss {
		c.Prompt = 3
	}
	c.Total = c.Prompt + min(rideBytes/(r.Size+1), 2)
	room := r.Headroom * float64(r.Size+PacketCost)
	// A ride saves the headers, which is worth a tick's wait where bytes are short.
	for c.Prompt > 1 && room < float64(c.Prompt*(r.Size+PacketCost)) && 2*r.Size+PacketCost < r.MaxShard {
		c.Prompt--
	}
	if r.Size <= tinyMessage {
		return c, r.Headroom < tinyHeadroom
	}
	if r.Size <= fewPacketsSize {
		return c, true
	}
	k, n := m.Shards(r)
	if r.Headroom < 2 {
		return c, k == n // no block fits, but a mix now and then does
	}
	held := float64(r.RTT) / float64(tick)
	lateByShards, lateByMixes := float64(o.fail[k][n])*(1+held), float64(o.fail[1][c.Prompt])*(1+o.stay*held)
	return c, !c.Spread && lateByShards > max(oftenLate, lateByMixes)
}

// Encore plans the plain copies that follow a block's resend. Its shards leave together, so where losses come in
// bursts, the one that took the block may take them too.
func (m *Model) Encore(p Policy) Copies {
	if !m.on || p.Pinned || p.Capped || m.fit().stay <= burstyAbove {
		return Copies{Prompt: 1, Total: 1}
	}
	return Copies{Prompt: 3, Total: 3, Spread: true}
}

// TopUp is how many more shards to send for a block that is short by missing.
func (m *Model) TopUp(missing int, p Policy) int {
	n := missing
	if p.Pinned {
		return n + p.extra(missing)
	}
	for m.on && n < min(3*missing+2, maxVolley) && m.fit().fail[missing][n] > 1e-3 && p.allows(missing, n+1) {
		n++
	}
	return n
}
