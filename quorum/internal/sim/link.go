package sim

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

const (
	linkBuffer = 256 // Small, so that batches end anywhere.
	synRetry   = time.Second
)

var errRefused = errors.New("connection refused")

// link is a [zab.Link], with the goroutine that reads it.
type link struct {
	*socket
	reader    wire.Reader
	spool     ensemble.Spool // Nil unless it dialled.
	hasTask   bool
	port      int  // The one that it dialled.
	isReading bool // A batch is on its way to the peer, or the link has ended.
}

func newLink(s *socket) *link {
	l := &link{socket: s, reader: wire.Reader{In: bufio.NewReaderSize(s, linkBuffer), MaxSize: math.MaxInt}}
	s.onReadable = func() {
		if !l.isReading {
			l.read()
		}
	}
	return l
}

func (p *process) dial(leader ensemble.Member) (zab.Link, ensemble.Spool) {
	l := newLink(p.newSocket(p.w.machine(leader.ID)))
	l.spool = p.replica.NewSpool()
	l.reader.ReadSnapshot, l.port = l.spool.ReadSnapshot, leader.QuorumPort
	p.w.after(p.latencyTo(l.remote), l.handshake)
	return l, l.spool
}

func (l *link) handshake() {
	switch listener := l.remote.process; {
	case l.isClosed:
	case !l.owner.canReach(l.remote):
		l.owner.w.after(synRetry, l.handshake)
	case listener == nil:
		l.fail(errRefused)
	default:
		far := l.connect()
		listener.soon(func() {
			accepted, accept := newLink(far), listener.protocol.Zab.Accept
			if l.port == observerMasterPort {
				accept = listener.protocol.Zab.AcceptObserver
			}
			listener.handle(func() { accept(accepted) })
			accepted.read()
		})
	}
}

func (l *link) Send(b []byte) {
	if p := l.owner; p.replica.service != nil && (p.w.forks || p.replica.service.leads() && p.w.mayHandOver()) {
		p.w.checker.sent(p.replica.service, b)
	}
	l.send(bytes.Clone(b))
}

func (l *link) Stream(write func(io.Writer) error) {
	var b bytes.Buffer
	err := write(&b)
	l.owner.require(err == nil || errors.Is(err, errPurged), "a stream to memory failed")
	if b.Len() > 0 {
		l.Send(b.Bytes())
	}
	if err != nil {
		l.Close()
	}
}

// Start runs a task, which now and then waits for a busy chain.
func (l *link) Start(task zab.Task) {
	p := l.owner
	p.require(!l.hasTask, "it starts two tasks on one link")
	l.hasTask = true
	p.after(p.w.busyTime(p.w.UpTo(p.w.wakeUp)), func() {
		p.require(task.Run() == nil, "a link's task failed")
		p.soon(func() {
			l.hasTask = false
			p.handle(task.Done)
		})
	})
}

// Close goes on reading for a while, as the real link does.
func (l *link) Close() {
	if !l.isClosed {
		l.close()
		l.owner.after(zab.Linger, func() { l.fail(net.ErrClosed) })
	}
}

func (l *link) hasInput() bool { return len(l.inbox) > 0 || l.reader.In.Buffered() > 0 || l.err != nil }

func (l *link) read() {
	p := l.owner
	l.isReading = l.hasInput()
	if !l.isReading {
		return
	}
	packets, err := l.reader.ReadBatch()
	if err != nil && !errors.Is(err, l.err) && !errors.Is(err, io.ErrUnexpectedEOF) {
		p.w.violate(Contract, "%v cannot read what %v sent: %v", p, l.remote, err)
	}
	for i := range packets {
		l.observe(&packets[i])
	}
	l.deliver(packets, err)
}

func (l *link) observe(packet *wire.Packet) {
	p := l.owner
	if p.w.Trace != nil {
		p.tracef("%v %s from %v", packet.Type, zxid.Hex(packet.Zxid), l.remote)
	}
	if l.port == observerMasterPort && packet.Type == wire.Inform {
		p.w.counts[relayed]++
	}
	if packet.Type == wire.Ping && packet.Zxid == wire.None {
		p.w.counts[backloggedPings]++
	}
	if packet.Type == wire.LeaderInfo {
		_, p.replica.offeredID = packet.LeaderTrailer()
	}
	if p.w.bareDiffs && (packet.Type == wire.Diff || packet.Type == wire.Trunc) {
		packet.Data = nil
	}
	switch packet.Type {
	case wire.Diff:
		p.replica.syncedBy = diffs
	case wire.Trunc:
		p.replica.syncedBy = truncs
	case wire.Snap:
		p.replica.syncedBy = snaps
	case wire.LeaderInfo, wire.AckEpoch, wire.NewLeader, wire.UpToDate:
		p.w.maybeInjectFault(p.machine, l.remote)
	}
}

// deliver gives the peer a batch, and then the link's end if err is set.
func (l *link) deliver(packets []wire.Packet, err error) {
	p := l.owner
	p.enter()
	defer p.leave()
	if len(packets) > 0 {
		if renew := p.protocol.Zab.Receive(l, packets); renew != nil {
			p.soon(renew)
		}
	}
	switch {
	case err != nil:
		l.close()
		if p.protocol.Zab.Lost(l, err); l.spool != nil {
			p.soon(l.spool.Close)
		}
	case p.protocol.Zab.IsBacklogged(l):
		if p.backlogged = append(p.backlogged, l); l.spool == nil {
			p.w.counts[fullInboxes]++
		}
	case l.hasInput():
		p.soon(l.read)
	default:
		l.isReading = false
	}
}
