package storage

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/wal"
)

// At full speed, a snapshot takes a core and the disk from the clients. So while
// the log is in use, it rests after each stride.
const (
	stride   = 256 << 10
	rest     = time.Millisecond
	inUseFor = 20 * time.Millisecond
)

// logActivity is when the log was last appended to. It is safe for concurrent use.
type logActivity struct {
	origin time.Time
	until  atomic.Int64
}

func (a *logActivity) note() { a.until.Store(int64(time.Since(a.origin) + inUseFor)) }

func (a *logActivity) isRecent() bool { return int64(time.Since(a.origin)) < a.until.Load() }

// activeLog notes each write, so that a snapshot gives way to the sync that follows it.
type activeLog struct {
	wal.WritableFile
	activity *logActivity
}

func (f activeLog) WriteAt(b []byte, offset int64) (int, error) {
	defer f.activity.note()
	return f.WritableFile.WriteAt(b, offset)
}

// pacedWriter slows a snapshot while the log is in use.
type pacedWriter struct {
	io.Writer
	log       *logActivity
	sinceRest int
}

func (w *pacedWriter) Write(b []byte) (int, error) {
	w.sinceRest += len(b)
	if w.sinceRest >= stride {
		w.sinceRest = 0
		if w.log.isRecent() {
			time.Sleep(rest)
		}
	}
	return w.Writer.Write(b)
}
