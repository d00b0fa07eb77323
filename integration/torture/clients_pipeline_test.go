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
	path     string
	pairs    int // In flight.
	sent     int // The last value.
	answered int // The last whose outcome is known.

	// These are the znode's, as it was last seen.
	value   int
	version int32
}

func (w *pipeliner) connected(s *session) error {
	if err := s.ensure(w.path); err != nil {
		return err
	}
	found, err := s.do(proto.Request{Op: proto.OpGetData, Path: w.path})
	if err != nil {
		return err
	}
	return w.resume(found)
}

// resume takes a new connection's first read. The unanswered writes must have happened once each, up to some point.
func (w *pipeliner) resume(found client.Reply) error {
	value, _ := strconv.Atoi(string(found.Data)) // A new znode has no data.
	switch landed := int(found.Stat.Version - w.version); {
	case landed < 0:
		return fmt.Errorf("a write was lost: the version is %d, after %d", found.Stat.Version, w.version)
	case landed == 0 && value != w.value, landed > 0 && value != w.answered+landed:
		return fmt.Errorf("unanswered writes were repeated or out of order: %d of those after %d have left %d", landed, w.answered, value)
	}
	w.version, w.value, w.answered = found.Stat.Version, value, w.sent
	return nil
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
		if err := w.observe(write, read); err != nil {
			return false, err
		}
	}
	return true, nil
}

// observe takes the replies to the next write, and to the read that followed it.
func (w *pipeliner) observe(write, read client.Reply) error {
	w.answered++
	value := strconv.Itoa(w.answered)
	switch version := write.Stat.Version; {
	case version <= w.version:
		return fmt.Errorf("a write was lost: %s made version %d, after %d", value, version, w.version)
	case version != w.version+1:
		return fmt.Errorf("a write happened twice, or an earlier one landed late: %s made version %d, after %d", value, version, w.version)
	case string(read.Data) != value || read.Stat != write.Stat:
		return fmt.Errorf("the session ran out of order: it wrote %s as %+v, and then read %s as %+v", value, write.Stat, read.Data, read.Stat)
	}
	w.version, w.value = write.Stat.Version, w.answered
	return nil
}
