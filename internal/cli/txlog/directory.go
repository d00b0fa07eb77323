package txlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// FromDirectory lists the logs in dir's version-2, or else in dir itself. A
// server may be writing and purging them meanwhile.
func (listing Listing) FromDirectory(ctx context.Context, dir string) error {
	if _, err := os.Stat(filepath.Join(dir, datafile.VersionDir)); !errors.Is(err, fs.ErrNotExist) {
		dir = filepath.Join(dir, datafile.VersionDir)
	}
	files, err := wal.List(os.DirFS(dir))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // Its path is just ".".
	}
	if err == nil && len(files) == 0 {
		err = errors.New("it holds no log")
	}
	if err != nil {
		return fmt.Errorf("read %s: %w; name the server's dataLogDir, or its dataDir if it has none", dir, err)
	}
	r := &logReader{lister: lister{Listing: listing}}
	files = wal.From(files, listing.Filter.FromZxid)
	for i := 0; i < len(files) && !r.ended; i++ {
		if err := r.read(ctx, filepath.Join(dir, files[i].Name), i == len(files)-1); err != nil {
			return err
		}
	}
	return r.result()
}

type logReader struct {
	lister
	last  int64 // The zxid of the last record read.
	ended bool
}

func (r *logReader) read(ctx context.Context, path string, isNewest bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.Log.Warn("a log was purged before it could be listed", "file", path)
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()

	for offset, stuckAt := int64(0), int64(-1); ; {
		end, stop := r.readFrom(ctx, file, offset)
		damage, isDamage := errors.AsType[*wal.DamageError](stop)
		switch {
		case !isDamage && !errors.Is(stop, io.EOF):
			return stop
		case !isDamage && !isNewest: // The next log shows whether any is missing.
			return nil
		}
		next, err := wal.FindRecord(file, end+1, r.last)
		switch {
		case errors.Is(err, io.EOF):
			// A server may be in the middle of the newest log's last record.
			if isDamage && !damage.Torn && !isNewest {
				r.skipDamage(fmt.Errorf("%s: %w", path, damage))
			}
			return nil
		case err != nil:
			return err
		case end != stuckAt: // A later record is whole, so by now this one should be.
			offset, stuckAt = end, end
		default:
			r.skipDamage(fmt.Errorf("%s: bytes %d to %d hold no good record", path, end, next))
			offset = next
		}
	}
}

// readFrom returns where the records stop, and why. That is nil if no more are wanted.
func (r *logReader) readFrom(ctx context.Context, file io.ReaderAt, offset int64) (end int64, stop error) {
	records := wal.NewReaderAt(file, offset)
	for !r.ended && ctx.Err() == nil {
		record, err := records.Next()
		if err != nil {
			return records.Offset(), err
		}
		if next := record.Zxid(); r.last != 0 && next > max(r.last, r.Filter.FromZxid) && !zxid.Follows(r.last, next) {
			r.Gap(bucket.Zxid(r.last), bucket.Zxid(next-1), nil)
		}
		r.last, r.ended = record.Zxid(), !r.Record(record)
	}
	return records.Offset(), ctx.Err()
}
