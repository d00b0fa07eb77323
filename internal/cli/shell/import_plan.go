package shell

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli/subtree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type importOptions struct{ overwrite, noACL, noCounters bool }

// importPlan is an import's writes, each with the number of znodes that it finishes.
type importPlan struct {
	protect requestSpool // The ACLs that must protect new data.
	create  requestSpool
	set     requestSpool
	last    requestSpool // The ACLs that would have shut the import out.
	znodes  int
}

type importStep struct {
	stage  string
	writes *requestSpool
	znodes int
}

func (p *importPlan) steps() []importStep {
	return []importStep{
		{"Protected", &p.protect, p.protect.count}, {"Imported", &p.create, p.znodes},
		{"Set the data of", &p.set, p.set.count}, {"Set the ACLs of", &p.last, p.last.count},
	}
}

func (p *importPlan) close() {
	for _, step := range p.steps() {
		step.writes.close()
	}
}

// planBatchBytes bounds the paths and data of the znodes that are looked up together.
const planBatchBytes = 2 << 20

// planner compares a file's znodes with the live ones, a batch at a time.
type planner struct {
	importOptions
	shell    *Shell
	plan     *importPlan
	packer   subtree.Packer
	hasLogin func() bool

	batch      []plannedZnode
	batchBytes int
	root       string
	isRootNew  bool // Then nothing below it need be looked up.
}

type plannedZnode struct {
	create proto.Request // It has only a path if this is the root's parent.
	znodeFacts
}

func (s *Shell) planImport(ctx context.Context, file *importFile, plan *importPlan, options importOptions) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	p := &planner{importOptions: options, shell: s, plan: plan, root: s.serverPath(file.root)}
	p.hasLogin = sync.OnceValue(func() bool { return s.hasLogin(ctx) })
	written := 0
	p.packer = subtree.Packer{
		Do:         func(req proto.Request) (client.Reply, error) { return s.do(ctx, req) },
		MaxRequest: s.MaxRequest,
		Write: func(req proto.Request, _, to int) error {
			defer func() { written = to }()
			return plan.create.add(req, int32(to-written))
		},
	}
	var siblings subtree.ChildNames
	if siblings.Add(p.root); siblings.Next > 0 && !options.noCounters && file.creates.count > 0 {
		p.batch = append(p.batch, plannedZnode{proto.Request{Path: path.Dir(p.root)}, znodeFacts{siblings.Next, true}})
	}
	plan.znodes = len(p.batch) + file.creates.count
	stage := s.beginStage("Checked", file.creates.count)
	defer stage.end()
	err := file.creates.each(func(create proto.Request, _ int32) error {
		n := plannedZnode{create, file.facts[stage.done]}
		n.create.Path, n.create.Version = path.Join(p.root, create.Path), proto.AnyVersion
		stage.add(1)
		p.batch, p.batchBytes = append(p.batch, n), p.batchBytes+len(create.Path)+len(create.Data)
		if len(p.batch) < client.MaxInFlight && p.batchBytes < planBatchBytes {
			return nil
		}
		return p.planBatch(ctx)
	})
	if err == nil {
		err = p.planBatch(ctx)
	}
	if err != nil {
		return err
	}
	return p.packer.Finish()
}

func (p *planner) planBatch(ctx context.Context) (err error) {
	var found []client.Reply
	if !p.isRootNew {
		checks := make([]proto.Request, len(p.batch))
		for i := range p.batch {
			checks[i] = proto.Request{Op: proto.OpGetACL, Path: p.batch[i].create.Path}
		}
		found, err = p.shell.doAll(ctx, checks)
	}
	missing := client.Reply{ReplyHeader: proto.ReplyHeader{Code: proto.NoNode}}
	for i := 0; i < len(p.batch) && err == nil; i++ {
		live := &missing
		if found != nil {
			live = &found[i]
		}
		err = p.planZnode(&p.batch[i], live)
	}
	clear(p.batch)
	p.batch, p.batchBytes = p.batch[:0], 0
	return cmp.Or(err, ctx.Err())
}

func (p *planner) planZnode(n *plannedZnode, live *client.Reply) (err error) {
	target := subtree.Target{Path: n.create.Path, Have: live.Stat.SequenceCounter()}
	var needed int32
	if n.counter > 0 && !p.noCounters {
		target.Want, needed = n.counter, acl.Create|acl.Delete
	} else if n.isParent {
		needed = acl.Create
	}
	switch isInFile := n.create.Op == proto.OpCreate; {
	case live.Code == proto.NoNode && isInFile:
		target.Create, p.isRootNew = &n.create, p.isRootNew || target.Path == p.root
		if temporary := temporaryACL(n.create.ACL, needed, p.hasLogin); temporary != nil {
			err, n.create.ACL = p.plan.last.add(withOp(proto.OpSetACL, &n.create), 1), temporary
		}
	case live.Code != proto.OK:
		err = refusal(proto.Request{Path: target.Path}, live.Code)
	case !isInFile:
	case p.overwrite:
		err = p.planOverwrite(&n.create, live.ACL, needed)
	case target.Path != p.shell.serverPath("/"): // That the top exists is no conflict.
		err = failf(statusConflict, "%s exists; name another path, or give --overwrite", base.PrintableName(target.Path))
	}
	if err != nil {
		return err
	}
	if lacksData, err := p.packer.Add(target); err != nil || !lacksData {
		return err
	}
	return p.plan.set.add(withOp(proto.OpSetData, &n.create), 1)
}

func (p *planner) planOverwrite(create *proto.Request, live []acl.Entry, needed int32) error {
	err := p.plan.set.add(withOp(proto.OpSetData, create), 1)
	if err != nil || p.noACL || slices.Equal(live, create.ACL) {
		return err
	}
	final := withOp(proto.OpSetACL, create)
	if acl.IsPublic(final.ACL) { // It protects nothing, and would show the data that is there now.
		return p.plan.last.add(final, 1)
	}
	first := final
	if temporary := temporaryACL(final.ACL, needed|acl.Write, p.hasLogin); temporary != nil {
		first.ACL, err = temporary, p.plan.last.add(final, 1)
	}
	return cmp.Or(err, p.plan.protect.add(first, 1))
}

func withOp(op proto.Op, create *proto.Request) proto.Request {
	req := *create
	req.Op = op
	return req
}

// hasLogin reports whether an ACL can name this session. It asks with a write that
// must fail, since servers judge its ACL before they look for its znode.
func (s *Shell) hasLogin(ctx context.Context) bool {
	reply, _ := s.do(ctx, proto.Request{Op: proto.OpSetACL, Path: "/paddock-login-probe", ACL: []acl.Entry{ownEntry(acl.All)}, Version: math.MinInt32})
	return reply.Code == proto.NoNode
}

func ownEntry(perms int32) acl.Entry { return acl.Entry{Perms: perms, Scheme: "auth"} }

// temporaryACL returns nil if entries grant the needed permissions to somebody. Otherwise it
// returns entries that, for now, grant them to this session or, if it has no login,
// to those whom they name.
func temporaryACL(entries []acl.Entry, needed int32, hasLogin func() bool) []acl.Entry {
	var granted int32
	for _, e := range entries {
		granted |= e.Perms
	}
	switch {
	case granted&needed == needed:
		return nil
	case hasLogin():
		return append(slices.Clone(entries), ownEntry(needed|acl.Admin))
	}
	temporary := slices.Clone(entries)
	for i := range temporary {
		temporary[i].Perms |= needed | acl.Admin
	}
	return temporary
}
