package store

import (
	"sync"

	"github.com/muster/muster/internal/directory"
)

// A hub holds the listeners of this instance. The zero hub is empty.
type hub struct {
	mu        sync.RWMutex
	listeners map[directory.Address]Listener
}

func (h *hub) add(inbox directory.Address, l Listener) {
	h.mu.Lock()
	if h.listeners == nil {
		h.listeners = make(map[directory.Address]Listener)
	}
	old := h.listeners[inbox]
	h.listeners[inbox] = l
	h.mu.Unlock()
	if old != nil {
		old.Lost()
	}
}

// remove reports whether l was still the inbox's listener.
func (h *hub) remove(inbox directory.Address, l Listener) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners[inbox] != l {
		return false
	}
	delete(h.listeners, inbox)
	return true
}

func (h *hub) find(inbox directory.Address) Listener {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.listeners[inbox]
}

func (h *hub) loseAll() {
	h.mu.Lock()
	lost := h.listeners
	h.listeners = nil
	h.mu.Unlock()
	for _, l := range lost {
		l.Lost()
	}
}
