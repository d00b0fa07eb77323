package prep

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func TestHowThePartsOfAMultiAreLogged(t *testing.T) {
	type part struct {
		Type proto.Op
		Code proto.Code
	}
	create2 := proto.Request{Op: proto.OpCreate2, Path: "/a", ACL: open}
	for name, test := range map[string]struct {
		req  proto.Request
		code proto.Code
		want []part
	}{
		"create2 as create": {req: multi(create2), want: []part{{Type: proto.OpCreate}}},
		"the mode decides": {
			req:  multi(create("/a", proto.Container, open), createTTL("/b", proto.Persistent, 5), createTTL("/c", proto.TTL, 5)),
			want: []part{{Type: proto.OpCreateContainer}, {Type: proto.OpCreate}, {Type: proto.OpCreateTTL}},
		},
		"a failure": {
			req:  multi(create2, create2, setData("/a", "", -1)),
			want: []part{{Type: proto.OpCreate}, {proto.OpError, proto.NodeExists}, {proto.OpError, proto.RuntimeInconsistency}},
		},
		"an unknown mode": {req: multi(create2, create("/b", 9, open)), code: proto.MarshallingError},
		"no parts":        {req: multi()},
	} {
		r := newRig(t, everything)
		x := r.propose(test.req)
		r.commitAll()
		var got []part
		for _, c := range x.Parts {
			got = append(got, part{c.Type, c.Code})
		}
		if diff := cmp.Diff(test.want, got); diff != "" || x.Code != test.code {
			t.Errorf("%s: code %v, want %v; parts (-want +got):\n%s", name, x.Code, test.code, diff)
		}
	}
}

func TestAuthACLsCannotGrowARecordPastWhatApacheReads(t *testing.T) {
	r := newRig(t, everything)
	r.from.Who.Authenticate("digest", []byte(strings.Repeat("u", testMaxFrame*3/4)+":secret"))
	mine := func(count int) (list []acl.Entry) {
		for perms := range int32(count) {
			list = append(list, acl.Entry{Perms: perms, Scheme: "auth"})
		}
		return list
	}
	r.expect(proto.InvalidACL, create("/a", 0, mine(3)))

	withData := create("/a", 0, mine(2))
	withData.Data = make([]byte, testMaxFrame*3/4)
	flood := multi(createWith("/a", ""))
	for range 1000 {
		flood.Parts = append(flood.Parts, create("/n", proto.PersistentSequential, mine(1)))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.expect(proto.BadArguments, withData, flood)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 100*testMaxFrame {
		t.Errorf("refusing took %d bytes", spent)
	}
	r.expect(proto.OK, create("/a", 0, mine(2)))
}

func TestCloseSessionListsItsEphemeralsWhenItMay(t *testing.T) {
	long := "/" + strings.Repeat("x", testMaxFrame*3/4)
	for name, test := range map[string]struct {
		cfg    config.Tree
		prefix string
		want   []string
	}{
		"listed":     {everything, "/", []string{"/a", "/b", "/c"}},
		"turned off": {config.Tree{Digest: true}, "/", nil},
		"too long":   {everything, long, nil},
	} {
		r := newRig(t, test.cfg)
		r.expect(proto.OK, create(test.prefix+"a", proto.Ephemeral, open))
		r.propose(create(test.prefix+"b", proto.Ephemeral, open))
		r.propose(create(test.prefix+"c", proto.Ephemeral, open))
		x := r.propose(proto.Request{Op: proto.OpCloseSession})
		r.expect(proto.SessionExpired, create("/late", proto.Ephemeral, open))
		if !cmp.Equal(x.Ephemerals, test.want) || x.HasDigest != (test.want != nil) {
			t.Errorf("%s: list %.20q, digest %t", name, x.Ephemerals, x.HasDigest)
		}
		if size := r.tree.Size(); size.Ephemerals != 0 || size.Sessions != 0 {
			t.Errorf("%s: left %+v", name, size)
		}
	}
}

func TestReapSparesANodeThatAWriteInFlightRenews(t *testing.T) {
	cfg := everything
	cfg.SweepNeverUsed = time.Second
	r := newRig(t, cfg)
	r.expect(proto.OK, createContainer("/box"), createContainer("/refilled"), createWith("/plain", ""),
		createTTL("/ttl", proto.TTL, 500), createTTL("/touched", proto.TTL, 500))
	r.from.TimeMs += 2000
	r.propose(createWith("/refilled/child", ""))
	r.propose(setData("/touched", "", -1))
	var reaped []string
	for _, path := range []string{"/box", "/box", "/refilled", "/plain", "/ttl", "/touched", "/missing"} {
		if record := r.prep.Reap(new(txn.Txn), path, r.from.TimeMs); record != nil {
			r.hold(record)
			reaped = append(reaped, path)
		}
	}
	r.commitAll()
	if want := []string{"/box", "/ttl"}; !cmp.Equal(reaped, want) || r.tree.Get("/box") != nil || r.tree.Get("/ttl") != nil {
		t.Errorf("reaped %q, want %q gone", reaped, want)
	}
}

func TestARefusalTakesAZxidAndHasNoDigest(t *testing.T) {
	r := newRig(t, everything)
	var x txn.Txn
	r.prep.Refuse(&x, r.from, 42, proto.MarshallingError)
	want := txn.Header{Session: 1, Cxid: 42, Zxid: 2, TimeMs: 1000}
	if x.Header != want || x.Code != proto.MarshallingError || x.HasDigest || r.prep.Zxid() != 2 {
		t.Errorf("got %+v", x)
	}
}
