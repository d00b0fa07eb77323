package subtree

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// maxSteps bounds the children that one run creates and deletes to raise counters.
	maxSteps = 1_000_000
	// maxMultiBytes is well below jute.maxbuffer's default, since Apache keeps
	// its last 500 transactions in memory.
	maxMultiBytes = 256 << 10
)

// Target is a znode that must exist, with a sequence counter of at least Want.
type Target struct {
	Path       string
	Create     *proto.Request // Nil if it exists.
	Have, Want int32
}

// Write is a request, and the indexes of the targets that it is for.
type Write struct {
	proto.Request
	from, to int
}

// Plan is the writes that create targets and raise their counters.
type Plan struct {
	Writes []Write
	// Empty has the indexes of the targets whose data leaves no room for the rest
	// of their create. It is left out, and the caller must set it afterwards.
	Empty []int
	// Steps counts the children that the writes create and delete one by one,
	// because the server would not set a counter.
	Steps int
}

// Packer gathers creates into multis, and raises each znode's sequence counter
// in the multi that creates it. So no client can be given an old name meanwhile,
// unless the counter takes more steps than one multi holds.
type Packer struct {
	// Do sends a request that changes nothing, to learn what the server allows.
	Do         func(proto.Request) (client.Reply, error)
	MaxRequest int
	// Singly gives each target writes of its own, so that a refusal stops no other.
	Singly bool

	targets      []Target
	setsCounters bool
	plan         Plan
	creates      []proto.Request // The parts of the multi that is being built.
}

// Pack plans the writes for targets, which come parents first.
func (p Packer) Pack(targets []Target) (_ Plan, err error) {
	p.targets = WithoutNeedlessCounters(targets)
	if slices.ContainsFunc(p.targets, func(t Target) bool { return t.Have < t.Want }) {
		if p.setsCounters, err = setsCounters(p.Do); err != nil {
			return Plan{}, err
		}
	}
	from, size := 0, 0
	for i, t := range p.targets {
		create := p.create(i)
		cost := sizeOf(create...) + p.raises(t, 0)*sizeOf(p.raise(t)...)
		if i > from && (p.Singly || size+cost > p.multiBytes()) {
			p.finishMulti(from, i)
			from, size = i, 0
		}
		p.creates, size = append(p.creates, create...), size+cost
	}
	p.finishMulti(from, len(targets))
	if p.plan.Steps > maxSteps {
		worst := slices.MaxFunc(p.targets, func(a, b Target) int { return cmp.Compare(a.Want-a.Have, b.Want-b.Have) })
		return Plan{}, fmt.Errorf("the sequence counter of %s must rise from %d to %d, or old names would be given again; "+
			"to raise all counters takes %d creates and deletes, and the limit is %d; give a superuser's credentials, "+
			"for whom a Paddock leader sets each in one step", base.PrintableName(worst.Path), worst.Have, worst.Want, p.plan.Steps, maxSteps)
	}
	return p.plan, nil
}

func (p *Packer) multiBytes() int { return min(maxMultiBytes, p.MaxRequest/2) }

// create returns the request that makes a target, or none if it exists.
func (p *Packer) create(i int) []proto.Request {
	t := p.targets[i]
	if t.Create == nil {
		return nil
	}
	create := *t.Create
	smallest := join(append([]proto.Request{create}, p.raise(t)...))
	if !p.fits(smallest) && p.fits(proto.Request{Op: proto.OpSetData, Path: t.Path, Data: create.Data}) {
		create.Data, p.plan.Empty = nil, append(p.plan.Empty, i)
	}
	return []proto.Request{create}
}

// raises returns how often the parts from [Packer.raise] must be sent, after
// the creates of some children.
func (p *Packer) raises(t Target, children int) int {
	short := max(int(t.Want-t.Have)-children, 0)
	if p.setsCounters {
		return min(short, 1)
	}
	return short
}

func (p *Packer) raise(t Target) []proto.Request {
	switch {
	case t.Have >= t.Want:
		return nil
	case p.setsCounters:
		return proto.RaiseCounter(t.Path, t.Want)
	}
	return proto.RaiseCounter(t.Path, 0)
}

// finishMulti adds to the pending creates what their targets' counters still lack.
func (p *Packer) finishMulti(from, to int) {
	parts, children := p.creates, map[string]int{}
	for _, create := range parts {
		children[path.Dir(create.Path)]++
	}
	room := p.multiBytes() - sizeOf(parts...)
	var later [][]proto.Request // Only a target that is alone overflows its multi.
	for _, t := range p.targets[from:to] {
		raises := p.raises(t, children[t.Path])
		if !p.setsCounters {
			p.plan.Steps += raises
		}
		if raises == 0 || p.plan.Steps > maxSteps {
			continue
		}
		raise := p.raise(t)
		times := func(bytes int) int { return min(raises, max(bytes/sizeOf(raise...), 1)) }
		parts = append(parts, slices.Repeat(raise, times(room))...)
		raises -= times(room)
		for full := slices.Repeat(raise, times(p.multiBytes())); raises > 0; raises -= len(full) / len(raise) {
			later = append(later, full[:min(len(full), raises*len(raise))])
		}
	}
	p.creates = nil
	for _, multi := range slices.Insert(later, 0, parts) {
		if len(multi) > 0 {
			p.plan.Writes = append(p.plan.Writes, Write{join(multi), from, to})
		}
	}
}

// join makes one request of parts. A multi's path is not sent, and serves in messages.
func join(parts []proto.Request) proto.Request {
	if len(parts) == 1 {
		return parts[0]
	}
	return proto.Request{Op: proto.OpMulti, Path: parts[0].Path, Parts: parts}
}

func (p *Packer) fits(req proto.Request) bool {
	return proto.RequestHeaderSize+len(req.AppendBody(nil)) <= p.MaxRequest
}

// sizeOf returns what parts take in a multi.
func sizeOf(parts ...proto.Request) (size int) {
	const multiHeaderSize = 9
	for _, part := range parts {
		size += multiHeaderSize + len(part.Data)
		part.Data = nil
		size += len(part.AppendBody(nil))
	}
	return size
}
