package status

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// javaDate is how java.util.Date prints.
const javaDate = "Mon Jan 02 15:04:05 MST 2006"

func (r *Reporter) dump(out io.Writer, serving *chain.Chain, who *auth.Principal) {
	fmt.Fprintln(out, "SessionTracker dump:")
	r.writeSessions(out, serving)
	owned, hidden := serving.VisibleTo(who).Ephemerals()
	fmt.Fprintf(out, "ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(owned))
	writePathsBySession(out, owned, ":")
	fmt.Fprintln(out, "Connections dump:")
	deadlines := map[string]time.Time{}
	for _, c := range r.Port.Details() {
		heard := time.UnixMilli(max(Millis(c.Established), Millis(c.Answered)))
		deadlines[fmt.Sprintf("ip: /%s sessionId: %s", SocketAddress(c.Peer), zxid.Hex(c.Session))] = heard.Add(c.Timeout)
	}
	writeDeadlines(out, "Connections", deadlines)
	fmt.Fprint(out, hiddenNote(hidden))
}

func (r *Reporter) writeSessions(out io.Writer, serving *chain.Chain) {
	deadlines, known := serving.Deadlines()
	heading := "Session"
	if r.Config.Modes.LocalSessions {
		writeDeadlines(out, "Local Session", byHexID(serving.LocalDeadlines()))
		heading = "Global Session"
	}
	if known {
		writeDeadlines(out, heading, byHexID(deadlines))
		return
	}
	timeouts := serving.State().Sessions()
	fmt.Fprintf(out, "Global Sessions(%d):\n", len(timeouts))
	for _, id := range slices.Sorted(maps.Keys(timeouts)) {
		fmt.Fprintf(out, "%s\t%dms\n", zxid.Hex(id), timeouts[id])
	}
}

func byHexID(deadlines map[int64]time.Time) map[string]time.Time {
	named := make(map[string]time.Time, len(deadlines))
	for id, deadline := range deadlines {
		named[zxid.Hex(id)] = deadline
	}
	return named
}

func writeDeadlines(out io.Writer, heading string, deadlines map[string]time.Time) {
	bySecond := map[int64][]string{}
	for name, deadline := range deadlines {
		bySecond[deadline.Unix()] = append(bySecond[deadline.Unix()], name)
	}
	fmt.Fprintf(out, "%s Sets (%d)/(%d):\n", heading, len(bySecond), len(deadlines))
	for _, second := range slices.Sorted(maps.Keys(bySecond)) {
		names := bySecond[second]
		slices.Sort(names)
		fmt.Fprintf(out, "%d expire at %s:\n\t%s\n", len(names), time.Unix(second, 0).Format(javaDate), strings.Join(names, "\n\t"))
	}
}
