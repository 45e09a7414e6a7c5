// Package medium says what Muster needs of a public service in order to meet through it: to leave a short
// message under a topic, and to be given those that others leave. A medium is not trusted. It sees only
// random topics and sealed messages, and knows nothing of lobbies.
package medium

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/internal/netio"
)

// A Topic is random, and no secret from the medium.
type Topic [32]byte

// ErrNobody is how a medium says that it works, and that nobody listens to a topic.
var ErrNobody = errors.New("nobody is listening")

// A Medium is one tracker, or the DHT. It is safe for concurrent use.
type Medium interface {
	// Listen replaces the topics whose messages go to [Config.Receive]. It does not block. With none, the
	// medium contacts nothing.
	Listen([]Topic)
	// Send passes a message to a topic's listeners, who may get it twice or never. It works only while
	// something is listened to.
	Send(ctx context.Context, to Topic, message []byte) error
	// Status reports whether messages can arrive, or else why not. It is false and nil until that is known.
	Status() (ready bool, err error)
	// Delay is the longest that a message and its answer are likely to take.
	Delay() time.Duration
	// Reset says that this computer's address may have changed.
	Reset()
	// Close waits for all that the medium started.
	Close()
}

// Config is what every medium is given. Its functions do not block.
type Config struct {
	Network netio.Handle
	// Receive gets whatever came, which may be anything.
	Receive func(Topic, []byte)
	// Changed is called when Status may have.
	Changed func()
}

// An Opener makes a medium, and does no I/O.
type Opener func(Config) Medium
