package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/wal"
)

// errGap means that the local logs cannot continue the bucket's history.
var errGap = errors.New("the local logs have a gap")

// cursor is a place in the local logs: just after the record zxid.
type cursor struct {
	zxid   int64
	file   string // Empty if the place has yet to be found.
	offset int64
}

// readLogs passes on the records after from and up to upTo that are in one log
// file, and returns where it stopped. Records past upTo may be uncommitted, or
// half written, so it never looks at them.
func (s *Shipper) readLogs(from cursor, upTo int64, each func(wal.Record) error) (cursor, error) {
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
			zxid := record.Zxid()
			if zxid <= from.zxid {
				anchored = anchored || zxid == from.zxid
				return true, nil
			}
			newEpoch := anchored && zxid>>32 > at.zxid>>32 && uint32(zxid) <= 1
			if zxid != at.zxid+1 && !newEpoch || zxid > upTo {
				return false, fmt.Errorf("%w: %s is followed by %s", errGap, Zxid(at.zxid), Zxid(zxid))
			}
			at, anchored = cursor{zxid, file.Name, end}, true
			return zxid < upTo, each(record)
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

// scanLog calls visit for each record of a log until it returns false. It starts
// at from if that is in this log.
func scanLog(dir fs.FS, name string, from cursor, visit func(record wal.Record, end int64) (bool, error)) error {
	opened, err := dir.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s was purged", errGap, name)
	} else if err != nil {
		return err
	}
	defer opened.Close()
	file, ok := opened.(io.ReaderAt)
	if !ok {
		return errors.ErrUnsupported
	}
	offset, seen := int64(0), int64(math.MinInt64)
	if from.file == name {
		offset, seen = from.offset, from.zxid
	}
	for {
		records := wal.NewReader(io.NewSectionReader(file, offset, math.MaxInt64-offset), offset)
		record, err := records.Next()
		for ; err == nil; record, err = records.Next() {
			if more, err := visit(record, records.Offset()); !more || err != nil {
				return err
			}
			seen = record.Zxid()
		}
		damage, damaged := errors.AsType[*wal.DamageError](err)
		switch {
		case !damaged && !errors.Is(err, io.EOF):
			return err
		case seen >= from.zxid && damaged:
			return fmt.Errorf("%w: %s: %w", errGap, name, damage)
		case seen >= from.zxid:
			return nil
		}
		// The records stopped before the part that is wanted: look past the damage.
		if offset, err = wal.FindRecord(file, records.Offset()+1, max(seen, from.zxid-1)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// fingerprint tells a transaction from another with the same zxid. Of a failed
// multi it takes only the header: Apache rewrites the parts as it applies them,
// so two members can hold it in different bytes.
func fingerprint(record wal.Record) string {
	const headerSize = 32
	if x := new(txn.Txn); x.Decode(record) == nil && x.Type == proto.OpMulti && x.Failed() {
		record = record[:headerSize]
	}
	sum := sha256.Sum256(record)
	return hex.EncodeToString(sum[:16])
}

// findFingerprint returns the fingerprint of zxid, or "" if no log holds it.
func findFingerprint(dir fs.FS, zxid int64) (found string, err error) {
	files, err := wal.List(dir)
	if files = wal.From(files, zxid); err != nil || len(files) == 0 || files[0].FirstZxid > zxid {
		return "", err
	}
	err = scanLog(dir, files[0].Name, cursor{zxid: zxid}, func(record wal.Record, _ int64) (bool, error) {
		if record.Zxid() == zxid {
			found = fingerprint(record)
		}
		return record.Zxid() < zxid, nil
	})
	if errors.Is(err, errGap) {
		return "", nil
	}
	return found, err
}

// skipsOver reports whether the logs go from before zxid straight into a later
// epoch. Then their history does not have it.
func skipsOver(dir fs.FS, floor, zxid int64) (skipped bool, err error) {
	files, err := wal.List(dir)
	if files = wal.From(files, zxid); err != nil || zxid <= floor || len(files) == 0 || files[0].FirstZxid > zxid {
		return false, err
	}
	var next int64
	err = scanLog(dir, files[0].Name, cursor{}, func(record wal.Record, _ int64) (bool, error) {
		next = record.Zxid()
		return next < zxid, nil
	})
	if errors.Is(err, errGap) {
		return false, nil
	}
	if next < zxid && len(files) > 1 {
		next = files[1].FirstZxid
	}
	return next>>32 > zxid>>32 && uint32(next) == 1, err
}

// packSegment packs what [Shipper.readLogs] yields.
func (s *Shipper) packSegment(from cursor, upTo int64) (p *packed, end cursor, err error) {
	p, err = s.packRecords(from.zxid, func(add recordSink) (err error) {
		end, err = s.readLogs(from, upTo, add)
		return err
	})
	return p, end, err
}

type recordSink func(wal.Record) error

// packRecords packs a segment, as a log of its own. Fill adds at least one record.
func (s *Shipper) packRecords(after int64, fill func(add recordSink) error) (*packed, error) {
	p, err := s.archive.pack(gentle, func(w io.Writer) (label, error) {
		l := label{Timeline: s.cfg.Identity.ID, After: Zxid(after)}
		var last wal.Record
		buffer := wal.AppendHeader(nil)
		err := fill(func(record wal.Record) error {
			if last == nil {
				l.FirstTime = record.Time().UTC()
			}
			last, buffer = append(last[:0], record...), wal.AppendRecord(buffer, record)
			_, err := w.Write(buffer)
			buffer = buffer[:0]
			return err
		})
		if err == nil {
			l.Last, l.LastTime, l.LastTxn = Zxid(last.Zxid()), last.Time().UTC(), fingerprint(last)
		}
		return l, err
	})
	if err == nil {
		p.key = segmentKey(s.cfg.Identity.Timeline, after, p.last)
	}
	return p, err
}
