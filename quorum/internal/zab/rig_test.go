package zab

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// The simulator runs Paddock's peers against each other. These tests script the
// other end of a link, to do what only Apache does. A zxid is written epoch:counter.

func parse(text string) int64 {
	var epoch int64
	var counter uint32
	if _, err := fmt.Sscanf(text, "%d:%d", &epoch, &counter); err != nil {
		panic(err)
	}
	return zxid.Make(epoch, counter)
}

func show(z int64) string {
	if z == wire.None {
		return "none"
	}
	return fmt.Sprintf("%d:%d", zxid.Epoch(z), uint32(z))
}

func showAll(entries []ensemble.Entry) (text string) {
	for _, e := range entries {
		text += " " + show(e.Zxid)
	}
	return text
}

// transcript is what has happened since it was last checked.
type transcript struct {
	t     *testing.T
	lines []string
}

func (tr *transcript) note(format string, args ...any) {
	tr.lines = append(tr.lines, fmt.Sprintf(format, args...))
}

func (tr *transcript) skip() { tr.lines = nil }

func (tr *transcript) want(want string) {
	tr.t.Helper()
	if got := strings.Join(tr.lines, ", "); got != want {
		tr.t.Fatalf("\n got: %s\nwant: %s", got, want)
	}
	tr.skip()
}

// ownTxn is each transaction of the rig's history, and otherTxn each of another.
var ownTxn, otherTxn = []byte("own"), []byte("other")

// rig is server 1 of three voters. It is the peer's log, replica and service.
type rig struct {
	transcript
	peer    *Peer
	term    ensemble.Term
	dialled *remote
	logs    bytes.Buffer

	appended    int64
	isDiskStuck bool
	holds       bool // Serve closes the gate.

	// Each of these keeps tasks from being run.
	isReplicaBusy, isChainBusy bool

	linkTasks    []Task
	files        []ensemble.Entry // The log before the window. The first is a DIFF's base.
	spoolFailure error
	heard        []ensemble.Session
	silence      time.Duration     // At the end of the last term.
	origins      []ensemble.Origin // Of what has been forwarded or revalidated.
}

// newRig takes the zxids on its disk, of which the first is the base. The last one's epoch is current.
func newRig(t *testing.T, history string) *rig {
	r, zxids := &rig{transcript: transcript{t: t}}, strings.Fields(history)
	epoch := zxid.Epoch(parse(zxids[len(zxids)-1]))
	stored := ensemble.Stored{AcceptedEpoch: epoch, CurrentEpoch: epoch, Base: parse(zxids[0])}
	for _, z := range zxids[1:] {
		stored.Recent = append(stored.Recent, ensemble.Entry{Zxid: parse(z), Data: ownTxn})
	}
	r.peer = New(Config{
		Config: ensemble.Config{ID: 1, Members: ensemble.Members{{ID: 1}, {ID: 2}, {ID: 3}}, Tick: time.Second, InitLimit: 10, SyncLimit: 5, PeersAuthenticate: true},
		Stored: stored, Log: r, Replica: r, Election: firstEpoch{}, Logger: slog.New(slog.NewTextHandler(&r.logs, nil)),
		Dial: func(ensemble.Member) (Link, ensemble.Spool) {
			r.dialled = r.newRemote()
			return r.dialled, r.NewSpool()
		},
		WindowBytes: 1 << 20, RolloverAt: math.MaxUint32, NewHistoryID: func() ensemble.HistoryID { return 7 },
	})
	return r
}

// settle finishes all that the disk and the replica have to do.
func (r *rig) settle() {
	for {
		if !r.isDiskStuck {
			r.peer.Logged(r.appended)
		}
		var task Task
		switch {
		case len(r.linkTasks) > 0 && !r.isChainBusy:
			task, r.linkTasks = r.linkTasks[0], r.linkTasks[1:]
		case r.peer.HasTask() && !r.isReplicaBusy:
			task, _ = r.peer.NextTask()
		default:
			return
		}
		if err := task.Run(); err != nil {
			r.t.Fatal(err)
		}
		task.Done()
	}
}

// beat lets so many heartbeats pass.
func (r *rig) beat(times int) {
	for range times {
		r.stall(r.peer.cfg.Tick / beatsPerTick)
	}
}

// stall lets time pass in which the peer does not run.
func (r *rig) stall(d time.Duration) {
	r.peer.Advance(r.peer.now + d)
	r.peer.Poll()
	r.settle()
}

func (r *rig) wantLogged(text string) {
	r.t.Helper()
	if !strings.Contains(r.logs.String(), text) {
		r.t.Fatalf("the log lacks %q:\n%s", text, &r.logs)
	}
}

func (r *rig) did(format string, args ...any) error { r.note(format, args...); return nil }

func (r *rig) Append(entries ...ensemble.Entry) {
	for _, e := range entries {
		r.appended = e.Zxid
		r.note("log %s", show(e.Zxid))
	}
}

func (r *rig) Flush()                          {}
func (r *rig) SetTrust(t ensemble.Trust) error { return r.did("trust %v", t) }
func (r *rig) SetMembers(active, next ensemble.Membership) error {
	return r.did("members %x %x", active.Version, next.Version)
}
func (r *rig) Reconfig([]byte) string                { return "" }
func (r *rig) SetEpochs(accepted, now int64) error   { return r.did("epochs %d %d", accepted, now) }
func (r *rig) Apply(entries []ensemble.Entry) error  { return r.did("apply%s", showAll(entries)) }
func (r *rig) Truncate(z int64) error                { return r.did("truncate %s", show(z)) }
func (r *rig) Replay(entries []ensemble.Entry) error { return r.did("replay%s", showAll(entries)) }
func (r *rig) TakeTouched() []ensemble.Session       { return r.heard }
func (r *rig) Revalidate(from ensemble.Origin, s ensemble.Session) (bool, bool) {
	r.origins = append(r.origins, from)
	return true, r.did("revalidate %d", s.ID) == nil
}
func (r *rig) Revalidated(int64, bool)        {}
func (r *rig) Touch(heard []ensemble.Session) { r.note("touch %d", heard[0].ID) }
func (r *rig) SetShipping(bool)               {}
func (r *rig) EndTerm(silence time.Duration)  { r.silence = silence; r.note("stop") }

func (r *rig) SetHistoryID(id ensemble.HistoryID) error { return r.did("history %d", id) }

func (r *rig) Forwarded(from ensemble.Origin, requests []ensemble.Request) {
	r.origins = append(r.origins, from)
	words := []string{"forwarded"}
	for _, req := range requests {
		words = append(words, fmt.Sprint(req.Cxid))
	}
	r.note("%s", strings.Join(words, " "))
}

func (r *rig) FindDiff(theirs, _ int64, fraction float64) (ensemble.Diff, error) {
	n := countUpTo(r.files, theirs)
	if n == 0 {
		return ensemble.Diff{}, errors.New("the logs do not go back so far")
	}
	r.note("search within %v", fraction)
	return ensemble.Diff{Base: r.files[n-1].Zxid, BaseData: ownTxn, Read: func(upTo int64, visit func(ensemble.Entry) error) (err error) {
		for _, e := range r.files[n:countUpTo(r.files, upTo)] {
			err = errors.Join(err, visit(e))
		}
		return err
	}}, nil
}

func (r *rig) NewSpool() ensemble.Spool { return &spool{rig: r} }

func skipSnapshot(*bufio.Reader, int64) error { return nil }

type spool struct {
	rig     *rig
	entries []ensemble.Entry
}

func (s *spool) ReadSnapshot(*bufio.Reader, int64) error { return nil }
func (s *spool) Close()                                  {}

func (s *spool) Append(entries []ensemble.Entry) error {
	s.rig.note("spool%s", showAll(entries))
	s.entries = append(s.entries, entries...)
	return s.rig.spoolFailure
}

func (s *spool) Take(maxBytes int) (taken []ensemble.Entry, _ error) {
	for len(s.entries) > 0 && sizeOf(taken...) <= maxBytes {
		taken, s.entries = append(taken, s.entries[0]), s.entries[1:]
	}
	return taken, nil
}

func (s *spool) Install(then []ensemble.Entry, known ensemble.Relation) error {
	s.rig.note("install%s%s%s", [...]string{"", " related", " diverged"}[known], showAll(s.entries), showAll(then))
	return s.rig.spoolFailure
}

func (r *rig) Freeze() ensemble.Snapshot {
	return ensemble.Snapshot{Zxid: r.peer.history.applied, Write: func(io.Writer) error { return nil }}
}

func (r *rig) Serve(term ensemble.Term) ensemble.Service {
	r.note("serve")
	if r.term = term; r.holds {
		r.hold()
	}
	return r
}

// remote is the other end of a link. Its transcript is what the peer sent it.
type remote struct {
	transcript
	rig  *rig
	sent []byte // The same, encoded.
}

func (r *rig) newRemote() *remote { return &remote{transcript: transcript{t: r.t}, rig: r} }

func (m *remote) decode(b []byte) (all []wire.Packet) {
	r := wire.Reader{In: bufio.NewReader(bytes.NewReader(b)), MaxSize: len(b), ReadSnapshot: skipSnapshot}
	all, err := r.ReadBatch()
	if err != nil {
		m.t.Fatal(err)
	}
	return all
}

func (m *remote) Send(b []byte) {
	m.sent = append(m.sent, b...)
	for _, p := range m.decode(b) {
		if sessions, _ := p.Sessions(); p.Type == wire.Ping && len(sessions) > 0 {
			m.note("PING %s of %d", show(p.Zxid), sessions[0].ID)
		} else {
			m.note("%s %s", p.Type, show(p.Zxid))
		}
	}
}

func (m *remote) Stream(write func(io.Writer) error) {
	var b bytes.Buffer
	if err := write(&b); err != nil {
		m.t.Fatal(err)
	}
	m.Send(b.Bytes())
}

func (m *remote) Start(task Task) { m.rig.linkTasks = append(m.rig.linkTasks, task) }

func (m *remote) Close() { m.note("close") }

func (m *remote) deliver(packets ...wire.Packet) {
	if renew := m.rig.peer.Receive(m, packets); renew != nil {
		renew()
	}
	m.rig.settle()
}

func (m *remote) sends(encoded []byte) { m.deliver(m.decode(encoded)...) }

// says delivers packets as one batch: "PROPOSAL 1:2, COMMIT 1:2". A DIFF, a TRUNC or a
// PROPOSAL shows the rig's own history, unless the word "other" or "bare" follows it.
func (m *remote) says(script string) {
	var packets []wire.Packet
	for line := range strings.SplitSeq(script, ", ") {
		name, z, _ := strings.Cut(line, " ")
		z, shows, _ := strings.Cut(z, " ")
		p := wire.Packet{Zxid: wire.None}
		if z != "none" {
			p.Zxid = parse(z)
		}
		for p.Type.String() != name {
			p.Type++
			if p.Type > wire.InformAndActivate {
				m.t.Fatalf("there is no %s", name)
			}
		}
		if p.Type == wire.Diff || p.Type == wire.Trunc || p.Type == wire.Proposal {
			p.Data = map[string][]byte{"": ownTxn, "other": otherTxn}[shows]
		}
		packets = append(packets, p)
	}
	m.deliver(packets...)
}
