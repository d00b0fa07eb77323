package restore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/subtree"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Subtree puts one path's znodes back into a live ensemble.
type Subtree struct {
	Path      string
	Live      client.Servers
	Overwrite bool
	// AnyCluster says that the operator has named the servers, so they may be another cluster's.
	AnyCluster bool

	copy *subtree.Copy
}

var refusalRemedies = map[proto.Code]string{
	proto.NoAuth:        "give --auth for a user whom the ACLs allow, or for the superuser",
	proto.BadVersion:    "it changed after the plan was made",
	proto.NodeExists:    "it was created after the plan was made",
	proto.NoNode:        "it or its parent is missing",
	proto.InvalidACL:    "the server lacks a scheme that its ACL uses",
	proto.Unimplemented: "a TTL znode needs extendedTypesEnabled=true",
	proto.QuotaExceeded: "raise the quota",

	proto.NoChildrenForEphemerals: "its parent is now ephemeral",
}

func (d *Subtree) plan(ctx context.Context, s *source, plan *table) error {
	if err := subtree.CheckPath(d.Path); err != nil {
		return err
	}
	// A large tree takes long to fetch, so a wrong address should show first.
	if err := subtree.Use(ctx, d.Live, func(live *subtree.Session) error { return d.checkCluster(live, s, plan) }); err != nil {
		return err
	}
	old, err := s.load(ctx)
	if err != nil {
		return err
	}
	if err := s.raiseCounters(ctx, old, plan); err != nil {
		return err
	}
	if d.copy, err = subtree.New(old, d.Path); err != nil {
		flags := "--path " + base.PrintableWord(d.Path)
		if s.Files != nil {
			flags += " --data-dir " + base.PrintableWord(s.Files.LogDir)
		}
		return fmt.Errorf("%w at %s; 'paddock log %s' shows when it did", err, s.Point.Zxid, flags)
	}
	if err := subtree.Use(ctx, d.Live, func(live *subtree.Session) error { return d.copy.Compare(live, s.znodeProgress()) }); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	plan.add("To create", "%s", count(len(d.copy.In(subtree.Missing)), "znode"))
	plan.add("Unchanged", "%s", count(len(d.copy.In(subtree.Same)), "znode"))
	if d.copy.Steps > 0 {
		plan.add("Counters", "%s to create and delete, so that no sequential name is given again", english.Plural(d.copy.Steps, "child", "children"))
	}
	for _, n := range d.copy.HiddenCounters() {
		plan.add("Kept", "the sequence counter of %s, which cannot be read; %s", base.PrintableWord(n.Path), refusalRemedies[proto.NoAuth])
	}
	for _, n := range d.copy.In(subtree.Different) {
		if d.Overwrite {
			plan.add("To overwrite", "%s: its %s", base.PrintableWord(n.Path), n.Differences())
		} else {
			plan.add("Kept", "%s differs in its %s; --overwrite resets it", base.PrintableWord(n.Path), n.Differences())
		}
	}
	for _, n := range d.copy.In(subtree.Unreadable) {
		plan.add("Kept", "%s exists, and cannot be read; %s", base.PrintableWord(n.Path), refusalRemedies[proto.NoAuth])
	}
	for _, n := range d.copy.In(subtree.Taken) {
		plan.add("Kept", "%s is now a live session's ephemeral", base.PrintableWord(n.Path))
	}
	for _, e := range d.copy.Ephemerals {
		plan.add("Skipped", "%s was an ephemeral of session %s", base.PrintableWord(e.Path), txlog.ID(e.Owner))
	}
	return nil
}

func (d *Subtree) checkCluster(live *subtree.Session, s *source, plan *table) error {
	plan.add("Result", "%s goes back into the ensemble at %s; nothing is deleted", base.PrintableWord(d.Path), live.Addr)
	znode, err := live.Read(tree.IdentityPath)
	// Without a bucket, a cluster has no identity to compare.
	if id, parseErr := bucket.ParseIdentity(znode); err != nil || parseErr == nil && id.Cluster == s.cluster || len(znode) == 0 && s.cluster == "" {
		return err
	}
	if !d.AnyCluster {
		return fmt.Errorf("%s is not the cluster which shipped this history; name the right one with --server, or this one to copy into it", live.Addr)
	}
	plan.add("Warning", "that is not the cluster which shipped this history")
	return nil
}

func (s *source) znodeProgress() subtree.Progress {
	reported := time.Now()
	return func(stage string, done, total int) {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(s.Prompt, "%s %s of %s\n", stage, humanize.Comma(int64(done)), count(total, "znode"))
		}
	}
}

func (d *Subtree) execute(ctx context.Context, s *source) error {
	resume := fmt.Sprintf("to resume, run the restore again with --to-zxid %s", s.Point.Zxid)
	if err := subtree.Use(ctx, d.Live, func(live *subtree.Session) error { return d.copy.Apply(live, d.Overwrite, s.znodeProgress()) }); err != nil {
		return fmt.Errorf("%w; %s", err, resume)
	}

	var report table
	for _, n := range d.copy.In(subtree.Created, subtree.Overwritten, subtree.Same) {
		if losses := n.Losses(); len(losses) > 0 {
			report.add("Not restored", "%s: %s", base.PrintableWord(n.Path), strings.Join(losses, "; "))
		}
	}
	undone := d.copy.In(subtree.Refused)
	for _, n := range undone {
		report.add("Refused", "%s: %s", base.PrintableWord(n.Path), strings.TrimSuffix(n.Refusal.String()+": "+refusalRemedies[n.Refusal], ": "))
	}
	if err := report.write(s.Out); err != nil {
		return err
	}
	kept := d.copy.In(subtree.Different, subtree.Unreadable, subtree.Taken)
	err := s.printf("Created %s and overwrote %d from %s; kept %d that may differ.",
		count(len(d.copy.In(subtree.Created)), "znode"), len(d.copy.In(subtree.Overwritten)), s.Point.Zxid, len(kept))
	if d.Overwrite {
		undone = append(undone, kept...)
	}
	if len(undone) > 0 {
		return fmt.Errorf("%s could not be restored; %s", count(len(undone), "znode"), resume)
	}
	return err
}
