package status

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"runtime/debug"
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
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	text("os.memory.free", fmt.Sprint(memory.HeapIdle>>20, "MB"))
	text("os.memory.max", fmt.Sprint(debug.SetMemoryLimit(-1)>>20, "MB"))
	text("os.memory.total", fmt.Sprint(memory.HeapSys>>20, "MB"))
	text("go.version", runtime.Version())
}

func envi() string {
	var b strings.Builder
	b.WriteString("Environment:\n")
	Environment(func(key string, value any) { fmt.Fprintf(&b, "%s=%v\n", key, value) })
	return b.String()
}

func version() string { return base.Version + ", built on " + base.BuildTime() }

func descriptors() (open int, limit uint64, err error) {
	var files syscall.Rlimit
	entries, err := os.ReadDir("/dev/fd") //nolint:forbidigo // It is on no disk.
	err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return len(entries), files.Cur, err
}
