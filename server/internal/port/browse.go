package port

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/base"
)

// Browse is [Port.Details] in no set order and with no activity, and so holds up no client for long.
func (p *Port) Browse() iter.Seq[Detail] {
	return base.UnderBriefLocks(&p.mu, func(yield func(Detail) bool) {
		for c := range p.conns {
			if !yield(c.detail(nil)) {
				return
			}
		}
	})
}
