package client

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// FuzzCredentialsFile checks that what is accepted reads the same once it is saved cleanly.
func FuzzCredentialsFile(f *testing.F) {
	f.Add("\ufeff# ours\r\ndigest:user:pass:word \r\n\r\nx509:a")
	f.Add("\xff\xfea\x00:\x00b\x00\n\x00")
	file := filepath.Join(f.TempDir(), "credentials")
	f.Fuzz(func(t *testing.T, text string) {
		testkit.CheckAllocations(t, len(text))
		read := func(text string) ([]Credential, error) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return ReadCredentials(nil, file)
		}
		first, err := read(text)
		if err != nil {
			return
		}
		lines := []string{"# clean"}
		for _, c := range first {
			lines = append(lines, c.Scheme+":"+c.Secret)
		}
		if again, err := read(strings.Join(lines, "\n")); err != nil || !slices.Equal(first, again) {
			t.Fatalf("%q came back as %q (%v)", first, again, err)
		}
	})
}

// FuzzPage checks that a page which is read in place holds what a [Reply] does.
func FuzzPage(f *testing.F) {
	names := proto.Stat{NumChildren: 2}.Append(jute.AppendTexts(nil, []string{"a", "b"}))
	stats := proto.Stat{Czxid: 2}.Append(proto.Stat{Czxid: 1}.Append(jute.AppendInt32(slices.Clone(names), 2)))
	f.Add(false, names)
	f.Add(true, jute.AppendText(jute.AppendInt32(stats, 0), "b"))
	f.Fuzz(func(t *testing.T, isPage bool, body []byte) {
		testkit.CheckAllocations(t, len(body))
		raw := rawReply{op: proto.OpGetChildren2, body: body}
		if isPage {
			raw.op = proto.OpListPage
		}
		p, stat, err := decodePage(raw)
		if err != nil {
			return
		}
		got := Reply{Stat: stat, Next: p.next}
		for hasStats := p.hasStats(); !p.isEmpty(); {
			name, stat := p.take()
			if got.Children = append(got.Children, string(name)); hasStats {
				got.Stats = append(got.Stats, stat)
			}
		}
		want, err := raw.decode()
		if !isPage {
			slices.Sort(want.Children)
		}
		if err != nil || got.Stat != want.Stat || !slices.Equal(got.Children, want.Children) || !slices.Equal(got.Stats, want.Stats) || !bytes.Equal(got.Next, want.Next) {
			t.Fatalf("got %+v, want %+v (%v)", got, want, err)
		}
	})
}
