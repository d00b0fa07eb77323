package torture

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const witnessPath = "/witness"

// witness is the only writer of a znode, and reads each version before it writes the next. So it
// knows what the ensemble had there at every zxid, and can judge a replica without the bucket.
type witness struct {
	mu    sync.Mutex
	had   []state // By version.
	shown []state
}

// state is the znode, as a reply showed it.
type state struct {
	zxid int64
	data string
	stat proto.Stat // Zero if there is no znode yet.
}

func stateOf(reply client.Reply) state { return state{reply.Zxid, string(reply.Data), reply.Stat} }

func (w *witness) connected(s *session) error { return s.ensure(witnessPath) }

func (w *witness) step(s *session) (bool, error) {
	reply, err := s.do(proto.Request{Op: proto.OpGetData, Path: witnessPath})
	if err != nil {
		return false, err
	}
	w.mu.Lock()
	if int(reply.Stat.Version) == len(w.had) {
		w.had = append(w.had, stateOf(reply))
	}
	w.mu.Unlock()
	// The write of an earlier connection may come first.
	_, err = s.do(proto.Request{Op: proto.OpSetData, Path: witnessPath, Data: []byte(rand.Text()), Version: reply.Stat.Version}, proto.BadVersion)
	return err == nil, err
}

// version returns the latest that the ensemble is known to have had.
func (w *witness) version() int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return int32(len(w.had) - 1)
}

// saw takes the replica's next reply. A fork raises the zxid too.
func (w *witness) saw(reply client.Reply) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch last := w.last(); {
	case reply.Zxid < last.zxid:
		return fmt.Errorf("it went back from %#x to %#x", last.zxid, reply.Zxid)
	case stateOf(reply) != last:
		w.shown = append(w.shown, stateOf(reply))
	}
	return nil
}

func (w *witness) last() state {
	if len(w.shown) == 0 {
		return state{}
	}
	return w.shown[len(w.shown)-1]
}

func (w *witness) hasSeen(version int32) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.last(); last.stat.Version < version {
		return fmt.Errorf("it is at %#x, with version %d of %d", last.zxid, last.stat.Version, version)
	}
	return nil
}

// check requires that the replica has shown, at each zxid, what the ensemble had then. It cannot yet judge a write that the witness has yet to read.
func (w *witness) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, next := state{}, 0
	for _, s := range w.shown {
		for ; next < len(w.had) && w.had[next].stat.Mzxid <= s.zxid; next++ {
			at = w.had[next]
		}
		isUnread := next == len(w.had) && int(s.stat.Version) == next && s.stat.Mzxid > at.stat.Mzxid
		if !isUnread && (s.data != at.data || s.stat != at.stat) {
			return fmt.Errorf("at %#x the replica showed %q with %+v, where the ensemble had %q with %+v", s.zxid, s.data, s.stat, at.data, at.stat)
		}
	}
	return nil
}

func TestWitnessNoticesAStateThatTheEnsembleNeverHad(t *testing.T) {
	at := func(zxid int64, data string, version int32, mzxid int64) client.Reply {
		reply := client.Reply{Data: []byte(data), Stat: proto.Stat{Version: version, Mzxid: mzxid}}
		reply.Zxid = zxid
		return reply
	}
	for want, replies := range map[string][]client.Reply{
		"":          {at(5, "", 0, 0), at(10, "a", 0, 10), at(19, "a", 0, 10), at(25, "b", 1, 20), at(30, "c", 2, 30)},
		"at 0x15":   {at(21, "a", 0, 10)},
		"at 0x13":   {at(19, "b", 1, 20)},
		"at 0x14":   {at(20, "other", 1, 20)},
		"at 0xb":    {at(11, "", 0, 0)},
		"went back": {at(20, "b", 1, 20), at(19, "a", 0, 10)},
	} {
		w, faults := witness{had: []state{stateOf(at(10, "a", 0, 10)), stateOf(at(20, "b", 1, 20))}}, ""
		for _, reply := range replies {
			if err := w.saw(reply); err != nil {
				faults += err.Error()
			}
		}
		if err := w.check(); err != nil {
			faults += err.Error()
		}
		if !strings.Contains(faults, want) || want == "" && faults != "" {
			t.Errorf("got %q, want %q", faults, want)
		}
	}
}
