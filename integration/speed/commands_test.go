//go:build interop

package speed

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file runs the commands that go through a whole subtree, as an operator does.

const (
	subtreeRoot = "/subtree"
	// shellMemoryCap is the most that a command of the shell is meant to take.
	shellMemoryCap = 100 << 20
)

// subtreeShape is a way to lay out a number of znodes below subtreeRoot.
type subtreeShape struct {
	row, what       string
	full, valueSize int
	path            func(i int) string // Parents come first.
}

var subtreeShapes = []subtreeShape{
	{"commands-forest", "znodes, 1,000 to a parent", 1_000_000, valueSize, func(i int) string {
		if i%1000 == 0 {
			return fmt.Sprint("/parent-", i/1000)
		}
		return fmt.Sprint("/parent-", i/1000, "/znode-", i)
	}},
	{"commands-wide", "children of one parent", 1_000_000, valueSize, func(i int) string { return fmt.Sprint("/znode-", i) }},
	{"commands-deep", "levels", 3000, valueSize, func(i int) string { return strings.Repeat("/level", i+1) }},
	{"commands-values", "values of 900 KB", 400, 900_000, func(i int) string { return fmt.Sprint("/value-", i) }},
}

func commandRows() (rows []paddockRow) {
	for _, shape := range subtreeShapes {
		rows = append(rows, paddockRow{shape.row, shape.measure})
	}
	return rows
}

// commandTrial is one shape at one size, on a server of its own.
type commandTrial struct {
	*cluster
	subtreeShape
	size int
	side side
}

func (s subtreeShape) measure(b *testing.B) {
	tenth := sized(s.full / 10)
	for which, size := range []int{tenth, 10 * tenth} {
		step(b, fmt.Sprint(size), func(b *testing.B) {
			t := &commandTrial{newCluster(b, rig.Paddock, 1).start(), s, size, side(which)}
			t.runCommands()
			t.importFromKeeper()
		})
	}
}

func (t *commandTrial) runCommands() {
	conn, open, values := t.first().Dial(), acl.Open.Entries(), bench.NewValues(t.valueSize)
	do(t.b, conn, proto.Request{Op: proto.OpCreate, Path: subtreeRoot, ACL: open})
	must(t.b, bench.Pipe(conn, t.size, min(atATime, 1+(4<<20)/t.valueSize), func(i int) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: subtreeRoot + t.path(i), Data: values.Next(), ACL: open}
	}))
	point := fmt.Sprintf("%#x", do(t.b, conn, proto.Request{Op: proto.OpExists, Path: subtreeRoot}).Zxid)
	t.awaitShipped()

	znodes, file := t.size+1, filepath.Join(t.b.TempDir(), "subtree.json")
	var listed lineCount
	if t.shell("ls -R", &listed, "ls", "-R", subtreeRoot); int(listed) != znodes {
		t.b.Fatalf("ls -R printed %d lines for %d znodes", listed, znodes)
	}
	var said strings.Builder
	wantSaid := func(text string) {
		if !strings.Contains(said.String(), text) {
			t.b.Fatalf("want %q in:\n%s", text, &said)
		}
		said.Reset()
	}
	t.shell("du", &said, "du", subtreeRoot)
	wantSaid(fmt.Sprintf(" %d ", znodes))
	t.shell("export", &said, "export", subtreeRoot, file)
	wantSaid(fmt.Sprintln("exported:", znodes))
	t.shell("deleteall", &said, "deleteall", subtreeRoot)
	t.awaitShipped()

	peak := t.run("restore --path", &said, "restore", "--config", t.first().ConfigFile, "--yes", "--path", subtreeRoot, "--to-zxid", point)
	t.line(againstATenth, "restore --path, resident memory", memory).record(t.side, peak)
	wantSaid("Created " + humanize.Comma(int64(znodes)) + " znodes")
	t.wantWhole()

	must(t.b, exec.Command(rig.PaddockBinary(t.b), "shell", "--server", t.first().Addr, "deleteall", subtreeRoot).Run())
	t.awaitShipped()
	t.shell("import", &said, "import", file)
	t.wantWhole()
}

func (t *commandTrial) wantWhole() {
	conn := t.first().Dial()
	defer conn.Close()
	if found := do(t.b, conn, proto.Request{Op: proto.OpGetAllChildrenNumber, Path: subtreeRoot}).Count; int(found) != t.size {
		t.b.Fatalf("%d of %d znodes came back", found, t.size)
	}
}

func (t *commandTrial) line(in table, part string, u unit) line {
	return line{in, fmt.Sprintf("%s %s: %s", humanize.Comma(int64(10*sized(t.full/10))), t.what, part), u}
}

func (t *commandTrial) shell(name string, out io.Writer, args ...string) {
	peak := t.run(name, out, append([]string{"shell", "--server", t.first().Addr}, args...)...)
	if t.side == subject {
		resident := t.line(againstCap, name, memory)
		resident.record(baseline, shellMemoryCap)
		resident.record(subject, peak)
	}
}

// run records a command's time, and returns its peak resident memory.
func (t *commandTrial) run(name string, out io.Writer, args ...string) (peak float64) {
	cmd := exec.CommandContext(t.b.Context(), rig.PaddockBinary(t.b), args...)
	var complaints bytes.Buffer
	cmd.Stdout, cmd.Stderr = out, &complaints
	cmd.Env = append(os.Environ(), "TMPDIR="+t.b.TempDir())
	began := time.Now()
	must(t.b, cmd.Start())
	process, err := procfs.NewProc(cmd.Process.Pid)
	must(t.b, err)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	// The kernel's figure at the exit would include this process's peak, which a child inherits.
	for ticks := time.Tick(5 * time.Millisecond); ; {
		if status, err := process.NewStatus(); err == nil {
			peak = max(peak, float64(status.VmHWM))
		}
		select {
		case <-ticks:
		case err := <-ended:
			if err != nil {
				t.b.Fatalf("%s: %v\n%s", name, err, &complaints)
			}
			t.line(againstATenth, name, seconds).record(t.side, time.Since(began).Seconds())
			return peak
		}
	}
}

type lineCount int

func (c *lineCount) Write(p []byte) (int, error) {
	*c += lineCount(bytes.Count(p, []byte("\n")))
	return len(p), nil
}
