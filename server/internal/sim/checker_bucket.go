package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
)

// This file checks what lands in the bucket. It reads the format as docs/formats.md describes it.

// clockSlack is how far retention lets a server's clock run ahead of the store's.
const clockSlack = 5 * time.Second

// owner is a claim that was the newest when it landed.
type owner struct {
	bucket.Heartbeat
	Timeline bucket.Timeline   `json:"timeline"`
	Previous *bucket.Heartbeat `json:"previous"`

	process   *process
	syncSince time.Duration
	text      []byte
	hasBeaten bool        // It has rewritten its claim, and so knew that it had one.
	isLate    bool        // It landed after its server had raised an alarm.
	endsAt    bucket.Zxid // Where its successor has taken over.
}

// owner returns the last that took the bucket, though its claim may have vanished.
func (w *world) owner() *owner {
	if len(w.owners) == 0 {
		return new(owner)
	}
	return w.owners[len(w.owners)-1]
}

func (w *world) wasLastOwnerOf(p *process, timelineID string) bool {
	for _, o := range slices.Backward(w.owners) {
		if o.Timeline.ID == timelineID {
			return o.process == p
		}
	}
	return false
}

func isClaim(o *object) bool   { return strings.HasPrefix(o.Key, "owners/") && o.Size > 0 }
func isHistory(o *object) bool { return strings.HasSuffix(o.Key, ".zst") }
func isRecord(o *object) bool  { return strings.HasSuffix(o.Key, ".json") }

func (w *world) checkPut(p *process, o *object, isNew bool) {
	if isNew && isHistory(o) {
		w.replica.noteUpload()
	}
	switch {
	case isClaim(o):
		w.checkClaim(p, o)
	case !isNew || !isHistory(o):
	case o.Size == 0:
		w.counts[fences]++
	case slices.ContainsFunc(w.owners, func(old *owner) bool { return old != w.owner() && strings.HasSuffix(o.Key, "-"+old.Writer+".zst") }):
		w.counts[voidObjects]++
		o.isVoid = true
		from := slices.Clone(w.store.objects)
		w.spawn(func() {
			w.checkVoid(from)
			if w.sleep(w.ctx, 5*w.latency) && !p.isDead {
				w.checkShipped(p)
			}
		})
	}
}

func (w *world) checkClaim(p *process, o *object) {
	last, next := w.owner(), &owner{process: p, text: o.body, syncSince: w.now(), isLate: p.hasAlarm}
	if last.Writer != "" && bytes.Contains(o.body, []byte(`"writer":"`+last.Writer)) { // It is a heartbeat, and those are too many to parse.
		last.hasBeaten = last.hasBeaten || !bytes.Equal(o.body, last.text)
		if isSync := bytes.Contains(o.body, []byte(`"sync":true,"timeline"`)); isSync != last.Sync {
			last.Sync, last.syncSince = isSync, w.now()
		}
		return
	}
	if err := json.Unmarshal(o.body, next); err != nil {
		panic(err)
	}
	isKnown := slices.ContainsFunc(w.owners, func(old *owner) bool { return old.Writer == next.Writer })
	if isKnown || slices.ContainsFunc(w.store.objects, func(other *object) bool { return isClaim(other) && other.Key > o.Key }) {
		return
	}
	w.note("%s owns timeline %d by claim %d, as %s, from %v, with sync %t", p.name, next.Timeline.Timeline, next.Claim, next.Writer, next.Zxid, next.Sync)
	w.owners = append(w.owners, next)
	if p.site.replacedAt = 0; !p.isDead {
		w.checkMayClaim(p, next)
	}
	if !next.Sync {
		if w.leftSyncAt = w.now(); last.Sync && last.Timeline.ID == next.Timeline.ID {
			w.counts[leftSync]++
		}
	}
	if last.process == nil {
		return
	}
	if last.endsAt = next.Zxid; next.Timeline.ID != last.Timeline.ID && next.Previous != nil {
		last.endsAt = next.Previous.Zxid
	}
	isRival := last.process.site != p.site
	if isRival {
		last.process.site.replacedAt, last.process.disk.mayBeBehind = w.now(), !w.isEnsemble
	}
	switch {
	case next.Timeline.ID == last.Timeline.ID && w.isEnsemble && !isRival:
		if last.process != p {
			w.counts[successions]++
		}
	case next.Timeline.ID == last.Timeline.ID:
		w.checkEvidence(last, p)
	case next.Timeline.Origin == bucket.Adopted && isRival: // A later timeline had vanished, and its server brings it back.
		w.checkEvidence(last, p)
	case next.Timeline.Origin == bucket.Operator:
		w.counts[operatorForks]++
		w.release()
		w.firstPromised = next.Timeline.Timeline
		w.checkFork(last, next, o)
	case next.Timeline.Origin == bucket.Recovered:
		if w.counts[forks]++; w.isEnsemble {
			w.counts[ensembleForks]++
		}
		if isRival {
			w.checkEvidence(last, p)
		}
		w.checkFork(last, next, o)
	}
}

func (w *world) checkMayClaim(p *process, claim *owner) {
	// Under sync, a server starts afresh after its lease has lapsed.
	if earlier := w.owners[:len(w.owners)-1]; !w.isEnsemble && !p.isSync && !w.wasDamaged && len(earlier) > 0 && earlier[len(earlier)-1].process != p &&
		slices.ContainsFunc(earlier, func(o *owner) bool { return o.process == p && o.hasBeaten }) {
		w.violate(StaysOut, "%s takes the bucket back", p.name)
	}
	switch claim.Timeline.ID {
	case p.disk.alarmOn:
		if !claim.Written.Before(p.disk.alarmAt) { // One that was sent earlier can land late.
			w.violate(AlarmStays, "%s claims timeline %d", p.name, claim.Timeline.Timeline)
		}
	case p.disk.supersededOn:
		w.violate(StaysOut, "%s claims timeline %d", p.name, claim.Timeline.Timeline)
	}
}

// checkEvidence applies to a server at the last owner's address that has served since before the newcomer
// started, with no fault on the path in question. Under sync, a refused connection is evidence too.
func (w *world) checkEvidence(last *owner, newcomer *process) {
	home := last.process.machine
	old := home.process
	if old == newcomer || !old.takesClients() || old.timeline != last.Timeline.ID {
		return
	}
	w.counts[forksOfTheLive]++
	since, at := newcomer.startAt, old.site
	reachesStore, isAsked := at.reachesStoreSince() <= max(since-w.beats(hangBeats), 0), old.opensTo(newcomer.machine) < since
	// A member serves only with its quorum.
	isUndisturbed := !w.isEnsemble || old == last.process && !slices.ContainsFunc(at.machines, func(m *machine) bool {
		return !m.process.takesClients() || max(m.process.startAt, m.pausedUntil, m.cutUntil) > old.servesSince
	})
	switch {
	case w.isDamaged || since < w.healedAt || old.servesSince >= since || !isUndisturbed:
	case old.lapsedAt > since: // One request that hangs can outlast a short lease.
	case reachesStore && old == last.process && (!last.Sync || !at.rejects || at.cutUntil < since):
		w.violate(Evidence, "%s replaces %s, which has reached the bucket all along", newcomer.name, old.name)
	case isAsked && !old.isSync && (old == last.process || last.Timeline.ID != w.owner().Timeline.ID):
		w.violate(Evidence, "%s replaces %s, which it could have asked", newcomer.name, old.name)
	}
}

// checkFork compares the two sides of a fork, whose claim has just landed.
func (w *world) checkFork(last, next *owner, claim *object) {
	keepsSessions := last.Sync && next.Timeline.Origin == bucket.Recovered
	before, isDamaged := w.store.without(func(o *object) bool { return o == claim }), w.isDamaged
	audit, founder := w.planAudit(), next.process
	var witness process // A member that has been within the founder's reach ever since that started.
	founder.site.each(func(m *machine) {
		if p := m.process; p != nil && p.timeline == last.Timeline.ID && max(p.startAt, m.opensTo(founder.machine)) < founder.startAt {
			witness = *p
		}
	})
	w.spawn(func() {
		after := audit()
		switch {
		case after == nil || isDamaged:
		case !w.mayDiverge && !after.head.holds(witness.shown):
			w.violate(LeastLoss, "timeline %d begins with %v, though %s has %v", next.Timeline.Timeline, after.head, witness.name, witness.shown)
		case !keepsSessions && len(after.ephemerals) > 0:
			w.violate(Sessions, "timeline %d begins with %v", next.Timeline.Timeline, after.ephemerals)
		case keepsSessions && last.syncSince < next.process.startAt:
			w.counts[keptSessions] += len(after.ephemerals)
			if had, err := w.restore(before); err == nil && had.zxid == int64(next.Timeline.ForkedAt) && !slices.Equal(had.ephemerals, after.ephemerals) {
				w.violate(Sessions, "timeline %d begins with %v, and not %v", next.Timeline.Timeline, after.ephemerals, had.ephemerals)
			}
		}
	})
}

// checkVoid requires that a restore gets no further with the objects of replaced writers than without.
func (w *world) checkVoid(all objects) {
	if w.isDamaged {
		return
	}
	with, err := w.restore(all)
	if err != nil {
		w.violate(Restorable, "%v", err)
	} else if without, err := w.restore(all.without(func(o *object) bool { return o.isVoid })); err == nil && with.zxid > without.zxid {
		w.violate(Replaced, "a restore reaches %#x with their objects, and %#x without", with.zxid, without.zxid)
	}
}

// planAudit returns a check of the bucket as it is now. That returns what it restores, or nil.
func (w *world) planAudit() func() *restored {
	from, kept, isDamaged := slices.Clone(w.store.objects), w.kept, w.isDamaged
	return func() *restored {
		r, err := w.restore(from)
		switch {
		case isDamaged, errors.Is(err, bucket.ErrNoTimeline) && kept == nil:
		case err != nil:
			w.violate(Restorable, "%v", err)
		case !r.head.holds(kept):
			w.violate(NoLoss, "timeline %d restores to %v at %#x, which lacks %v", r.timeline.Timeline, r.head, r.zxid, kept)
		}
		return r
	}
}

func (w *world) checkDelete(p *process, o *object) {
	if !isHistory(o) {
		return
	}
	w.counts[merges]++
	if !strings.Contains(o.Key, "/snapshots/") || o.isVoid || w.wasDamaged {
		return
	}
	var label struct{ LastTime time.Time }
	const labelOffset = 40
	if err := json.NewDecoder(bytes.NewReader(o.body[labelOffset:])).Decode(&label); err != nil {
		panic(err)
	}
	if age := w.store.clock().Sub(label.LastTime); age+clockSlack < w.beats(windowBeats) {
		w.violate(Window, "%s deletes %s, which is %v old", p.name, o.Key, age)
	}
}
