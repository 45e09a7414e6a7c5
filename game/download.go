package game

import "time"

// downloadWait is how long a running match's content may make no progress. It outlasts the change of a host.
const downloadWait = 30 * time.Second

// A download watches the fetch of content that a running match needs, since all who held it may have gone.
type download struct {
	loaded float64
	moved  time.Time
	timer  *time.Timer // nil unless something is watched
}

// hopeless takes the part that has arrived. It has wake called when the answer would change by itself.
func (d *download) hopeless(loaded float64, wake func()) bool {
	if d.timer == nil || loaded != d.loaded {
		d.stop()
		d.loaded, d.moved, d.timer = loaded, time.Now(), time.AfterFunc(downloadWait, wake)
	}
	return time.Since(d.moved) >= downloadWait
}

func (d *download) stop() {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}
