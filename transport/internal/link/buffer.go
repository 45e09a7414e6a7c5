package link

import (
	"math/bits"
	"sync"
)

// A buffer holds one message or shard. Buffers are recycled so that steady traffic allocates nothing.
type buffer struct{ bytes []byte }

// Sizes up to maxPooled are rounded up to one of four steps in each doubling, which wastes under a fifth.
const minPooled, maxPooled = 64, 64 << 10

var buffers [4*10 + 1]sync.Pool

func sizeClass(size int) (class, rounded int) {
	size = max(size, minPooled) - 1
	shift := bits.Len(uint(size)) - 3
	steps := size>>shift + 1
	return 4*(shift-4) + steps - 4, steps << shift
}

// newBuffer returns size bytes of unspecified content.
func newBuffer(size int) *buffer {
	if size > maxPooled {
		return &buffer{make([]byte, size)}
	}
	class, rounded := sizeClass(size)
	b, ok := buffers[class].Get().(*buffer)
	if !ok {
		return &buffer{make([]byte, size, rounded)}
	}
	b.bytes = b.bytes[:size]
	return b
}

// bufferOf copies data. The smallest buffers stay with their link, as a shared pool costs more than such a copy.
func (l *Link) bufferOf(data []byte) *buffer {
	var b *buffer
	if len(data) <= minPooled && len(l.smallBuffers) > 0 {
		b = l.smallBuffers.get()
	} else {
		b = newBuffer(len(data))
	}
	b.bytes = append(b.bytes[:0], data...)
	return b
}

func (l *Link) free(b *buffer) {
	if cap(b.bytes) == minPooled {
		l.smallBuffers.put(b)
	} else if cap(b.bytes) <= maxPooled {
		class, _ := sizeClass(cap(b.bytes))
		buffers[class].Put(b)
	}
}

// A freeList recycles the records of one link.
type freeList[T any] []*T

// maxFree bounds what a burst leaves behind.
const maxFree = 1024

func (f *freeList[T]) get() *T {
	n := len(*f) - 1
	if n < 0 {
		return new(T)
	}
	v := (*f)[n]
	*f = (*f)[:n]
	return v
}

func (f *freeList[T]) put(v *T) {
	if len(*f) < maxFree {
		*f = append(*f, v)
	}
}
