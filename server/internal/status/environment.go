package status

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/internal/base"
)

// unknown is what Apache prints for a property that is not set.
const unknown = "<NA>"

// Environment reports on the process, under Apache's keys. It shows no variable
// of the environment, as those hold credentials.
func Environment(line func(key string, value any)) {
	text := func(key, value string) { line(key, cmp.Or(value, unknown)) }
	// Each of these leaves its value empty if it fails.
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	var system unix.Utsname
	_ = unix.Uname(&system)
	account, _ := user.Current()
	account = cmp.Or(account, &user.User{})

	text("zookeeper.version", version())
	text("host.name", host)
	for key := range strings.FieldsSeq("version vendor home class.path library.path io.tmpdir compiler") {
		text("java."+key, "")
	}
	text("os.name", unix.ByteSliceToString(system.Sysname[:]))
	text("os.arch", runtime.GOARCH)
	text("os.version", unix.ByteSliceToString(system.Release[:]))
	text("user.name", account.Username)
	text("user.home", account.HomeDir)
	text("user.dir", dir)
	// runtime.ReadMemStats would stop the world.
	const class = "/memory/classes/heap/"
	heap := []metrics.Sample{{Name: class + "free:bytes"}, {Name: class + "released:bytes"}, {Name: class + "objects:bytes"}, {Name: class + "unused:bytes"}}
	metrics.Read(heap)
	idle, inUse := heap[0].Value.Uint64()+heap[1].Value.Uint64(), heap[2].Value.Uint64()+heap[3].Value.Uint64()
	text("os.memory.free", fmt.Sprint(idle>>20, "MB"))
	text("os.memory.max", fmt.Sprint(debug.SetMemoryLimit(-1)>>20, "MB"))
	text("os.memory.total", fmt.Sprint((idle+inUse)>>20, "MB"))
	text("go.version", runtime.Version())
}

func envi() string {
	var b strings.Builder
	b.WriteString("Environment:\n")
	Environment(func(key string, value any) { fmt.Fprintf(&b, "%s=%v\n", key, value) })
	return b.String()
}

func version() string { return base.Version + ", built on " + base.BuildTime() }

// descriptors holds few names at a time, as each connection has one.
func descriptors() (open int, limit uint64, err error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return 0, 0, err
	}
	dir, err := os.Open("/dev/fd") //nolint:forbidigo // It is on no disk.
	if err != nil {
		return 0, 0, err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(256)
		if open += len(names); errors.Is(err, io.EOF) {
			return open, files.Cur, nil
		} else if err != nil {
			return 0, 0, err
		}
	}
}
