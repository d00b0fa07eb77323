package port

import (
	"bytes"
	"io"
	"log/slog"
	"net/netip"
	"reflect"
	"testing"
	"testing/iotest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

func seedStreams(f *testing.F) {
	own := []acl.Entry{{Perms: acl.All, Scheme: "auth"}, {Perms: acl.Read, Scheme: "ip", ID: "::1/64"}}
	create := func(path, data string, mode proto.CreateMode) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: path, Data: []byte(data), Mode: mode, ACL: acl.Open.Entries()}
	}
	for _, requests := range [][]proto.Request{
		{create("/a", "data", 0), create("/a/e", "", proto.EphemeralSequential), {Op: proto.OpCloseSession}},
		{{Op: proto.OpAuth, Path: "digest", Data: []byte("a:b")}, {Op: proto.OpSetACL, Path: "/", ACL: own}},
		{{Op: proto.OpMulti, Parts: []proto.Request{
			create("/a", "", proto.Container), {Op: proto.OpSetData, Path: "/a"}, {Op: proto.OpCheck, Path: "/a", Version: 1}, {Op: proto.OpDelete, Path: "/a", Version: 1},
		}}},
		{
			create("/zookeeper/quota/a", "", 0), create("/zookeeper/quota/a/zookeeper_limits", "count=1,bytes=9=;countHardLimit=2", 0),
			create("/zookeeper/quota/a/zookeeper_stats", "", 0), create("/a", "", 0),
		},
		{{Op: proto.OpCreateTTL, Path: "/t", Mode: proto.TTL, TTLMs: 5, ACL: acl.Open.Entries()}, {Op: proto.OpReconfig}},
		{{Op: proto.OpSetWatches2, Watches: &proto.Watches{Data: []string{"/a"}}}, {Op: proto.OpMultiRead, Parts: []proto.Request{{Op: proto.OpGetData}}}},
	} {
		stream := proto.ConnectRequest{Password: make([]byte, proto.PasswordSize)}.AppendFrame(nil)
		for _, req := range requests {
			stream = req.AppendFrame(stream)
		}
		f.Add(stream)
	}
}

// FuzzClientFrames takes a connection's bytes as far as a tree. What is accepted must load again.
func FuzzClientFrames(f *testing.F) {
	seedStreams(f)
	f.Fuzz(func(t *testing.T, stream []byte) {
		testkit.CheckAllocations(t, len(stream))
		frames := &frameReader{source: iotest.HalfReader(bytes.NewReader(stream)), maxFrame: 1 << 30, reserve: func(int) error { return nil }}
		frames.receiveLarge = func(_ []byte, size int, source io.Reader) ([]byte, error) { return jute.ReadField(source, nil, size) }
		first, err := frames.next(1)
		if err != nil {
			return
		}
		if hello, err := proto.DecodeConnectRequest(first[0]); err == nil {
			if again, err := proto.DecodeConnectRequest(hello.AppendFrame(nil)[lengthSize:]); err != nil || !reflect.DeepEqual(hello, again) {
				t.Fatalf("%+v came back as %+v (%v)", hello, again, err)
			}
		}
		s := newFuzzedSession(t)
		for burst, err := frames.next(maxBurst); err == nil; burst, err = frames.next(maxBurst) {
			for _, frame := range burst {
				s.run(frame)
			}
		}
		s.reload()
	})
}

type fuzzedSession struct {
	*testing.T
	tree.Loader
	prep *prep.Prep
	from prep.Origin
}

func newFuzzedSession(t *testing.T) *fuzzedSession {
	s := &fuzzedSession{T: t, Loader: tree.Loader{Tree: tree.New()}}
	cfg := config.Tree{ExtendedTypes: true, EnforceQuota: true, Digest: true, CloseSessionTxn: true}
	s.prep = prep.New(cfg, 4096, s.Tree, slog.New(slog.DiscardHandler))
	s.from = prep.Origin{Session: 1, Who: auth.NewPrincipal(&config.Auth{DigestEnabled: true}, netip.IPv6Loopback())}
	s.commit(s.prep.OpenSession(new(txn.Txn), s.from, time.Second, ""))
	return s
}

func (s *fuzzedSession) run(frame []byte) {
	var req, forwarded proto.Request
	if req.Decode(frame) != nil {
		return
	}
	if err := forwarded.AdoptBody(req.Xid, req.Op, req.AppendBody(nil)); err != nil || !reflect.DeepEqual(req, forwarded) {
		s.Fatalf("%+v came back as %+v (%v)", req, forwarded, err)
	}
	if req.Op == proto.OpAuth {
		s.from.Who.Authenticate(req.Path, req.Data)
	} else if req.Op.IsWrite() {
		s.commit(s.prep.Write(new(txn.Txn), s.from, &req))
	}
}

func (s *fuzzedSession) commit(record wal.Record) {
	if err := s.Apply(record); err != nil || s.Mismatch != 0 {
		s.Fatalf("transaction %x did not do what was proposed (%v)", record, err)
	}
}

func (s *fuzzedSession) reload() {
	var file bytes.Buffer
	var loaded tree.Loader
	if err := tree.WriteSnapshot(&file, snapshot.Plain, s.Tree.Freeze(), true); err != nil {
		s.Fatal(err)
	}
	if err := loaded.LoadSnapshot(&file, snapshot.Plain, s.Tree.Zxid()); err != nil || loaded.Mismatch != 0 {
		s.Fatalf("the tree's snapshot does not give the tree (%v)", err)
	}
}
