package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var mutantSeeds = flag.String("mutant-seeds", "", "give each mutant this many seeds to be caught in")

// mutant takes one rule out of the product.
type mutant struct {
	name           string
	where          string // The scenarios that can show it. Running only those saves time.
	file, old, new string
}

const (
	anywhere     = ""
	async        = `\[async\]`
	onlySync     = `\[sync\]`
	mixed        = `async sync`
	copies       = "hasCopies:true"
	backlog      = "hasShortBacklog:true hasCopies:true"
	damage       = "hasDamage:true"
	operator     = "hasDamage:false hasOperator:true"
	window       = "hasShortWindow:true"
	observer     = `hasObserver:true durabilities:\[async\].*hasCopies:false`
	rolledBack   = "isEnsemble:true.*hasCopies:true"
	syncEnsemble = `isEnsemble:true.*\[sync\]`
	pipelines    = "hasPipelines:true"
	observers    = "hasObserver:true.*hasPipelines:true"
	masters      = "hasMasters:true"
)

var mutants = []mutant{
	// One writer.
	{"a replaced writer's objects count", anywhere, "internal/bucket/format_heartbeat.go", "return o.last <= int64(end)", "return end >= 0"},
	{"a claim is not conditional", anywhere, "internal/bucket/owner.go", "createErr := b.create(ctx, ownerKey(c.Claim),", "createErr := b.putBytes(ctx, ownerKey(c.Claim),"},
	{"no notice", operator, "internal/bucket/owner.go", "b.create(ctx, ownerKey(s.number-1), nil)", "error(nil)"},
	{"an upload is not confirmed", operator, "internal/bucket/shipper_claim.go", "case own.Claim == 0:\n\t\treturn nil", "case own.Claim >= 0:\n\t\treturn nil"},
	{"a fork ignores a tip that has moved", onlySync, "internal/bucket/fork_create.go", "s.beat.Zxid > t.ForkedAt", "false"},
	{"a replaced server claims again", async + ".*" + copies, "internal/bucket/shipper_claim.go", "case own.Claim != 0 && !s.cfg.IsMember:", "case own.Claim != 0 && !s.cfg.IsMember:\nreturn nil\ncase false:"},
	{"a copy claims at once", copies, "internal/bucket/shipper_claim.go", "_, err := s.checkOwnerHasStopped(ctx, asked, h)", "var err error"},
	{"a restore does not wait", operator, "internal/bucket/fork_create.go", "b.awaitLastReply(ctx, old, beat)", "beat.Version > 0, error(nil)"},

	// A fork needs evidence.
	{"the owner is not asked", anywhere, "quorum/recovery/takeover.go", `case owner.ServesAt != "":`, "case false:"},
	{"the heartbeat is not watched", anywhere, "quorum/recovery/takeover.go", "|| beat.StillFor >= beat.Timeout\n", "|| true\n"},
	{"the watch is shorter than a hang", anywhere, "internal/bucket/format_heartbeat.go", "stillBeats = 5", "stillBeats = 2"},
	{"a late request proves life", "hasCopies:false hasDamage:false", "internal/bucket/shipper_claim.go", "rivalBeats >= 2*stillBeats", "rivalBeats > 0"},
	{"a fork keeps its epoch", anywhere, "internal/bucket/fork.go", "zxid.Epoch(max(seen, t.Zxid()))+epochLeap", "zxid.Epoch(t.Zxid())"},

	// What is behind is not served.
	{"a disk that is behind is served", copies, "quorum/recovery/standalone.go", "case beat.Tip > disk.Last:", "case false:"},
	{"a superseded disk is served", anywhere, "quorum/recovery/standalone.go", "case !disk.IsSuperseded && !isReplaced:", "case !disk.IsSuperseded:\nreturn Action{}\ncase !isReplaced && false:"},
	{"members that are behind elect a leader", rolledBack, "server/internal/recovery/member.go", "r.Shipped = int64(pulse.Tip)", "_ = pulse"},
	{"another history is shipped", copies, "internal/bucket/shipper_attach.go", "err == nil && hasParted", "false && hasParted"},
	{"a tip without its log is trusted", backlog, "internal/bucket/shipper_fingerprint.go", "case s.cfg.Terms.exclude(theirs) &&", "case false &&"},
	{"a term is forgotten before it is shipped", "hasShortBacklog:true hasCopies:false hasDamage:false", "internal/bucket/format_terms.go", "len(ts) > keptTerms && int64(ts[1].After) < shipped", "len(ts) > 1"},
	{"an alarm is not stored", copies, "server/internal/shipping/stamp.go", "want.Alarm, want.AlarmIn = *alarm, t.Bucket.String()", ""},
	{"a replacement is not stored", damage, "server/stop.go", "s.stop(s.dir.MarkSupersededIn(s.bucket.String()))", ""},

	// It heals.
	{"a lost claim is not made again", damage, "internal/bucket/shipper_attach.go", "return s.heal(ctx, asked, h)", "return errOwned"},
	{"lost history is not replaced", damage, "internal/bucket/shipper_heal.go", "reportLoss(message string, details ...any) {", "reportLoss(message string, details ...any) {\nreturn"},
	{"a vanished timeline comes back at once", damage, "internal/bucket/shipper_attach.go", "return s.checkOwnerHasStopped(ctx, asked, h)", "return s.bucket.pulseOf(ctx, asked, h)"},
	{"a vanished timeline's remains stop a fork", damage, "internal/bucket/fork_leftovers.go", `o.writer == "" ||`, "true ||"},
	{"an idle snapshot grows old", window, "internal/bucket/shipper_heal.go", "isOld && newest.last", "false && isOld && newest.last"},
	{"retention trusts its own clock", window, "internal/bucket/purge.go", "!listed.written.IsZero() && now.After(limit)", "false"},

	// Give up the least.
	{"a fork leaves an observer's writes", observer, "quorum/recovery/member.go", "m.checkObservers(),", ""},

	// Sync.
	{"no gate on a standalone server", onlySync, "server/standalone.go", "min(r.synced.Load(), r.released.Load())", "r.synced.Load()"},
	{"no gate on a leader", syncEnsemble, "quorum/internal/zab/gate.go", "return max(min(z, l.gate.released), l.committed)", "return z"},
	{"no fence", onlySync, "internal/bucket/owner.go", "b.fence(ctx, h.Timeline.Identity, s.beat)", "error(nil)"},
	{"a fence is taken for a lost reply", onlySync, "internal/bucket/shipper_slots.go", "errors.Is(err, io.EOF) {\n\t\treturn errReattach", "errors.Is(err, io.EOF) {\n\t\treturn nil"},
	{"no lease", onlySync, "server/internal/chain/lease.go", "until.Sub(t.lease.origin)", "until.Add(time.Minute).Sub(t.lease.origin)"},
	{"a sync needs no write", onlySync, "server/internal/chain/durability.go", "return c.durability.isSync", "return false"},
	{"inherited sessions get no grace", onlySync, "server/internal/chain/lease.go", "grace+milliseconds(timeoutMs)", "milliseconds(timeoutMs)"},
	{"a fork under sync ends sessions", onlySync, "quorum/recovery/takeover.go", "beat != nil && beat.IsSync && !m.IsForced", "beat != nil && false"},
	{"a fork under async keeps sessions", async, "quorum/recovery/takeover.go", "beat != nil && beat.IsSync && !m.IsForced", "beat != nil"},
	{"a fork under sync takes the next epoch", mixed + ".*" + copies, "internal/bucket/fork.go", "shortEpochLeap = 1 << 10", "shortEpochLeap = 1"},
	{"a session is answered while it ends", onlySync, "server/internal/chain/client.go", "if !c.renewOrEnd() {", "if !c.touch() && false {"},
	{"sync is left unrecorded", mixed, "server/internal/shipping/shipping.go", ".Sync && s.latestTerm()", ".Sync && s.Config.Bucket.Sync && s.latestTerm()"},

	// Held connections.
	{"a held write is proposed again whatever the history has", pipelines, "server/internal/chain/remote.go", "c.forwarded.len() > 0 &&", "c.forwarded.len() > 0 && c.hold.Load() == nil &&"},
	{"a held write is proposed again under the same leader", onlySync + ".*" + pipelines, "server/internal/chain/hold.go", "t.epoch > h.epoch", "true"},
	{"held writes are proposed again backwards", pipelines, "server/internal/chain/hold.go", "at(i); next.proposes {", "at(client.waiting.len()-1-i); next.proposes {"},
	{"a held session's move is not logged", pipelines, "server/internal/chain/sessions_moves.go", "l.peer != nil", "false"},
	{"a held connection outlasts its session's move", pipelines, "server/internal/chain/sessions_moves.go", "c.disconnect(id)", ""},
	{"a held watch misses the catch-up", pipelines, "server/internal/chain/commit.go", "c.fire(event, x.Zxid)", "if c.hold.Load() == nil { c.fire(event, x.Zxid) }"},
	{"a held client sees what the bucket lacks", onlySync + ".*" + pipelines, "server/internal/chain/hold.go", "h != nil && !h.isWithholding", "h != nil && false"},
	{"a held observer passes for its master", masters, "quorum/internal/zab/inbox.go", "h.HandsOver && packet.Zxid != wire.None", "false"},
	{"a held session's old link passes for its new one", observers, "quorum/ensemble/term.go", " && (o.Link == earlier.Link || o.Link > earlier.Newest)", ""},

	// Replicas.
	{"a replica heeds no notice", `\[async\].*hasDamage:false`, "internal/bucket/follow_listing.go", " && !f.head.hasNotice() && !f.lacksClaim", " && !f.lacksClaim"},
	{"a replica looks for no new owner", async, "internal/bucket/follow_listing.go", "ownerKey(f.head.Claim+1)", "ownerKey(0)"},
	{"a replica trusts any successor", "hasCopies:true hasDamage:true", "internal/bucket/follow_listing.go", "f.isInDoubt = true", "f.isInDoubt = false"},
	{"a replica takes the slots that it has for a hole", onlySync, "internal/bucket/follow_listing.go", "beat.Slot = max(beat.Slot, o.slot)", "_ = o"},
	{"a replica looks only at the tail", anywhere, "internal/bucket/follow.go", "f.stall.isListingDue(f.heartbeat)", "false"},
	{"a replica stays on its timeline", anywhere, "internal/bucket/follow.go", "return f.awaitBase(ctx)", "return nil"},
}

var violation = regexp.MustCompile(`seed (\d+), at \S+, breaks the rule that [^:]*`)

func TestEveryMutantFitsTheSource(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { m.overlay(t) })
	}
}

// TestMutants builds the simulator once for each mutant, from a changed copy of one file.
func TestMutants(t *testing.T) {
	if *mutantSeeds == "" {
		t.Skip("run make sim-mutants")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			out, _ := exec.Command("go", "test", "-overlay", m.overlay(t), "-count=1", "-timeout=0", "-run=^TestSeeds$", ".",
				"-seeds", *mutantSeeds, "-where", m.where).CombinedOutput()
			caught := violation.FindSubmatch(out)
			if caught == nil {
				t.Fatalf("no rule was broken:\n%s", out[:min(len(out), 4000)])
			}
			t.Logf("%s", caught[0])
			seed, _ := strconv.ParseUint(string(caught[1]), 10, 64)
			if result := runSeed(t, seed); result.Violation != nil {
				t.Errorf("the seed fails without the mutant too: %v", result.Violation)
			}
		})
	}
}

// overlay returns the name of a file for the go command's flag.
func (m mutant) overlay(t *testing.T) string {
	path, err := filepath.Abs(filepath.Join("../../..", m.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if n := strings.Count(string(source), m.old); err != nil || n != 1 {
		t.Fatalf("%s has %q %d times (%v); change the mutant so that it takes the same rule out", m.file, m.old, n, err)
	}
	write := func(text []byte) string {
		name := filepath.Join(t.TempDir(), "overlay")
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{path: write([]byte(strings.Replace(string(source), m.old, m.new, 1)))}})
	if err != nil {
		t.Fatal(err)
	}
	return write(overlay)
}
