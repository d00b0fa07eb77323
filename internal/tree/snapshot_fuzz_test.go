package tree_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

func seedRecords() (records []wal.Record) {
	create := txn.Change{Type: proto.OpCreate, Path: "/a", Data: []byte("data"), ACL: acl.Open, ParentCVersion: 1}
	for i, x := range []txn.Txn{
		{Change: txn.Change{Type: proto.OpCreateSession, TimeoutMs: 1000}},
		{Change: create, HasDigest: true},
		{Change: txn.Change{Type: proto.OpCreate, Path: "/a/e", ACL: acl.New(acl.Anyone(acl.Read)), Ephemeral: true}},
		{Change: txn.Change{Type: proto.OpCreateTTL, Path: "/t", ACL: acl.Open, TTLMs: 5}},
		{Change: txn.Change{Type: proto.OpMulti}, Parts: []txn.Change{
			{Type: proto.OpSetData, Path: "/a"}, {Type: proto.OpSetACL, Path: "/a", ACL: acl.Open}, {Type: proto.OpDelete, Path: "/t"},
		}},
		{Change: txn.Failure(proto.NoNode)},
		{Change: txn.Change{Type: proto.OpCloseSession}, Ephemerals: []string{"/a/e"}},
	} {
		x.Session, x.Zxid = 1, int64(i+1)
		records = append(records, x.Append(nil))
	}
	return records
}

// FuzzLog replays its input as a log. Few changes would pass a checksum, so it
// also takes the input as bare transactions, each led by its length.
func FuzzLog(f *testing.F) {
	log, bare := wal.AppendHeader(nil), []byte{}
	for _, record := range seedRecords() {
		log, bare = wal.AppendRecord(log, record), jute.AppendBuffer(bare, record)
	}
	f.Add(log)
	f.Add(bare)
	for _, path := range []string{"", "/", "//", "a", "a/b", "/a/", "/a", "/zookeeper", "/zookeeper/quota/zookeeper_limits", "/zookeeper/quota//zookeeper_stats"} {
		for _, op := range []proto.Op{proto.OpCreate, proto.OpDelete} { // No leader would propose these.
			odd := txn.Txn{Change: txn.Change{Type: op, Path: path, ACL: acl.Open}}
			var stream []byte
			for _, record := range slices.Insert(seedRecords(), 3, wal.Record(odd.Append(nil))) {
				stream = jute.AppendBuffer(stream, record)
			}
			f.Add(stream)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		testkit.CheckAllocations(t, len(input))
		sealed := wal.AppendHeader(nil)
		for r := jute.NewReader(input); len(r.Rest()) > 0; {
			sealed = wal.AppendRecord(sealed, r.Buffer())
		}
		replay(t, input)
		replay(t, sealed)
	})
}

func replay(t *testing.T, log []byte) {
	loader, records := tree.Loader{Tree: tree.New()}, wal.NewReader(bytes.NewReader(log), 0)
	record, err := records.Next()
	for ; err == nil; record, err = records.Next() {
		if !bytes.HasSuffix(log[:records.Offset()], wal.AppendRecord(nil, record)) {
			t.Fatalf("the record before byte %d is not the file's", records.Offset())
		}
		if loader.Apply(record) == nil {
			checkTransaction(t, record)
		}
	}
	if damage, ok := errors.AsType[*wal.DamageError](err); ok {
		_, err = wal.FindRecord(bytes.NewReader(log), damage.Offset, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		t.Fatalf("the log ended in %v, which is neither its end nor damage", err)
	}
	checkTree(t, loader.Tree)
}

func checkTransaction(t *testing.T, record wal.Record) {
	var first, again txn.Txn
	if err := first.Decode(record); err != nil {
		t.Fatal(err)
	}
	if err := again.Decode(first.Append(nil)); err != nil || !reflect.DeepEqual(first, again) {
		t.Fatalf("%+v came back as %+v (%v)", first, again, err)
	}
	if entry, err := txlog.Decode(record, true); err != nil || len(entry.Actions()) == 0 {
		t.Fatalf("%+v cannot be shown (%v)", first, err)
	}
}

// checkTree checks that whatever has loaded can be handed on.
func checkTree(t *testing.T, loaded *tree.Tree) {
	var body bytes.Buffer
	var again tree.Loader
	if err := tree.WriteSnapshotBody(&body, loaded.Freeze()); err != nil {
		t.Fatal(err)
	}
	if err := again.LoadBody(bufio.NewReader(&body), 0); err != nil || body.Len() > 0 {
		t.Fatalf("the tree's own snapshot does not load (%v)", err)
	}
}

// FuzzSnapshot loads its input as a file under each compression, and as what a leader sends, which has no checksum.
func FuzzSnapshot(f *testing.F) {
	compressions := []snapshot.Compression{snapshot.Plain, snapshot.Gzip, snapshot.Snappy}
	seed := tree.Loader{Tree: tree.New()}
	for _, record := range seedRecords()[:4] {
		if err := seed.Apply(record); err != nil {
			f.Fatal(err)
		}
	}
	for _, c := range compressions {
		var file, body bytes.Buffer
		if err := errors.Join(tree.WriteSnapshot(&file, c, seed.Tree.Freeze(), true), tree.WriteSnapshotBody(&body, seed.Tree.Freeze())); err != nil {
			f.Fatal(err)
		}
		f.Add(file.Bytes())
		f.Add(body.Bytes())
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		testkit.CheckAllocations(t, 4*len(input))
		var loader tree.Loader
		for _, c := range compressions {
			if loader.LoadSnapshot(bytes.NewReader(input), c, 4) == nil {
				checkTree(t, loader.Tree)
			}
		}
		if loader.LoadBody(bufio.NewReader(bytes.NewReader(input)), 4) == nil {
			checkTree(t, loader.Tree)
		}
	})
}
