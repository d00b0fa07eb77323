package txn

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// The header and digest are those of the first record in a log that Apache wrote.
const (
	headerHex = "01000008c72b0000 00000000 0000000000000001 000001a2ae004e1e"
	digestHex = "00000002 0000000051c6d660"
	pathHex   = "00000002 2f61"
	openHex   = "00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65"
)

var (
	header = Header{Session: 0x01000008c72b0000, Zxid: 1, TimeMs: 0x1a2ae004e1e}
	lists  = cmpopts.EquateComparable(acl.List{})
)

func unhex(t *testing.T, parts ...string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(strings.Join(parts, ""), " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func of(c Change) Txn { return Txn{Change: c} }

var samples = map[string]struct {
	txn Txn
	hex string
}{
	"createSession": {of(Change{Type: proto.OpCreateSession, TimeoutMs: 40000}), "fffffff6 00009c40"},
	"error":         {of(Failure(proto.NoNode)), "ffffffff ffffff9b"},
	"create with null data": {
		of(Change{Type: proto.OpCreate, Path: "/a", ACL: acl.Open, Ephemeral: true, ParentCVersion: 3}),
		"00000001" + pathHex + "ffffffff" + openHex + "01 00000003",
	},
	"create2 with empty data": {
		of(Change{Type: proto.OpCreate2, Path: "/a", Data: []byte{}, ACL: acl.Open, ParentCVersion: 3}),
		"0000000f" + pathHex + "00000000" + openHex + "00 00000003",
	},
	"createContainer": {
		of(Change{Type: proto.OpCreateContainer, Path: "/a", Data: []byte{7}, ACL: acl.Open, ParentCVersion: 3}),
		"00000013" + pathHex + "00000001 07" + openHex + "00000003",
	},
	"createTTL": {
		of(Change{Type: proto.OpCreateTTL, Path: "/a", ACL: acl.Open, ParentCVersion: 3, TTLMs: 9}),
		"00000015" + pathHex + "ffffffff" + openHex + "00000003 0000000000000009",
	},
	"delete":          {of(Change{Type: proto.OpDelete, Path: "/a"}), "00000002" + pathHex},
	"deleteContainer": {of(Change{Type: proto.OpDeleteContainer, Path: "/a"}), "00000014" + pathHex},
	"setData":         {of(Change{Type: proto.OpSetData, Path: "/a", Data: []byte{7}, Version: 4}), "00000005" + pathHex + "00000001 07 00000004"},
	"reconfig":        {of(Change{Type: proto.OpReconfig, Path: "/a", Version: -1}), "00000010" + pathHex + "ffffffff ffffffff"},
	"setACL":          {of(Change{Type: proto.OpSetACL, Path: "/a", ACL: acl.Open, Version: 4}), "00000007" + pathHex + openHex + "00000004"},
	"multi": {
		Txn{Change: Change{Type: proto.OpMulti}, Parts: []Change{{Type: proto.OpCheck, Path: "/a", Version: 4}, Failure(proto.NoNode)}},
		"0000000e 00000002 0000000d 0000000a" + pathHex + "00000004 ffffffff 00000004 ffffff9b",
	},
	"closeSession without a list":     {of(Change{Type: proto.OpCloseSession}), "fffffff5"},
	"closeSession with an empty list": {Txn{Change: Change{Type: proto.OpCloseSession}, Ephemerals: []string{}}, "fffffff5 00000000"},
	"closeSession with a list the size of a digest": {
		Txn{Change: Change{Type: proto.OpCloseSession}, Ephemerals: []string{"/abc"}}, "fffffff5 00000001 00000004 2f616263",
	},
}

func TestEveryTypeHasApachesEncoding(t *testing.T) {
	var got Txn // Shared, as Decode must leave nothing of the last transaction.
	for name, sample := range samples {
		for _, digest := range []string{"", digestHex} {
			want, payload := sample.txn, unhex(t, headerHex, sample.hex, digest)
			if want.Header = header; digest != "" {
				want.Digest, want.HasDigest = 1371985504, true
			}
			if encoded := want.Append(nil); !bytes.Equal(encoded, payload) {
				t.Errorf("%s:\n got %x\nwant %x", name, encoded, payload)
			}
			err := got.Decode(payload)
			if diff := cmp.Diff(want, got, lists); err != nil || diff != "" {
				t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
			}
		}
	}
}

func TestAnOldCreateHasNoParentCVersion(t *testing.T) {
	var x Txn
	err := x.Decode(unhex(t, headerHex, "00000001", pathHex, "ffffffff", openHex, "00"))
	if err != nil || x.ParentCVersion != NextCVersion {
		t.Errorf("got %+v, %v", x, err)
	}
}

func TestACutPayloadIsMalformedUnlessItIsAnOldForm(t *testing.T) {
	const bodyOffset = 32
	for name, sample := range samples {
		payload := unhex(t, headerHex, sample.hex)
		for n := range payload {
			oldForm := sample.txn.Type == proto.OpCreate && n == len(payload)-4 ||
				sample.txn.Type == proto.OpCloseSession && n == bodyOffset
			if err := new(Txn).Decode(payload[:n]); errors.Is(err, jute.ErrMalformed) == oldForm {
				t.Errorf("%s cut to %d bytes: %v", name, n, err)
			}
		}
	}
}

func TestImpossiblePayloadsAreMalformed(t *testing.T) {
	for name, body := range map[string]string{
		"unknown type":        "00000063",
		"nested multi":        "0000000e 00000001 0000000e 00000004 00000000",
		"too many parts":      "0000000e 7fffffff",
		"too many ephemerals": "fffffff5 7fffffff",
	} {
		if err := new(Txn).Decode(unhex(t, headerHex, body)); !errors.Is(err, jute.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFailedLooksInsideAMulti(t *testing.T) {
	for name, sample := range samples {
		if got := sample.txn.Failed(); got != (name == "error" || name == "multi") {
			t.Errorf("%s: Failed = %t", name, got)
		}
	}
}
