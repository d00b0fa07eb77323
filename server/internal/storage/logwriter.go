package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/wal"
)

// smallBatch is the size under which a sync costs more than the bytes that it stores.
const smallBatch = 32 << 10

// blank is the zeros that are written ahead of small batches.
var blank [256 << 10]byte

// LogWriter appends to the directory's logs. Like Apache, it never adds to a
// file from an earlier run. It is not safe for concurrent use, and after an
// error it may only be abandoned.
type LogWriter struct {
	cfg      config.Storage
	dir      vfs.Dir
	mark     mark
	markFile vfs.File
	scratch  []byte
	use      *logUse
	noteSync func(took time.Duration, logSize int64)

	file     vfs.File // Nil between logs.
	size     int64    // Where its records end.
	blanked  int64    // Where the zeros written after them end.
	reserved int64    // Where the space set aside for it ends.
	last     int64    // The zxid of the last record.
}

// OpenLog returns a writer for what follows the loaded or installed history.
func (d *Dir) OpenLog() (*LogWriter, error) {
	markFile, err := d.Logs.OpenFile(markName, os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	cfg := d.cfg.Storage
	// An observer acknowledges nothing, so it may leave syncing to the kernel, unless a reconfig could give it a vote.
	if e := d.cfg.Ensemble; e != nil && e.Self().Observer && !e.ObserverSyncs && !e.Reconfigurable {
		cfg.ForceSync = false
	}
	return &LogWriter{cfg: cfg, dir: d.Logs, mark: d.mark, markFile: markFile, use: d.use, noteSync: d.noteSync}, nil
}

func (d *Dir) noteSync(took time.Duration, logSize int64) {
	d.metrics.FsyncTime.Observe(took)
	if took.Truncate(time.Millisecond) > d.cfg.Monitoring.SlowSync {
		d.metrics.SlowFsyncs.Add(1)
		d.log.Warn("a sync of the log passed fsync.warningthresholdms, and writes waited for it; give dataLogDir a disk of its own",
			"took", took.Round(time.Millisecond), "dir", d.Logs.Path(""), "log_bytes", logSize)
	}
}

// Append stores the records of transactions first to last. Unless forceSync is
// off, they are durable when it returns.
func (w *LogWriter) Append(records []byte, first, last int64) error {
	if w.file == nil {
		if err := w.begin(first); err != nil {
			return err
		}
	}
	if err := w.write(records); err != nil {
		return err
	}
	w.last = last
	w.use.note()
	if w.cfg.ForceSync {
		if err := w.sync(); err != nil {
			return err
		}
	}
	if w.cfg.LogSizeLimit > 0 && w.size > w.cfg.LogSizeLimit {
		return w.Roll()
	}
	return nil
}

func (w *LogWriter) begin(first int64) (err error) {
	// The mark comes first: a newer log than it names is taken for Apache's.
	if err := w.markNewLog(first); err != nil {
		return err
	}
	name, header := wal.Name(first), wal.AppendHeader(nil)
	if _, err := fs.Stat(w.dir, name); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or[error](err, &fs.PathError{Op: "create", Path: w.dir.Path(name), Err: fs.ErrExist})
	}
	// Apache does not start on a log without a header, so no crash may leave one.
	if err := vfs.WriteFile(w.dir, name, header); err != nil {
		return err
	}
	w.size, w.blanked, w.reserved = int64(len(header)), 0, 0
	w.file, err = w.dir.OpenFile(name, os.O_WRONLY)
	return err
}

func (w *LogWriter) markNewLog(first int64) error {
	hasLogs := w.mark.log != 0
	w.mark.log = first
	if hasLogs {
		return errors.Join(w.writeMark(), w.markFile.Sync())
	}
	// Not in place: a torn mark with no log beside it would look like lost logs.
	if err := w.mark.save(w.dir); err != nil {
		return err
	}
	f, err := w.dir.OpenFile(markName, os.O_WRONLY)
	if err != nil {
		return err
	}
	replaced := w.markFile
	w.markFile = f
	return replaced.Close()
}

// write goes to reserved space, so that a sync seldom has a new size to store.
func (w *LogWriter) write(b []byte) error {
	end := w.size + int64(len(b))
	if step := w.cfg.PreallocBytes; end > w.reserved && step > 0 {
		w.reserved = (end/step + 1) * step
		w.file.Reserve(w.reserved)
	}
	if _, err := w.file.WriteAt(b, w.size); err != nil {
		return err
	}
	w.size = end
	if w.cfg.ForceSync && len(b) < smallBatch && w.blanked < end && end < w.reserved {
		return w.blankAhead()
	}
	return nil
}

// blankAhead writes zeros after the records. A file system commits its journal
// when reserved space is first written, and this makes it do so once for many batches.
func (w *LogWriter) blankAhead() error {
	w.blanked = min(w.size+int64(len(blank)), w.reserved)
	_, err := w.file.WriteAt(blank[:w.blanked-w.size], w.size)
	if errors.Is(err, syscall.ENOSPC) {
		return nil // The records have fitted.
	}
	return err
}

func (w *LogWriter) sync() error {
	began := time.Now()
	if err := w.file.Sync(); err != nil {
		return err
	}
	w.noteSync(time.Since(began), w.size)
	w.mark.synced = w.last
	return w.writeMark() // Not synced: that would double the cost of a commit.
}

func (w *LogWriter) writeMark() error {
	w.scratch = w.mark.append(w.scratch[:0])
	_, err := w.markFile.WriteAt(w.scratch, 0)
	return err
}

// Roll ends the current log. The next append begins another.
func (w *LogWriter) Roll() error {
	if w.file == nil {
		return nil
	}
	if err := w.file.Truncate(w.size); err != nil {
		return err
	}
	if err := w.sync(); err != nil {
		return err
	}
	err := errors.Join(w.markFile.Sync(), w.file.Close())
	w.file = nil
	return err
}

// Close releases the files as they are. [LogWriter.Roll] first for a clean end.
func (w *LogWriter) Close() error {
	if w.file != nil {
		return errors.Join(w.file.Close(), w.markFile.Close())
	}
	return w.markFile.Close()
}
