package prep

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Where it can, each request also has the faults that are checked later.
func TestTheFirstFaultInApachesOrderDecidesTheCode(t *testing.T) {
	const stale = 7
	r := newRig(t, everything)
	r.expect(proto.OK,
		createWith("/full", ""), createWith("/full/child", ""), create("/eph", proto.Ephemeral, open),
		createWith("/shut", ""), createWith("/shut/child", ""), setACL("/shut", shut, 0))

	for _, test := range []struct {
		name string
		req  proto.Request
		want proto.Code
	}{
		{"create: no slash", create("x", 0, nil), proto.BadArguments},
		{"create: NUL", create("/no/\x00", 0, nil), proto.BadArguments},
		{"create: ACL", create("/no/.", 0, nil), proto.InvalidACL},
		{"create: parent", create("/no/.", 0, open), proto.NoNode},
		{"create: permission", create("/shut/.", 0, open), proto.NoAuth},
		{"create: permission before existence", create("/shut/child", 0, open), proto.NoAuth},
		{"create: syntax", create("/eph/.", 0, open), proto.BadArguments},
		{"create: syntax after the suffix", create("/full/", proto.PersistentSequential, open), proto.OK},
		{"create: exists", create("/full", 0, open), proto.NodeExists},
		{"create: the root", create("/", 0, open), proto.NodeExists},
		{"create: under an ephemeral", create("/eph/x", 0, open), proto.NoChildrenForEphemerals},
		{"create: TTL mode without a ttl", create("/no/x", proto.TTL, nil), proto.BadArguments},
		{"create: ttl of 0", createTTL("/no/x", proto.TTL, 0), proto.BadArguments},
		{"create: ttl too long", createTTL("/no/x", proto.TTL, tree.MaxTTLMs+1), proto.BadArguments},
		{"create: longest ttl", createTTL("/ttl", proto.TTL, tree.MaxTTLMs), proto.OK},
		{"create: ttl on a plain mode", createTTL("/no/x", proto.Persistent, -1), proto.BadArguments},

		{"delete: no slash", on(proto.OpDelete, "x", stale), proto.BadArguments},
		{"delete: the root", on(proto.OpDelete, "/", stale), proto.BadArguments},
		{"delete: built in", on(proto.OpDelete, tree.ConfigPath, stale), proto.BadArguments},
		{"delete: parent, and never syntax", on(proto.OpDelete, "/no/.", stale), proto.NoNode},
		{"delete: permission", on(proto.OpDelete, "/shut/no", stale), proto.NoAuth},
		{"delete: node", on(proto.OpDelete, "/no", stale), proto.NoNode},
		{"delete: version", on(proto.OpDelete, "/full", stale), proto.BadVersion},
		{"delete: children", on(proto.OpDelete, "/full", 0), proto.NotEmpty},

		{"deleteContainer: built in", on(proto.OpDeleteContainer, tree.QuotaPath, 0), proto.BadArguments},
		{"deleteContainer: node", on(proto.OpDeleteContainer, "/no", 0), proto.NoNode},
		{"deleteContainer: children", on(proto.OpDeleteContainer, "/full", 0), proto.NotEmpty},
		{"deleteContainer: ephemeral", on(proto.OpDeleteContainer, "/eph", 0), proto.BadVersion},
		{"deleteContainer: permission", on(proto.OpDeleteContainer, "/shut/child", 0), proto.NoAuth},

		{"setData: syntax", setData("/no/.", "", stale), proto.BadArguments},
		{"setData: node", setData("/no", "", stale), proto.NoNode},
		{"setData: permission", setData("/shut", "", stale), proto.NoAuth},
		{"setData: version", setData("/full", "", stale), proto.BadVersion},

		{"setACL: syntax", setACL("/no/.", nil, stale), proto.BadArguments},
		{"setACL: ACL", setACL("/no", nil, stale), proto.InvalidACL},
		{"setACL: node", setACL("/no", open, stale), proto.NoNode},
		{"setACL: permission", setACL("/shut", open, stale), proto.NoAuth},
		{"setACL: version", setACL("/full", open, stale), proto.BadVersion},

		{"check: syntax", on(proto.OpCheck, "/no/.", stale), proto.BadArguments},
		{"check: node", on(proto.OpCheck, "/no", stale), proto.NoNode},
		{"check: permission", on(proto.OpCheck, "/shut", stale), proto.NoAuth},
		{"check: version", on(proto.OpCheck, "/full", stale), proto.BadVersion},

		{"reconfig", proto.Request{Op: proto.OpReconfig}, proto.ReconfigDisabled},
	} {
		if got := r.propose(test.req).Code; got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
	r.commitAll()
}

func TestOnlyTheModeIsCheckedBeforeTheSession(t *testing.T) {
	r := newRig(t, config.Tree{})
	r.from.Session = 2
	r.expect(proto.BadArguments, create("x", 7, nil), create("x", -1, nil))
	r.expect(proto.Unimplemented, createTTL("x", proto.TTL, 0))
	r.expect(proto.SessionExpired, create("x", 0, nil), on(proto.OpDelete, "x", 0), setData("x", "", 0), setACL("x", nil, 0))
}

func TestOnlyTheServerWritesTheIdentity(t *testing.T) {
	r := newRig(t, everything)
	r.expect(proto.NoAuth, createWith(tree.IdentityPath, "forged"))
	r.hold(r.prep.SetIdentity(new(txn.Txn), []byte("first"), 1))
	r.hold(r.prep.SetIdentity(new(txn.Txn), []byte("second"), 2))
	r.expect(proto.NoAuth, on(proto.OpDelete, tree.IdentityPath, -1), on(proto.OpDeleteContainer, tree.IdentityPath, -1),
		setData(tree.IdentityPath, "", -1), setACL(tree.IdentityPath, open, -1), createWith(tree.IdentityPath+"/x", ""))
	r.expect(proto.OK, on(proto.OpCheck, tree.IdentityPath, 1), createWith(tree.IdentityPath+"s", ""))
	if got := string(r.tree.Get(tree.IdentityPath).Data); got != "second" {
		t.Errorf("identity = %q", got)
	}
}
