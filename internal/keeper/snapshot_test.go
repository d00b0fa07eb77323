package keeper

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

var compressions = map[string]func([]byte) []byte{"zstd": keepertest.Zstd, "LZ4": keepertest.LZ4}

var annOnly = []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: "ann:hash"}, acl.Anyone(acl.Read)}

func sample(version byte) keepertest.Snapshot {
	return keepertest.Snapshot{Version: version, Index: 900, Zxid: 800, Sessions: 2, ACLs: [][]acl.Entry{annOnly}, Nodes: []keepertest.Node{
		{Path: "/a/b", Data: "\x00\xff", ACL: 1, Czxid: 1, Mzxid: 2, Pzxid: 3, Ctime: 4, Mtime: 5, Version: 6, CVersion: 7, AVersion: 8, Children: 9, Owner: 10},
		{Path: "/a", Sequence: 1<<32 + 11, TTLMs: 12},
		{Path: "/"},
	}}
}

func readAll(file []byte) (s *Snapshot, nodes []Node, err error) {
	if s, err = NewSnapshot(bytes.NewReader(file)); err != nil {
		return nil, nil, err
	}
	defer s.Close()
	err = s.Read(func(n *Node) error {
		nodes = append(nodes, *n)
		nodes[len(nodes)-1].Data = bytes.Clone(n.Data)
		return nil
	})
	return s, nodes, err
}

func wantNodes(t *testing.T, got, want []Node) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b acl.List) bool { return a == b })); diff != "" {
		t.Errorf("the nodes differ (-want +got):\n%.2000s", diff)
	}
}

func TestEveryVersionIsRead(t *testing.T) {
	for version := range byte(NewestVersion + 1) {
		want, wantZxid := []Node{
			{Path: "/a/b", Data: []byte{0, 0xff}, ACL: acl.New(annOnly...), Czxid: 1, Mzxid: 2, Pzxid: 3, Ctime: 4, Mtime: 5, Version: 6, AVersion: 8, Owner: 10},
			{Path: "/a", Data: []byte{}, ACL: acl.Open, Sequence: 11},
			{Path: "/", Data: []byte{}, ACL: acl.Open},
		}, int64(900)
		if version >= 5 {
			wantZxid = 800
		}
		if version >= 7 {
			want[1].Sequence += 1 << 32
		}
		if version >= 8 {
			want[1].TTLMs = 12
		}
		for name, compress := range compressions {
			for _, isBare := range []bool{false, true} {
				t.Run(fmt.Sprint(version, name, isBare), func(t *testing.T) {
					written := sample(version)
					written.IsBare = isBare
					s, got, err := readAll(compress(written.Plain()))
					if err != nil {
						t.Fatal(err)
					}
					if s.Version != int(version) || s.Index != 900 || s.Zxid != wantZxid || s.Nodes != 3 || s.Sessions != 2 {
						t.Errorf("version %d, index %d, zxid %d, %d nodes, %d sessions", s.Version, s.Index, s.Zxid, s.Nodes, s.Sessions)
					}
					wantNodes(t, got, want)
				})
			}
		}
	}
}

// These bytes are spelt out, so that the reader and the tests' writer cannot drift together.
func TestVersion6ByteByByte(t *testing.T) {
	plain, err := hex.DecodeString(strings.Join(strings.Fields(`
		06
		19 02 6400000000000000 0100000000000000 0000000000000000
		6300000000000000 04 1122334455667788
		0500000000000000
		0100000000000000 0100000000000000 0100000000000000 01000000 05776f726c64 06616e796f6e65
		0100000000000000
		012f 026869 0100000000000000
		0100000000000000 0200000000000000 0300000000000000 0400000000000000 05000000 06000000 07000000
		0000000000000000 08000000 0900000000000000 0a000000
		0000000000000000`), ""))
	if err != nil {
		t.Fatal(err)
	}
	s, got, err := readAll(keepertest.Zstd(plain))
	if err != nil || s.Index != 100 || s.Zxid != 99 {
		t.Fatalf("%+v, %v", s, err)
	}
	wantNodes(t, got, []Node{{
		Path: "/", Data: []byte("hi"), ACL: acl.New(acl.Anyone(acl.Read)),
		Czxid: 1, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, AVersion: 7, Pzxid: 9, Sequence: 10,
	}})
}

func TestValuesSpanBlocksAndTheConvertersACLIsOpen(t *testing.T) {
	large := strings.Repeat("0123456789", 300_000)
	written := keepertest.Snapshot{Version: 5, Nodes: []keepertest.Node{{Path: "/", Data: large, ACL: math.MaxUint64}}}
	for _, compress := range compressions {
		_, got, err := readAll(compress(written.Plain()))
		if err != nil || string(got[0].Data) != large || got[0].ACL != acl.Open {
			t.Error("the node differs: ", err)
		}
	}
}

func TestNoCutOrFlippedFileIsMisread(t *testing.T) {
	for name, compress := range compressions {
		file := compress(sample(NewestVersion).Plain())
		_, want, _ := readAll(file)
		for i := range file {
			if _, _, err := readAll(file[:i]); err == nil {
				t.Errorf("%s: the first %d of %d bytes pass", name, i, len(file))
			}
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << (i % 8)
			if _, got, err := readAll(flipped); err == nil { // A few bits of zstd's headers change nothing.
				wantNodes(t, got, want)
			}
		}
		if _, _, err := readAll(append(file, 0)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: with a byte added, got %v", name, err)
		}
	}
}

func TestWhatIsNoSnapshotIsRefusedByName(t *testing.T) {
	changed := func(change func(*keepertest.Snapshot)) []byte {
		s := sample(NewestVersion)
		change(&s)
		return keepertest.Zstd(s.Plain())
	}
	plain := sample(6).Plain()
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"its version is 10", changed(func(s *keepertest.Snapshot) { s.Version = 10 })},
		{`"/a" has the ACL 2`, changed(func(s *keepertest.Snapshot) { s.Nodes[1].ACL = 2 })},
		{"time to live of -1", changed(func(s *keepertest.Snapshot) { s.Nodes[1].TTLMs = -1 })},
		{"cut short", keepertest.LZ4(plain[:len(plain)/2])},
		{"more after its last part", keepertest.Zstd(append(plain, 0))},
		{"claims 4294967295 bytes", keepertest.Zstd([]byte("\x06\xff\xff\xff\xff\x0f"))},
		{"is empty", nil},
		{"is JSON", []byte("\xef\xbb\xbf\n{}")},
		{"is JSON", []byte("\xff\xfe{\x00}\x00")},
		{"file of ZooKeeper", []byte("ZKSN\x00\x00\x00\x02")},
		{"neither zstd nor", plain},
	} {
		if _, _, err := readAll(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
