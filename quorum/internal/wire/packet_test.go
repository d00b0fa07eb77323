package wire

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func unhex(t *testing.T, spaced string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(spaced, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

var (
	request  = ensemble.Request{Session: 5, Cxid: 6, Op: 1, Body: []byte("b"), Who: []ensemble.Identity{{Scheme: "ip", ID: "::1"}}}
	sessions = []ensemble.Session{{ID: 5, TimeoutMs: 16}, {ID: -6, TimeoutMs: 32}}
)

// Each line is a type, a zxid, the data's length, the data and the identities.
func TestPacketsHaveApachesLayout(t *testing.T) {
	for want, got := range map[string][]byte{
		"00000003 0000000100000002 ffffffff ffffffff":                           Append(nil, Ack, 0x100000002, nil),
		"00000002 0000000100000002 00000001 78 ffffffff":                        Append(nil, Proposal, 0x100000002, []byte("x")),
		"00000011 0000000300000000 00000004 00010000 ffffffff":                  AppendLeaderInfo(nil, 3, Trailer{}, 0),
		"00000012 0000000100000002 00000004 00000002 ffffffff":                  AppendAckEpoch(nil, 2, 0x100000002),
		"00000012 ffffffffffffffff 00000004 ffffffff ffffffff":                  AppendAckEpoch(nil, None, None),
		"00000005 0000000000000009 00000000 ffffffff":                           AppendSessions(nil, Ping, 9),
		"00000006 ffffffffffffffff 0000000c 0000000000000005 00000010 ffffffff": AppendSessions(nil, Revalidate, None, sessions[0]),
		"00000006 ffffffffffffffff 00000009 0000000000000005 01 ffffffff":       AppendRevalidated(nil, 5, true),

		"00000010 0000000300000000 00000014 0000000000000004 00010000 0000000000000000 ffffffff": AppendInfo(nil,
			Info{ID: 4, Observer: true, AcceptedEpoch: 3}),
		"00000001 ffffffffffffffff 00000011 0000000000000005 00000006 00000001 62 00000001 00000002 6970 00000003 3a3a31": AppendRequest(nil,
			request),
	} {
		if !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestPacketsDecodeToWhatWasEncoded(t *testing.T) {
	same := func(want, got any, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
	req, err := readOne(t, AppendRequest(nil, request)).Request()
	same(request, req, err)
	heard, err := readOne(t, AppendSessions(nil, Ping, 0, sessions...)).Sessions()
	same(sessions, heard, err)
	epoch, err := readOne(t, AppendAckEpoch(nil, None, 7)).CurrentEpoch()
	same(int64(None), epoch, err)
	session, isOpen, err := readOne(t, AppendRevalidated(nil, 5, true)).Revalidated()
	same([]any{int64(5), true}, []any{session, isOpen}, err)
	entry, err := readOne(t, Append(nil, InformAndActivate, 7, []byte("leaderidtxn"))).Entry()
	same(ensemble.Entry{Zxid: 7, Data: []byte("txn")}, entry, err)
	info, err := readOne(t, Append(nil, FollowerInfo, 3<<32, unhex(t, "0000000000000004 00010000"))).Info() // From 3.4.
	same(Info{ID: 4, AcceptedEpoch: 3}, info, err)
}

func TestDataOfTheWrongShapeIsRefused(t *testing.T) {
	packet := func(typ Type, size int) *Packet { return &Packet{Type: typ, Data: make([]byte, size)} }
	errs := map[string]error{}
	_, errs["INFO without a version"] = packet(FollowerInfo, 8).Info()
	_, errs["INFO of version 0"] = packet(FollowerInfo, 20).Info()
	_, errs["ACKEPOCH"] = packet(AckEpoch, 3).CurrentEpoch()
	_, errs["REQUEST"] = packet(Request, 15).Request()
	_, errs["PING"] = packet(Ping, 13).Sessions()
	_, errs["REVALIDATE of no session"] = packet(Revalidate, 0).Sessions()
	_, errs["REVALIDATE of two"] = packet(Revalidate, 24).Sessions()
	_, _, errs["a verdict"] = packet(Revalidate, 8).Revalidated()
	_, errs["INFORMANDACTIVATE"] = packet(InformAndActivate, 7).Entry()
	for name, err := range errs {
		if err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}
