package server_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/snapshot"
)

// apacheHiddenState is the part of expected.json that clients cannot read.
type apacheHiddenState struct {
	LastZxid   int64
	TreeDigest uint64
	Sessions   []apacheSession
	Containers []string
	TTLs       map[string]int64
}

type apacheSession struct {
	ID      int64
	Timeout int32
}

// apacheMachine unpacks a directory of testdata/apache.
func apacheMachine(t *testing.T, name string) *machine {
	m := newMachine(t, settings{"extendedTypesEnabled": "true", "skipACL": "yes", "znode.container.checkIntervalMs": "3600000"})
	d := m.versionDir()
	packed, err := os.ReadFile(filepath.Join("testdata/apache", name, "datadir.tar.gz"))
	d.check(err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	d.check(err)
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if err == io.EOF {
			return m
		}
		d.check(err)
		if header.Typeflag == tar.TypeReg {
			b, err := io.ReadAll(files)
			d.check(err)
			d.write(filepath.Join("..", header.Name), b)
		}
	}
}

func (m *machine) startsAsApacheDid(name string) {
	t, d := m.t, m.versionDir()
	t.Helper()
	var want struct {
		apacheHiddenState
		Nodes []struct {
			Path string
			client.Node
		}
	}
	text, err := os.ReadFile(filepath.Join("testdata/apache", name, "expected.json"))
	d.check(err)
	d.check(json.Unmarshal(text, &want))
	wantNodes := map[string]client.Node{}
	for _, n := range want.Nodes {
		wantNodes[n.Path] = n.Node
	}

	if got := m.start().word("srvr"); !strings.Contains(got, fmt.Sprintf("Zxid: %#x\n", want.LastZxid)) {
		t.Errorf("want zxid %#x in:\n%s", want.LastZxid, got)
	}
	// The second start reads the snapshot that the first one wrote.
	for run := range 2 {
		if run > 0 {
			m.start()
		}
		nodes, err := m.dial().Walk("/")
		d.check(err)
		if diff := cmp.Diff(wantNodes, nodes); diff != "" {
			t.Fatalf("nodes of start %d (-Apache +Paddock):\n%s", run+1, diff)
		}
		m.stop()
	}
	if diff := cmp.Diff(want.apacheHiddenState, d.newestHiddenState(), cmpopts.EquateEmpty(),
		cmpopts.SortSlices(strings.Compare), cmpopts.SortSlices(func(a, b apacheSession) bool { return a.ID < b.ID })); diff != "" {
		t.Errorf("newest snapshot (-Apache +Paddock):\n%s", diff)
	}
	if strings.Contains(m.log.String(), "digest differs") {
		t.Error("replay disagreed with a logged digest")
	}
}

func (d versionDir) newestHiddenState() apacheHiddenState {
	const containerOwner, ttlOwnerTop, ttlBits = math.MinInt64, -1, 1<<40 - 1
	files := d.snapshots()
	newest := files[len(files)-1]
	state := apacheHiddenState{TTLs: map[string]int64{}}
	trailer, err := snapshot.Read(bytes.NewReader(d.read(newest.Name)), newest.Compression(), func(h snapshot.Header) {
		for id, timeout := range h.Sessions {
			state.Sessions = append(state.Sessions, apacheSession{id, timeout})
		}
	}, func(n snapshot.Node) error {
		if n.Stat.Owner == containerOwner {
			state.Containers = append(state.Containers, n.Path)
		} else if n.Stat.Owner>>56 == ttlOwnerTop {
			state.TTLs[n.Path] = n.Stat.Owner & ttlBits
		}
		return nil
	})
	d.check(err)
	state.LastZxid, state.TreeDigest = trailer.Zxid, trailer.Digest
	return state
}

func TestApachesDirectoriesGiveApachesTree(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, without string }{
		{"plain", ""}, {"plain", "snapshot.3c"}, {"plain", "snapshot.*"},
		{"gz", ""}, {"gz", "snapshot.3c.gz"},
		{"snappy", ""}, {"snappy", "snapshot.3c.snappy"},
		{"fuzzy", ""}, {"fuzzy", "snapshot.2355"},
		{"ensemble", ""},
	} {
		t.Run(c.name+"/"+c.without, func(t *testing.T) {
			t.Parallel()
			m := apacheMachine(t, c.name)
			if c.without != "" {
				m.versionDir().remove(c.without)
			}
			m.config.Settings["snapshot.trust.empty"] = fmt.Sprint(c.without == "snapshot.*")
			m.startsAsApacheDid(c.name)
		})
	}
}

func TestWhatACrashLeavesInApachesDirectoryIsCleared(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		crash   func(versionDir)
		warning string
	}{
		"empty log":     {func(d versionDir) { d.write("log.7b", nil) }, "cut an unfinished write"},
		"half a header": {func(d versionDir) { d.write("log.7b", d.read("log.1")[:8]) }, "cut an unfinished write"},
		"half a record": {func(d versionDir) {
			log, bounds := d.read("log.3d"), d.bounds("log.3d")
			copy(log[slices.Max(bounds):], log[bounds[0]:bounds[0]+30])
			d.write("log.3d", log)
		}, "cut an unfinished write"},
		"half a snapshot": {func(d versionDir) { d.cut("snapshot.3c", 20_000) }, "damaged.snapshot.3c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := apacheMachine(t, "plain")
			c.crash(m.versionDir())
			m.startsAsApacheDid("plain")
			m.awaitLog(c.warning)
		})
	}
}

func TestDamageInApachesLogIsRefusedByFileAndOffset(t *testing.T) {
	t.Parallel()
	m := apacheMachine(t, "plain")
	d := m.versionDir()
	at := d.bounds("log.3d")[20]
	d.flip("log.3d", at+30)
	m.refusesUntouched(fmt.Sprintf("%s: a record has a bad checksum at byte %d", d.Path("log.3d"), at))
}

func TestGapBetweenApachesEpochsIsFoundByItsDigest(t *testing.T) {
	t.Parallel()
	m := apacheMachine(t, "ensemble")
	d := m.versionDir()
	d.remove("snapshot.2*", "snapshot.3*")
	// Drop the end of the first epoch: the zxids alone still look unbroken.
	const keep, name = 10, "log.100000001"
	log, bounds := d.read(name), d.bounds(name)
	secondEpoch := slices.IndexFunc(bounds, func(at int) bool { return log[at+27] == 2 })
	d.write(name, slices.Delete(log, bounds[keep], bounds[secondEpoch]))
	m.refusesUntouched(d.Path(name), "0x200000001", "does not follow from 0x10000000a")
}

func TestDamagedRecordThatASnapshotCoversIsSetAside(t *testing.T) {
	t.Parallel()
	m := apacheMachine(t, "fuzzy")
	d := m.versionDir()
	d.flip("log.234b", d.bounds("log.234b")[2]+30)
	m.startsAsApacheDid("fuzzy")
	if got := d.names("*log.234b"); !slices.Equal(got, []string{"damaged.log.234b"}) {
		t.Errorf("got %v, want the log set aside", got)
	}
}
