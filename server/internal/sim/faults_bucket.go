package sim

import (
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore" //nolint:depguard // The simulator is the operator too, and no server imports it.
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/vnet"
)

// This file changes the bucket behind its owner's back.

func (w *world) loseObjects() {
	if len(w.store.objects) == 0 {
		return
	}
	one, old := seeded.Pick(w.Random, w.store.objects...), w.store.clock().Add(-w.UpTo(w.now()))
	w.damage(seeded.Pick(w.Random,
		func(o *object) bool { return o == one },
		func(o *object) bool { return o.Modified.Before(old) },
		func(o *object) bool { return strings.HasPrefix(o.Key, "timelines/") },
		isClaim, isRecord, isHistory,
		func(*object) bool { return true },
		func(*object) bool { return true },
	))
}

func (w *world) damage(vanishes func(*object) bool) {
	w.release()
	w.isDamaged, w.wasDamaged, w.writesBeforeDamage = true, true, len(w.writes)
	w.vanish(vanishes)
}

func (w *world) vanish(vanishes func(*object) bool) (count int) {
	w.store.objects = w.store.without(func(o *object) bool {
		if !vanishes(o) {
			return false
		}
		w.note("%s vanishes", o.Key)
		count++
		return true
	})
	return count
}

// restoreByHand runs "paddock restore --yes", whatever else runs.
func (w *world) restoreByHand() {
	m := w.operator
	if m.process != nil {
		return
	}
	p, ctx := m.newProcess()
	settings := w.settings(w.home(), "async")
	settings["dataDir"], settings["clientPort"] = "/data", "0"
	cfg, _, err := config.Parse(config.FromMap("the simulator", settings))
	if err != nil {
		panic(err)
	}
	b := bucket.NewOn(driver{p}, faultfs.New().Dir("/"))
	b.AskAt = bucket.AskOver(vnet.Network{Simulated: p})
	unasked := restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.New(logHandler{p})}
	job := restore.Job{From: b, To: restore.InPlace{Config: &cfg}, Dialogue: unasked}
	w.note("%s restores the bucket", p.name)
	w.spawn(func() {
		var err error
		w.unlocked(func() { err = job.Run(ctx) })
		w.note("%s exits: %v", p.name, err)
		if i := slices.IndexFunc(w.owners, func(o *owner) bool { return o.process == p }); err == nil && i >= 0 && m.reachesStoreSince() < p.startAt {
			w.restoreEnd = restoreEnd{p.startAt, w.now(), w.owners[i].Timeline.Identity}
		}
		p.kill()
	})
}
