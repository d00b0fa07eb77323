package prep

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func removeAll(path string) proto.Request {
	return proto.Request{Op: proto.OpRemoveRecursive, Path: path, Limit: proto.NoLimit}
}

func describe(x *txn.Txn) (parts []string) {
	for _, part := range x.Parts {
		parts = append(parts, part.Type.Call()+" "+part.Path)
	}
	return parts
}

func TestExtensionsAreLoggedAsPlainOperations(t *testing.T) {
	r := newRig(t, everything)
	ensure := proto.Request{Op: proto.OpCreateIfNotExists, Path: "/a", ACL: open}
	for _, c := range []struct {
		req  proto.Request
		want []string
	}{
		{ensure, []string{"create /a"}},
		{ensure, []string{"check /a"}},
		{multi(createWith("/a/b", ""), on(proto.OpTryRemove, "/a", -1), on(proto.OpCheckNotExists, "/x/y", -1)), []string{"create /a/b", "check /a", "check /x/y"}},
		{multi(removeAll("/a"), removeAll("/a"), ensure), []string{"delete /a/b", "delete /a", "check /a", "check /a", "create /a"}},
		{multi(createWith("/a/b", ""), removeAll("/a"), on(proto.OpCheck, "/a", -1), removeAll("/a")), []string{"create /a/b", "check /a", " ", " "}},
		{on(proto.OpTryRemove, "/a", 0), []string{"delete /a"}},
	} {
		if x := r.propose(c.req); x.Type != proto.OpMulti || !slices.Equal(describe(x), c.want) {
			t.Errorf("%+v became %q, want a multi of %q", c.req, describe(x), c.want)
		}
	}
	r.commitAll()
}

func TestRecursiveRemovesTakeNoMoreThanOneRequestOfDeletes(t *testing.T) {
	r := newRig(t, everything)
	fits := (testMaxFrame - proto.DeleteSize - len("/a")) / (proto.DeleteSize + len("/a/00000"))
	r.expect(proto.OK, createWith("/a", ""), createWith("/b", ""), createWith("/b/child", ""))
	for i := range fits + 1 {
		r.expect(proto.OK, createWith(fmt.Sprintf("/a/%05d", i), ""))
	}
	before := r.tree.Digest()
	r.expect(proto.NotEmpty, removeAll("/a"))
	if r.tree.Digest() != before {
		t.Error("a refused remove changed the tree")
	}
	r.expect(proto.OK, on(proto.OpDelete, "/a/00000", -1))
	if got := firstFailure(r.propose(multi(removeAll("/b"), removeAll("/a")))); got != proto.NotEmpty {
		t.Errorf("two removes that do not fit together gave %v", got)
	}
	if r.expect(proto.OK, removeAll("/a")); r.tree.Get("/a") != nil || r.tree.Get("/b/child") == nil {
		t.Error("the wrong subtree is left")
	}
}

func TestExtensionsLeaveTheServersOwnZnodesAlone(t *testing.T) {
	r := newRig(t, everything)
	r.hold(r.prep.SetIdentity(new(txn.Txn), []byte("{}"), 1))
	r.commitAll()
	r.expect(proto.BadArguments, removeAll("/"), removeAll(tree.SystemPath), removeAll(tree.QuotaPath), on(proto.OpTryRemove, tree.ConfigPath, -1))
	r.expect(proto.NoAuth, removeAll(tree.IdentityPath), on(proto.OpTryRemove, tree.IdentityPath, -1))
	r.expect(proto.NoAuth, proto.Request{Op: proto.OpCreateIfNotExists, Path: proto.FeaturesPath, ACL: open})
}

func TestCreateIfNotExistsObeysAQuotaOnlyWhenItCreates(t *testing.T) {
	r := newRig(t, everything)
	r.expect(proto.OK, createWith("/a", ""), createWith(tree.QuotaPath+"/a", ""),
		createWith(tree.QuotaPath+"/a"+tree.LimitsNode, "count=-1,bytes=-1=;countHardLimit=2"), createWith(tree.QuotaPath+"/a"+tree.StatsNode, "count=0,bytes=0"))
	ensure := func(path string) proto.Request {
		return proto.Request{Op: proto.OpCreateIfNotExists, Path: path, ACL: open}
	}
	r.expect(proto.OK, ensure("/a/1"), ensure("/a/1"))
	r.expect(proto.QuotaExceeded, ensure("/a/2"))
	r.expect(proto.OK, removeAll("/a/1"), ensure("/a/2"))
}
