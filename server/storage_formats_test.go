package server_test

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

func dataDirV1Machine(t *testing.T) (*machine, versionDir) {
	m := newMachine(t, settings{"extendedTypesEnabled": "true"})
	d := m.versionDir()
	d.check(os.CopyFS(m.config.DataDir, os.DirFS("testdata/formats/datadir-v1")))
	return m, d
}

func TestDataDirOfVersion1OpensWhole(t *testing.T) {
	t.Parallel()
	m, d := dataDirV1Machine(t)
	var want struct {
		Session proto.ConnectRequest
		Nodes   map[string]client.Node
	}
	text, err := os.ReadFile("testdata/formats/datadir-v1/expected.json")
	d.check(err)
	d.check(json.Unmarshal(text, &want))

	nodes, err := m.start().dialWith(want.Session).Walk("/")
	d.check(err)
	if diff := cmp.Diff(want.Nodes, nodes); diff != "" {
		t.Errorf("nodes (-written +read):\n%s", diff)
	}
	if log := m.log.String(); strings.Contains(log, "WARN") || strings.Contains(log, "wrote a snapshot") {
		t.Error("the directory was taken for a damaged one, or for Apache's")
	}
}

func TestSyncMarkOfVersion1StillGuardsTheLogs(t *testing.T) {
	t.Parallel()
	m, d := dataDirV1Machine(t)
	logs := d.logs()
	d.remove(logs[len(logs)-1].Name)
	m.refusesUntouched("synced up to 0xb")
}

func TestOwnFileOfALaterVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	mark := []byte("PDSY\x00\x00\x00\x02 a layout of another length")
	for name, contents := range map[string][]byte{
		"paddock.json":   []byte(`{"floor":{"of":"another type"},"version":2}`),
		"paddock.synced": binary.BigEndian.AppendUint32(mark, crc32.ChecksumIEEE(mark)),
	} {
		m, d := dataDirV1Machine(t)
		d.write(name, contents)
		d.write("partial.unknown", nil)
		m.refusesUntouched(d.Path(name) + " has format version 2, from a later Paddock")
	}
}

func TestSyncMarkOfVersion1WithAPairIsToldFromAnother(t *testing.T) {
	t.Parallel()
	m, logs, _ := splitDirMachine(t)
	mark, err := os.ReadFile("testdata/formats/paired-v1/paddock.synced")
	logs.check(err)
	logs.write("paddock.synced", mark)
	m.refusesUntouched("does not hold the logs that go with")
}

func TestStateOfVersion1WithAHistoryIsRead(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	disk, d := m.onFaultyDisk(), m.versionDir()
	text, err := os.ReadFile("testdata/formats/member-state-v1-history.json")
	d.check(err)
	d.check(disk.Dir(m.config.DataDir).Mkdir("version-2"))
	m.snapshotsOn(disk).write("paddock.json", text)
	dir, err := m.openStopped(disk)
	d.check(err)
	defer dir.Close()
	want := storage.State{Version: 1, History: 0xfedcba9876543211, Standalone: true, AcceptedEpoch: 3, CurrentEpoch: 3, Committed: 0x300000005}
	if got := dir.State(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
