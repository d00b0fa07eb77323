package shell

import (
	"cmp"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var superDigest = "super:" + base64.StdEncoding.EncodeToString(new(sha1.Sum([]byte("super:boss")))[:])

// importZnodes imports a file of the current version that lists znodes.
func (r *rig) importZnodes(args, znodes string, status int, text string) {
	r.t.Helper()
	r.In = strings.NewReader(`{"format":"paddock-subtree","version":2,"root":"/q","znodes":[` + znodes + `]}`)
	r.expect("import "+args, status, text)
}

func TestVersion1StillImports(t *testing.T) {
	r := newRig(t)
	r.expect("import testdata/subtree-v1.json", 0, "imported: 5")
	r.expect("get -n /app/binary", 0, "\xff\x00\x1b[2J")
	r.expect("getAcl /app/config", 0, "'world,'anyone\n: r\n")
	r.expect("tree /app", 0, "/app\n├── binary\n├── config\n│   └── empty\n└── config-old\n")
}

func TestImportRepeatsNoSequentialName(t *testing.T) {
	for name, c := range map[string]struct {
		znodes string
		next   int
	}{
		"no child is left":         {`{"path":"/","sequence":220}`, 220},
		"some children are left":   {`{"path":"/","sequence":9},{"path":"/n-0000000003"},{"path":"/plain"}`, 9},
		"more steps than a multi":  {`{"path":"/","sequence":9000}`, 9000},
		"the file has no counters": {`{"path":"/"},{"path":"/n-0000000041"},{"path":"/at-1700000000"}`, 42},
		"data that fills a create": {`{"path":"/","sequence":5,"text":"` + strings.Repeat("x", 0xfffff-len("/q")-47) + `"}`, 5},
	} {
		for _, user := range []string{"ann:secret", "super:boss"} {
			t.Run(name+"/"+user, func(t *testing.T) {
				r := newRig(t)
				r.expect("addauth digest "+user, 0, "")
				r.importZnodes("-", c.znodes, 0, "imported")
				r.expect("create -s /q/n-", 0, fmt.Sprintf("/q/n-%010d", c.next))
				r.importZnodes("--overwrite -", c.znodes, 0, "imported")
				r.expect("create -s /q/n-", 0, fmt.Sprintf("/q/n-%010d", c.next+1))
			})
		}
	}
}

func TestImportRaisesCountersThatExist(t *testing.T) {
	r := newRig(t)
	r.expect("create /q", 0, "")
	r.importZnodes("- /q/n-0000000007", `{"path":"/"}`, 0, "imported: 1")
	r.expect("create -s /q/n-", 0, "/q/n-0000000008")
	r.importZnodes("--overwrite -", `{"path":"/","sequence":30}`, 0, "imported: 1")
	r.expect("create -s /q/n-", 0, "/q/n-0000000030")
}

func TestImportRefusesACounterThatItCannotReach(t *testing.T) {
	const znodes = `{"path":"/"},{"path":"/far","sequence":2000000000}`
	r := newRig(t)
	r.importZnodes("-", znodes, 1, "/q/far must rise from 0 to 2000000000")
	r.expect("ls /", 0, "[zookeeper]")
	r.importZnodes("--no-counters - /fresh", znodes, 0, "imported: 2")
	r.expect("create -s /fresh/far/", 0, "/fresh/far/0000000000")

	r.expect("addauth digest super:boss", 0, "")
	r.importZnodes("-", znodes, 0, "imported: 2")
	r.expect("export /q", 0, `"sequence": 2000000000`)
	r.expect("create -s /q/far/", 0, "/q/far/2000000000")
}

func TestImportLoosensNoACLForACounterThatGaveNoName(t *testing.T) {
	r := newRig(t)
	r.importZnodes("-", `{"path":"/","sequence":1,"acl":["world:anyone:cr"]},{"path":"/plain"}`, 0, "imported: 2")
	r.expect("stat /q", 0, "aclVersion = 0")
}

func TestImportWithALoginGivesNobodyElseMoreThanTheFileDoes(t *testing.T) {
	r := newRig(t)
	r.expect("addauth digest ann:secret", 0, "")
	for root, entry := range map[string]acl.Entry{"/public": acl.Anyone(acl.Read), "/dropbox": acl.Anyone(acl.Create)} {
		r.expect("create "+root, 0, "")
		spelt := `"sequence":5,"acl":["world:anyone:` + acl.FormatPerms(entry.Perms) + `"]}`
		r.In = strings.NewReader(`{"format":"paddock-subtree","version":2,"znodes":[{"path":"/",` + spelt + `,{"path":"/new",` + spelt + `]}`)
		var file importFile
		var plan importPlan
		if err := cmp.Or(r.readImport(t.Context(), &file, []string{"-", root}, true), r.planImport(t.Context(), &file, &plan, importOptions{overwrite: true})); err != nil {
			t.Fatal(err)
		}
		for _, step := range plan.steps() {
			err := step.writes.each(func(write proto.Request, _ int32) error {
				for _, req := range append(write.Parts, write) {
					isWider := func(e acl.Entry) bool { return e != entry && e.Scheme != "auth" }
					if !strings.Contains(req.Path, "paddock-counter") && slices.ContainsFunc(req.ACL, isWider) {
						return fmt.Errorf("%s gets the ACL %v on the way to %v", req.Path, req.ACL, entry)
					}
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		}
		if err := r.applyImport(t.Context(), &plan); err != nil {
			t.Errorf("with %v: %v", entry, err)
		}
	}
}
