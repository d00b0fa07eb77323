package tree

import (
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func stage(d *Outstanding, zxid int64, changes ...txn.Change) {
	d.Begin()
	for i := range changes {
		d.Stage(new(header(zxid)), &changes[i])
	}
}

func TestRollbackKeepsEarlierProposals(t *testing.T) {
	d := NewOutstanding(New())
	stage(d, 1, createEphemeral("/kept"))
	digest := d.Digest()
	stage(d, 2, createEphemeral("/undone"), setData("/kept", "x"), remove("/kept"))
	d.Rollback()
	kept, _ := d.Get("/kept")
	root, _ := d.Get("/")
	if _, undone := d.Get("/undone"); undone || kept.Mzxid != 1 || root.Children != 2 || d.Digest() != digest {
		t.Errorf("/undone exists: %t; /kept: %+v; root: %+v", undone, kept, root)
	}
	if got := d.StageClose(new(header(3))); !slices.Equal(got, []string{"/kept"}) {
		t.Errorf("the session owns %q", got)
	}
}

func TestOutstandingForgetsWhatHasCommitted(t *testing.T) {
	tree := New()
	apply(tree, txn.Change{Type: proto.OpCreateSession})
	d, changes := NewOutstanding(tree), []txn.Change{createEphemeral("/a"), remove("/a"), createEphemeral("/a"), createEphemeral("/b")}
	for i, c := range changes {
		stage(d, int64(2+i), c)
	}
	apply(tree, changes[:2]...)
	d.Begin()
	if !d.IsOpen(session) {
		t.Error("the session is not open")
	}
	if got := d.StageClose(new(header(6))); !slices.Equal(got, []string{"/a", "/b"}) || d.IsOpen(session) {
		t.Errorf("closing took %q, open: %t", got, d.IsOpen(session))
	}
	apply(tree, changes[2], changes[3], txn.Change{Type: proto.OpCloseSession})
	if d.Begin(); len(d.latest)+len(d.sessions)+len(d.ephemerals)+len(d.staged) > 0 || d.Digest() != tree.Digest() {
		t.Errorf("the outstanding still holds %+v", d)
	}
}
