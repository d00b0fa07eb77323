package transport

import (
	"context"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/paddock-zk/paddock/quorum/internal/election"
)

// maxUnlisted bounds the peers that are connected though the server list does not name them.
const maxUnlisted = 256

func (m *Mesh) accept(conn net.Conn) {
	leave := m.handshakes.Enter(conn)
	m.running.Go(func() {
		err := m.admit(conn)
		leave()
		if err == nil {
			return
		}
		conn.Close()
		if !IsHangUp(err) && m.ctx.Err() == nil {
			m.log.Warn("refused an election connection", "from", conn.RemoteAddr(), "reason", err)
		}
	})
}

// admit reads who is calling, and passes the call to that peer's goroutine.
func (m *Mesh) admit(socket net.Conn) error {
	defer context.AfterFunc(m.ctx, func() { socket.Close() })()
	timeout := m.cfg.Tick * time.Duration(m.cfg.SyncLimit)
	if err := socket.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	var h hello
	conn, err := Accept(m.ctx, &m.cfg, socket, func(conn net.Conn) (err error) {
		h, err = readHello(conn)
		return err
	})
	switch {
	case err != nil:
		return err
	case h.id == m.cfg.ID:
		return fmt.Errorf("it has this server's id, %d; check each server's myid, and that no two server lines lead here", h.id)
	case !election.Dials(h.id, m.cfg.ID):
		conn.Close()
		return m.route(h.id, call{addrs: h.callBackAddrs(conn.RemoteAddr())})
	}
	if err := conn.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	return m.route(h.id, call{conn: conn})
}

func (m *Mesh) route(id int64, c call) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id == anonymousID {
		m.anonymous++
		id = math.MinInt64 + m.anonymous
	}
	p := m.peers[id]
	if p == nil {
		if c.conn == nil && len(c.addrs) == 0 {
			return fmt.Errorf("there is no server.%d line, and it gave no address to dial back; add the line", id)
		}
		if len(m.peers)-len(m.listed) >= maxUnlisted {
			return fmt.Errorf("%d unlisted peers are connected already; add a server.%d line", maxUnlisted, id)
		}
		p = m.addPeer(id)
		m.running.Go(p.run)
	}
	p.call.discard()
	p.call = c
	p.state.Called(c.conn == nil)
	p.endIfObsolete()
	p.changed.Send()
	return nil
}
