package status

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// NotServing is the sentence that Apache's tools look for.
const NotServing = "This ZooKeeper instance is not currently serving requests"

const notServing = NotServing + "\n"

// knownWords is all of Apache's four-letter words, and six of Keeper's. None of them is ever taken for a frame's length.
var knownWords = strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs apiv csnp ftfl lgif rqld ydld")

// openWords need no place in the whitelist, which may have been written for Apache. They show no more than srvr and a handshake do.
var openWords = strings.Fields("apiv ftfl lgif")

// guardedWords are only for a caller that would be served as a client.
var guardedWords = strings.Fields("cons csnp dump rqld wchc wchp ydld")

// listWords have answers that grow with the connections, the sessions or the watches.
var listWords = map[string]ListKind{"cons": ConnectionList, "stat": ConnectionList, "dump": PathList, "wchc": PathList, "wchp": PathList}

// Answer is a [port.FourLetterWords].
func (r *Reporter) Answer(word string, rest io.Reader, who *auth.Principal) (port.Answer, bool) {
	if word == bucket.AskWord {
		return port.Say(r.standing().String()), true
	}
	if !slices.Contains(knownWords, word) {
		return nil, false
	}
	return r.answerKnown(word, rest, who), true
}

func (r *Reporter) answerKnown(word string, rest io.Reader, who *auth.Principal) port.Answer {
	isProbe := word == "isro" && r.Config.Modes.ReadOnly // Clients look for a server that takes writes with it.
	isOpen := isProbe || slices.Contains(openWords, word)
	if allowed := r.Config.Network.AllowedWords; !isOpen && !slices.Contains(allowed, word) && !slices.Contains(allowed, "*") {
		return port.Say(word + " is not executed because it is not in the whitelist.\n")
	}
	if slices.Contains(guardedWords, word) && !who.MayBeServed() {
		return port.Say(word + " is not executed because this server requires a login. A superuser can ask the admin server.\n")
	}
	_, isList := listWords[word]
	switch serving := r.Port.Chain(); {
	case word == "ruok":
		return port.Say("imok")
	case word == "apiv":
		return port.Say(proto.KeeperAPIVersion)
	case word == "envi":
		return port.Say(envi())
	case word == "gtmk":
		return port.Say(strconv.FormatInt(r.TraceMask(), 10))
	case word == "stmk":
		return port.Say(r.stmk(rest))
	case word == "isro" && serving == nil:
		return port.Say("null")
	case word == "isro" && serving.IsReadOnly():
		return port.Say("ro")
	case word == "isro":
		return port.Say("rw")
	case word == "mntr" && serving == nil && r.Wait.Reason() != "":
		return port.Say(notServing + "zk_waiting_for\t" + r.Wait.Reason() + "\n")
	case serving == nil || r.running.Load() == nil:
		return port.Say(notServing)
	case word == "rqld":
		return port.Say(r.rqld(serving, who))
	case word == "ydld":
		return port.Say(r.ydld(serving, who))
	case isList:
		return func(out io.Writer) { r.list(out, word, serving, who) }
	default:
		return port.Say(r.answerServing(word, serving))
	}
}

// standing is what a newcomer to the bucket is told.
func (r *Reporter) standing() bucket.Standing {
	if r.Dir == nil { // It must not be taken for the owner, whose address it may have been given.
		return bucket.Standing{Instance: "replica"}
	}
	standing := bucket.Standing{Instance: r.Dir.Instance()}
	if writable, _ := r.Port.Watch(); writable != nil {
		id, _ := bucket.ParseIdentity([]byte(r.Dir.State().Identity)) // A disk that has none is on no timeline.
		standing.Timeline = id.ID
	}
	if running := r.running.Load(); running != nil && running.Shipping != nil {
		progress, ships := running.Shipping.Progress()
		standing.Ships = ships && !progress.IsWaiting
	}
	return standing
}

// list answers one of [listWords].
func (r *Reporter) list(out io.Writer, word string, serving *chain.Chain, who *auth.Principal) {
	end, err := r.BeginList(listWords[word])
	if err != nil {
		fmt.Fprintf(out, "%s is not executed because %v.\n", word, err)
		return
	}
	defer end()
	switch word {
	case "stat":
		fmt.Fprint(out, versionLine(), "Clients:\n")
		writeConnections(out, r.Port.Details(), false)
		fmt.Fprint(out, r.figures(serving.Stats()))
	case "cons":
		writeConnections(out, r.Port.Details(), true)
	case "dump":
		r.dump(out, serving, who)
	case "wchc", "wchp":
		watches := Watches(serving.DataWatches())
		hidden := serving.VisibleTo(who).Filter(watches)
		if word == "wchc" {
			writePathsBySession(out, watches, "")
		} else {
			watches.writeByPath(out)
		}
		fmt.Fprint(out, "\n", hiddenNote(hidden))
	}
}

// answerServing answers the other words that need a server that serves.
func (r *Reporter) answerServing(word string, serving *chain.Chain) string {
	switch word {
	case "srvr":
		return versionLine() + r.figures(serving.Stats())
	case "mntr":
		return r.mntr()
	case "conf":
		return r.conf()
	case "hash":
		return hash(serving.State().Digests())
	case "dirs":
		return fmt.Sprintf("datadir_size: %d\nlogdir_size: %d\n", Size(r.Snapshots()), Size(r.Logs()))
	case "wchs":
		all := serving.WatchSummary()
		return fmt.Sprintf("%d connections watching %d paths\nTotal watches:%d\n", all.Watchers, all.Paths, all.Watches)
	case "ftfl":
		return ftfl(serving.Features())
	case "lgif":
		return r.lgif(serving)
	case "csnp":
		return r.csnp(serving)
	case "crst":
		r.Port.ResetConnections()
		return "Connection stats reset.\n"
	case "srst":
		r.ResetStats(serving)
		return "Server stats reset.\n"
	}
	panic("status: nothing answers " + word)
}

func hash(digests []chain.Digest) string {
	var b strings.Builder
	for _, d := range digests {
		fmt.Fprintf(&b, "%x: %d\n", d.Zxid, int64(d.Value))
	}
	return b.String()
}
