package subtree

import (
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

// Packer gathers creates into multis, and raises each znode's sequence counter
// in the multi that creates it. So no client can be given an old name meanwhile,
// unless the counter takes more steps than one multi holds. It holds one multi at a time.
type Packer struct {
	// Do sends a request that changes nothing, to learn what the server allows.
	Do func(proto.Request) (client.Reply, error)
	// Write takes a request for the targets numbered from up to to, and must not keep
	// its parts. Only [Packer.Finish] says whether the requests raise every counter.
	Write      func(req proto.Request, from, to int) error
	MaxRequest int
	// Singly gives each target writes of its own, so that a refusal stops no other.
	Singly bool
	// Steps counts the children that the writes create and delete one by one,
	// because the server would not set a counter.
	Steps int

	hasAsked, setsCounters bool
	furthest               Target // The one whose counter must rise most.

	// These describe the multi that is being built.
	from, to, size int
	creates        []proto.Request
	short          []Target // Those whose counters are too low.
}

// Add takes the next target; parents come first. It reports whether the target's data
// leaves no room for the rest of its create. The caller must then set that afterwards.
func (p *Packer) Add(t Target) (lacksData bool, err error) {
	if t.Have < t.Want && !p.hasAsked {
		if p.setsCounters, err = setsCounters(p.Do); err != nil {
			return false, err
		}
		p.hasAsked = true
	}
	raise := p.raise(t)
	cost := p.raises(t, 0) * sizeOf(raise...)
	var create proto.Request
	if t.Create != nil {
		create = *t.Create
		if lacksData = p.mustLeaveData(create, raise); lacksData {
			create.Data = nil
		}
		cost += sizeOf(create)
	}
	if p.to > p.from && (p.Singly || p.size+cost > p.multiBytes()) {
		err = p.finishMulti()
	}
	if t.Create != nil {
		p.creates = append(p.creates, create)
	}
	if raise != nil {
		p.short = append(p.short, t)
		if t.Want-t.Have > p.furthest.Want-p.furthest.Have {
			p.furthest = t
		}
	}
	p.to, p.size = p.to+1, p.size+cost
	return lacksData, err
}

// Finish writes the last multi. It fails if the counters take too many steps.
func (p *Packer) Finish() error {
	if err := p.finishMulti(); err != nil || p.Steps <= maxSteps {
		return err
	}
	return fmt.Errorf("the sequence counter of %s must rise from %d to %d, or old names would be given again; "+
		"to raise all counters takes %d creates and deletes, and the limit is %d; give a superuser's credentials, "+
		"for whom a Paddock leader sets each in one step", base.PrintableName(p.furthest.Path), p.furthest.Have, p.furthest.Want, p.Steps, maxSteps)
}

func (p *Packer) multiBytes() int { return min(maxMultiBytes, p.MaxRequest/2) }

func (p *Packer) mustLeaveData(create proto.Request, raise []proto.Request) bool {
	if sizeOf(create)+sizeOf(raise...) < p.multiBytes() {
		return false
	}
	smallest := join(append([]proto.Request{create}, raise...))
	return !p.fits(smallest) && p.fits(proto.Request{Op: proto.OpSetData, Path: create.Path, Data: create.Data})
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
func (p *Packer) finishMulti() error {
	parts, children, room := p.creates, map[string]int{}, p.multiBytes()
	if len(p.short) > 0 {
		for _, create := range parts {
			children[path.Dir(create.Path)]++
		}
		room -= sizeOf(parts...)
	}
	var later [][]proto.Request // Only a target that is alone overflows its multi.
	for _, t := range p.short {
		raises := p.raises(t, children[t.Path])
		if !p.setsCounters {
			p.Steps += raises
		}
		if raises == 0 || p.Steps > maxSteps {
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
	from := p.from
	p.from, p.size, p.creates, p.short = p.to, 0, parts[:0], nil
	for _, multi := range slices.Insert(later, 0, parts) {
		if len(multi) == 0 {
			continue
		}
		if err := p.Write(join(multi), from, p.to); err != nil {
			return err
		}
	}
	return nil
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
	var scratch [512]byte
	for _, part := range parts {
		size += multiHeaderSize + len(part.Data)
		part.Data = nil
		size += len(part.AppendBody(scratch[:0]))
	}
	return size
}
