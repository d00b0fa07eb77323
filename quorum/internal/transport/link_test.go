package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// run carries l over conn, and returns a wait for its end and for what it read.
func run(l *Link, conn net.Conn) (wait func() (string, error)) {
	var received bytes.Buffer
	ended := make(chan error, 1)
	go func() {
		ended <- l.Run(func(context.Context) (net.Conn, error) { return conn, nil }, func(r *bufio.Reader) error {
			if _, err := received.ReadFrom(r); err != nil {
				return err
			}
			return io.EOF
		})
	}()
	return func() (string, error) {
		err := <-ended
		return received.String(), err
	}
}

// overPipe runs a test on a fake clock, over a connection that buffers nothing.
func overPipe(t *testing.T, maxQueued int, test func(t *testing.T, l *Link, other net.Conn, wait func() (string, error))) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		l := NewLink(maxQueued)
		wait := run(l, ours)
		synctest.Wait()
		test(t, l, theirs, wait)
	})
}

func streamOf(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func expectRead(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want)+1)
	if n, err := conn.Read(got); err != nil || string(got[:n]) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func expectEnd(t *testing.T, wait func() (string, error), cause string) {
	t.Helper()
	if _, err := wait(); err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("the link ended with %v, want %q", err, cause)
	}
}

func TestWhatIsSentDuringAWriteLeavesInTheNextOneInOrder(t *testing.T) {
	overPipe(t, 100, func(t *testing.T, l *Link, other net.Conn, _ func() (string, error)) {
		for round := range 4 { // Each of the link's two buffers is used again.
			packet := fmt.Append(nil, "first ", round)
			l.Send(packet)
			clear(packet)
			synctest.Wait()
			l.Stream(streamOf("a"))
			l.Send([]byte("b"))
			l.Stream(streamOf("c"))
			l.Stream(streamOf("d"))
			l.Send([]byte("e"))
			expectRead(t, other, fmt.Sprint("first ", round))
			expectRead(t, other, "abcde")
		}
	})
}

func TestLinkIsCutOnceItsUnsentBytesPassTheBound(t *testing.T) {
	overPipe(t, 10, func(t *testing.T, l *Link, other net.Conn, wait func() (string, error)) {
		long := strings.Repeat("x", 50)
		l.Stream(streamOf(long)) // It is not held, and so does not count.
		expectRead(t, other, long)
		for range 3 {
			l.Send([]byte("0123456789"))
			expectRead(t, other, "0123456789")
			synctest.Wait()
		}
		l.Send([]byte("012345"))
		synctest.Wait()
		began := time.Now()
		l.Send([]byte("6789+"))
		expectEnd(t, wait, "more than 10 bytes")
		if took := time.Since(began); took != 0 {
			t.Errorf("the cut took %s", took)
		}
	})
}

func TestCloseDoesNotWaitLongForAStalledPeer(t *testing.T) {
	overPipe(t, 10, func(t *testing.T, l *Link, _ net.Conn, wait func() (string, error)) {
		l.Stream(streamOf(strings.Repeat("x", 1<<20)))
		began := time.Now()
		l.Close()
		if _, err := wait(); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > time.Second {
			t.Errorf("the link ended after %s with %v", time.Since(began), err)
		}
	})
}

func TestFailedStreamEndsTheLinkBeforeWhatFollowsIt(t *testing.T) {
	overPipe(t, 10, func(t *testing.T, l *Link, other net.Conn, wait func() (string, error)) {
		l.Stream(func(io.Writer) error { return errors.New("no snapshot") })
		l.Send([]byte("later"))
		if got, err := io.ReadAll(other); len(got) > 0 || err != nil {
			t.Errorf("read %q, %v", got, err)
		}
		expectEnd(t, wait, "no snapshot")
	})
}

func TestHangUpEndsALinkThatIsWriting(t *testing.T) {
	overPipe(t, 10, func(t *testing.T, l *Link, other net.Conn, wait func() (string, error)) {
		l.Send([]byte("unread"))
		synctest.Wait()
		other.Close()
		expectEnd(t, wait, "closed")
	})
}

func TestDialThatHangsEndsWithTheLinkAndItsCause(t *testing.T) {
	for cause, end := range map[string]func(*Link){
		"canceled":          (*Link).Close,
		"more than 2 bytes": func(l *Link) { l.Send([]byte("abc")) },
	} {
		synctest.Test(t, func(t *testing.T) {
			l := NewLink(2)
			time.AfterFunc(time.Second, func() { end(l) })
			err := l.Run(func(ctx context.Context) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}, nil)
			expectEnd(t, func() (string, error) { return "", err }, cause)
		})
	}
}

func TestLinkThatIsClosedBeforeItRunsClosesItsConnection(t *testing.T) {
	ours, theirs := net.Pipe()
	l := NewLink(10)
	l.Send([]byte("early"))
	l.Close()
	wait := run(l, ours)
	if got, err := io.ReadAll(theirs); len(got) > 0 || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	expectEnd(t, wait, net.ErrClosed.Error())
}

// patientConn is a TCP connection whose deadline never passes, however slow the machine.
type patientConn struct{ *net.TCPConn }

func (patientConn) SetDeadline(time.Time) error { return nil }

func TestClosedLinkDeliversItsLastPacketsAndReadsOn(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ours, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	if err := theirs.SetDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}

	l := NewLink(100)
	l.Send([]byte("queued before it ran"))
	wait := run(l, patientConn{ours})
	expectRead(t, theirs, "queued before it ran")
	l.Send([]byte("last"))
	l.Close()
	l.Send([]byte("too late"))
	l.Stream(streamOf("too late"))
	if got, err := io.ReadAll(theirs); string(got) != "last" || err != nil {
		t.Fatalf("read %q, %v", got, err)
	}
	if _, err := io.WriteString(theirs, "reply"); err != nil {
		t.Fatal(err)
	}
	theirs.Close()
	if got, err := wait(); got != "reply" || err == nil || !strings.Contains(err.Error(), "the other end closed") {
		t.Errorf("the link read %q, and ended with %v", got, err)
	}
}

// alerting is a connection whose CloseWrite waits for the other end, as that of TLS does.
type alerting struct {
	net.Conn
	entered, release chan struct{}
}

func (c alerting) CloseWrite() error {
	close(c.entered)
	<-c.release
	return nil
}

func TestSendDoesNotWaitForTheClosingAlert(t *testing.T) {
	ours, theirs := net.Pipe()
	conn, l := alerting{ours, make(chan struct{}), make(chan struct{})}, NewLink(100)
	wait := run(l, conn)
	l.Send([]byte("a"))
	expectRead(t, theirs, "a")
	l.Close()
	<-conn.entered
	testkit.AwaitReturn(t, "Send", func() { l.Send([]byte("b")) })
	close(conn.release)
	_, _ = wait() // It ends at its deadline.
}
