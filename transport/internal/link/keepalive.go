package link

import "time"

// SetKeepalive sets the longest that this end stays silent.
func (l *Link) SetKeepalive(d time.Duration) {
	l.pingAt, l.keepalive = l.pingAt+min(d-l.keepalive, 0), d
}
