package shell

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// limitFlags is in the order of [limits].
var limitFlags = [...]struct{ name, letter, help string }{
	{"count", "n", "the soft limit on znodes"}, {"bytes", "b", "the soft limit on bytes"},
	{"hard-count", "N", "the hard limit on znodes"}, {"hard-bytes", "B", "the hard limit on bytes"},
}

// limits has -1 for those that are not set.
type limits [len(limitFlags)]int64

func parseLimits(text []byte) limits {
	soft, hard := tree.ParseLimits(text)
	return limits{soft.Count, soft.Bytes, hard.Count, hard.Bytes}
}

// encode has Apache's stray "=", behind which older servers do not look.
func (l limits) encode() []byte {
	return fmt.Appendf(nil, "count=%d,bytes=%d=;byteHardLimit=%d;countHardLimit=%d", l[0], l[1], l[3], l[2])
}

func limitsPath(p string) string { return tree.QuotaPath + p + tree.LimitsNode }
func statsPath(p string) string  { return tree.QuotaPath + p + tree.StatsNode }

// changeLimits edits a quota that exists.
func (s *Shell) changeLimits(ctx context.Context, p string, change func(*limits)) error {
	old, err := s.readQuota(ctx, p, limitsPath(p))
	if err != nil {
		return err
	}
	l := parseLimits(old)
	change(&l)
	return s.update(ctx, proto.Request{Op: proto.OpSetData, Path: limitsPath(p), Data: l.encode(), Version: proto.AnyVersion}, false)
}

func (s *Shell) readQuota(ctx context.Context, p, node string) ([]byte, error) {
	reply, err := s.do(ctx, proto.Request{Op: proto.OpGetData, Path: node})
	if reply.Code == proto.NoNode {
		return nil, failf(statusNoNode, "%s has no quota", base.PrintableName(p))
	}
	return reply.Data, err
}

func (s *Shell) setQuota(flags *pflag.FlagSet) action {
	var given limits
	for i, f := range limitFlags {
		flags.Int64VarP(&given[i], f.name, f.letter, -1, f.help)
	}
	return s.onPath(func(ctx context.Context, p string, _ []string) error {
		if max(given[0], given[1], given[2], given[3]) < 0 || given[0] == 0 || given[2] == 0 {
			return failf(statusUsage, "give a limit: -n or -N above 0, or -b or -B of 0 or more")
		}
		if p == "/" || strings.HasPrefix(p+"/", tree.SystemPath+"/") {
			return failf(statusUsage, "%s can have no quota", base.PrintableName(p))
		}
		err := s.changeLimits(ctx, p, func(l *limits) {
			for i, limit := range given {
				if limit >= 0 {
					l[i] = limit
				}
			}
		})
		if hasStatus(err, statusNoNode) {
			return s.createQuota(ctx, p, given)
		}
		return err
	})
}

func (s *Shell) createQuota(ctx context.Context, p string, l limits) error {
	if _, err := s.do(ctx, proto.Request{Op: proto.OpExists, Path: p}); err != nil {
		return err
	}
	err := s.walk(ctx, client.Traversal{Root: tree.QuotaPath}, s.beginStage("Checked", 0), func(n *client.Visit) error {
		other, isQuota := strings.CutSuffix(strings.TrimPrefix(n.Path, tree.QuotaPath), tree.LimitsNode)
		if isQuota && (strings.HasPrefix(p, other+"/") || strings.HasPrefix(other, p+"/")) {
			return failf(statusConflict, "%s has a quota, and quotas do not nest; remove it with delquota", base.PrintableName(other))
		}
		return unreadable(n.Path, n.Code)
	})
	if err != nil {
		return err
	}
	var reqs []proto.Request
	create := func(node string, data []byte) {
		reqs = append(reqs, proto.Request{Op: proto.OpCreate, Path: node, Data: data, ACL: acl.Open.Entries()})
	}
	node := tree.QuotaPath
	for name := range strings.SplitSeq(p[1:], "/") {
		node = path.Join(node, name)
		create(node, nil)
	}
	create(limitsPath(p), l.encode())
	create(statsPath(p), []byte("count=0,bytes=0"))
	return s.apply(ctx, reqs, proto.NodeExists)
}

func (s *Shell) listQuota(*pflag.FlagSet) action {
	return s.onPath(func(ctx context.Context, p string, _ []string) error {
		limit, err := s.readQuota(ctx, p, limitsPath(p))
		if err != nil {
			return err
		}
		used, err := s.readQuota(ctx, p, statsPath(p))
		if err != nil {
			return err
		}
		return s.println(fmt.Sprintf("Output quota for %s %s\nOutput stat for %[1]s %[3]s", s.userPath(p), limit, used))
	})
}

func (s *Shell) deleteQuota(flags *pflag.FlagSet) action {
	var chosen [len(limitFlags)]bool
	for i, f := range limitFlags {
		flags.BoolVarP(&chosen[i], f.name, f.letter, false, "only "+f.help)
	}
	return s.onPath(func(ctx context.Context, p string, _ []string) error {
		if flags.NFlag() > 0 {
			return s.changeLimits(ctx, p, func(l *limits) {
				for i := range l {
					if chosen[i] {
						l[i] = -1
					}
				}
			})
		}
		if _, err := s.readQuota(ctx, p, limitsPath(p)); err != nil {
			return err
		}
		nodes := []string{limitsPath(p), statsPath(p)}
		for ; p != "/"; p = path.Dir(p) {
			nodes = append(nodes, tree.QuotaPath+p)
		}
		var reqs []proto.Request
		for _, node := range nodes {
			reqs = append(reqs, proto.Request{Op: proto.OpDelete, Path: node, Version: proto.AnyVersion})
		}
		return s.apply(ctx, reqs, proto.NoNode, proto.NotEmpty)
	})
}
