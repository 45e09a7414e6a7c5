package fec

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAnyKShardsGiveTheBlockBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		k := 1 + rng.IntN(MaxData)
		block := make([]byte, k*k+rng.IntN(3000))
		for i := range block {
			block[i] = byte(rng.Uint32())
		}
		missing := rng.Perm(k)[:rng.IntN(k+1)]
		slices.Sort(missing)
		damaged, parity := bytes.Clone(block), []Parity(nil)
		for i, offset := range rng.Perm(MaxIndex + 1 - k)[:len(missing)] {
			p := Parity{k + offset, make([]byte, ShardSize(len(block), k))}
			Encode(p.Bytes, block, k, p.Index)
			parity = append(parity, p)
			copy(shard(damaged, k, missing[i]), p.Bytes)
		}
		if Recover(damaged, k, missing, parity); !bytes.Equal(damaged, block) {
			t.Fatalf("%d bytes in %d shards, without %v, came back wrong", len(block), k, missing)
		}
	}
}

// The second shard is pinned because it is on the wire: another field or matrix is another version.
func TestFirstParityIsXORAndTheRestAreFixed(t *testing.T) {
	for index, want := range map[int][]byte{3: {1 ^ 4 ^ 16, 2 ^ 8}, 4: {0x6b, 0x2d}} {
		got := make([]byte, 2)
		if Encode(got, []byte{1, 2, 4, 8, 16}, 3, index); !bytes.Equal(got, want) {
			t.Errorf("shard %d is %#v", index, got)
		}
	}
}

// feed adds packets that are lost in runs of a mean length.
func feed(m *Model, packets int, loss, run float64) {
	rng, lost := rand.New(rand.NewPCG(2, 2)), false
	for range packets {
		switch {
		case run == 1:
			lost = rng.Float64() < loss
		case lost:
			lost = rng.Float64() >= 1/run
		default:
			lost = rng.Float64() < loss/(1-loss)/run
		}
		m.Add(0, lost)
	}
}

var kilobyte = Request{Size: 1000, MaxShard: 1150, RTT: 50 * time.Millisecond}

func TestRedundancyFollowsLossUpAndDown(t *testing.T) {
	var m Model
	var ratios []float64
	for _, loss := range []float64{0, 0.001, 0.02, 0.1, 0.25} {
		feed(&m, 6000, loss, 1)
		k, n := m.Shards(kilobyte)
		ratios = append(ratios, float64(n)/float64(k))
	}
	if ratios[1] != 1 || ratios[2] == 1 || ratios[2] >= ratios[3] || ratios[3] >= ratios[4] {
		t.Errorf("shards for each data shard: %.2f", ratios)
	}
	if feed(&m, 400, 0, 1); m.Lossy() || m.Copies(32, Policy{}).Total != 1 {
		t.Error("redundancy outlasts the loss")
	}
}

func TestBurstsSpreadCopiesAndSaveUselessParity(t *testing.T) {
	var random, bursty Model
	feed(&random, 5000, 0.05, 1)
	feed(&bursty, 5000, 0.05, 10)
	if r, b := random.Copies(32, Policy{}), bursty.Copies(32, Policy{}); r.Spread || !b.Spread {
		t.Errorf("random: %+v, bursty: %+v", r, b)
	}
	if k, n := bursty.Shards(kilobyte); n > k {
		t.Errorf("%d shards of %d, against runs of ten", k, n)
	}
}

func TestPolicyPinsAndCaps(t *testing.T) {
	var clean, bad Model
	feed(&bad, 5000, 0.2, 1)
	for _, ratio := range []float64{0, 0.5, 1, MaxRatio} {
		r := kilobyte
		r.Policy = Policy{Ratio: ratio, Pinned: true}
		if k, n := clean.Shards(r); float64(n-k) < ratio*float64(k) || float64(clean.Copies(32, r.Policy).Total-1) < ratio {
			t.Errorf("pinned at %g: %d shards of %d", ratio, k, n)
		}
		r.Policy = Policy{Ratio: ratio, Capped: true}
		if k, n := bad.Shards(r); float64(n-k) > ratio*float64(k) || float64(bad.Copies(32, r.Policy).Total-1) > ratio {
			t.Errorf("capped at %g: %d shards of %d", ratio, k, n)
		}
	}
}

func TestThreeQuickLossesOutweighALongCalm(t *testing.T) {
	var m Model
	feed(&m, 6000, 0, 1)
	for _, packet := range []int64{6000, 6004, 6010} {
		m.Alarm(time.Minute, packet)
	}
	if loss := m.fit().loss; !m.Lossy() || loss < 0.1 || loss > 0.3 {
		t.Errorf("three losses in eleven packets are taken for %.2f", loss)
	}
}
