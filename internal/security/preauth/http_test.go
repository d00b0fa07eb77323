package preauth

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestCallerThatNeverEndsItsHeadersGivesWayToARequest(t *testing.T) {
	// An httptest server would hold a lock while its caller waits for a slot.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.NotFoundHandler()}
	NewLimiter("a port", 1, slog.New(slog.DiscardHandler)).Guard(server)
	go func() { _ = server.Serve(listener) }() // It ends at Close.
	defer server.Close()
	stammering, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer stammering.Close()
	if _, err := io.WriteString(stammering, "GET / HTTP/1.1\r\n"); err != nil {
		t.Fatal(err)
	}

	response, err := (&http.Client{Transport: &http.Transport{}, Timeout: testkit.Patience}).Get("http://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if err := stammering.SetDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(stammering); err != nil {
		t.Errorf("the first caller got %v, want a hang-up", err)
	}
}
