package shipping

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// This file keeps the identity znode, which passes on to every later leader what it must know of the bucket.

var errNoIdentity = fmt.Errorf("the leader did not store %s, which shipping needs", tree.IdentityPath)

// KeepIdentity returns once the tree and the disk hold the cluster's identity, and unless that write would wait for the bucket, the term.
func (s *Shipping) KeepIdentity() error {
	if s.IsHeld() {
		_, _, err := s.stamp()
		return err
	}
	_, err := s.newTurn().keepStamp()
	return err
}

// RecordTerm is for a leader without a bucket. If its history has had one, it may return there, and so may a copy of it.
func RecordTerm(c *chain.Term, term bucket.Term) error {
	stamp := bucket.StampOf(c.State().Data(tree.IdentityPath))
	if len(stamp.Terms) == 0 {
		return nil
	}
	stamp.Terms = stamp.Terms.With(term, 0)
	return c.SetIdentity(stamp.Bytes())
}

// stamp returns what the tree holds, or if it has lost that, what it should.
func (s *Shipping) stamp() (_ bucket.Stamp, isStored bool, err error) {
	znode := s.State.Data(tree.IdentityPath)
	stamp := bucket.StampOf(znode)
	if stamp.Identity, isStored, err = recovery.Identity(znode, s.Dir); err == nil && isStored {
		err = s.KeepLineage(znode)
	}
	return stamp, isStored, err
}

// TrustedStamp returns what the tree holds, unless the bucket is failing or may hold another history.
func (s *Shipping) TrustedStamp() (bucket.Stamp, error) {
	progress, _ := s.Progress()
	if alarm := s.newTurn().currentAlarm(); alarm != "" {
		return bucket.Stamp{}, fmt.Errorf("%w: %s", bucket.ErrAlarm, alarm)
	} else if progress.IsWaiting {
		return bucket.Stamp{}, errors.New("another server may still own it")
	}
	return bucket.StampOf(s.State.Data(tree.IdentityPath)), progress.Err
}

// keepStamp brings the znode up to date, and returns what it holds, or will once the term may serve.
func (t *turn) keepStamp() (bucket.Stamp, error) {
	t.stamping.Lock()
	defer t.stamping.Unlock()
	stored, isStored, err := t.stamp()
	want := stored
	if !t.term.IsRecorded {
		want.Terms = stored.Terms.With(t.term.record, t.term.shipped)
	}
	if t.term.Gate != nil {
		want.Sync = t.Config.Bucket.Sync || stored.Sync && !t.gate.hasLeftSync.Load()
	}
	if alarm := t.alarm.Load(); alarm != nil && *alarm != stored.AlarmAbout(t.Bucket) {
		want.Alarm, want.AlarmIn = *alarm, t.Bucket.String()
	}
	if err != nil || isStored && (reflect.DeepEqual(want, stored) || t.isWaitingToServe()) {
		return want, err
	}
	if err := t.term.Chain.SetIdentity(want.Bytes()); err != nil {
		return want, err
	}
	// Another server's write may have come first.
	if stored, isStored, err = t.stamp(); err == nil && !isStored {
		err = errNoIdentity
	}
	return stored, err
}

func (t *turn) awaitStamp(ctx context.Context) (bucket.Stamp, bool) {
	for {
		stamp, err := t.keepStamp()
		if err == nil || errors.Is(err, chain.ErrStopped) {
			return stamp, err == nil
		}
		t.Log.Error("ALARM: writes are not reaching the bucket", "error", err)
		if base.Sleep(ctx, t.Config.Bucket.Heartbeat) != nil {
			return stamp, false
		}
	}
}

// guardStampOften begins as soon as the term may write.
func (t *turn) guardStampOften(ctx context.Context) {
	if t.isWaitingToServe() {
		select {
		case <-t.gate.opened:
		case <-ctx.Done():
			return
		}
	}
	t.guardStamp()
	base.Every(ctx, t.Config.Bucket.Heartbeat, t.guardStamp)
}

// guardStamp also puts the znode back if it goes: Apache lets any client delete it.
func (t *turn) guardStamp() {
	if _, err := t.keepStamp(); err != nil && !errors.Is(err, chain.ErrStopped) {
		t.Log.Warn("cannot keep the cluster's identity", "error", err)
	}
}

func (t *turn) currentAlarm() string {
	if alarm := t.alarm.Load(); alarm != nil {
		return *alarm
	}
	if kept := t.Dir.State().Alarm; kept.Cause != "" && kept == t.alarmOnDisk(kept.Cause) {
		return kept.Cause
	}
	return bucket.StampOf(t.State.Data(tree.IdentityPath)).AlarmAbout(t.Bucket)
}

// alarmOnDisk names the last term. A later one shows that another member has served since, and so that the alarm was cleared.
func (t *turn) alarmOnDisk(cause string) storage.Alarm {
	alarm := storage.Alarm{Cause: cause, Bucket: t.Bucket.String()}
	if terms := bucket.StampOf(t.State.Data(tree.IdentityPath)).Terms; len(terms) > 0 {
		alarm.Term = terms[len(terms)-1].ID
	}
	return alarm
}

// setAlarm stores it in the tree, or if that write would wait for the bucket, on the disk.
func (t *turn) setAlarm(alarm string) {
	t.alarm.Store(&alarm)
	var onDisk storage.Alarm
	if !t.gate.isHeld.Load() {
		t.guardStamp()
	} else if alarm != "" {
		onDisk = t.alarmOnDisk(alarm)
	}
	if err := t.Dir.SetAlarm(onDisk); err != nil {
		t.Log.Warn("cannot store the alarm, so a restart may forget it", "error", err)
	}
}
