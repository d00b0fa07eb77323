package torture

import (
	"fmt"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// oneShot keeps a plain watch on a ledger's folder, and takes it from server to server.
// Each write to the folder raises its version and changes its children.
type oneShot struct {
	path string
	read proto.Op
	want proto.EventType

	isSet   bool
	version int32 // When it was set.
}

func (w *oneShot) connected(s *session) error {
	if !w.isSet || len(s.events) > 0 {
		return nil
	}
	watches := &proto.Watches{SinceZxid: s.hello.LastZxidSeen, Data: []string{w.path}}
	if w.read != proto.OpGetData {
		watches.Data, watches.Children = nil, watches.Data
	}
	_, err := s.do(proto.Request{Op: proto.OpSetWatches, Watches: watches})
	return err
}

func (w *oneShot) step(s *session) (bool, error) {
	reply, err := s.do(proto.Request{Op: w.read, Path: w.path, Watch: !w.isSet})
	if err != nil {
		return false, err
	}
	events := s.takeEvents()
	return len(events) > 0, w.observe(events, reply.Stat.Version)
}

// observe takes the version that a read showed, and the events before its reply.
func (w *oneShot) observe(events []client.Event, version int32) error {
	due := 0
	if w.isSet && version > w.version {
		due = 1
	}
	switch {
	case len(events) < due:
		return fmt.Errorf("a watch was missed: %s went from version %d to %d with no event", w.path, w.version, version)
	case len(events) > due || due == 1 && (events[0].Type != w.want || events[0].Path != w.path):
		return fmt.Errorf("nothing explains %+v: the watch is %+v, and the version %d", events, *w, version)
	case !w.isSet:
		w.isSet, w.version = true, version
	case due == 1:
		w.isSet = false
	}
	return nil
}

// subscriber holds a recursive watch on a ledger's folder. While one connection
// lasts, that must give every event of every write, in order.
type subscriber struct {
	folder  string
	version int32          // Of the last write whose events have begun to come.
	due     []client.Event // The rest of those.
}

func (w *subscriber) connected(s *session) error {
	if _, err := s.do(proto.Request{Op: proto.OpAddWatch, Path: w.folder, WatchKind: proto.AddRecursive}); err != nil {
		return err
	}
	reply, err := s.do(proto.Request{Op: proto.OpGetData, Path: w.folder})
	s.takeEvents()
	w.version, w.due = reply.Stat.Version, nil
	return err
}

func (w *subscriber) step(s *session) (bool, error) {
	reply, err := s.do(proto.Request{Op: proto.OpGetData, Path: w.folder})
	if err != nil {
		return false, err
	}
	events := s.takeEvents()
	return len(events) > 0, w.observe(events, reply.Stat.Version)
}

// observe takes the version that a read showed, and the events before its reply.
func (w *subscriber) observe(events []client.Event, version int32) error {
	for _, event := range events {
		if len(w.due) == 0 {
			w.version++
			w.due = w.eventsOf(w.version)
		}
		if event.Zxid = 0; event != w.due[0] { // Apache 3.8 gives no zxid.
			return fmt.Errorf("an event is missing or out of order: got %+v, want %+v", event, w.due[0])
		}
		w.due = w.due[1:]
	}
	if version > w.version || version == w.version && len(w.due) > 0 {
		return fmt.Errorf("a read shows version %d of %s before its events, which stop in version %d", version, w.folder, w.version)
	}
	return nil
}

func (w *subscriber) eventsOf(write int32) []client.Event {
	events := []client.Event{
		{Type: proto.NodeDataChanged, Path: w.folder},
		{Type: proto.NodeCreated, Path: fmt.Sprint(w.folder, "/", write)},
	}
	if write > ledger.KeptChildren {
		events = append(events, client.Event{Type: proto.NodeDeleted, Path: fmt.Sprint(w.folder, "/", write-ledger.KeptChildren)})
	}
	return events
}
