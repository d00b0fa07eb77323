package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// openFrame is a compressed changelog as Keeper leaves it: a block for each record, no checksum and no end.
func openFrame(t *testing.T, records ...[]byte) []byte {
	var file bytes.Buffer
	w, err := zstd.NewWriter(&file, zstd.WithEncoderCRC(false))
	for _, record := range records {
		if _, err = w.Write(record); err == nil {
			err = w.Flush()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	return bytes.Clone(file.Bytes())
}

func TestSequelOfASnapshotAtEntry10(t *testing.T) {
	type files = keepertest.Files
	const create, ping, first = proto.OpCreate, proto.OpPing, "log/changelog_9_100008.bin"
	log := keepertest.Changelog
	flipped := log(9, create, create, create)
	flipped[len(flipped)-9] = byte(proto.OpSync)
	idle, busy := openFrame(t, log(9, ping, ping)), openFrame(t, log(9, ping, ping), log(11, create))
	overlong := bytes.Clone(busy)
	overlong[len(idle)+1] ^= 0x10 // In the size of the second block.
	for name, c := range map[string]struct {
		files           files
		entries, writes int
		unread          string
		isMissing       bool
	}{
		"nothing follows":     {files: files{first: log(9, create, create)}},
		"an empty file":       {files: files{"logs/changelog_11_100010.bin": nil}},
		"no write follows":    {files: files{first: log(9, create, create, keepertest.RaftConfig, keepertest.OpenSession, proto.OpAuth, ping, 500, proto.OpCloseSession)}, entries: 6},
		"writes follow":       {files: files{first: log(9, ping, ping, create, ping, proto.OpMulti, 503)}, entries: 4, writes: 3},
		"an unknown request":  {files: files{first: log(9, ping, ping, 600)}, entries: 1, writes: 1},
		"in the same folder":  {files: files{"snapshots/changelog_11_20.bin": log(11, create)}, entries: 1, writes: 1},
		"in a second folder":  {files: files{first: log(9, ping, ping), "logs/changelog_9_20.bin": log(9, ping, ping, create)}, entries: 1, writes: 1},
		"in the next file":    {files: files{"log/changelog_9_11.bin": log(9, ping, ping, ping), "log/changelog_12_20.bin": log(12, create)}, entries: 2, writes: 1},
		"compressed":          {files: files{first + ".zstd": keepertest.Zstd(log(9, ping, ping, create))}, entries: 1, writes: 1},
		"in an open frame":    {files: files{first + ".zstd": busy}, entries: 1, writes: 1},
		"after a restart":     {files: files{first + ".zstd": slices.Concat(idle, []byte{1, 0, 0}, openFrame(t, log(11, ping)))}, entries: 1},
		"an empty stream":     {files: files{"log/changelog_11_100010.bin.zstd": nil}},
		"a torn block":        {files: files{first + ".zstd": busy[:len(busy)-5]}, unread: "from entry 11 on: unexpected EOF"},
		"an overlong block":   {files: files{first + ".zstd": overlong}, unread: "from entry 11 on: unexpected EOF"},
		"replaced by Raft":    {files: files{first: slices.Concat(log(9, ping, ping, ping, create, create), log(12, ping))}, entries: 2},
		"damage long before":  {files: files{"log/changelog_1_8.bin": []byte("junk"), first: log(9, create, create)}},
		"a write looks idle":  {files: files{first: flipped}, unread: "from entry 11 on: its checksum is wrong"},
		"a torn record":       {files: files{first: flipped[:len(flipped)-1]}, unread: "from entry 11 on: unexpected EOF"},
		"a record is missing": {files: files{first: slices.Concat(log(9, ping, ping), log(12, ping))}, unread: "entry 12 comes in its place"},
		"a file is missing":   {files: files{"log/changelog_20_30.bin": log(20, ping)}, unread: "entries 11 to 19 are missing"},
		"a later snapshot":    {files: files{first: log(9, ping, ping), "snapshots/snapshot_50.bin": nil}, unread: "snapshot_50.bin is later"},
		"one that adds none":  {files: files{first: log(9, ping, ping, ping), "snapshots/snapshot_11.bin": nil}, entries: 1},
		"an old copy":         {files: files{first: log(9, create)}, isMissing: true},
		"no changelog":        {files: files{"log": nil}, isMissing: true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(c.files.WriteIn(t, t.TempDir()), "snapshots", "snapshot_10.bin")
			got, err := ReadSequel(t.Context(), path, 10, ChangelogDirs(path))
			if err != nil || got.Entries != c.entries || got.Writes != c.writes || (got.Dir == "") != c.isMissing ||
				(got.Unread == nil) != (c.unread == "") || !strings.Contains(fmt.Sprint(got.Unread), c.unread) {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestRecordThatIsCutAnywhereIsUnread(t *testing.T) {
	record := keepertest.Changelog(1, proto.OpCreate)
	for size := 1; size < len(record); size++ {
		log := changelog{next: 1}
		if err := log.readRecords(t.Context(), bytes.NewReader(record[:size])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with %d bytes, got %v", size, err)
		}
	}
}

func FuzzKeeperChangelog(f *testing.F) {
	f.Add(keepertest.Changelog(1, proto.OpCreate, keepertest.RaftConfig, proto.OpPing, proto.OpMulti))
	f.Fuzz(func(t *testing.T, file []byte) {
		log := changelog{snapshot: 2, next: 1}
		err := log.readRecords(t.Context(), bytes.NewReader(file))
		if err == nil && len(file) > 0 && log.next == 1 || len(log.writes) > 0 && log.writes[len(log.writes)-1] >= log.next {
			t.Errorf("got %+v, %v", log, err)
		}
	})
}
