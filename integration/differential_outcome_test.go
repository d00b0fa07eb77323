//go:build interop

package integration

import (
	"cmp"
	"regexp"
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
func (o *outcome) normalise(req fuzzedRequest, from comparedServer) {
	if req.eventsInAnyOrder {
		slices.SortFunc(o.Events, func(a, b client.Event) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Type, b.Type))
		})
	}
	normaliseReply(&o.Reply, from)
	for i := range o.Reply.Parts {
		normaliseReply(&o.Reply.Parts[i], from)
	}
}

func (o *outcome) dropEventZxids() {
	for i := range o.Events {
		o.Events[i].Zxid = 0
	}
}

func (o *outcome) turnCreate2IntoCreate(req fuzzedRequest) {
	for i := range min(len(req.Parts), len(o.Reply.Parts)) {
		asked, part := req.Parts[i], &o.Reply.Parts[i]
		if asked.Op == proto.OpCreate2 && asked.Mode != proto.Container && part.Op == proto.OpCreate2 {
			part.Op, part.Stat = proto.OpCreate, proto.Stat{}
		}
	}
}

func normaliseReply(reply *client.Reply, from comparedServer) {
	normaliseStat(&reply.Stat, from)
	sortDigests(reply.ACL)
	reply.Data = withoutPeerPorts(reply.Data)
	slices.Sort(reply.Children)
	slices.SortFunc(reply.Identities, func(a, b client.Identity) int {
		return cmp.Or(cmp.Compare(a.Scheme, b.Scheme), cmp.Compare(a.User, b.User))
	})
}

var peerPorts = regexp.MustCompile(`:\d+:\d+:participant`)

// withoutPeerPorts evens out the config znodes of two ensembles.
func withoutPeerPorts(data []byte) []byte {
	if !peerPorts.Match(data) { // Or empty data would become null.
		return data
	}
	return peerPorts.ReplaceAll(data, nil)
}

var testsBegan = time.Now()

// normaliseStat turns each time within the run into 1, and a session's id into its ordinal.
func normaliseStat(stat *proto.Stat, from comparedServer) {
	for _, ms := range []*int64{&stat.Ctime, &stat.Mtime} {
		if *ms >= testsBegan.UnixMilli() && *ms <= time.Now().UnixMilli() {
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
// removeWatches that follows it. 3.8: checkWatches of another's watch.
func correctCheckWatches(outcomes []outcome) {
	for i := range outcomes {
		if reply := &outcomes[i].Reply; reply.Op == proto.OpCheckWatches && reply.Code == proto.OK {
			reply.Code = outcomes[i+1].Reply.Code
		}
	}
}
