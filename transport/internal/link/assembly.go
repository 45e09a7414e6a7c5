package link

import (
	"slices"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/wire"
)

const (
	// maxHoles is more gaps in one message than a sender can have packets outstanding.
	maxHoles = 8192
	// maxSpares bounds the parity that one message holds, and so the work that each frame causes.
	maxSpares = 128
	// maxCuts bounds the overlapping blocks that one fragment is tried in. A piece is seldom cut anew even once.
	maxCuts = 4
)

// An assembly is a message that is arriving in parts.
type assembly struct {
	seq wire.Seq
	*buffer
	have   arq.Ranges
	spares []spare
}

// A block is the part of a message that parity covers.
type block struct{ offset, size, shards int }

// A spare is a parity shard whose block cannot be recovered yet.
type spare struct {
	block
	index int
	*buffer
}

func (l *Link) newAssembly(seq wire.Seq, size int) *assembly {
	a := l.assemblies.get()
	a.seq, a.buffer = seq, newBuffer(size)
	a.have.Reset()
	return a
}

func (a *assembly) done() bool { return a.have.Covers(0, len(a.bytes)) }

// dismantle recycles an assembly and returns its message.
func (l *Link) dismantle(a *assembly) (b *buffer) {
	for len(a.spares) > 0 {
		l.dropSpares(a, a.spares[0].block)
	}
	b, a.buffer = a.buffer, nil
	l.assemblies.put(a)
	return b
}

// discard frees a buffer that arrived without credit.
func (l *Link) discard(b *buffer) {
	l.memory.release(loose, cost(len(b.bytes)))
	l.free(b)
}

func (l *Link) dropSpares(a *assembly, b block) {
	a.spares = slices.DeleteFunc(a.spares, func(s spare) bool {
		if s.block == b {
			l.discard(s.buffer)
		}
		return s.block == b
	})
}

// assemble adds a frame to a message, and reports whether it could be kept.
func (l *Link) assemble(a *assembly, d *wire.Data) bool {
	switch {
	case d.Total != len(a.bytes):
		l.violate("fragments disagree about their message's size")
		return false
	case a.have.Len() > min(maxHoles, 16+d.Total/64):
		l.violate("message cut into too many fragments")
		return false
	case d.Shards > 0:
		return l.addParity(a, d)
	}
	copy(a.bytes[d.Offset:], d.Bytes)
	a.have.Add(d.Offset, d.Offset+len(d.Bytes))
	// Parity from several cuts may cover these bytes, and the sender counts on its latest.
	blocks := make([]block, 0, maxCuts)
	for _, s := range slices.Backward(a.spares) {
		if len(blocks) < maxCuts && s.offset <= d.Offset && d.Offset < s.offset+s.size && !slices.Contains(blocks, s.block) {
			blocks = append(blocks, s.block)
		}
	}
	for _, b := range blocks {
		l.recover(a, b)
	}
	return true
}

func (l *Link) addParity(a *assembly, d *wire.Data) bool {
	b := block{d.Offset, d.Span, d.Shards}
	if a.have.Covers(b.offset, b.offset+b.size) ||
		slices.ContainsFunc(a.spares, func(s spare) bool { return s.block == b && s.index == d.Index }) {
		return true
	}
	if len(a.spares) == maxSpares || !l.memory.reserve(loose, cost(len(d.Bytes))) {
		return false
	}
	a.spares = append(a.spares, spare{b, d.Index, l.bufferOf(d.Bytes)})
	l.recover(a, b)
	return true
}

// recover completes a block if enough of its shards are here.
func (l *Link) recover(a *assembly, b block) {
	missing, parity := make([]int, 0, fec.MaxData), make([]fec.Parity, 0, fec.MaxData)
	for j := range b.shards {
		if from, to := fec.Bounds(b.size, b.shards, j); !a.have.Covers(b.offset+from, b.offset+to) {
			missing = append(missing, j)
		}
	}
	for _, s := range a.spares {
		if s.block == b && len(parity) < len(missing) {
			parity = append(parity, fec.Parity{Index: s.index, Bytes: s.bytes})
		}
	}
	if len(parity) == len(missing) {
		fec.Recover(a.bytes[b.offset:b.offset+b.size], b.shards, missing, parity)
		a.have.Add(b.offset, b.offset+b.size)
		l.dropSpares(a, b)
	}
}
