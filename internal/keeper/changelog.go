package keeper

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dchest/siphash"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// A changelog is a run of records, in zstd if its name says so:
//
//	SipHash-2-4 of the rest u64 | version u8 | index u64 | term u64 | type i32 | size u64 | entry
//
// It holds requests, not results, and does not say which were committed. So it
// can show that a snapshot lacks nothing, but only Keeper can replay it.
const (
	newestRecordVersion = 2
	recordHeaderSize    = 29
	requestEntry        = 1
	// A request follows its session's id. It is big-endian, and begins with its length and xid.
	opcodeAt = 16
)

// opOpenSession is a request that only Keeper's servers make.
const opOpenSession proto.Op = 997

// harmless is the requests that leave the persistent znodes as they are. Keeper logs every
// ping, and reads too if they go through its quorum. An unknown request counts as a write.
var harmless = []proto.Op{
	opOpenSession, proto.OpCloseSession, proto.OpPing, proto.OpAuth, proto.OpSync, proto.OpReconfig,
	proto.OpExists, proto.OpGetData, proto.OpGetACL, proto.OpGetChildren, proto.OpGetChildren2, proto.OpCheck, proto.OpMultiRead,
	proto.OpCheckWatches, proto.OpRemoveWatches, proto.OpSetWatches, proto.OpSetWatches2, proto.OpAddWatch,
	proto.OpFilteredList, proto.OpDetailedList, proto.OpListRecursive, proto.OpCheckNotExists, proto.OpCheckStat,
}

// Sequel is what Keeper's other files say of the time after a snapshot.
type Sequel struct {
	// Dir has a changelog that reaches the snapshot. If it is empty, none was found.
	Dir string
	// Entries follow the snapshot there, and Writes of them may have changed znodes.
	Entries, Writes int
	// Unread, unless it is nil, says why there may be more.
	Unread error
}

// ReadSequel looks in dirs for what follows the snapshot at path, which ends at index.
// If several hold a changelog, it returns the worst.
func ReadSequel(ctx context.Context, path string, index uint64, dirs []string) (worst Sequel, _ error) {
	reached := index
	for _, dir := range dirs {
		files, err := list(dir, changelogName)
		log := changelog{snapshot: index}
		found := Sequel{Dir: dir, Unread: cmp.Or(err, log.read(ctx, files))}
		if ctx.Err() != nil {
			return Sequel{}, ctx.Err()
		}
		if found.Unread == nil && log.next <= index {
			continue
		}
		found.Entries, found.Writes = int(max(log.next, index+1)-index-1), len(log.writes)
		if found.Writes > 0 || found.Unread != nil {
			return found, nil //nolint:nilerr // An operator may accept what is unread.
		}
		worst, reached = found, max(reached, log.next-1)
	}
	snapshots, _ := list(filepath.Dir(path), snapshotName) // A user may be allowed to read just the one file.
	if last := len(snapshots) - 1; last >= 0 && snapshots[last].index > reached {
		worst.Unread = fmt.Errorf("%s is later, and no changelog reaches it", snapshots[last].path)
	}
	return worst, nil
}

type changelog struct {
	snapshot uint64
	next     uint64   // The index that is due.
	writes   []uint64 // The indexes of those after the snapshot.
}

func (c *changelog) read(ctx context.Context, files []file) error {
	for i, f := range files {
		if i+1 < len(files) && files[i+1].index <= c.snapshot+1 && files[i+1].index > f.index {
			continue
		}
		if due := max(c.next, c.snapshot+1); f.index > due {
			return fmt.Errorf("entries %d to %d are missing before %s", due, f.index-1, f.path)
		}
		c.next = max(c.next, f.index)
		if err := c.readFile(ctx, f.path); err != nil {
			return fmt.Errorf("%s cannot be read from entry %d on: %w", f.path, c.next, err)
		}
	}
	return nil
}

func (c *changelog) readFile(ctx context.Context, path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	if !strings.HasSuffix(path, ".zstd") {
		return c.readRecords(ctx, opened)
	}
	// Keeper may leave the last frame open, even at a clean stop. Ending it here tells that from a torn block.
	if c.readCompressed(ctx, io.MultiReader(opened, strings.NewReader(emptyLastBlock))) == nil {
		return nil
	}
	if _, err := opened.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return c.readCompressed(ctx, opened)
}

func (c *changelog) readCompressed(ctx context.Context, file io.Reader) error {
	plain, err := newZstdReader(file)
	if err != nil {
		return err
	}
	defer plain.Close()
	return c.readRecords(ctx, plain)
}

func (c *changelog) readRecords(ctx context.Context, plain io.Reader) error {
	in, order := newDecoder(plain), binary.LittleEndian
	var record []byte
	for in.hasMore() && ctx.Err() == nil {
		checksum := in.uint64()
		record = append(record[:0], in.take(recordHeaderSize)...)
		version, index, kind, size := record[0], order.Uint64(record[1:]), order.Uint32(record[17:]), order.Uint64(record[21:])
		if version > newestRecordVersion {
			return fmt.Errorf("its version is %d, and this Paddock reads 0 to %d", version, newestRecordVersion)
		}
		switch record = in.appendN(record, size); {
		case in.err != nil:
			return in.err
		case siphash.Hash(0, 0, record) != checksum:
			return errors.New("its checksum is wrong")
		case index > c.next:
			return fmt.Errorf("entry %d comes in its place", index)
		}
		c.add(index, kind == requestEntry && mayWrite(record[recordHeaderSize:]))
	}
	return in.err
}

// add follows Raft: an index that comes again replaces that entry, and all after it.
func (c *changelog) add(index uint64, isWrite bool) {
	kept, _ := slices.BinarySearch(c.writes, index)
	c.writes, c.next = c.writes[:kept], index+1
	if isWrite && index > c.snapshot {
		c.writes = append(c.writes, index)
	}
}

func mayWrite(entry []byte) bool {
	return len(entry) < opcodeAt+4 || !slices.Contains(harmless, proto.Op(binary.BigEndian.Uint32(entry[opcodeAt:])))
}
