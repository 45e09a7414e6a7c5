package transfer

import (
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/rostertest"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

func TestADownloadGrowsOnlyAsItsBytesCome(t *testing.T) {
	r := rostertest.Linked(roster.Plan{}, 2, 2)[0]
	d := Expect(0, r, r.At(1), 7)
	if _, last := d.OnChunk(time.Second, r.At(1),
		&wire.Chunk{ID: 7, Total: wire.MaxParcel, Data: make([]byte, wire.ChunkSize)}); last || cap(d.data) > 2*wire.ChunkSize {
		t.Errorf("holding %d bytes", cap(d.data))
	}
	if d.Stuck(ChunkWait) || !d.Stuck(ChunkWait+2*time.Second) {
		t.Error("it is stuck ten seconds after the last chunk, and not before")
	}
}

func TestADamagedParcelIsRefused(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		all := rostertest.Linked(roster.Plan{}, 2, 2)
		u, d := NewUploads(all[0]), Expect(0, all[1], all[1].At(0), 7)
		u.Start(all[0].At(1), 7, &wire.Parcel{Frame: wire.FirstFrame(make([]byte, 20*wire.ChunkSize), wire.World{}, nil)})
		var got *wire.Parcel
		last := false
		for range 3 {
			rostertest.Deliver(all, func(_ int, from *roster.Peer, m wire.Message) {
				if c, ok := m.(*wire.Chunk); ok {
					if damaged {
						c.Data[len(c.Data)/2]++
					}
					got, last = d.OnChunk(0, from, c)
				} else {
					u.OnAck(from, m.(*wire.ChunkAck))
				}
			})
		}
		if !last || got == nil != damaged {
			t.Errorf("damaged %t: last %t, got %t", damaged, last, got != nil)
		}
	}
}
