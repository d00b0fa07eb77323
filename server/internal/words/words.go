// Package words answers the four-letter words, in the shapes that Apache's
// monitoring tools parse.
package words

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/datadir"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/probe"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

// NotServing is the sentence that Apache's tools look for.
const NotServing = "This ZooKeeper instance is not currently serving requests"

const notServing = NotServing + "\n"

// known is all of Apache's words. One of them is never taken for a frame's length.
var known = strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs")

// Words answers for one server.
type Words struct {
	Config  *config.Config
	Port    *port.Port
	Dir     *datadir.Dir
	Prober  *probe.Prober // Nil without a bucket.
	Metrics *metrics.Registry
	Started time.Time
	// WaitsFor returns why the server does not serve, in one line, or "".
	WaitsFor func() string

	running   atomic.Pointer[Running]
	traceMask atomic.Pointer[int64]
}

// Running is what a server has only once it has loaded its data.
type Running struct {
	Shipping *shipping.Shipping // Nil without a bucket.
	Member   *member.Member     // Nil on a standalone server.
}

// Attach must come before the words can say that the server serves.
func (w *Words) Attach(r Running) { w.running.Store(&r) }

// Serving returns the chain that the words describe, or nil.
func (w *Words) Serving() *chain.Chain {
	if w.running.Load() == nil {
		return nil
	}
	return w.Port.Chain()
}

// Member returns nil on a standalone server, and until a member has loaded its data.
func (w *Words) Member() *member.Member {
	return cmp.Or(w.running.Load(), &Running{}).Member
}

// Answer is a [port.Words].
func (w *Words) Answer(word string, rest io.Reader) (string, bool) {
	if !slices.Contains(known, word) {
		return "", false
	}
	isProbe := word == "isro" && w.Config.Modes.ReadOnly // Clients look for a server that takes writes with it.
	if allowed := w.Config.Network.Words; !isProbe && !slices.Contains(allowed, word) && !slices.Contains(allowed, "*") {
		return word + " is not executed because it is not in the whitelist.\n", true
	}
	switch serving := w.Port.Chain(); {
	case word == "ruok":
		return "imok", true
	case word == "envi":
		return envi(), true
	case word == "gtmk":
		return strconv.FormatInt(w.TraceMask(), 10), true
	case word == "stmk":
		return w.stmk(rest), true
	case word == "isro" && serving == nil:
		return "null", true
	case word == "isro" && serving.IsReadOnly():
		return "ro", true
	case word == "isro":
		return "rw", true
	case word == "mntr" && serving == nil && w.WaitsFor() != "":
		return notServing + "zk_waiting_for\t" + w.WaitsFor() + "\n", true
	case serving == nil || w.running.Load() == nil:
		return notServing, true
	case word == "srvr" || word == "stat":
		return w.srvr(serving.Stats(), word == "stat"), true
	case word == "mntr":
		return w.mntr(), true
	case word == "conf":
		return w.conf(), true
	default:
		return w.inspect(word, serving), true
	}
}

// inspect answers the other known words.
func (w *Words) inspect(word string, serving *chain.Chain) string {
	switch word {
	case "hash":
		return hash(serving.State().Digests())
	case "cons":
		return w.cons()
	case "dump":
		return w.dump(serving)
	case "dirs":
		return fmt.Sprintf("datadir_size: %d\nlogdir_size: %d\n", Size(w.Dir.Snapshots), Size(w.Dir.Logs))
	case "wchs":
		return Watches(serving.DataWatches()).wchs()
	case "wchc":
		return Watches(serving.DataWatches()).wchc()
	case "wchp":
		return Watches(serving.DataWatches()).wchp()
	case "crst":
		w.Port.ResetConnections()
		return "Connection stats reset.\n"
	case "srst":
		w.ResetStats(serving)
		return "Server stats reset.\n"
	}
	panic("words: nothing answers " + word)
}

// nodeCount counts the root twice, as Apache does.
func nodeCount(s chain.Stats) int { return s.Nodes + 1 }

func averageLatency(s chain.Stats) string {
	return fmt.Sprintf("%.4f", float64(s.AvgLatency)/float64(time.Millisecond))
}

func (w *Words) srvr(s chain.Stats, withClients bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Zookeeper version: %s\n", version())
	if withClients {
		b.WriteString("Clients:\n")
		writeConnections(&b, w.Port.Details(), false)
	}
	fmt.Fprintf(&b, "Latency min/avg/max: %d/%s/%d\n", s.MinLatency.Milliseconds(), averageLatency(s), s.MaxLatency.Milliseconds())
	fmt.Fprintf(&b, "Received: %d\nSent: %d\n", w.Port.Received(), s.Sent)
	fmt.Fprintf(&b, "Connections: %d\nOutstanding: %d\n", w.Port.Connections(), s.Outstanding)
	peer, mode := w.peer()
	if peer.Role == ensemble.Leading {
		s.Zxid = max(s.Zxid, s.EpochStart)
	}
	fmt.Fprintf(&b, "Zxid: %s\nMode: %s\nNode count: %d\n", zxid.Hex(s.Zxid), mode, nodeCount(s))
	if peer.Role == ensemble.Leading {
		fmt.Fprintf(&b, "Proposal sizes last/min/max: %d/%d/%d\n", peer.LastProposal, peer.MinProposal, peer.MaxProposal)
	}
	return b.String()
}

func hash(digests []chain.Digest) string {
	var b strings.Builder
	for _, d := range digests {
		fmt.Fprintf(&b, "%x: %d\n", d.Zxid, int64(d.Value))
	}
	return b.String()
}

// Size returns the bytes in dir. It leaves out what it cannot read, such as a file that was just purged.
func Size(dir vfs.Dir) (total int64) {
	entries, _ := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
