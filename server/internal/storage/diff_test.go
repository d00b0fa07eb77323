package storage

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// at takes a zxid as two digits: its epoch and its counter.
func at(digits int) int64 { return zxid.Make(int64(digits/10), uint32(digits%10)) }

func recordAt(z int64) []byte {
	return (&txn.Txn{Header: txn.Header{Zxid: z}, Change: txn.Failure(proto.NoNode)}).Append(nil)
}

// withLogs returns a writer whose logs are 11 12 13, 21 22 and 31 32.
func withLogs(t *testing.T) *Writer {
	cfg := &config.Config{Storage: config.Storage{DataDir: "/data", LogDir: "/data", CreateDirs: true, SnapCount: 1000}}
	d, err := Open(cfg, faultfs.New().Dir, new(metrics.Registry), slog.New(slog.DiscardHandler))
	must(t, err)
	must(t, d.Install(tree.New().Freeze()))
	w, err := d.OpenWriter(&tree.Loader{Tree: tree.New()}, nil)
	must(t, err)
	for _, file := range [][]int{{11, 12, 13}, {21, 22}, {31, 32}} {
		for _, digits := range file {
			w.log.Append(recordAt(at(digits)))
		}
		_, err := w.log.Commit(t.Context())
		must(t, err, w.log.Roll())
	}
	return w
}

// describeDiff reads a DIFF up to 32, and calls meanwhile at each entry.
func describeDiff(w *Writer, theirs int, maxBytes int64, meanwhile func()) string {
	diff, err := w.FindDiff(at(theirs), at(31), maxBytes)
	return describe(diff, err, 32, meanwhile)
}

func describe(diff ensemble.Diff, err error, upTo int, meanwhile func()) string {
	if err != nil {
		return "none: " + err.Error()
	}
	show := func(z int64) string { return fmt.Sprint(zxid.Epoch(z), "", uint32(z)) }
	text := show(diff.Base)
	if !bytes.Equal(diff.BaseData, recordAt(diff.Base)) {
		text += " bare"
	}
	text += ":"
	if err := diff.Read(at(upTo), func(e ensemble.Entry) error {
		text += " " + show(e.Zxid)
		meanwhile()
		return nil
	}); err != nil {
		return "cut: " + err.Error()
	}
	return text
}

func purged(first int) func(*Writer) error {
	return func(w *Writer) error {
		_ = w.dir.Snapshots.Remove(snapshot.Name(0, ""))
		return w.dir.Logs.Remove(wal.Name(at(first)))
	}
}

func floorAt(digits int) func(*Writer) error {
	return func(w *Writer) error { return w.dir.Install(tree.NewBuilder(nil).Finish(at(digits)).Freeze()) }
}

func damage(w *Writer) error {
	f, err := w.dir.Logs.OpenFile(wal.Name(at(21)), os.O_RDWR)
	if err == nil {
		_, err = f.WriteAt([]byte{0xff}, 90)
	}
	return err
}

func lose(first int) func(*Writer) error {
	return func(w *Writer) error { return w.dir.Logs.Remove(wal.Name(at(first))) }
}

func loseEnd(w *Writer) error { return w.dir.cutLog(wal.Name(at(21)), at(21)) }

func TestADiffFromTheLogsIsWholeOrRefused(t *testing.T) {
	for name, test := range map[string]struct {
		theirs            int
		before, meanwhile func(*Writer) error
		want              string
	}{
		"within a log":               {theirs: 12, want: "12: 13 21 22 31 32"},
		"at the end of a log":        {theirs: 13, want: "13: 21 22 31 32"},
		"past the end of an epoch":   {theirs: 15, want: "13: 21 22 31 32"},
		"from nothing":               {theirs: 0, want: "00 bare: 11 12 13 21 22 31 32"},
		"purged":                     {theirs: 12, before: purged(11), want: "none: the logs do not go back"},
		"purged, from nothing":       {theirs: 0, before: purged(11), want: "none: the logs do not go back"},
		"purged before what it has":  {theirs: 21, before: purged(11), want: "21: 22 31 32"},
		"below the floor":            {theirs: 12, before: floorAt(15), want: "none: the logs do not go back"},
		"at the floor":               {theirs: 15, before: floorAt(15), want: "15 bare: 21 22 31 32"},
		"damaged at an epoch's end":  {theirs: 12, before: damage, want: "none: /data/version-2/log.200000001: a record"},
		"an epoch's log is lost":     {theirs: 12, before: lose(21), want: "none: "},
		"its own log is lost":        {theirs: 21, before: lose(21), want: "none: "},
		"the first log is lost":      {theirs: 0, before: lose(11), want: "none: "},
		"an epoch's end is lost":     {theirs: 12, before: loseEnd, want: "none: "},
		"purged while it is read":    {theirs: 12, meanwhile: purged(21), want: "cut: reading the logs"},
		"rewritten while it is read": {theirs: 12, meanwhile: func(w *Writer) error { return w.Rewrite(func() error { return nil }) }, want: "cut: the logs were cut"},
		"truncated while it is read": {theirs: 12, meanwhile: func(w *Writer) error { return w.dir.cutLog(wal.Name(at(31)), at(31)) }, want: "cut: reading the logs for a DIFF: the logs lead to"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withLogs(t)
			if test.before != nil {
				must(t, test.before(w))
			}
			got := describeDiff(w, test.theirs, math.MaxInt64, func() {
				if test.meanwhile != nil {
					must(t, test.meanwhile(w))
					test.meanwhile = nil
				}
			})
			if !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAfterARestartADiffCrossesOnlyTheEpochsThatAreKnownToJoin(t *testing.T) {
	for name, test := range map[string]struct {
		snapshot, lost int
		want           string
		wantBase       int
	}{
		"all are replayed":      {snapshot: 12, want: "12: 13 21 22 31 32", wantBase: 11},
		"a covered log is lost": {snapshot: 31, lost: 21, want: "none: ", wantBase: 31},
	} {
		t.Run(name, func(t *testing.T) {
			before := withLogs(t)
			must(t, before.CloseLog(), before.dir.saveSnapshot(tree.NewBuilder(nil).Finish(at(test.snapshot)).Freeze()))
			must(t, before.dir.Snapshots.Remove(snapshot.Name(0, "")))
			if test.lost != 0 {
				must(t, before.dir.Logs.Remove(wal.Name(at(test.lost))))
			}
			must(t, before.dir.Close())
			d, err := Open(before.dir.cfg, before.dir.disk, new(metrics.Registry), before.dir.log)
			must(t, err)
			loaded, err := d.Load()
			must(t, err)
			w, err := d.OpenWriter(loaded, nil)
			must(t, err)
			if got := describeDiff(w, 12, math.MaxInt64, func() {}); !strings.HasPrefix(got, test.want) {
				t.Errorf("from the files, got %q, want %q", got, test.want)
			}
			base, _, err := d.Recent(at(32), 1<<20)
			if must(t, err); base != at(test.wantBase) {
				t.Errorf("the window follows %s, want %s", zxid.Hex(base), zxid.Hex(at(test.wantBase)))
			}
		})
	}
}

func TestADiffIsRefusedPastItsLimit(t *testing.T) {
	w, three := withLogs(t), int64(3*len(recordAt(1)))
	if got := describeDiff(w, 13, three, func() {}); got != "13: 21 22 31 32" {
		t.Errorf("at the limit, got %q", got)
	}
	if got := describeDiff(w, 13, three-1, func() {}); !strings.Contains(got, ensemble.ErrLongDiff.Error()) {
		t.Errorf("past the limit, got %q", got)
	}
}

func TestASnapshotIsSpooledToItsLastByteAndNoFurther(t *testing.T) {
	d, want := withLogs(t).dir, tree.New()
	for i, size := range []int{0, 1, 5000, 300_000} {
		x := txn.Txn{Header: txn.Header{Zxid: int64(i + 1)}, Change: txn.Change{Type: proto.OpCreate, Path: fmt.Sprint("/", i), Data: make([]byte, size), ACL: acl.Open}}
		want.Apply(&x, &tree.Outcome{})
	}
	var body bytes.Buffer
	must(t, tree.WriteSnapshotBody(&body, want.Freeze()))
	for _, arrive := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		link := bufio.NewReader(arrive(strings.NewReader(body.String() + "what follows")))
		spooled, err := d.SpoolSnapshot(link, want.Zxid())
		must(t, err)
		var loader tree.Loader
		must(t, spooled.Load(&loader))
		if rest, _ := io.ReadAll(link); string(rest) != "what follows" || loader.Tree.Digest() != want.Digest() {
			t.Errorf("it has left %q, and the digests are %x and %x", rest, loader.Tree.Digest(), want.Digest())
		}
	}
	if _, err := d.SpoolSnapshot(bufio.NewReader(io.LimitReader(&body, int64(body.Len()-1))), 4); err == nil {
		t.Error("it takes a snapshot that is cut short")
	}
}
