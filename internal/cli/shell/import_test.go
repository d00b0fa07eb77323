package shell

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const exportStart = `{"format":"paddock-subtree","version":2,"root":"/q","znodes":[{"path":"/"}`

// It is not parallel, since it weighs the process's heap.
func TestImportHoldsLittleOfItsFile(t *testing.T) {
	for _, c := range []struct{ znodes, size int }{{150_000, 100}, {30, 900_000}} {
		text, feed := io.Pipe()
		before, held := testkit.LiveHeap(), 0
		go func() {
			defer feed.Close()
			fmt.Fprint(feed, exportStart)
			for first := 0; first < c.znodes; first += c.znodes / 10 {
				for i := range c.znodes / 10 {
					fmt.Fprintf(feed, `,{"path":"/znode-%06d","text":"%*d"}`, first+i, c.size, i)
				}
				held = max(held, testkit.LiveHeap()-before)
			}
			fmt.Fprint(feed, "]}")
		}()
		var file importFile
		err := file.read(t.Context(), text, true, new(Shell).beginStage("", 0))
		if err != nil || file.creates.count != c.znodes+1 {
			t.Fatalf("it read %d znodes (%v)", file.creates.count, err)
		}
		if held = max(held, testkit.LiveHeap()-before); held > 16<<20 || int64(held) > file.creates.size()/2 {
			t.Errorf("%d znodes of %d bytes held %d", c.znodes, c.size, held)
		}
		file.creates.close()
	}
}

// manyZnodes is more than a spool keeps in memory, with a line for each.
func manyZnodes(name func(i int) string) string {
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, ",\n"+`{"path":"%s","text":"%1000d"}`, name(i), i)
	}
	return text.String()
}

func TestMistakeAtTheEndOfALongPipeChangesNothing(t *testing.T) {
	r := newRig(t)
	start := exportStart + manyZnodes(func(i int) string { return fmt.Sprintf("/%04d", i) })
	for end, why := range map[string]string{
		"":                                      "line 3001: unexpected end",
		"]":                                     "line 3001: unexpected end",
		",\n{\"path\":\"/z\",\n\"text\":7\n}]}": "line 3003: znodes.text cannot be this number",
		",\n{\"path\":\"/z\"\n\"text\":\"\"}]}": "line 3003: invalid character",
		"\n{\"path\":\"/z\"}]}":                 "line 3002: expected comma",
		",\n{\"path\":\"/\xff\"}]}":             "line 3002 is not UTF-8",
		`,{"path":"/0007"}]}`:                   `"/0007" comes twice`,
		`,{"path":"/y/z"},{"path":"/y"}]}`:      `"/y/z" comes before its parent`,
		`,{"path":"/29/z"}]}`:                   `"/29/z" comes before its parent`,
		`,{"path":"/3000/z"}]}`:                 `"/3000/z" comes before its parent`,
		`],"znodes":[]}`:                        "znodes comes twice",
		`],"zndoes":[]}`:                        `unknown field "zndoes"`,
		"]}\n{}":                                "line 3002: there is more after its end",
	} {
		r.In = strings.NewReader(start + end)
		r.expect("import -", statusUsage, why)
	}
	r.expect("create /q", 0, "")
	r.expect("create /q/2999", 0, "")
	r.expect("connect "+r.Addrs[0]+"/q", 0, "")
	r.In = strings.NewReader(start + "]}")
	r.expect("import - /", statusConflict, "/q/2999 exists")
	r.expect("ls /", 0, "[2999]")
}

func TestEditedFileMayHaveAnyOrderWithParentsFirst(t *testing.T) {
	r := newRig(t)
	znodes := manyZnodes(func(i int) string {
		if i < 30 {
			return fmt.Sprint("/", 29-i)
		}
		return fmt.Sprintf("/%d/n-%010d", i%30, i)
	})
	r.In = strings.NewReader(`{"znodes":[{"path":"/"}` + znodes + `],"Version":1,"root":"/q","format":"paddock-subtree"}`)
	r.expect("import -", 0, "imported: 3001")
	r.expect("get /q/7/n-0000002977", 0, " 2977\n")
	r.expect("getAllChildrenNumber /q/7", 0, "99\n")
	if reply, err := r.do(t.Context(), proto.Request{Op: proto.OpExists, Path: "/q/7"}); reply.Stat.SequenceCounter() <= 2977 {
		t.Errorf("the counter is %d (%v)", reply.Stat.SequenceCounter(), err)
	}
}

func TestExportOfNothingImports(t *testing.T) {
	r := newRig(t)
	file := filepath.Join(t.TempDir(), "none.json")
	r.expect("create -e /lock", 0, "")
	r.expect("export /lock "+file, 0, "exported: 0")
	r.expect("import "+file, 0, "imported: 0")
}

func TestSpoolNeedsAFileOnlyWhenLargeAndLeavesNone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", dir)
	var s spool
	defer s.close()
	if _, err := s.Write(make([]byte, spoolMemory)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Write([]byte("more")); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Write([]byte("more")); err != nil {
		t.Fatal(err)
	}
	end, _ := io.ReadAll(s.from(spoolMemory - 1))
	if left, err := os.ReadDir(dir); string(end) != "\x00more" || len(left) > 0 || err != nil {
		t.Errorf("it ends in %q, and left %v (%v)", end, left, err)
	}
}

func TestDataIsNotSentOnceItsACLWasRefused(t *testing.T) {
	r := newRig(t)
	r.expect("create /q public world:anyone:rw", 0, "")
	r.importZnodes("--overwrite -", `{"path":"/","text":"secret","acl":["digest:`+superDigest+`:cdrwa"]}`, statusDenied, "NoAuth")
	r.expect("get /q", 0, "public")
}

func TestReaderTakesOnlyJSONWhereverAFileIsDamaged(t *testing.T) {
	whole, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	explained := regexp.MustCompile(`line \d+|needs a later Paddock`) // A digit can change the version.
	for at := range whole {
		before, after := string(whole[:at]), string(whole[at+1:])
		checkDocument(t, before)
		for _, typed := range []string{"", ",", ":", "{", "}", "[", "]", `"`, "7", "\n"} {
			text := before + typed + after
			checkDocument(t, text)
			_, err := readExport(strings.NewReader(text), func(*exported) error { return nil })
			if !json.Valid([]byte(text)) && !explained.MatchString(fmt.Sprint(err)) {
				t.Errorf("with %q at byte %d, the error names no line: %v", typed, at, err)
			}
		}
	}
}

func TestImportKeepsLargeValuesApart(t *testing.T) {
	r := newRig(t)
	r.expect("create /q", 0, "")
	for i, size := range []int{300_000, 300_000, 10, 66_000, 65_000, 100_000, 10} {
		r.createAll([]string{fmt.Sprint("/q/", i)}, []byte(strings.Repeat(fmt.Sprint(i), size)))
	}
	exported := r.output("export /q")
	r.output("deleteall /q")
	for _, line := range []string{"import -", "import --overwrite -"} {
		r.In = strings.NewReader(exported)
		if r.output(line); r.output("export /q") != exported {
			t.Errorf("%s wrote other data", line)
		}
	}
}
