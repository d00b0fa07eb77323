package bucket

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/fstest"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

func logOf(zxids ...int64) *fstest.MapFile {
	b := wal.AppendHeader(nil)
	for _, zxid := range zxids {
		x := txn.Txn{Header: txn.Header{Zxid: zxid}, Change: txn.Failure(proto.NoNode)}
		b = wal.AppendRecord(b, x.Append(nil))
	}
	return &fstest.MapFile{Data: b}
}

func TestNewEpochFollowsOnlyALogThatIsStillThere(t *testing.T) {
	const first, second, nextEpoch = 0x100000001, 0x100000002, 0x200000001
	logs := fstest.MapFS{wal.Name(first): logOf(first, second), wal.Name(nextEpoch): logOf(nextEpoch)}
	s := &Shipper{bucket: New(damagedStore{}, ""), cfg: ShipperConfig{Logs: logs}}
	read := func(from cursor, upTo int64) (cursor, error) {
		return s.readLogs(from, upTo, unbounded, func(wal.Record) error { return nil })
	}
	midway, _ := read(cursor{}, first)
	end, _ := read(midway, nextEpoch)
	if at, err := read(end, nextEpoch); midway.zxid != first || end.zxid != second || at.zxid != nextEpoch {
		t.Fatalf("read up to %+v, %+v and %+v: %v", midway, end, at, err)
	}
	delete(logs, wal.Name(first))
	if at, err := read(midway, nextEpoch); !errors.Is(err, errGap) {
		t.Errorf("went from %+v to %+v over a purged log: %v", midway, at, err)
	}
}

func TestExcerptJoinsLogsUpToAGapAndIsNeverEmpty(t *testing.T) {
	logs := fstest.MapFS{wal.Name(1): logOf(1, 2), wal.Name(3): logOf(3, 4, 3, 5), wal.Name(7): logOf(7)}
	s := &Shipper{bucket: New(damagedStore{}, ""), cfg: ShipperConfig{Logs: logs}}
	e, err := s.openExcerpt(cursor{zxid: 1}, 7, unbounded)
	if err != nil {
		t.Fatal(err)
	}
	defer e.files.Close()
	if got, err := io.ReadAll(io.NewSectionReader(e, 0, e.size)); err != nil || !bytes.Equal(got, logOf(2, 3, 4, 5).Data) || e.last.Zxid() != 5 {
		t.Errorf("got %d bytes up to %+v, and %v", len(got), e.end, err)
	}
	if _, err := s.openExcerpt(cursor{zxid: 2}, 2, unbounded); !errors.Is(err, errGap) {
		t.Errorf("with nothing to take, got %v", err)
	}
}
