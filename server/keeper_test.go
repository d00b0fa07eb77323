package server_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (m *machine) dialAsClickHouse() session {
	m.t.Helper()
	return m.dialWith(proto.ConnectRequest{TimeoutMs: 3_600_000, HasReadOnly: true, ReadOnly: true})
}

func (s session) wantData(path, want string) {
	s.t.Helper()
	if got := s.do(getData(path)).Data; string(got) != want {
		s.t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

const (
	allFlags  = "\xff\x74" // Keeper's own default.
	readFlags = "\xc5\x34"
)

func TestOnlyAClientThatBeginsByAskingSeesKeepersZnodes(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	asker, other := m.dial(), m.dial()
	asker.do(addAuthOf("digest", "ann:secret"))
	asker.do(proto.Request{Op: proto.OpPing})
	asker.wantData(proto.KeeperFeaturesPath, allFlags)
	asker.wantData(proto.KeeperAPIVersionPath, "2")
	asker.wantData("/keeper/max_request_size", "1048575")
	asker.wantData("/keeper/config", "")
	asker.expect(proto.NoNode, getData("/keeper/availability_zone"))
	m.dial().wantData(proto.KeeperAPIVersionPath, "2")

	other.wantData(proto.FeaturesPath, allFlags)
	for _, path := range []string{proto.KeeperFeaturesPath, proto.KeeperAPIVersionPath, "/keeper/config", "/keeper"} {
		other.expect(proto.NoNode, getData(path))
	}
	if nodes := asker.tree(); len(nodes) != 1 {
		t.Errorf("the tree has %v", nodes)
	}
}

func TestStoredZnodesUnderKeeperAreOrdinaryButDoNotFoolClickHouse(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	m.dial().do(multiOf(create("/keeper", ""), create(proto.KeeperFeaturesPath, "mine"), create("/keeper/config", "mine")))
	m.dial().wantData(proto.KeeperFeaturesPath, "mine")
	clickHouse := m.dialAsClickHouse()
	clickHouse.wantData(proto.KeeperFeaturesPath, allFlags)
	clickHouse.wantData("/keeper/config", "mine")
	clickHouse.do(create("/keeper/tables", ""))
}

// exchange sends a request's opcode and body, and returns the reply's code and body, all in hex.
func (s session) exchange(request string) string {
	s.t.Helper()
	payload, _ := hex.DecodeString("00000063" + strings.ReplaceAll(request, " ", ""))
	length := make([]byte, 4)
	if err := s.SendRaw(jute.AppendBuffer(nil, payload)); err != nil {
		s.t.Fatal(err)
	}
	_, err := io.ReadFull(s.Socket(), length)
	reply := make([]byte, jute.NewReader(length).Int32())
	if _, err2 := io.ReadFull(s.Socket(), reply); err != nil || err2 != nil {
		s.t.Fatal(err, err2)
	}
	return hex.EncodeToString(reply[12:])
}

func TestExtensionsHaveKeepersLayoutAndEachClientItsOwnFailedRead(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	plain, keeper := m.dial(), m.dial().dialectOfKeeper()
	plain.do(multiOf(create("/a", ""), create("/a/b", "v")))
	stat := func(path string) string { return hex.EncodeToString(plain.do(getData(path)).Stat.Append(nil)) }
	const a, b, x, part, end = "00000002 2f61", "00000004 2f612f62", "00000002 2f78", "00 ffffffff", "ffffffff 01 ffffffff"
	const create = "00000000 00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65 00000000"
	for _, c := range []struct {
		by            session
		request, want string
	}{
		{plain, "00000016 00000004" + part + x + "00" + end, "00000000 ffffffff 00 ffffff9b ffffff9b" + end},
		{keeper, "00000016 00000004" + part + x + "00" + end, "00000000 00000004 00 ffffff9b" + end},
		{plain, "00000016 00000003" + part + x + "00" + end, "00000000 00000003 00 ffffff9b" + end},
		{keeper, "00000016 000001f4" + part + a + "00 01" + end, "00000000 0000000c 00 00000000 00000001 00000001 62" + stat("/a") + end},
		{keeper, "000001f4" + a + "00 02", "00000000 00000000" + stat("/a")},
		{keeper, "000001fa" + a + "00 00 01 01", "00000000 00000001 00000001 62" + stat("/a") + "00000001" + stat("/a/b") + "00000001 00000001 76"},
		{keeper, "000001fa" + a + "00 00 00 00", "00000000 00000001 00000001 62" + stat("/a") + "00000000 00000000"},
		{keeper, "000001fb" + a + "ffffffff", "00000000 00000001" + b},
		{keeper, "000001f5" + a + "ffffffff", "ffffff92"},
		{keeper, "000001f8" + a + "ffffffff" + stat("/a"), "00000000"},
		{keeper, "000001f8" + a + "ffffffff" + stat("/a/b"), "ffffff99"},
		{keeper, "000001f6" + a + create, "00000000" + a},
		{keeper, "000001f7" + a + "00000001", "ffffff91"},
		{keeper, "0000000e 000001f7" + part + a + "00000002 000001f5" + part + "00000001 2f ffffffff" + end,
			"00000000 ffffffff 00 00000000 00000000 ffffffff 00 ffffff92 ffffff92" + end},
		{keeper, "0000000e 000001f7" + part + a + "00000002 000001f6" + part + a + create + "000001f9" + part + x + "ffffffff" + end,
			"00000000 000001f7 00 00000000 000001f6 00 00000000" + a + "000001f9 00 00000000" + end},
	} {
		if got, want := c.by.exchange(c.request), strings.ReplaceAll(c.want, " ", ""); got != want {
			t.Errorf("%s\n got %s\nwant %s", c.request, got, want)
		}
	}
}

func TestAMultiReadSetsWatchesOnlyForKeepersClients(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	plain, keeper := m.dial(), m.dial().dialectOfKeeper()
	plain.do(multiOf(create("/data", ""), create("/list", ""), create("/filtered", "")))
	watch := func(op proto.Op, path string) proto.Request { return proto.Request{Op: op, Path: path, Watch: true} }
	reads := multiRead(watch(proto.OpGetData, "/data"), watch(proto.OpGetChildren, "/list"), watch(proto.OpGetData, "/unwatched"))
	plain.do(reads)
	keeper.do(reads)
	filtered := watch(proto.OpFilteredList, "/filtered")
	filtered.Filter = proto.EphemeralChildren
	keeper.do(multiRead(watch(proto.OpExists, "/new"), filtered))
	plain.do(multiOf(setData("/data", ""), create("/list/x", ""), create("/unwatched", ""), create("/new", ""), create("/filtered/x", "")))
	keeper.do(syncRequest)
	var paths []string
	for _, event := range keeper.Events() {
		paths = append(paths, event.Path)
	}
	if want := []string{"/data", "/list", "/new", "/filtered"}; !slices.Equal(paths, want) || len(plain.Events()) > 0 {
		t.Errorf("Keeper's client heard of %q, want %q, and the other of nothing", paths, want)
	}
}

func TestListingsThatWouldBeTooLongAreRefusedAndShortOnesOfTheSameZnodesAreNot(t *testing.T) {
	t.Parallel()
	s := newMachine(t, nil).start().dial()
	s.do(create("/a", ""))
	for i := range 70 {
		s.do(create(fmt.Sprint("/a/", i, strings.Repeat("n", 500_000)), strings.Repeat("d", 500_000)))
	}
	all := proto.Request{Op: proto.OpListRecursive, Path: "/a", Limit: proto.NoLimit}
	few := proto.Request{Op: proto.OpListRecursive, Path: "/a", Limit: 2}
	s.expect(proto.MarshallingError, proto.Request{Op: proto.OpDetailedList, Path: "/a", Details: proto.Details{WithData: true}})
	s.expect(proto.MarshallingError, multiRead(all, all))
	parts := s.do(multiRead(append(slices.Repeat([]proto.Request{few}, 20), all)...)).Parts
	if len(parts[0].Children) != 2 || len(parts[20].Children) != 70 {
		t.Errorf("the parts have %d and %d paths", len(parts[0].Children), len(parts[20].Children))
	}
	if got := len(s.do(all).Children); got != 70 {
		t.Errorf("%d paths, want 70", got)
	}
	page := proto.Request{Op: proto.OpListPage, Path: "/a", Limit: proto.NoLimit}
	if first, total := len(s.do(page).Children), len(s.allPages(page).Children); first > 5 || total != 70 {
		t.Errorf("the first page has %d names, and all of them %d", first, total)
	}
}

func TestExtensionsAreAuditedAndCountedByWhatTheyDid(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.log")
	config := settings{"audit.enable": "true", "audit.file": file}
	addr := withPrometheus(t, config)
	m := newMachine(t, config).start()
	s := m.dial().dialectOfKeeper()
	ensure := create("/a", "")
	ensure.Op = proto.OpCreateIfNotExists
	s.do(multiOf(ensure, ensure, create("/a/b", ""), proto.Request{Op: proto.OpTryRemove, Path: "/a"}))
	s.expect(proto.NotEmpty, proto.Request{Op: proto.OpRemoveRecursive, Path: "/a", Limit: 1})
	s.do(proto.Request{Op: proto.OpRemoveRecursive, Path: "/a", Limit: 2})
	s.do(multiRead(getData("/a")))
	scrape(t, addr).expect(t, series{
		`extension_calls{key="createIfNotExists"}`: 2, `extension_calls{key="tryRemove"}`: 1,
		`extension_calls{key="removeRecursive"}`: 2, `extension_calls{key="multiRead"}`: 1,
	})
	m.stop()
	text, _ := os.ReadFile(file)
	var got []string
	for line := range strings.Lines(string(text)) {
		if _, event, _ := strings.Cut(line, "operation="); strings.Contains(event, "znode=") {
			got = append(got, strings.Join(strings.Fields(event), " "))
		}
	}
	if want := []string{
		"create znode=/a znode_type=persistent result=success", "create znode=/a/b znode_type=persistent result=success",
		"delete znode=/a result=failure", "delete znode=/a/b result=success", "delete znode=/a result=success",
	}; !slices.Equal(got, want) {
		t.Errorf("the audit log has %q, want %q", got, want)
	}
}

func TestWritesAreOfferedOnceEveryVoterIsKnownToRunThem(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 2, nil)
	for _, p := range ps[:2] { // They begin without the third.
		if err := os.WriteFile(filepath.Join(p.config.DataDir, "initialize"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ps[:2].start()
	told, other := ps[0].dialAsClickHouse(), ps[0].dial()
	told.wantData(proto.KeeperFeaturesPath, readFlags) // The third may be Apache.
	other.wantData(proto.FeaturesPath, readFlags)

	ps[2:4].start() // One observer stays unknown.
	if _, err := told.NextEvent(); !client.IsHangUp(err) {
		t.Fatalf("ClickHouse's connection got %v, want it closed", err)
	}
	other.wantData(proto.FeaturesPath, allFlags)
	observer := ps[3]
	testkit.Await(t, "the observer to hear from every voter", func() error {
		if flags := observer.dial().do(getData(proto.FeaturesPath)).Data; string(flags) != allFlags {
			return fmt.Errorf("it offers %x", flags)
		}
		return nil
	})
	s := observer.dialAsClickHouse().dialectOfKeeper()
	s.do(proto.Request{Op: proto.OpCreateIfNotExists, Path: "/a", ACL: acl.Open.Entries()})
	if config := string(s.do(getData("/keeper/config")).Data); strings.Count(config, ";participant;1\n") != 3 || !strings.HasSuffix(config, ";learner;1") {
		t.Errorf("the members are %q", config)
	}

	ps[:4].stop()
	ps[:2].start()
	ps[0].dialAsClickHouse().wantData(proto.KeeperFeaturesPath, allFlags) // The one that is down is remembered.
}
