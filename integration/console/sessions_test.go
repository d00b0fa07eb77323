package console

import (
	"fmt"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

func sessionsAreFoundOnAnyMember(b *tab, c *cluster) {
	var here, there string
	for i, addr := range c.clients {
		if b.matches(`#server-state`, fmt.Sprint("^Server ", i+1)) == nil {
			here = addr
		} else {
			there = addr
		}
	}
	local := connect(b.t, here)
	local.watch("/awaited")
	var link atomic.Pointer[net.Conn]
	remote := connect(b.t, there, func(network, addr string, timeout time.Duration) (net.Conn, error) {
		if link.Load() != nil { // It never comes back.
			return nil, net.ErrClosed
		}
		conn, err := net.DialTimeout(network, addr, timeout)
		if err == nil {
			link.Store(&conn)
		}
		return conn, err
	})
	remote.watch("/awaited")
	remote.create("/held", "", 0, open)
	for i := range 102 {
		remote.create(fmt.Sprintf("/held/%03d", i), "", zk.FlagEphemeral, open)
	}
	id := fmt.Sprintf("%#x", remote.SessionID())

	b.visit("watches", nil)
	b.await(`main tbody`, `^/awaited data 1$`)
	b.enter(`main tbody a`, "")
	b.await(`main tbody`, `^(0x\w+ \d 127.0.0.1:\d+ data ?){2}$`)
	b.screenshot("watchers")
	b.enter(`main tbody a[href$="`+id+`"]`, "")
	b.await(`[aria-label=Connection]`, `127.0.0.1:\d+.* It is connected to Server \d`)
	b.enter(`#next-after`, "")
	b.await(`[aria-label=Ephemerals] tbody`, `^/held/100 /held/101$`)
	b.screenshot("session-elsewhere")
	b.enter(`#previous-after`, "")
	b.await(`[aria-label=Ephemerals] tbody`, `^/held/000 .* /held/099$`)
	check(b.t, (*link.Load()).Close())
	b.await(`[aria-label=Connection]`, `Disconnected, expires in \d+ s`)

	b.visit("sessions", url.Values{"id": {fmt.Sprintf("%#x", local.SessionID())}})
	b.await(`[aria-label=Watches]`, `/awaited`)
	local.Close()
	b.await(`main`, `There is no such session`)
}
