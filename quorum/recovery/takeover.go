package recovery

import (
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// checkPrefix requires that a new cluster may start in a bucket without a timeline.
func (m *Machine) checkPrefix() Action {
	switch prefix := m.Bucket.Prefix; {
	case prefix == 0:
		return Action{Kind: ReadPrefix}
	case prefix == JustTaken:
		return waitf("another server has just started on %s", m.BucketURL)
	case prefix == Empty && m.in.Uptime < m.emptyFrom:
		return waitf("%s has just been emptied, and its server may heal it; to start a new cluster at once, run 'paddock bucket init'", m.BucketURL)
	case prefix == Empty && !m.AutoCreate:
		return waitf("%s is empty and db.autocreate is false; check bucket.url, "+
			"or run 'paddock bucket init' with the same configuration to start a new cluster", m.BucketURL)
	}
	return Action{}
}

// checkTakeover requires that the latest timeline is this cluster's to fork, and that the settings allow the loss.
func (m *Machine) checkTakeover() Action {
	latest, beat := m.Bucket.Latest, m.Bucket.Heartbeat
	if m.Bucket.IsRetired == nil {
		return Action{Kind: ReadRetired}
	}
	if beat == nil {
		return Action{Kind: ReadHeartbeat}
	}
	theirs, ours := beat.Voters, m.in.Disk.Members.Voters()
	if latest.ByOperator {
		theirs = latest.Voters
	} else if disk := m.in.Disk; disk.TimelineID == latest.ID && beat.Members.Version != 0 && disk.Members.Version > beat.Members.Version {
		theirs = ours // A reconfig has come after the last heartbeat.
	}
	switch age := m.in.Now.Sub(beat.Time); {
	case *m.Bucket.IsRetired:
		return waitf("%s is retired; correct bucket.url, or delete its %s to restore from it", m.BucketURL, m.RetiredKey)
	case !slices.Equal(theirs, ours):
		return waitf("%s belongs to %s, and this is %s; correct bucket.url, or to take it over, where %s, %s",
			m.BucketURL, describeVoters(theirs), describeVoters(ours), describeLoss(beat), m.override())
	case latest.ByOperator: // The operator has accepted the loss.
	case m.IsManual:
		return waitf("bucket.recovery is manual; to restore from %s, where %s, %s, or start with -Dbucket.recovery=auto",
			m.BucketURL, describeLoss(beat), m.override())
	case beat.IsSealed, beat.IsSync: // No write can be missing, however old it is.
	case age-beat.StillFor > m.MaxLoss: // The time spent watching it loses no write.
		return waitf("%s is staler than bucket.maxLoss (%s): %s; to restore it anyway, %s, or start with -Dbucket.maxLoss=%dh",
			m.BucketURL, m.MaxLoss, describeLoss(beat), m.override(), int(age.Hours())+2)
	}
	return Action{}
}

// ErrWatching is the reason to wait that passes by itself, unless the owner is alive.
var ErrWatching error = Waiting("making sure that the bucket's last server has stopped")

// ShowsStop reports whether an owner that has not answered has stopped, given [Owner.IsGone].
// None of this evidence needs agreement between two machines' clocks.
func (beat *Heartbeat) ShowsStop(isGone bool) bool {
	// A mistake under sync would lose nothing: the owner can acknowledge no write past the fence.
	hasLeft := beat.IsSync && isGone && (!beat.HasMoved || beat.StillFor >= beat.Timeout/2)
	return beat.IsSealed && !beat.HasNotice || hasLeft || beat.StillFor >= beat.Timeout
}

// checkStopped requires evidence that the owner has stopped.
func (m *Machine) checkStopped() Action {
	switch beat, owner := m.Bucket.Heartbeat, m.Bucket.Owner; {
	case beat == nil:
		return Action{Kind: ReadHeartbeat}
	case owner == nil:
		return Action{Kind: AskOwner}
	case owner.ServesAt != "":
		return m.ownerIsAlive("the server at " + owner.ServesAt + " still serves the history in")
	case beat.ShowsStop(owner.IsGone):
		return Action{}
	case beat.HasMoved:
		return m.ownerIsAlive("another server is still writing to")
	}
	return Action{Kind: Wait, Reason: ErrWatching}
}

func (m *Machine) ownerIsAlive(evidence string) Action {
	return waitf("%s %s; stop it, or give this one its own bucket.url", evidence, m.BucketURL)
}

// CheckStillStopped returns nil if what a driver has read again, at the end of a long fork, still allows it.
func (m *Machine) CheckStillStopped(beat *Heartbeat, owner *Owner) error {
	m.Bucket.Heartbeat, m.Bucket.Owner = beat, owner
	return m.checkStopped().Reason
}

// KeepsSessions reports whether the fork that was just decided on loses no write, and so need end no session.
func (m *Machine) KeepsSessions() bool {
	beat := m.Bucket.Heartbeat
	return beat != nil && beat.IsSync && !m.IsForced && !m.Bucket.Latest.ByOperator
}

// checkConditional requires that the store can settle a race between two forks.
func (m *Machine) checkConditional() Action {
	switch isConditional := m.Bucket.IsConditional; {
	case m.Bucket.Latest.ByOperator:
	case isConditional == nil:
		return Action{Kind: ProbeStore}
	case !*isConditional:
		return waitf("%s has no conditional writes, so two servers could both take it over; "+
			"make sure that no other runs on it, and %s", m.BucketURL, m.override())
	}
	return Action{}
}

// override returns the command by which an operator can fork anyway.
func (m *Machine) override() string {
	if m.planned.HasData {
		return recoverCommand(m.planned)
	}
	return "run 'paddock restore --config FILE'"
}

func describeLoss(beat *Heartbeat) string {
	point := fmt.Sprintf("%s (%s)", base.FormatTime(beat.Time), zxid.Hex(beat.Zxid))
	if beat.IsSealed {
		return "its server stopped cleanly at " + point
	}
	return "writes after " + point + " may be lost"
}

func describeVoters(ids []int64) string {
	if len(ids) == 0 {
		return "a standalone server"
	}
	return fmt.Sprint("an ensemble of servers ", ids)
}
