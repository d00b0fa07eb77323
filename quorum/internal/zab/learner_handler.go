package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// handlerStage is how far a learner has come, as its leader sees it.
type handlerStage int

const (
	awaitingInfo handlerStage = iota // Its INFO is due.
	introduced                       // It waits for LEADERINFO.
	offered                          // Its ACKEPOCH is due.
	unsynced                         // It waits for its history.
	preparing                        // It waits for a snapshot to be taken, or for a DIFF to be found.
	syncing                          // It gets the broadcast. Its ACK of NEWLEADER is due.
	synced                           // It waits for UPTODATE.
	upToDate
	dropped
)

// learnerHandler is a leader's or an observer master's end of a link.
type learnerHandler struct {
	link   LearnerLink
	number int64 // Of the link.
	wire.Info
	isVoter bool
	stage   handlerStage

	acceptedAt   time.Duration
	syncingBeats int
	beatsInStep  int
	silence      silence
	// logged is where its log ends: first as its ACKEPOCH says, then by its ACKs.
	logged int64
	lag    lag
	echoed int64 // The number of the last ping that it has answered.

	packets, requestPackets int64 // Received, for monitoring.

	getsSnapshot bool
	ackWatch     stopwatch
	ackLatency   *metrics.Timer // Nil until it is needed.

	inbox inbox
	heard []ensemble.Session // From the pings of the present batch.
}

// Accept takes a link that a learner dialled.
func (p *Peer) Accept(link LearnerLink) {
	if p.closed || p.learner != nil {
		link.Close()
		return
	}
	p.addHandler(link)
}

func (p *Peer) addHandler(link LearnerLink) {
	p.links++
	p.handlers = append(p.handlers, &learnerHandler{link: link, number: p.links, acceptedAt: p.now})
}

func (p *Peer) handlerOf(link Link) *learnerHandler {
	for _, h := range p.handlers {
		if h.link == link {
			return h
		}
	}
	return nil
}

func (p *Peer) drop(h *learnerHandler, cause error) {
	if h.stage == dropped {
		return
	}
	if h.stage > awaitingInfo {
		p.logger.Info("dropping a learner", "id", h.ID, "cause", cause)
	} else {
		p.logger.Debug("closing a connection to the quorum port", "cause", cause)
	}
	h.close()
	// A copy, since a caller may be ranging over them.
	p.handlers = slices.DeleteFunc(slices.Clone(p.handlers), func(other *learnerHandler) bool { return other == h })
	if p.leader != nil {
		p.leader.requireQuorum()
	}
}

func (p *Peer) closeHandlers() {
	for _, h := range p.handlers {
		h.close()
	}
	p.handlers = nil
}

func (h *learnerHandler) close() {
	h.stage, h.inbox = dropped, inbox{}
	h.link.Close()
}

func (p *Peer) receiveFrom(h *learnerHandler, packets []wire.Packet) (renew func()) {
	h.silence = silence{}
	for i := 0; i < len(packets) && h.stage != dropped; i++ {
		packet := &packets[i]
		var err error
		switch h.stage {
		case awaitingInfo:
			err = p.greet(h, packet)
		case upToDate:
			err = p.master().serveLearner(h, packet)
		default:
			err = p.admit(h, packet)
		}
		if err != nil {
			p.drop(h, fmt.Errorf("its %s: %w", packet.Type, err))
		}
		if h.packets++; packet.Type == wire.Request {
			h.requestPackets++
		}
	}
	if p.observerMaster != nil {
		p.learner.Flush()
	}
	l := p.leader
	if l == nil {
		return nil
	}
	if heard := h.heard; len(heard) > 0 {
		service := l.service.(ensemble.LeaderService)
		h.heard, renew = nil, func() { service.Touch(heard) }
	}
	l.serveInbox(h)
	l.timeAck(h)
	l.commit()
	l.Flush()
	l.finishHandOver()
	return renew
}

var (
	errOutOfTurn    = errors.New("it is out of turn")
	errDialledAgain = errors.New("it has dialled again")
)

func (p *Peer) greet(h *learnerHandler, packet *wire.Packet) (err error) {
	if packet.Type != wire.FollowerInfo && packet.Type != wire.ObserverInfo {
		return errOutOfTurn
	}
	if h.Info, err = packet.Info(); err != nil {
		return err
	}
	h.stage = introduced
	switch {
	case h.ID == p.cfg.ID:
		return errors.New("it has this server's id: give each server its own myid")
	case h.ConfigVersion > p.cfg.Version:
		return fmt.Errorf("its membership, version %#x, is later than this server's; if this lasts, give both the same reconfigEnabled", h.ConfigVersion)
	case !p.mayBeSynced(h.ID):
		p.refuseUnlisted(h)
		return nil
	case p.hasTooManyUnlisted(h):
		return fmt.Errorf("%d unlisted learners are connected already; give it an id and a server line of its own", maxUnlisted)
	}
	h.isVoter = p.mayVote(h)
	for _, other := range p.handlers {
		switch {
		case other == h || other.ID != h.ID || !p.mustBeOnlyLink(other):
		case other.number > h.number: // This greeting has lingered.
			return errDialledAgain
		default:
			p.drop(other, errDialledAgain)
		}
	}
	if master := p.master(); master != nil {
		master.advance()
	}
	return nil
}

// mustBeOnlyLink reports whether a learner can have no other link. Observers may share an id, but a leader that does
// not hand over cannot tell the links of a master apart, and would take a write that lingers on an old one.
func (p *Peer) mustBeOnlyLink(h *learnerHandler) bool {
	return h.isFollower(h.ID) || h.Paddock && p.observerMaster != nil && !p.term.leaderHandsOver
}

// mayBeSynced reports whether a server may be given the data. One that the list lacks is most
// likely a mistake, unless it has proved who it is or a reconfig may be about to add it.
func (p *Peer) mayBeSynced(id int64) bool {
	_, listed := p.cfg.Members.Find(id)
	return listed || p.cfg.PeersAuthenticate || p.cfg.Reconfigurable
}

// refuseUnlisted logs once a minute, as the learner dials again and again.
func (p *Peer) refuseUnlisted(h *learnerHandler) {
	if p.now >= p.warnAt {
		p.warnAt = p.now + time.Minute
		p.logger.Warn("refused a server that this one does not list; if it belongs here, add its server line on every voter", "id", h.ID)
	}
	h.stage = awaitingInfo
	p.drop(h, errors.New("it is not listed"))
}

// maxUnlisted bounds the learners that have no server line, or share one.
const maxUnlisted = 256

func (p *Peer) hasTooManyUnlisted(newcomer *learnerHandler) bool {
	counted, unlisted := map[int64]bool{}, 0
	for _, h := range p.handlers {
		switch _, listed := p.cfg.Members.Find(h.ID); {
		case h.stage == awaitingInfo:
		case listed && !counted[h.ID]:
			counted[h.ID] = true
			if h == newcomer {
				return false
			}
		default:
			unlisted++
		}
	}
	return unlisted > maxUnlisted && !p.mayVote(newcomer)
}

// admit takes a packet from a learner that has yet to be told UPTODATE.
func (p *Peer) admit(h *learnerHandler, packet *wire.Packet) error {
	switch {
	case h.stage == offered && packet.Type == wire.AckEpoch:
		currentEpoch, err := packet.CurrentEpoch()
		if err != nil {
			return err
		}
		h.stage, h.logged = unsynced, packet.Zxid
		p.master().countPromise(h, currentEpoch)
	case h.stage == syncing && packet.Type == wire.Ack:
		// Before 3.9.2, Apache may acknowledge a DIFF's transactions first.
		if packet.Zxid == zxid.Make(p.term.epoch, 0) {
			h.stage = synced
			p.master().advance()
		}
	case h.stage == synced && packet.Type == wire.Ack:
		return p.master().countAck(h, packet.Zxid)
	case h.stage == synced && packet.Type == wire.Ping: // It has no sessions yet.
	default:
		return errOutOfTurn
	}
	return nil
}

// serveLearner takes a packet from a learner that is up to date.
func (l *leader) serveLearner(h *learnerHandler, packet *wire.Packet) error {
	switch packet.Type {
	case wire.Ack:
		return l.countAck(h, packet.Zxid)
	case wire.Ping:
		if l.countEcho(h, packet.Zxid); packet.Zxid == awaitingReplica {
			h.lag.beats = min(h.lag.beats, 0)
		}
		sessions, err := packet.Sessions()
		h.heard = append(h.heard, sessions...)
		return err
	case wire.Request, wire.Revalidate:
		return h.inbox.add(l.originOf(h, packet), packet)
	case wire.HandOver:
		if err := l.beginHandOver(packet.Zxid); err != nil {
			l.logger.Warn("cannot hand over as a follower has asked", "from", h.ID, "reason", err)
		}
		return nil
	}
	return errOutOfTurn
}
