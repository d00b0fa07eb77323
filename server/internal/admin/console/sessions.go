package console

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// sessionID is written in hex, since a JSON number would lose digits.
type sessionID uint64

func (id sessionID) MarshalText() ([]byte, error) {
	return strconv.AppendUint([]byte("0x"), uint64(id), 16), nil
}

func parseSessionID(text string) (sessionID, error) {
	id, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return 0, badRequest("that is no session id; write it like 0x100000a3f2b0001")
	}
	return sessionID(id), nil
}

type sessionSummary struct {
	ID             sessionID   `json:"id"`
	Connection     *connection `json:"connection,omitempty"` // Nil unless it is to this server.
	EphemeralCount int         `json:"ephemeralCount"`
	WatchedCount   int         `json:"watchedCount"`
}

type connection struct {
	Client        string    `json:"client"`
	Established   time.Time `json:"established"`
	TimeoutMs     int64     `json:"timeoutMs"`
	Received      int64     `json:"received"`
	Sent          int64     `json:"sent"`
	Queued        int       `json:"queued"`
	LastOperation string    `json:"lastOperation,omitempty"`
	MeanLatencyMs float64   `json:"meanLatencyMs"`
}

func describeConnection(d port.Detail) *connection {
	return &connection{
		Client: d.Peer.String(), Established: d.Established.UTC(), TimeoutMs: d.Timeout.Milliseconds(),
		Received: d.Received, Sent: d.Sent, Queued: d.Queued,
	}
}

// addHoldings must follow the setting of Connection.
func (s *sessionSummary) addHoldings(held chain.SessionDetails) {
	s.EphemeralCount, s.WatchedCount = held.EphemeralCount, held.WatchedCount
	if c := s.Connection; c != nil {
		_, mean, _ := held.Activity.Latencies()
		c.LastOperation, c.MeanLatencyMs = operations[held.Activity.Op], float64(mean)/float64(time.Millisecond)
	}
}

// sessions lists those that are connected to this server.
func (r *request) sessions() (any, error) {
	after, err := parseSessionID(cmp.Or(r.query.Get("after"), "0"))
	if err != nil {
		return nil, err
	}
	found, err := newList(r, func(a, b sessionSummary) int { return cmp.Compare(a.ID, b.ID) })
	if err != nil {
		return nil, err
	}
	for d := range r.Port.Browse() {
		if id := sessionID(d.Session); id > after {
			found.add(sessionSummary{ID: id, Connection: describeConnection(d)})
		}
	}
	for i := range found.finish().Items {
		s := &found.Items[i]
		held, _ := r.serving.SessionDetails(int64(s.ID))
		s.addHoldings(held)
	}
	return found, nil
}

type sessionView struct {
	sessionSummary
	Ephemerals *list[string]      `json:"ephemerals"`
	Watched    *list[watchedPath] `json:"watched"`
}

func (r *request) session() (any, error) {
	id, err := parseSessionID(r.http.PathValue("id"))
	if err != nil {
		return nil, err
	}
	held, isOpen := r.serving.SessionDetails(int64(id))
	if !isOpen {
		return nil, admin.Refuse(http.StatusNotFound, "no-session", "it has been closed, or has expired")
	}
	view := sessionView{sessionSummary: sessionSummary{ID: id}}
	for d := range r.Port.Browse() {
		if sessionID(d.Session) == id {
			view.Connection = describeConnection(d)
			break
		}
	}
	view.addHoldings(held)
	if view.Ephemerals, err = newList(r, strings.Compare); err != nil {
		return nil, err
	}
	visible := r.serving.VisibleTo(r.who)
	for path := range held.Ephemerals {
		if visible.HidesPath(path) {
			view.Ephemerals.Hidden++
		} else {
			view.Ephemerals.add(path)
		}
	}
	view.Ephemerals.finish()
	view.Watched, err = r.listWatched(held.Watched)
	return view, err
}

// operations has one name for all the opcodes that a client's one call can become.
var operations = map[proto.Op]string{
	proto.OpCreateSession: "connect", proto.OpCloseSession: "close", proto.OpPing: "ping", proto.OpSync: "sync",
	proto.OpAuth: "auth", proto.OpSASL: "sasl", proto.OpWhoAmI: "whoAmI",
	proto.OpCreate: "create", proto.OpCreate2: "create", proto.OpCreateContainer: "create", proto.OpCreateTTL: "create",
	proto.OpDelete: "delete", proto.OpDeleteContainer: "delete", proto.OpSetData: "setData", proto.OpSetACL: "setACL",
	proto.OpCheck: "check", proto.OpMulti: "multi", proto.OpMultiRead: "multiRead", proto.OpReconfig: "reconfig",
	proto.OpExists: "exists", proto.OpGetData: "getData", proto.OpGetACL: "getACL",
	proto.OpGetChildren: "getChildren", proto.OpGetChildren2: "getChildren",
	proto.OpGetAllChildrenNumber: "getAllChildrenNumber", proto.OpGetEphemerals: "getEphemerals",
	proto.OpSetWatches: "setWatches", proto.OpSetWatches2: "setWatches", proto.OpAddWatch: "addWatch",
	proto.OpCheckWatches: "checkWatches", proto.OpRemoveWatches: "removeWatches",
}
