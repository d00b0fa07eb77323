package chain

import (
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

var (
	addedKinds = map[int32]watch.Kinds{
		proto.AddPersistent: watch.Persistent,
		proto.AddRecursive:  watch.Recursive,
	}
	removedKinds = map[int32]watch.Kinds{
		proto.WatchChildren:   watch.Children,
		proto.WatchData:       watch.Data,
		proto.WatchAny:        watch.Any,
		proto.WatchPersistent: watch.Persistent,
		proto.WatchRecursive:  watch.Recursive,
	}
)

func (c *Client) addWatch(req *proto.Request) proto.Code {
	kind, ok := addedKinds[req.WatchKind]
	if !ok {
		return proto.MarshallingError
	}
	c.chain.watches.Add(c, req.Path, kind)
	return proto.OK
}

func (c *Client) checkOrRemoveWatches(req *proto.Request) proto.Code {
	kinds, ok := removedKinds[req.WatchKind]
	if !ok {
		return proto.MarshallingError
	}
	find := c.chain.watches.Has
	if req.Op == proto.OpRemoveWatches {
		find = c.chain.watches.Remove
	}
	if !find(c, req.Path, kinds) {
		return proto.NoWatcher
	}
	return proto.OK
}

// restoreWatches sets a reconnected client's watches again, and at once fires
// each one-shot watch whose node changed while the client was away.
func (c *Client) restoreWatches(w *proto.Watches) {
	t, watches := c.chain.tree, &c.chain.watches
	for _, path := range w.Data {
		switch n := t.Get(path); {
		case n == nil:
			c.sendMissed(proto.NodeDeleted, path)
		case n.Mzxid > w.SinceZxid:
			c.sendMissed(proto.NodeDataChanged, path)
		default:
			watches.Add(c, path, watch.Data)
		}
	}
	for _, path := range w.Exist {
		if t.Get(path) != nil {
			c.sendMissed(proto.NodeCreated, path)
		} else {
			watches.Add(c, path, watch.Data)
		}
	}
	for _, path := range w.Children {
		switch n := t.Get(path); {
		case n == nil:
			c.sendMissed(proto.NodeDeleted, path)
		case n.Pzxid > w.SinceZxid:
			c.sendMissed(proto.NodeChildrenChanged, path)
		default:
			watches.Add(c, path, watch.Children)
		}
	}
	for _, path := range w.Persistent {
		watches.Add(c, path, watch.Persistent)
	}
	for _, path := range w.Recursive {
		watches.Add(c, path, watch.Recursive)
	}
}

func (c *Client) sendMissed(event proto.EventType, path string) {
	c.out.Send(proto.ReplyHeader{Xid: proto.XidEvent, Zxid: -1}, proto.AppendEvent(nil, event, path))
	c.chain.meter.add(tally{events: 1})
}
