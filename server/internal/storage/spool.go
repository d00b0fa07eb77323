package storage

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file keeps what a catch-up needs on disk in place of memory. The
// files have no names and are never synced, so a crash leaves nothing of them.

const spoolBuffer = 256 << 10

// spool is written to its end, and then read. It goes by offsets, as a plain write would start the disk.
type spool struct {
	file vfs.File
	out  *bufio.Writer
}

func newSpool(dir vfs.Dir) (spool, error) {
	file, err := vfs.SpoolFor(dir, "catch-up")
	return spool{file, bufio.NewWriterSize(io.NewOffsetWriter(file, 0), spoolBuffer)}, err
}

func (s spool) reader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.file, 0, math.MaxInt64), spoolBuffer)
}

// Close frees the space.
func (s spool) Close() { _ = s.file.Close() } // Nothing in it is needed any more.

// SpooledSnapshot is a tree in the form that a leader sends.
type SpooledSnapshot struct {
	spool
	Zxid int64
}

func (d *Dir) spoolSnapshot(z int64, write func(io.Writer) error) (*SpooledSnapshot, error) {
	s, err := newSpool(d.Snapshots)
	if err != nil {
		return nil, err
	}
	if err = write(s.out); err == nil {
		err = s.out.Flush()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return &SpooledSnapshot{s, z}, nil
}

// SpoolSnapshot takes a leader's tree from a link, and reads no further. It is safe for concurrent use.
func (d *Dir) SpoolSnapshot(link *bufio.Reader, z int64) (*SpooledSnapshot, error) {
	return d.spoolSnapshot(z, func(w io.Writer) error {
		// Only a parser can tell where the tree ends.
		tee := &lateTee{from: link, to: w}
		parsed := bufio.NewReaderSize(tee, link.Size())
		if err := snapshot.ReadBody(parsed, func(snapshot.Header) {}, func(snapshot.Node) error { return nil }); err != nil {
			return err
		}
		return tee.take(tee.lent - parsed.Buffered())
	})
}

// lateTee takes bytes from a reader, and copies them, only once its own reader has come back for more.
type lateTee struct {
	from *bufio.Reader
	to   io.Writer
	lent int
}

func (t *lateTee) Read(b []byte) (int, error) {
	if err := t.take(t.lent); err != nil {
		return 0, err
	}
	if _, err := t.from.Peek(1); err != nil {
		return 0, err
	}
	buffered, _ := t.from.Peek(t.from.Buffered())
	t.lent = copy(b, buffered)
	return t.lent, nil
}

func (t *lateTee) take(n int) error {
	taken, _ := t.from.Peek(n) // They are buffered.
	_, err := t.to.Write(taken)
	_, _ = t.from.Discard(n)
	t.lent = 0
	return err
}

// SpoolStats keeps the path and the stat of each znode, which is enough to compare v with another tree.
func (d *Dir) SpoolStats(v *tree.View) (*SpooledSnapshot, error) {
	return d.spoolSnapshot(v.Zxid, func(w io.Writer) error {
		return snapshot.WriteBody(w, snapshot.Header{}, func(yield func(snapshot.Node) bool) {
			for path, n := range v.Nodes() {
				if !yield(snapshot.Node{Path: path, Stat: snapshot.Stat(n.Stat)}) {
					return
				}
			}
		})
	})
}

// Load starts loader afresh from the snapshot.
func (s *SpooledSnapshot) Load(loader *tree.Loader) error { return loader.LoadBody(s.reader(), s.Zxid) }

// EachStat visits the znodes, parents first. The root's path is empty.
func (s *SpooledSnapshot) EachStat(visit func(path string, stat tree.Stat)) error {
	return snapshot.ReadBody(s.reader(), func(snapshot.Header) {}, func(n snapshot.Node) error {
		visit(n.Path, tree.Stat(n.Stat))
		return nil
	})
}

// SpooledEntries is a queue of transactions, which is filled and then emptied.
type SpooledEntries struct {
	spool
	in     *wal.Reader
	record []byte
	// Len counts those that have yet to be taken.
	Len int
}

// SpoolEntries returns an empty queue. It is safe for concurrent use.
func (d *Dir) SpoolEntries() (*SpooledEntries, error) { return spoolEntries(d.Logs) }

func spoolEntries(dir vfs.Dir) (*SpooledEntries, error) {
	s, err := newSpool(dir)
	if err != nil {
		return nil, err
	}
	_, _ = s.out.Write(wal.AppendHeader(nil)) // It is buffered.
	return &SpooledEntries{spool: s, in: wal.NewReaderAt(s.file, 0)}, nil
}

// Append adds entries.
func (s *SpooledEntries) Append(entries []ensemble.Entry) error {
	for _, e := range entries {
		_ = s.add(e.Data) // Flush reports the error.
	}
	return s.out.Flush()
}

// add leaves the record in the buffer.
func (s *SpooledEntries) add(record wal.Record) error {
	s.record = wal.AppendRecord(s.record[:0], record)
	s.Len++
	_, err := s.out.Write(s.record)
	return err
}

// Take removes the oldest entries, until they pass maxBytes or none is left.
func (s *SpooledEntries) Take(maxBytes int) (entries []ensemble.Entry, err error) {
	for ; s.Len > 0 && maxBytes >= 0; s.Len-- {
		record, err := s.in.Next()
		if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		entries, maxBytes = append(entries, ensemble.Entry{Zxid: record.Zxid(), Data: bytes.Clone(record)}), maxBytes-len(record)
	}
	return entries, nil
}
