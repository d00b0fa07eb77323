package server_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
)

// storedHistory is the directory that five runs leave:
//
//	snapshot.0 log.1 log.c snapshot.c log.d log.17 log.21
//
// Every log but log.c has ten creates, and the last zxid is 0x2a.
type storedHistory struct {
	files map[string][]byte
	trees map[int]map[string]client.Node // By zxid.
	marks map[int][]byte                 // paddock.synced, by zxid.
}

const lastStoredZxid = 0x2a

func writeStoredHistory(t *testing.T) storedHistory {
	h := storedHistory{trees: map[int]map[string]client.Node{}, marks: map[int][]byte{}}
	m := newMachine(t, nil).start()
	s, at := m.dial(), 1
	for run, creates := range []int{10, 1, 10, 10, 10} {
		if run > 0 {
			s = m.start().dialWith(s.Resume())
		}
		for range creates {
			at++
			s.do(create(fmt.Sprint("/n", at), "value"))
			h.trees[at], h.marks[at] = s.tree(), m.versionDir().read("paddock.synced")
		}
		if run == 1 {
			m.awaitLog(`msg="wrote a snapshot"`)
		}
		m.stop()
		if m.config.Settings["snapCount"] = "1000"; run == 0 {
			m.config.Settings["snapCount"] = "2"
		}
	}
	h.files = m.versionDir().contents()
	return h
}

// copy returns a machine with the history on its disk.
func (h storedHistory) copy(t *testing.T) (*machine, versionDir) {
	m := newMachine(t, nil)
	for name, b := range h.files {
		m.versionDir().write(name, b)
	}
	return m, m.versionDir()
}

func TestLogIsCutAtItsFirstBadRecordPastTheSyncMark(t *testing.T) {
	t.Parallel()
	h := writeStoredHistory(t)
	const newest = "log.21"
	for name, c := range map[string]struct {
		synced, kept int
		crash        func(log []byte, bounds []int) []byte
	}{
		"nothing torn":     {0x24, 0x2a, func(log []byte, _ []int) []byte { return append(log, make([]byte, 4096)...) }},
		"torn last record": {0x29, 0x29, func(log []byte, b []int) []byte { return log[:b[10]-5] }},
		"lost sector":      {0x24, 0x26, func(log []byte, b []int) []byte { clear(log[b[6]:b[8]]); return log }},
		"garbled record":   {0x24, 0x24, func(log []byte, b []int) []byte { log[b[4]+30]++; return log }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, d := h.copy(t)
			bounds := d.bounds(newest)
			d.write("paddock.synced", h.marks[c.synced])
			d.write(newest, c.crash(d.read(newest), bounds))
			m.startsWithTree(h.trees[c.kept])
			if got, want := len(d.read(newest)), bounds[c.kept-0x20]; got != want {
				t.Errorf("%s has %d bytes, want %d", newest, got, want)
			}
			// Zxids that were cut have been issued again, and must not be confused.
			m.startsWithTree(h.trees[c.kept])
		})
	}
}

func TestHarmlessDamageGivesTheWholeTree(t *testing.T) {
	t.Parallel()
	h := writeStoredHistory(t)
	for name, c := range map[string]struct {
		damage func(versionDir)
		litter []string
	}{
		"empty newest log":       {damage: func(d versionDir) { d.write("log.2b", nil) }},
		"half a header":          {damage: func(d versionDir) { d.write("log.2b", d.read("log.1")[:8]) }},
		"unfinished snapshot":    {damage: func(d versionDir) { d.write("partial.snapshot.2a", []byte("ZKSN")) }},
		"missing snapshot":       {damage: func(d versionDir) { d.remove("snapshot.c") }},
		"missing covered logs":   {damage: func(d versionDir) { d.remove("log.1", "log.c") }},
		"missing files of ours":  {damage: func(d versionDir) { d.remove("paddock.*") }},
		"empty sync mark":        {damage: func(d versionDir) { d.cut("paddock.synced", 0) }},
		"bad snapshot":           {func(d versionDir) { d.flip("snapshot.c", 500) }, []string{"damaged.snapshot.c"}},
		"snapshot with no bytes": {func(d versionDir) { d.cut("snapshot.c", 0) }, []string{"damaged.snapshot.c"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, d := h.copy(t)
			c.damage(d)
			m.startsWithTree(h.trees[lastStoredZxid])
			m.startsWithTree(h.trees[lastStoredZxid])
			if got := append(d.names("damaged.*"), d.names("partial.*")...); !slices.Equal(got, c.litter) {
				t.Errorf("got the files %v, want %v", got, c.litter)
			}
		})
	}
}

func TestLostHistoryIsRefusedAndNamed(t *testing.T) {
	t.Parallel()
	h := writeStoredHistory(t)
	_, whole := h.copy(t)
	b, rolled := whole.bounds("log.21"), whole.bounds("log.17")
	at := func(damage string, offset int) string { return fmt.Sprintf("%s at byte %d", damage, offset) }
	for name, c := range map[string]struct {
		damage func(versionDir)
		want   string
	}{
		"middle record":      {func(d versionDir) { d.flip("log.21", b[4]+30) }, at("log.21: a record has a bad checksum", b[4])},
		"last synced record": {func(d versionDir) { d.cut("log.21", b[10]-1) }, at("log.21: a record is cut short", b[9])},
		"whole records gone": {func(d versionDir) { d.cut("log.21", b[7]) }, at("log.21: the records stop", b[7])},
		"end of a rolled log": {
			func(d versionDir) { d.flip("log.17", rolled[10]-1) }, at("log.17: a record has no end mark", rolled[9]),
		},
		"record and sync mark": {
			func(d versionDir) { d.flip("log.21", b[4]+30); d.flip("paddock.synced", 10) },
			at("log.21: a record has a bad checksum", b[4]),
		},
		"just before a mark that lags": {
			func(d versionDir) { d.write("paddock.synced", h.marks[0x25]); d.flip("log.21", b[4]+30) },
			at("log.21: a record has a bad checksum", b[4]),
		},
		"emptied middle log": {func(d versionDir) { d.cut("log.17", 0) }, at("log.17: the header is cut short", 0)},
		"missing first log":  {func(d versionDir) { d.remove("log.d") }, "between 0xc and 0x17 are missing"},
		"missing middle log": {func(d versionDir) { d.remove("log.17") }, "between 0x16 and 0x21 are missing"},
		"missing newest log": {func(d versionDir) { d.remove("log.21") }, "the logs end at 0x20"},
		"no logs":            {func(d versionDir) { d.remove("log.*") }, "synced up to 0x2a"},
		"no snapshots":       {func(d versionDir) { d.remove("snapshot.*") }, "set snapshot.trust.empty=true"},
		"neither":            {func(d versionDir) { d.remove("log.*", "snapshot.*") }, "synced up to 0x2a"},
		"no logs and a bad mark": {
			func(d versionDir) { d.remove("log.*"); d.flip("paddock.synced", 10) }, "has lost its logs",
		},
		"missing snapshot and its log": {
			func(d versionDir) { d.remove("snapshot.c", "log.c") }, "between 0xb and 0xd are missing",
		},
		"bad snapshot and no log for it": {
			func(d versionDir) { d.cut("snapshot.c", 16); d.remove("log.1") }, at("snapshot.c: unexpected EOF", 16),
		},
		"bad snapshot past the last log": {
			func(d versionDir) { d.cut("snapshot.c", 16); d.remove("log.[cd]", "log.??", "paddock.*") },
			"the logs end at 0xb, before snapshot.c",
		},
		"every snapshot bad": {
			func(d versionDir) { d.flip("snapshot.0", 100); d.flip("snapshot.c", 100) }, "no snapshot can be read",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, d := h.copy(t)
			c.damage(d)
			m.refusesUntouched(c.want)
		})
	}
}

func TestLogsWithoutASnapshotAreTrustedOnlyFromTheFirstTransaction(t *testing.T) {
	t.Parallel()
	h := writeStoredHistory(t)
	m, d := h.copy(t)
	m.config.Settings["snapshot.trust.empty"] = "true"
	d.remove("snapshot.*", "log.1")
	m.refusesUntouched("between 0x0 and 0xc are missing")

	d.write("log.1", h.files["log.1"])
	m.startsWithTree(h.trees[lastStoredZxid])
	delete(m.config.Settings, "snapshot.trust.empty")
	m.startsWithTree(h.trees[lastStoredZxid])
}

// These are the steps that docs/recovery.md gives.
func TestOperatorCanAcceptTheLossOfWhatFollowsDamage(t *testing.T) {
	t.Parallel()
	h := writeStoredHistory(t)
	m, d := h.copy(t)
	offset := d.bounds("log.17")[4]
	d.flip("log.17", offset+30)
	m.refusesUntouched(fmt.Sprint("at byte ", offset))

	d.cut("log.17", offset)
	d.remove("log.21", "paddock.synced", "paddock.json")
	m.startsWithTree(h.trees[0x1a])
}

// A restore starts a new epoch, and without digests nothing in the logs shows
// that its snapshot is gone.
func TestLogsDoNotStandInForARestoredSnapshot(t *testing.T) {
	t.Parallel()
	bucket := dirstore.Open(t.TempDir())
	first, m := newMachine(t, nil), newMachine(t, settings{"digest.enabled": "false"})
	first.config.Bucket = bucket
	first.start().dial().do(create("/restored", ""))
	first.stop()

	m.start().stop() // Leaves snapshot.0.
	m.config.Bucket = bucket
	m.start().dial().do(create("/later", ""))
	m.stop()
	m.config.Bucket = nil
	m.versionDir().remove("snapshot.1*")
	m.refusesUntouched("between 0x0 and 0x1000000000001 are missing")
}

func TestFailedSyncStopsTheServerAndIsNotVouchedFor(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	var failing atomic.Bool
	var failures atomic.Int32
	m.beforeFileSync(func(name string) error {
		if failing.Load() && strings.HasPrefix(name, "log.") {
			failures.Add(1)
			return syscall.EIO
		}
		return nil
	})
	s := m.start().dial()
	s.do(create("/kept", ""))
	want, d := s.tree(), m.versionDir()
	synced := slices.Max(d.bounds("log.1"))

	failing.Store(true)
	if reply, err := s.Do(create("/lost", "")); err == nil {
		t.Fatalf("a write that was never synced got the answer %v", reply.Code)
	}
	<-m.Done()
	if err := m.Close(); !errors.Is(err, syscall.EIO) || failures.Load() != 1 {
		t.Errorf("got %v after %d syncs, want EIO after one", err, failures.Load())
	}
	failing.Store(false)
	d.cut("log.1", synced+10)
	m.startsWithTree(want)
}
