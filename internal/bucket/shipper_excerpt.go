package bucket

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/wal"
)

// maxExcerptLogs bounds the files that an excerpt keeps open.
const maxExcerptLogs = 32

// recordFraming is what a log adds to each record.
var recordFraming = int64(len(wal.AppendRecord(nil, wal.Record{})))

// excerpt is a run of checked records, which reads as a log of its own. Its bytes stay in the local logs.
type excerpt struct {
	joined
	files     closers
	firstTime time.Time
	last      wal.Record
	end       cursor
	// cuts has the offsets of the records at which a frame should begin.
	cuts []int64
}

// openExcerpt takes at least one record after from, and goes on up to a zxid or a gap, or until it
// has maxBytes. The caller closes its files.
func (s *Shipper) openExcerpt(from cursor, upTo, maxBytes int64) (*excerpt, error) {
	e := &excerpt{end: from}
	e.addBytes(wal.AppendHeader(nil))
	for e.last == nil || e.end.zxid < upTo && e.size < maxBytes && len(e.files) < maxExcerptLogs {
		err := s.extend(e, upTo, maxBytes-e.size)
		if errors.Is(err, errGap) && e.last != nil {
			break // The next excerpt meets it.
		} else if err != nil {
			return nil, errors.Join(err, e.files.Close())
		}
	}
	return e, nil
}

// extend adds the records of one log.
func (s *Shipper) extend(e *excerpt, upTo, maxBytes int64) error {
	var size, lastSize, frameStart int64
	cuts := e.cuts
	if len(cuts) > 0 {
		frameStart = cuts[len(cuts)-1]
	}
	end, err := s.readLogs(e.end, upTo, maxBytes, func(record wal.Record) error {
		if e.firstTime.IsZero() {
			e.firstTime = record.Time().UTC()
		}
		if offset := e.size + size; offset-frameStart >= s.bucket.sizes.block {
			cuts, frameStart = append(cuts, offset), offset
		}
		lastSize = int64(len(record)) + recordFraming
		size += lastSize
		return nil
	})
	if err != nil {
		return err
	}
	opened, err := s.cfg.Logs.Open(end.file)
	if err != nil {
		return asGap(end.file, err)
	}
	e.files = append(e.files, opened)
	file := opened.(io.ReaderAt) // It has just been scanned as one.
	records := wal.NewReader(io.NewSectionReader(file, end.offset-lastSize, lastSize), end.offset-lastSize)
	defer records.Release()
	last, err := records.Next()
	if err != nil {
		return asGap(end.file, err)
	}
	e.add(file, end.offset-size, size)
	e.last, e.end, e.cuts = append(e.last[:0], last...), end, cuts
	return nil
}

// splitNear returns the first cut from an offset on, or else the end, and how far past that the later cuts lie.
func (e *excerpt) splitNear(offset int64) (at int64, later []int64) {
	i, _ := slices.BinarySearch(e.cuts, offset)
	if i == len(e.cuts) {
		return e.size, nil
	}
	for _, cut := range e.cuts[i+1:] {
		later = append(later, cut-e.cuts[i])
	}
	return e.cuts[i], later
}
