package shell

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// padding makes a few hundred names fill a page.
var padding = strings.Repeat("x", 4000)

// createWide gives dir children that fill five pages, and returns their names in order.
func (r *rig) createWide(dir string) (names []string) {
	paths := []string{dir}
	for i := range 1200 {
		names = append(names, fmt.Sprintf("%04d%s", 2*i, padding))
		paths = append(paths, dir+"/"+names[i])
	}
	r.createAll(paths, nil)
	return names
}

// outcome is all that a command shows.
func (r *rig) outcome(words ...string) string {
	err := r.Run(r.t.Context(), words)
	f, _ := errors.AsType[failure](err)
	return fmt.Sprintf("%s\n%d %v", r.out.take(), f.status, err)
}

// createOddTree has names that sort and print oddly, ephemerals, directories of several pages, and unreadable znodes.
func (r *rig) createOddTree(random *rand.Rand, root string, hidden int) (dirs []string) {
	starts := []string{"", " ", "!", "-", ".x", "0", "A", "a", "a, b", "]", "\"", "\\", "~", "\u00a0", "é", "\u202e", "\ud7ff", "\uf900", "\uffef"}
	dirs = []string{root}
	reqs := []proto.Request{{Op: proto.OpCreate, Path: root, ACL: openACL}}
	var hide []proto.Request
	for i := range 1500 {
		among := [][]string{dirs, dirs[:1], dirs[:min(2, len(dirs))]}[random.IntN(3)]
		req := proto.Request{Op: proto.OpCreate, ACL: openACL, Data: make([]byte, random.IntN(3))}
		req.Path = fmt.Sprint(among[random.IntN(len(among))], "/", starts[random.IntN(len(starts))], i)
		switch random.IntN(8) {
		case 0:
			dirs = append(dirs, req.Path)
		case 1, 2:
			req.Mode = proto.Ephemeral
			fallthrough
		default:
			req.Path += padding
		}
		if reqs = append(reqs, req); random.IntN(1500) < hidden {
			closed := []acl.Entry{{Perms: acl.All &^ acl.Read, Scheme: "world", ID: "anyone"}}
			hide = append(hide, proto.Request{Op: proto.OpSetACL, Path: req.Path, ACL: closed, Version: proto.AnyVersion})
		}
	}
	if err := r.apply(r.t.Context(), append(reqs, hide...)); err != nil {
		r.t.Fatal(err)
	}
	return dirs
}

func TestPagesShowWhatPlainCallsDo(t *testing.T) {
	paged := newRig(t)
	plain, owner := paged.other(), paged.other()
	pagedMeter, plainMeter := paged.meter(current), plain.meter(withoutPages)
	for seed, hidden := range []int{0, 3, 100} {
		random, root := rand.New(rand.NewPCG(uint64(seed), 1)), fmt.Sprint("/t", seed)
		dirs := owner.createOddTree(random, root, hidden)
		commands := [][]string{
			{"ls", "-R", root}, {"ls", "-R", "-e", root}, {"ls", "-R", "-p", root}, {"tree", root}, {"tree", "-d", "1", root},
			{"du", "-d", "2", root}, {"ls", "-R", root + "/absent"}, {"ls", root + "/absent"},
		}
		if hidden == 0 {
			commands = append(commands, []string{"export", root})
		}
		for _, dir := range dirs[:4] {
			for _, filter := range []string{"-s", "-e", "-p"} {
				after, limit := string(rune(' '+random.IntN(15))), fmt.Sprint(1+random.IntN(500))
				commands = append(commands, []string{"ls", filter, dir}, []string{"ls", filter, "-n", limit, "--after", after, dir})
			}
		}
		for _, words := range commands {
			if got, want := paged.outcome(words...), plain.outcome(words...); got != want {
				t.Errorf("seed %d, %q: %d bytes that end %q, want %d that end %q", seed, words, len(got), got[max(0, len(got)-90):], len(want), want[max(0, len(want)-90):])
			}
		}
	}
	if with, without := pagedMeter.take(), plainMeter.take(); with[proto.OpGetChildren2] > 0 || without[proto.OpListPage] > 0 {
		t.Errorf("they sent %v and %v", with, without)
	}
	if with, without := pagedMeter.largestReply.Load(), plainMeter.largestReply.Load(); with > 1100<<10 || without < 2<<20 {
		t.Errorf("the largest replies had %d and %d bytes", with, without)
	}
}

func TestListFiltersAndPagesByHand(t *testing.T) {
	onEachServer(t, func(_ *testing.T, r *rig, _ *meter) {
		for _, args := range []string{"/d", "/d/a", "-e /d/b", "-c /d/c", "-e /d/d", "-t 600000 /d/e", "-e /d/a/f"} {
			r.output("create " + args)
		}
		for args, want := range map[string]string{
			"-e": "[b, d]", "-p": "[a, c, e]", "-n 2": "[a, b]", "-n 2 --after b": "[c, d]", "-n 9 --after bb": "[c, d, e]",
			"--after e": "[]", "-e -n 1 --after b": "[d]", "-p -n 2": "[a, c]", "-n 4294967295": "[a, b, c, d, e]",
			"-R -e": "/d/a/f\n/d/b\n/d/d", "-R -p": "/d\n/d/a\n/d/c\n/d/e",
		} {
			if got := r.output("ls /d " + args); got != want+"\n" {
				r.t.Errorf("ls %s printed %q, want %q", args, got, want)
			}
		}
		for args, why := range map[string]string{"-e -p": "exclude", "-R -n 1": "exclude", "-n 0": "at least 1", "-n -1": "usage", "--after /d/a": "no slash"} {
			r.expect("ls /d "+args, statusUsage, why)
		}
		r.output("create -e /d/closed x world:anyone:a")
		r.expect("ls /d", 0, "[a, b, c, closed, d, e]\n")
		r.expect("ls -e /d", statusDenied, "[b, d]\n/d/closed: permission denied")
		r.expect("ls -e -n 1 /d", 0, "[b]\n")
		r.expect("ls -e /d/closed", statusDenied, "/d/closed: permission denied")
		r.output("ls -R -w /d/a")
		r.expect("delete /d/a/f", 0, "NodeDeleted /d/a/f\nNodeChildrenChanged /d/a\n")
	})
}

func TestASmallListingTakesNoRoundTripToLearnOfPages(t *testing.T) {
	onEachServer(t, func(t *testing.T, r *rig, m *meter) {
		writes := func(line string) int64 {
			r.Close()
			before := m.writes.Load()
			r.output(line)
			return m.writes.Load() - before
		}
		for range 2 {
			if list, get := writes("ls /"), writes("get /"); list != get {
				t.Errorf("with %d logins, ls took %d writes and get %d", len(r.Credentials), list, get)
			}
			r.output("addauth digest ann:secret")
		}
	})
}

func TestListingSaysThatALoginIsRequired(t *testing.T) {
	r := newRigWith(t, map[string]string{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"})
	for _, line := range []string{"ls /", "ls -R /", "deleteall /a"} {
		r.expect(line, statusDenied, "requires a login")
		r.Close()
	}
	r.output("addauth digest ann:secret")
	for range 2 {
		r.expect("ls /", 0, "[zookeeper]")
		r.Close()
	}
}

func TestPagesBringTheStatsOfLeaves(t *testing.T) {
	r := newRig(t)
	names := r.createWide("/d")
	m := r.meter(current)
	r.output("du /d")
	if sent := m.take(); !maps.Equal(sent, map[proto.Op]int{proto.OpGetData: 1, proto.OpListPage: 5}) {
		t.Errorf("it sent %v", sent)
	}
	r.output("setAcl /d/" + names[600] + " world:anyone:a")
	r.expect("du /d", statusDenied, " 1201 ")
	if asked := m.take()[proto.OpExists]; asked == 0 || asked > len(names)/4 {
		t.Errorf("one unreadable child made it ask for %d Stats", asked)
	}
}

func TestDirectoryThatChangesBetweenPages(t *testing.T) {
	r := newRig(t)
	other := r.other()
	for i, command := range []string{"ls", "ls -p", "ls -R"} {
		dir := fmt.Sprint("/d", i)
		var names []string
		// It returns the names that were printed, and how the command ended.
		listAmid := func(changes ...string) ([]string, string) {
			other.expect("deleteall "+dir, map[bool]int{true: statusNoNode}[names == nil], "")
			names = other.createWide(dir)
			r.meter(current).before = func(req proto.Request, earlier int) {
				for i := 0; req.Op == proto.OpListPage && earlier == 2 && i < len(changes); i++ {
					other.output(changes[i])
				}
			}
			outcome := r.outcome(strings.Fields(command + " " + dir)...)
			end := strings.LastIndex(outcome, "\n")
			return strings.Fields(strings.NewReplacer(dir+"/", "", dir, "", "[", "", "]", "", ",", "").Replace(outcome[:end])), outcome[end-2:]
		}
		got, end := listAmid("create "+dir+"/0001", "create "+dir+"/2001", "delete "+dir+"/0000"+padding, "delete "+dir+"/2000"+padding)
		if want := slices.Replace(slices.Clone(names), 1000, 1001, "2001"); !slices.Equal(got, want) || !strings.HasSuffix(end, "0 <nil>") {
			t.Errorf("%s printed %d names, and ended %q", command, len(got), end)
		}
		got, end = listAmid("deleteall "+dir, "sync /")
		if len(got) < 500 || len(got) > 600 || !slices.Equal(got, names[:len(got)]) || !strings.HasSuffix(end, "0 <nil>") {
			t.Errorf("%s of a vanishing directory printed %d names, and ended %q", command, len(got), end)
		}
		other.output("create " + dir)
		if _, end = listAmid("setAcl " + dir + " world:anyone:a"); !strings.HasPrefix(end, "x\n\n6 "+dir+": permission denied") {
			t.Errorf("%s of a directory that was closed ended %q", command, end)
		}
	}
}

func TestAnEventWaitsForTheEndOfALongListing(t *testing.T) {
	r := newRig(t)
	other := r.other()
	names := other.createWide("/d")
	r.meter(current).before = func(req proto.Request, earlier int) {
		if req.Op == proto.OpListPage && earlier == 3 {
			other.output("create /d/0")
		}
	}
	if got := r.output("ls -w /d"); got != "["+strings.Join(names, ", ")+"]\nNodeChildrenChanged /d\n" {
		t.Errorf("the event is at byte %d of %d", strings.Index(got, "Node"), len(got))
	}
}

func TestCompletionInALargeDirectory(t *testing.T) {
	onEachServer(t, func(t *testing.T, r *rig, m *meter) {
		paths := []string{"/d", "/d/job", "/d/joa\uffef", "/d/task-b"}
		for i := range 400 {
			paths = append(paths, fmt.Sprintf("/d/task-a%s%03d", padding, i))
		}
		r.createAll(paths, nil)
		for typed, want := range map[string]string{"job": "job", "t": "task-", "task-a": "task-a" + padding, "task-b": "task-b", "u": "u"} {
			if got, choices := r.complete(t.Context(), "ls /d/"+typed); got != "ls /d/"+want || choices != nil {
				t.Errorf("%s gives %.30q and %d choices", typed, got, len(choices))
			}
		}
		m.take()
		if _, choices := r.complete(t.Context(), "ls /d/"); len(choices) != maxChoices+1 || m.take()[proto.OpListPage] > 2 {
			t.Errorf("it has %d choices", len(choices))
		}
	})
}

func TestListStopsAtAVisitorsError(t *testing.T) {
	r := newRig(t)
	names, errFull := r.createWide("/d"), errors.New("full")
	if _, err := r.list(t.Context(), client.Listing{Path: "/d"}, func([]byte) error { return errFull }); !errors.Is(err, errFull) {
		t.Errorf("got %v", err)
	}
	r.expect("ls -n 1 /d", 0, "["+names[0]+"]")
}
