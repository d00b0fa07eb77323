package health

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/objectstore"
)

func TestEachErrorHasItsFaultAndARemedy(t *testing.T) {
	for err, want := range map[error]Fault{
		objectstore.ErrNoKey: "no_key", objectstore.ErrDenied: "denied", objectstore.ErrNoBucket: "missing",
		os.ErrDeadlineExceeded: "no_answer", &net.OpError{Err: syscall.ECONNREFUSED}: "no_answer",
		syscall.ENOSPC: "other", errors.New("HTTP 500"): "other",
	} {
		if got := FaultOf(fmt.Errorf("put: %w", err)); got != want || got.Problem() == "" {
			t.Errorf("%v is %q: %q", err, got, got.Problem())
		}
	}
}
