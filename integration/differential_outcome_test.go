//go:build interop

package integration

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// outcome is all that a connection received up to the reply to one request.
type outcome struct {
	Events []client.Event
	Reply  client.Reply
	HungUp bool // In place of a reply.
}

// normalise removes what two correct servers may differ in.
func (o *outcome) normalise(req fuzzedRequest, from comparedServer, start time.Time) {
	for i := range o.Events {
		o.Events[i].Zxid = 0 // 3.9: event zxid.
	}
	if req.eventsInAnyOrder {
		slices.SortFunc(o.Events, func(a, b client.Event) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Type, b.Type))
		})
	}
	normaliseReply(&o.Reply, from, start)
	for i := range min(len(req.Parts), len(o.Reply.Parts)) {
		asked, part := req.Parts[i], &o.Reply.Parts[i]
		if asked.Op == proto.OpCreate2 && asked.Mode != proto.Container && part.Op == proto.OpCreate2 {
			part.Op, part.Stat = proto.OpCreate, proto.Stat{} // 3.9: create2 in a multi.
		}
		normaliseReply(part, from, start)
	}
}

func normaliseReply(reply *client.Reply, from comparedServer, start time.Time) {
	normaliseStat(&reply.Stat, from, start)
	sortDigests(reply.ACL)
	slices.Sort(reply.Children)
	slices.SortFunc(reply.Identities, func(a, b client.Identity) int {
		return cmp.Or(cmp.Compare(a.Scheme, b.Scheme), cmp.Compare(a.User, b.User))
	})
}

// normaliseStat turns each time within the run into 1, and a session's id into its ordinal.
func normaliseStat(stat *proto.Stat, from comparedServer, start time.Time) {
	for _, ms := range []*int64{&stat.Ctime, &stat.Mtime} {
		if *ms >= start.UnixMilli() && *ms <= time.Now().UnixMilli() {
			*ms = 1
		}
	}
	if ordinal, ok := from.ordinal[stat.EphemeralOwner]; ok {
		stat.EphemeralOwner = ordinal
	}
}

// sortDigests sorts each run of entries that one "auth" entry may have become,
// since Apache keeps a connection's identities in a hash set.
func sortDigests(entries []acl.Entry) {
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[0].Scheme == "digest" && entries[n].Scheme == "digest" && entries[n].Perms == entries[0].Perms {
			n++
		}
		slices.SortFunc(entries[:n], func(a, b acl.Entry) int { return cmp.Compare(a.ID, b.ID) })
		entries = entries[n:]
	}
}

// correctCheckWatches gives each of Apache's checkWatches the code of the
// removeWatches that follows it. 3.9: checkWatches of another's watch.
func correctCheckWatches(outcomes []outcome) {
	for i := range outcomes {
		if reply := &outcomes[i].Reply; reply.Op == proto.OpCheckWatches && reply.Code == proto.OK {
			reply.Code = outcomes[i+1].Reply.Code
		}
	}
}
