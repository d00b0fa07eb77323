// Package status answers the four-letter words, in the shapes that Apache's
// monitoring tools parse.
package status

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
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// NotServing is the sentence that Apache's tools look for.
const NotServing = "This ZooKeeper instance is not currently serving requests"

const notServing = NotServing + "\n"

// known is all of Apache's words. One of them is never taken for a frame's length.
var known = strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs")

// guarded is the words that show sessions or paths. They show what their caller could learn as a client.
var guarded = strings.Fields("cons dump wchc wchp")

// Reporter answers for one server.
type Reporter struct {
	Config  *config.Config
	Port    *port.Port
	Dir     *storage.Dir
	Prober  *shipping.Prober // Nil without a bucket.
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
func (w *Reporter) Attach(r Running) { w.running.Store(&r) }

// Serving returns the chain that the words describe, or nil.
func (w *Reporter) Serving() *chain.Chain {
	if w.running.Load() == nil {
		return nil
	}
	return w.Port.Chain()
}

// Member returns nil on a standalone server, and until a member has loaded its data.
func (w *Reporter) Member() *member.Member {
	return cmp.Or(w.running.Load(), &Running{}).Member
}

// peer returns a member's status, and any server's mode as srvr gives it.
func (w *Reporter) peer() (status ensemble.Status, mode string) {
	if w.Config.Ensemble == nil {
		return status, "standalone"
	}
	status = w.Member().Status()
	if serving := w.Port.Chain(); serving != nil && serving.IsReadOnly() {
		return status, "read-only"
	}
	return status, status.Role.Mode()
}

// Answer is a [port.Words].
func (w *Reporter) Answer(word string, rest io.Reader, who *auth.Principal) (string, bool) {
	if !slices.Contains(known, word) {
		return "", false
	}
	isProbe := word == "isro" && w.Config.Modes.ReadOnly // Clients look for a server that takes writes with it.
	if allowed := w.Config.Network.Words; !isProbe && !slices.Contains(allowed, word) && !slices.Contains(allowed, "*") {
		return word + " is not executed because it is not in the whitelist.\n", true
	}
	if slices.Contains(guarded, word) && !who.MayBeServed() {
		return word + " is not executed because this server requires a login. A super user can ask the admin server.\n", true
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
		return w.inspect(word, serving, who), true
	}
}

// inspect answers the other known words.
func (w *Reporter) inspect(word string, serving *chain.Chain, who *auth.Principal) string {
	switch word {
	case "hash":
		return hash(serving.State().Digests())
	case "cons":
		return w.cons()
	case "dump":
		return w.dump(serving, who)
	case "dirs":
		return fmt.Sprintf("datadir_size: %d\nlogdir_size: %d\n", Size(w.Dir.Snapshots), Size(w.Dir.Logs))
	case "wchs":
		return Watches(serving.DataWatches()).wchs()
	case "wchc", "wchp":
		watches := Watches(serving.DataWatches())
		note := hiddenNote(serving.SightOf(who).Filter(watches))
		if word == "wchc" {
			return watches.wchc() + note
		}
		return watches.wchp() + note
	case "crst":
		w.Port.ResetConnections()
		return "Connection stats reset.\n"
	case "srst":
		w.ResetStats(serving)
		return "Server stats reset.\n"
	}
	panic("words: nothing answers " + word)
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
