package proto

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

func sampleRequests() []Request {
	data, list := []byte("data"), []acl.Entry{acl.Anyone(acl.Read)}
	create := Request{Op: OpCreate, Path: "/a", Data: data, ACL: list, Mode: Ephemeral}
	getData := Request{Op: OpGetData, Path: "/a", Watch: true}
	watches := Watches{SinceZxid: 9, Data: []string{"/d"}, Exist: []string{"/e"}, Children: []string{"/c"}}
	watches2 := watches
	watches2.Persistent, watches2.Recursive = []string{"/p"}, []string{"/r"}
	return []Request{
		create,
		getData,
		{Op: OpCreate2, Path: "/a", ACL: list},
		{Op: OpCreateContainer, Path: "/a", Data: []byte{}, ACL: list, Mode: Container},
		{Op: OpCreateTTL, Path: "/a", ACL: list, Mode: TTL, TTLMs: 1 << 35},
		{Op: OpDelete, Path: "/a", Version: 3},
		{Op: OpSetData, Path: "/a", Data: data, Version: AnyVersion},
		{Op: OpSetACL, Path: "/a", ACL: list, Version: 3},
		{Op: OpGetACL, Path: "/a"},
		{Op: OpAddWatch, Path: "/a", WatchKind: AddRecursive},
		{Op: OpSetWatches, Watches: &watches},
		{Op: OpSetWatches2, Watches: &watches2},
		{Op: OpMulti},
		{Op: OpMulti, Parts: []Request{create, {Op: OpCheck, Path: "/a", Version: 3}}},
		{Op: OpMultiRead, Parts: []Request{getData, {Op: OpGetChildren, Path: "/a"}}},
		{Op: OpAuth, Path: "digest", Data: data},
		{Op: OpSASL, Data: data},
		{Op: OpPing},
		{Op: OpMulti, Parts: []Request{
			{Op: OpCheckNotExists, Path: "/a", Version: 3},
			{Op: OpCreateIfNotExists, Path: "/a", Data: data, ACL: list, Mode: Ephemeral},
			{Op: OpRemoveRecursive, Path: "/a", Limit: NoLimit},
			{Op: OpCheckStat, Path: "/a", Version: 3, Stat: &Stat{Czxid: 1, Pzxid: -1}},
			{Op: OpTryRemove, Path: "/a", Version: 3},
		}},
		{Op: OpMultiRead, Parts: []Request{
			{Op: OpExists, Path: "/a", Watch: true},
			{Op: OpFilteredList, Path: "/a", Watch: true, Details: Details{Filter: EphemeralChildren}},
			{Op: OpDetailedList, Path: "/a", Details: Details{PersistentChildren, true, true}},
			{Op: OpListRecursive, Path: "/a", Limit: 7},
		}},
		{Op: OpListPage, Path: "/a", Details: Details{WithStat: true}, Data: data, Limit: 7},
	}
}

func payloadOf(t *testing.T, frame []byte) []byte {
	t.Helper()
	r := jute.NewReader(frame)
	payload := r.Buffer()
	if r.Err() != nil || len(r.Rest()) > 0 {
		t.Fatalf("frame %x has the wrong length", frame)
	}
	return payload
}

func TestRequestsRoundTripAndKeepNothingOfTheFrame(t *testing.T) {
	var got Request
	for _, want := range sampleRequests() {
		want.Xid = 7
		payload := append(payloadOf(t, want.AppendFrame(nil)), "surplus"...)
		err := got.Decode(payload)
		clear(payload)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("op %d: %v\n%s", want.Op, err, diff)
		}
	}
}

func TestACutRequestIsMalformedButKeepsItsHeader(t *testing.T) {
	for _, req := range sampleRequests() {
		req.Xid = 7
		payload := payloadOf(t, req.AppendFrame(nil))
		for n := RequestHeaderSize; n < len(payload); n++ {
			var got Request
			if err := got.Decode(payload[:n]); !errors.Is(err, jute.ErrMalformed) || got.Xid != 7 || got.Op != req.Op {
				t.Errorf("op %d cut to %d bytes: %+v, %v", req.Op, n, got, err)
			}
		}
	}
}

func TestOpcodesOutOfPlaceAreRefused(t *testing.T) {
	for _, test := range []struct {
		req  Request
		want error
	}{
		{Request{Op: 999}, ErrUnknownOp},
		{Request{Op: OpCheck}, ErrUnknownOp},
		{Request{Op: OpCreateSession}, ErrUnknownOp},
		{Request{Op: OpMulti, Parts: []Request{{Op: OpMulti}}}, jute.ErrMalformed},
		{Request{Op: OpMulti, Parts: []Request{{Op: OpGetData}}}, jute.ErrMalformed},
		{Request{Op: OpMulti, Parts: []Request{{Op: OpSetACL}}}, jute.ErrMalformed},
		{Request{Op: OpMultiRead, Parts: []Request{{Op: OpDelete}}}, jute.ErrMalformed},
		{Request{Op: OpMultiRead, Parts: []Request{{Op: OpTryRemove}}}, jute.ErrMalformed},
		{Request{Op: OpMultiRead, Parts: []Request{{Op: OpListPage}}}, jute.ErrMalformed},
		{Request{Op: OpMulti, Parts: []Request{{Op: OpFilteredList}}}, jute.ErrMalformed},
		{Request{Op: OpFilteredList, Details: Details{Filter: 3}}, jute.ErrMalformed},
	} {
		if err := new(Request).Decode(payloadOf(t, test.req.AppendFrame(nil))); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v, want %v", test.req, err, test.want)
		}
	}
}

func TestHandshakesRoundTripWithAndWithoutTheReadOnlyFlag(t *testing.T) {
	for _, flag := range []bool{false, true} {
		hello := ConnectRequest{Framing{}, 1, 2, 3, []byte("password"), flag, flag}
		if got, err := DecodeConnectRequest(payloadOf(t, hello.AppendFrame(nil))); err != nil || !cmp.Equal(got, hello) {
			t.Errorf("got %+v, %v, want %+v", got, err, hello)
		}
		welcome := ConnectResponse{10, 1, 2, [PasswordSize]byte{3, 15: 4}, flag, flag}
		if got, err := DecodeConnectResponse(payloadOf(t, welcome.AppendFrame(nil))); err != nil || got != welcome {
			t.Errorf("got %+v, %v, want %+v", got, err, welcome)
		}
	}
	if _, err := DecodeConnectRequest(make([]byte, 27)); err == nil {
		t.Error("a cut hello is accepted")
	}
}

func TestRepliesHaveApachesLayout(t *testing.T) {
	header, stat := ReplyHeader{1, 2, NoNode}, Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	for want, got := range map[string][]byte{
		"00000015 00000001 0000000000000002 ffffff9b": header.AppendFrame(nil, 5),
		"00000002 00000003 00000002 2f61":             AppendEvent(nil, NodeDeleted, "/a"),
		"ffffffff 00 ffffff9b ffffff9b":               AppendMultiError(nil, NoNode),
		"ffffffff 01 ffffffff":                        MultiEnd.Append(nil),
		"0000000000000001 0000000000000002 0000000000000003 0000000000000004 00000005 00000006 00000007 " +
			"0000000000000008 00000009 0000000a 000000000000000b": stat.Append(nil),
	} {
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("got %x, want %s", got, want)
		}
	}
	r := jute.NewReader(payloadOf(t, stat.Append(header.AppendFrame(nil, StatSize))))
	if gotHeader, gotStat := ReadReplyHeader(r), ReadStat(r); gotHeader != header || gotStat != stat {
		t.Errorf("read back %+v, %+v", gotHeader, gotStat)
	}
}

func TestDataSharesOnlyAnAdoptedPayloadThatItNearlyFills(t *testing.T) {
	const size = 100_000
	for name, c := range map[string]struct {
		decode   func(*Request, []byte) error
		surplus  int
		isShared bool
	}{"decoded": {(*Request).Decode, 0, false}, "adopted": {(*Request).Adopt, 0, true}, "padded": {(*Request).Adopt, size / 8, false}} {
		payload := slices.Concat((&Request{Op: OpSetData, Path: "/a", Data: make([]byte, size)}).AppendFrame(nil)[4:], make([]byte, c.surplus))
		var req Request
		err := c.decode(&req, payload)
		if payload[100] = 1; err != nil || slices.Contains(req.Data, 1) != c.isShared {
			t.Errorf("%s: shared is not %t: %v", name, c.isShared, err)
		}
	}
}

func TestSmallPartsBeforeALargeOneGetLittleRoom(t *testing.T) {
	parts := append(slices.Repeat([]Request{{Op: OpCheck, Path: "/a"}}, 8), Request{Op: OpSetData, Path: "/a", Data: make([]byte, 1_000_000)})
	var got Request
	if err := got.Decode((&Request{Op: OpMulti, Parts: parts}).AppendFrame(nil)[4:]); err != nil || cap(got.Parts) > 100 {
		t.Errorf("%d parts have room for %d: %v", len(got.Parts), cap(got.Parts), err)
	}
}
