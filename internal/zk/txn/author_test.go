package txn

import (
	"bytes"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var (
	alice     = Author{Address: netip.MustParseAddr("10.0.0.7"), Users: []string{"sasl:bob", "digest:alice", "x509:CN=carol,O=Example"}}
	addresses = cmpopts.EquateComparable(netip.Addr{})
)

func TestVersion1OfAnAuthorIsStillReadAndWritten(t *testing.T) {
	record, err := os.ReadFile("testdata/author-v1.txn")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&alice, AuthorOf(record), addresses); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if again := AppendAuthor(WithoutTrailer(record), alice); !bytes.Equal(again, record) {
		t.Errorf("\n got %x\nwant %x", again, record)
	}
	record[len(WithoutTrailer(record))]++
	if a := AuthorOf(record); a != nil || new(Txn).Decode(record) != nil {
		t.Errorf("a later version names %s, or spoils its transaction", a)
	}
}

func TestATrailerChangesNothingElseOfAnyType(t *testing.T) {
	for name, sample := range samples {
		for _, digest := range []string{"", digestHex} {
			plain := unhex(t, headerHex, sample.hex, digest)
			if allocs := testing.AllocsPerRun(1, func() { AuthorOf(plain) }); AuthorOf(plain) != nil || allocs > 0 {
				t.Errorf("%s: without a trailer, got %s in %v allocations", name, AuthorOf(plain), allocs)
			}
			if !sample.txn.CanCarryAuthor() {
				continue
			}
			var want, got Txn
			record := AppendAuthor(plain, alice)
			if want.Decode(plain) != nil || got.Decode(record) != nil || !bytes.Equal(WithoutTrailer(record), plain) {
				t.Errorf("%s: %x does not hold %x", name, record, plain)
			}
			want.Author = alice.Trailer()
			if diff := cmp.Diff(want, got, lists) + cmp.Diff(&alice, AuthorOf(record), addresses); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	}
}

func TestNeitherDataNorAVerifierPassesForAnAuthor(t *testing.T) {
	forged := string(unhex(t, digestHex)) + alice.Trailer()
	for _, x := range []Txn{
		{Change: Change{Type: proto.OpDelete, Path: "/" + forged}},
		{Change: Change{Type: proto.OpCreateSession}, Verifier: alice.Trailer()},
	} {
		x.Header = header
		if record := x.Append(nil); AuthorOf(record) != nil || new(Authors).Next(record) != nil {
			t.Errorf("%+v has an author", x)
		}
	}
}

func TestAUserThatDoesNotFitIsLeftOutWhole(t *testing.T) {
	long := Author{Role: Operator, Address: netip.IPv6Loopback(), Users: []string{"x509:" + strings.Repeat("x", MaxAuthorSize), "digest:\x1b[2J session=0x1\n"}}
	const want = `by=operator address=::1 user="digest:\x1b[2J session=0x1\n" user=...`
	if got := parseAuthor([]byte(long.Trailer())).String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnAuthorLastsOnlyForItsRun(t *testing.T) {
	first := Txn{Header: Header{Session: 1, Zxid: 5, TimeMs: 1000}, Change: Change{Type: proto.OpDelete, Path: "/a"}, HasDigest: true}
	for name, test := range map[string]struct {
		next      Header
		hasDigest bool
		want      *Author
	}{
		"the same second":  {Header{1, 0, 6, 1999}, true, &alice},
		"the next second":  {Header{1, 0, 6, 2000}, true, nil},
		"a clock set back": {Header{1, 0, 6, 999}, true, nil},
		"after a gap":      {Header{1, 0, 7, 1000}, true, nil},
		"a new epoch":      {Header{1, 0, 1<<32 + 1, 1000}, true, nil},
		"another session":  {Header{2, 0, 6, 1000}, true, nil},
		"no digest":        {Header{1, 0, 6, 1000}, false, nil},
		"no session":       {Header{0, 0, 6, 1000}, true, &Author{Role: Server}},
	} {
		var authors Authors
		authors.Next(AppendAuthor(first.Append(nil), alice))
		next := Txn{Header: test.next, Change: first.Change, HasDigest: test.hasDigest}
		if diff := cmp.Diff(test.want, authors.Next(next.Append(nil)), addresses); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// The quick look at a record must agree with its decoding.
func FuzzAuthor(f *testing.F) {
	for _, sample := range samples {
		if f.Add(sample.txn.Append(nil)); sample.txn.CanCarryAuthor() {
			f.Add(AppendAuthor(sample.txn.Append(nil), alice))
		}
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		var x Txn
		got := AuthorOf(record)
		if new(Authors).Next(record); x.Decode(record) != nil {
			return
		}
		if diff := cmp.Diff(parseAuthor([]byte(x.Author)), got, addresses); diff != "" {
			t.Fatalf("-decoded +split:\n%s", diff)
		}
		if got != nil && !cmp.Equal(parseAuthor([]byte(got.Trailer())), got, addresses) || strings.ContainsAny(got.String(), "\x1b\n") {
			t.Fatalf("%q is not written as it was read, or is not text", got)
		}
	})
}
