package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

func TestServesOnTheDefaultsWithNoFile(t *testing.T) {
	sh := newShell(t)
	server := sh.serve()
	wantText(t, server.addr(), "127.0.0.1:")
	wantText(t, server.stderr(),
		`msg="starting with no zoo.cfg, on the defaults" address=127.0.0.1:0 data=paddock-data bucket=file://`+sh.path("paddock-bucket"))
	wantText(t, server.word("conf"), "paddock-data/version-2\n", "\nbucket.url=file://"+sh.path("paddock-bucket")+"\n", "\nbucket.retain=7d\n")
	wantText(t, sh.succeeds("bucket", "status"), sh.path("paddock-bucket"))
}

func TestSignalDrainsTheShipperAndExitsZero(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			sh := newShell(t)
			server := sh.serve("-Dbucket.shipInterval=1h", "-Dbucket.heartbeat=1h") // So only the drain ships.
			last := server.create("/kept").Zxid
			server.stop(signal, 0)

			sh.remove("paddock-data")
			server = sh.serve()
			server.do(proto.Request{Op: proto.OpExists, Path: "/kept"})
			server.awaitLog(`msg="restored from the bucket" .* zxid=` + zxid.Hex(last) + ` time=\S+ .*sealed=true`)
		})
	}
}

func TestSignalDrainsTheShipperWhileNobodyReadsTheLog(t *testing.T) {
	t.Parallel()
	unread, full := fullPipe(t)
	stalled := newShell(t)
	sh := *stalled
	stalled.stderr = full
	port := testkit.ReservePort(t)
	server := stalled.serve(fmt.Sprint("-DclientPort=", port))
	sh.succeeds("health", "--wait", testkit.Patience.String(), hostPort("127.0.0.1", port))

	must(t, server.cmd.Process.Signal(syscall.SIGTERM))
	sh.awaitText("sealed by a clean stop", "bucket", "status")
	go io.Copy(io.Discard, unread) //nolint:errcheck // It ends when the pipe is closed.
	server.wantExit(0)
}

func TestStopThatCannotDrainExitsOne(t *testing.T) {
	sh := newShell(t)
	server := sh.serve("-Dbucket.shipInterval=1h", "-Dbucket.heartbeat=1h", "-Dbucket.drainTimeout=100ms")
	server.create("/kept")
	if err := os.Rename(sh.path("paddock-bucket"), sh.path("unmounted")); err != nil {
		t.Fatal(err)
	}
	server.stop(syscall.SIGTERM, 1)
	wantText(t, server.stderr(), "paddock: ", "paddock-bucket")
	sh.serve().do(proto.Request{Op: proto.OpExists, Path: "/kept"})
}

func TestSecondSignalCutsTheDrainShort(t *testing.T) {
	sh := newShell(t)
	server := sh.serve("-Dbucket.drainTimeout=1h")
	server.addr()
	if err := os.Rename(sh.path("paddock-bucket"), sh.path("unmounted")); err != nil {
		t.Fatal(err)
	}
	server.create("/unshipped")
	if err := server.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	server.awaitLog("msg=stopping")
	server.stop(syscall.SIGTERM, killedBySignal)
	wantText(t, server.cmd.ProcessState.String(), syscall.SIGTERM.String())
}

func TestSecondServerOnOneDirectoryIsRefused(t *testing.T) {
	sh := newShell(t)
	first := sh.serve()
	first.addr()
	wantText(t, sh.fails("serve", "-DclientPort=0"), "paddock-data", "another")
	first.create("/unharmed")
}

func TestMissingBucketDirectoryIsNotMade(t *testing.T) {
	sh := newShell(t)
	for _, command := range [][]string{{"serve"}, {"bucket", "init"}} {
		wantText(t, sh.fails(append(command, "-DclientPort=0", "-Dbucket.url=file://"+sh.path("volume"))...), sh.path("volume"))
		if _, err := os.Stat(sh.path("volume")); !os.IsNotExist(err) {
			t.Errorf("after %q: got %v, want no directory", command, err)
		}
	}
}

func TestGivenMemoryLimitOutranksTheContainers(t *testing.T) {
	s := newShell(t)
	s.env = []string{"GOMEMLIMIT=300MiB"}
	server := s.serve("-D4lw.commands.whitelist=envi")
	wantText(t, server.word("envi"), "os.memory.max=300MB")
	wantText(t, server.stderr(), `msg="keeping memory within a limit" limit="300 MiB"`)
}

// fullPipe returns a pipe whose next write waits for a read.
func fullPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { must(t, r.Close(), w.Close()) })
	fd := int(w.Fd())
	must(t, syscall.SetNonblock(fd, true))
	for err == nil {
		_, err = syscall.Write(fd, []byte{0})
	}
	if !errors.Is(err, syscall.EAGAIN) {
		t.Fatal(err)
	}
	must(t, syscall.SetNonblock(fd, false))
	return r, w
}
