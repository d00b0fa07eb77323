package torture

import (
	"fmt"
	"strconv"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// pipeliner sends writes and reads in turns, without waiting, to a znode of its
// own. A write that is stuck on a connection it has left must never come between them.
type pipeliner struct {
	path    string
	pairs   int   // In flight.
	sent    int   // The last value.
	version int32 // Of the last write that was answered.
	isSure  bool  // No write has gone unanswered since.
}

func (w *pipeliner) connected(s *session) error {
	w.isSure = false
	return s.ensure(w.path)
}

func (w *pipeliner) step(s *session) (bool, error) {
	var reqs []proto.Request
	for range w.pairs {
		w.sent++
		reqs = append(reqs,
			proto.Request{Op: proto.OpSetData, Path: w.path, Data: []byte(strconv.Itoa(w.sent)), Version: proto.AnyVersion},
			proto.Request{Op: proto.OpGetData, Path: w.path})
	}
	if err := s.conn.Send(reqs...); err != nil {
		return false, err
	}
	for i := 0; i < len(reqs); i += 2 {
		write, err := s.receive()
		if err != nil {
			return false, err
		}
		read, err := s.receive()
		if err != nil {
			return false, err
		}
		if err := w.observe(string(reqs[i].Data), write, read); err != nil {
			return false, err
		}
	}
	return true, nil
}

// observe takes the replies to a write of value, and to the read that followed it.
func (w *pipeliner) observe(value string, write, read client.Reply) error {
	switch version := write.Stat.Version; {
	case version <= w.version:
		return fmt.Errorf("a write was lost: %s made version %d, after %d", value, version, w.version)
	case w.isSure && version != w.version+1:
		return fmt.Errorf("an earlier write landed late: %s made version %d, after %d", value, version, w.version)
	case string(read.Data) != value || read.Stat != write.Stat:
		return fmt.Errorf("the session ran out of order: it wrote %s as %+v, and then read %s as %+v", value, write.Stat, read.Data, read.Stat)
	}
	w.version, w.isSure = write.Stat.Version, true
	return nil
}
