package prep

import (
	"bytes"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/wal"
)

const testMaxFrame = 64 << 10

var (
	everything = config.Tree{ExtendedTypes: true, EnforceQuota: true, Digest: true, CloseSessionTxn: true}
	open       = []acl.Entry{acl.Anyone(acl.All)}
	shut       = []acl.Entry{acl.Anyone(0)}
)

// rig stands in for the rest of the chain: it holds proposals, and commits them
// from their encoding when told to.
type rig struct {
	t        testing.TB
	tree     *tree.Tree
	prep     *Prep
	from     Origin
	inFlight []wal.Record
	logged   bytes.Buffer
}

// newRig returns a rig whose requests come from session 1, which is open.
func newRig(t testing.TB, cfg config.Tree) *rig {
	r := &rig{t: t, tree: tree.New()}
	r.prep = New(cfg, testMaxFrame, r.tree, slog.New(slog.NewTextHandler(&r.logged, nil)))
	r.from = Origin{TimeMs: 1000, Who: auth.NewPrincipal(&config.Auth{DigestEnabled: true}, netip.IPv6Loopback())}
	r.openSession(1)
	return r
}

func (r *rig) openSession(id int64) {
	r.from.Session = id
	r.hold(r.prep.OpenSession(new(txn.Txn), r.from, time.Second, ""))
	r.commitAll()
}

func (r *rig) hold(record wal.Record) { r.inFlight = append(r.inFlight, bytes.Clone(record)) }

func (r *rig) propose(req proto.Request) *txn.Txn {
	x := new(txn.Txn)
	r.hold(r.prep.Write(x, r.from, &req))
	return x
}

func (r *rig) commitOne() {
	r.t.Helper()
	var x txn.Txn
	if err := x.Decode(r.inFlight[0]); err != nil {
		r.t.Fatal(err)
	}
	r.inFlight = r.inFlight[1:]
	if want := r.tree.Zxid() + 1; x.Zxid != want {
		r.t.Fatalf("zxid = %d, want %d", x.Zxid, want)
	}
	r.tree.Apply(&x, new(tree.Outcome))
	if x.HasDigest && x.Digest != r.tree.Digest() {
		r.t.Fatalf("zxid %d: predicted digest %d, got %d", x.Zxid, x.Digest, r.tree.Digest())
	}
}

func (r *rig) commitAll() {
	r.t.Helper()
	for len(r.inFlight) > 0 {
		r.commitOne()
	}
}

// expect proposes and commits each request, and wants the same code from all.
func (r *rig) expect(want proto.Code, requests ...proto.Request) {
	r.t.Helper()
	for _, req := range requests {
		if got := r.propose(req).Code; got != want {
			r.t.Errorf("op %d on %q = %v, want %v", req.Op, req.Path, got, want)
		}
		r.commitAll()
	}
}

func create(path string, mode proto.CreateMode, list []acl.Entry) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, Mode: mode, ACL: list}
}

func createWith(path, data string) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, Data: []byte(data), ACL: open}
}

func createTTL(path string, mode proto.CreateMode, ttlMs int64) proto.Request {
	return proto.Request{Op: proto.OpCreateTTL, Path: path, Mode: mode, ACL: open, TTLMs: ttlMs}
}

func createContainer(path string) proto.Request {
	return proto.Request{Op: proto.OpCreateContainer, Path: path, Mode: proto.Container, ACL: open}
}

func setData(path, data string, version int32) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: path, Data: []byte(data), Version: version}
}

func setACL(path string, list []acl.Entry, version int32) proto.Request {
	return proto.Request{Op: proto.OpSetACL, Path: path, ACL: list, Version: version}
}

func on(op proto.Op, path string, version int32) proto.Request {
	return proto.Request{Op: op, Path: path, Version: version}
}

func multi(parts ...proto.Request) proto.Request {
	return proto.Request{Op: proto.OpMulti, Parts: parts}
}
