//go:build interop

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// coverage counts what a run has brought about, by name.
type coverage map[string]int

func opName(op proto.Op, code proto.Code) string { return fmt.Sprintf("op %3d: %v", op, code) }
func partName(op proto.Op) string                { return fmt.Sprintf("op %3d: OK in a multi", op) }
func modeName(mode proto.CreateMode) string      { return fmt.Sprintf("created: mode %d", mode) }
func eventName(event proto.EventType) string     { return fmt.Sprintf("event: type %d", event) }

func (c coverage) add(req fuzzedRequest, o outcome) {
	for _, event := range o.Events {
		c[eventName(event.Type)]++
	}
	if !o.HungUp {
		c.addReply(req.Request, o.Reply)
	}
}

func (c coverage) addReply(req proto.Request, reply client.Reply) {
	c[opName(req.Op, reply.Code)]++
	if req.Op.IsCreate() && reply.Code == proto.OK {
		c[modeName(req.Mode)]++
	}
	for i, part := range reply.Parts {
		if part.Op != proto.OpError {
			c[partName(req.Parts[i].Op)]++
		} else if part.Code != proto.OK {
			c[opName(req.Op, part.Code)]++
		}
	}
}

// reachableCodes lists the codes that each opcode must have met. A multi's include
// those of its parts. Three things are left to other tests: sasl, where
// Paddock departs from Apache, and the codes SessionExpired and Throttled,
// which a reply carries only when it loses a race with a clock.
func reachableCodes(is38 bool) map[proto.Op][]proto.Code {
	const ok, malformed = proto.OK, proto.MarshallingError
	read := []proto.Code{ok, malformed, proto.NoNode, proto.NoAuth}
	write := []proto.Code{ok, proto.NoNode, proto.NoAuth, proto.BadArguments}
	if is38 { // See [generator.mayGarble].
		write = append(write, malformed)
	}
	writeOr := func(more ...proto.Code) []proto.Code { return slices.Concat(write, more) }
	create := writeOr(proto.InvalidACL, proto.NodeExists, proto.NoChildrenForEphemerals, proto.QuotaExceeded)
	codes := map[proto.Op][]proto.Code{
		proto.OpCreate:               create,
		proto.OpCreate2:              create,
		proto.OpCreateContainer:      create,
		proto.OpCreateTTL:            create,
		proto.OpDelete:               writeOr(proto.BadVersion, proto.NotEmpty),
		proto.OpSetData:              writeOr(proto.BadVersion, proto.QuotaExceeded),
		proto.OpSetACL:               writeOr(proto.BadVersion, proto.InvalidACL),
		proto.OpMulti:                slices.Concat(create, []proto.Code{malformed, proto.BadVersion, proto.NotEmpty, proto.RuntimeInconsistency}),
		proto.OpMultiRead:            read,
		proto.OpGetData:              read,
		proto.OpGetACL:               read,
		proto.OpGetChildren:          read,
		proto.OpGetChildren2:         read,
		proto.OpGetAllChildrenNumber: read,
		proto.OpExists:               append(slices.Clip(read), proto.BadArguments),
		proto.OpCheckWatches:         {ok, malformed, proto.NoWatcher},
		proto.OpRemoveWatches:        {ok, malformed, proto.NoWatcher},
		proto.OpAddWatch:             {ok, malformed},
		proto.OpSetWatches:           {ok, malformed},
		proto.OpSetWatches2:          {ok, malformed},
		proto.OpSync:                 {ok, malformed},
		proto.OpGetEphemerals:        {ok, malformed},
		proto.OpAuth:                 {ok, proto.AuthFailed},
		proto.OpPing:                 {ok},
		proto.OpWhoAmI:               {ok},
		proto.OpCloseSession:         {ok},
		proto.OpDeleteContainer:      {ok, proto.NoNode, proto.NotEmpty, proto.BadVersion},
		proto.OpCheck:                {proto.Unimplemented},
		proto.OpReconfig:             {proto.ReconfigDisabled},
		opUnknown:                    {proto.Unimplemented},
	}
	if is38 {
		codes[proto.OpExists] = []proto.Code{ok, malformed, proto.NoNode, proto.BadArguments} // 3.8: exists needs READ.
		codes[proto.OpDeleteContainer] = []proto.Code{proto.BadArguments}                     // 3.8: deleteContainer from a client.
		delete(codes, proto.OpCheck)                                                          // 3.8: check outside a multi.
	}
	return codes
}

func (c coverage) missing(is38 bool) []string {
	var names []string
	for op, codes := range reachableCodes(is38) {
		for _, code := range codes {
			names = append(names, opName(op, code))
		}
	}
	for _, op := range slices.Concat(multiOps, multiReadOps) {
		names = append(names, partName(op))
	}
	for mode := proto.Persistent; mode.IsValid(); mode++ {
		names = append(names, modeName(mode))
	}
	for event := proto.NodeCreated; event <= proto.NodeChildrenChanged; event++ {
		names = append(names, eventName(event))
	}
	return slices.DeleteFunc(names, func(name string) bool { return c[name] > 0 })
}

// String gives a line to each opcode.
func (c coverage) String() string {
	var text strings.Builder
	last := ""
	for _, name := range slices.Sorted(maps.Keys(c)) {
		subject, detail, _ := strings.Cut(name, ":")
		if subject != last {
			text.WriteString("\n" + subject + ":")
		}
		fmt.Fprintf(&text, "%s %d;", detail, c[name])
		last = subject
	}
	return text.String()
}
