package bucket

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// errGap means that the local logs cannot continue the bucket's history.
var errGap = errors.New("the local logs have a gap")

const unbounded = math.MaxInt64

// cursor is a place in the local logs: just after the record zxid.
type cursor struct {
	zxid   int64
	file   string // Empty if the place has yet to be found.
	offset int64
}

// readLogs passes on the records after from and up to upTo that lie side by side in
// one log, and returns where it stopped. Records past upTo may be uncommitted, or
// half written, so it never looks at them. It stops early once it has maxBytes.
func (s *Shipper) readLogs(from cursor, upTo, maxBytes int64, each func(wal.Record) error) (cursor, error) {
	dir, floor := s.cfg.Logs, s.cfg.Floor
	if from.zxid < floor {
		return from, fmt.Errorf("%w: they vouch only for what follows %s", errGap, Zxid(floor))
	}
	files, err := wal.List(dir)
	if err != nil {
		return from, err
	}
	// After a jump to a new epoch, only the record before it shows that none is missing.
	at, anchored := from, slices.ContainsFunc(files, func(file wal.File) bool { return file.Name == from.file }) ||
		from.zxid == floor && (s.cfg.ReachesFloor == nil || s.cfg.ReachesFloor())
	for _, file := range wal.From(files, from.zxid) {
		err := scanLog(dir, file.Name, from, func(record wal.Record, end int64) (bool, error) {
			z := record.Zxid()
			if z <= from.zxid && at == from {
				anchored = anchored || z == from.zxid
				return true, nil
			}
			if isNext := z == at.zxid+1 || anchored && zxid.Follows(at.zxid, z); !isNext || z > upTo {
				return false, fmt.Errorf("%w: %s is followed by %s", errGap, Zxid(at.zxid), Zxid(z))
			}
			at, anchored, maxBytes = cursor{z, file.Name, end}, true, maxBytes-int64(len(record))
			return z < upTo && maxBytes > 0, each(record)
		})
		if at != from && errors.Is(err, errGap) {
			return at, nil // What came before the gap is good. The next call meets it.
		}
		if at != from || err != nil {
			return at, err
		}
	}
	return from, fmt.Errorf("%w: they end after %s", errGap, Zxid(from.zxid))
}

// scanLog is [wal.Scan], starting at from if that is in this log. A log that is damaged or gone is a gap.
func scanLog(dir fs.FS, name string, from cursor, visit func(record wal.Record, end int64) (bool, error)) error {
	if from.file != name {
		from.offset = 0
	}
	return asGap(name, wal.Scan(dir, name, from.offset, from.zxid, visit))
}

func asGap(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s was purged", errGap, name)
	}
	if damage, damaged := errors.AsType[*wal.DamageError](err); damaged {
		return fmt.Errorf("%w: %s: %w", errGap, name, damage)
	}
	return err
}
