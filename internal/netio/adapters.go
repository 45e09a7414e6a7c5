package netio

import (
	"sync"
	"time"
)

// adaptersLife is how long a list of interfaces is believed.
const adaptersLife = time.Second

// Adapters is a cached list of a network's interfaces, for code that handles packets: Windows takes milliseconds
// to list each one. It is safe for concurrent use. The zero Adapters lists the operating system's.
type Adapters struct {
	Network Handle

	mu      sync.Mutex
	list    []Interface
	listed  time.Time
	listing bool
}

// List returns the interfaces as last seen, and has them listed again in the background if that was a while
// ago. Only the first call waits.
func (a *Adapters) List() []Interface {
	a.mu.Lock()
	first := a.listed.IsZero()
	if !first && !a.listing && time.Since(a.listed) >= adaptersLife {
		a.listing = true
		go a.refresh()
	}
	list := a.list
	if a.mu.Unlock(); first {
		return a.refresh()
	}
	return list
}

func (a *Adapters) refresh() []Interface {
	list, err := Of(a.Network).Interfaces()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.listed, a.listing = time.Now(), false; err == nil {
		a.list = list
	}
	return a.list
}
