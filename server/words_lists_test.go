package server_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// beginReading sends request, and reads only the first byte of the answer.
func beginReading(t *testing.T, addr, request string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	if _, err = io.WriteString(socket, request); err == nil {
		_, err = socket.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	return socket
}

func TestOnlyFourListsWaitForTheirReadersAndClientsGoOn(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"nio.sessionlessCnxnTimeout": "600000", "admin.idleTimeout": "600000"})).start()
	s := m.dial()
	for i := range 32 { // Their list is more than a socket holds.
		path := fmt.Sprint("/", i, strings.Repeat("p", 500_000))
		s.do(create(path, ""))
		s.do(watchData(path))
	}
	beginReading(t, m.Addr(), "wchc")
	beginReading(t, m.Addr(), "wchp")
	beginReading(t, m.AdminAddr(), "GET /commands/wchc HTTP/1.0\r\nHost: localhost\r\n\r\n")
	last := beginReading(t, m.AdminAddr(), "GET /commands/wchp HTTP/1.0\r\nHost: localhost\r\n\r\n")

	var asking sync.WaitGroup
	for word := range strings.FieldsSeq("dump wchc wchp") {
		asking.Go(func() { wantMatch(t, m.word(word), "^"+word+" is not executed because 4 other lists") })
		asking.Go(func() { m.ask(word, nil).want(http.StatusTooManyRequests) })
	}
	s.do(create("/a", ""))
	wantMatch(t, m.word("wchs"), "Total watches:32")
	for word, want := range map[string]string{"stat": "Mode: standalone", "cons": s.hexID()} { // Monitors poll these.
		wantMatch(t, m.word(word), want)
		m.ask(word, nil).want(http.StatusOK)
	}
	asking.Wait()

	last.Close()
	testkit.Await(t, "a turn", func() error {
		if answer := m.word("dump"); !strings.Contains(answer, s.hexID()) {
			return errors.New(answer)
		}
		return nil
	})
}

func TestOnlySoManyPagesWaitForTheirReadersAndASuperuserPassesThem(t *testing.T) {
	t.Parallel()
	const top = `{"usage":{"sort":"requests","depth":1,"limit":1}}`
	m := newMachine(t, withAdmin(settings{"jute.maxbuffer": "20000000", "admin.idleTimeout": "600000"})).start()
	m.dial().do(create("/a", strings.Repeat("d", 16<<20))) // It is more than a socket holds.
	var last net.Conn
	for range 32 {
		last = beginReading(t, m.AdminAddr(), "GET /console/api/v1/znode/data?path=/a HTTP/1.0\r\nHost: localhost\r\n\r\n")
	}
	var asking sync.WaitGroup
	asking.Go(func() { m.view("znode?path=/a").want(http.StatusTooManyRequests).shows("busy", "error") })
	asking.Go(func() { m.ask("top", nil).want(http.StatusTooManyRequests) })
	asking.Go(func() { wantMatch(t, m.call(top).at("error"), "^32 other answers") })
	m.viewAsSuper("znode?path=/").want(http.StatusOK)
	m.ask("top", nil, "Authorization", asSuperUser).want(http.StatusOK)
	m.ask("cons", nil).want(http.StatusOK)
	asking.Wait()

	last.Close()
	for range 2 { // Each gives its turn back.
		m.call(top).lacks("error")
		m.ask("top", nil).want(http.StatusOK)
		m.view("server").want(http.StatusOK)
	}
}
