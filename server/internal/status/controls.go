package status

import (
	"encoding/binary"
	"io"
	"strconv"

	"github.com/paddock-zk/paddock/server/internal/chain"
)

// This file holds the four-letter words that change something.

const defaultTraceMask = 306

// TraceMask returns what was last set. It is kept for the tools that set it, and
// selects nothing: Paddock logs no single requests.
func (r *Reporter) TraceMask() int64 {
	if mask := r.traceMask.Load(); mask != nil {
		return *mask
	}
	return defaultTraceMask
}

// SetTraceMask sets what [Reporter.TraceMask] returns.
func (r *Reporter) SetTraceMask(mask int64) { r.traceMask.Store(&mask) }

func (r *Reporter) stmk(argument io.Reader) string {
	var mask int64
	if binary.Read(argument, binary.BigEndian, &mask) != nil {
		return "stmk needs the mask right after it, as 8 bytes with the highest first.\n"
	}
	r.SetTraceMask(mask)
	return strconv.FormatInt(mask, 10)
}

// ResetStats starts the figures of srvr afresh.
func (r *Reporter) ResetStats(serving *chain.Chain) {
	serving.ResetStats()
	r.Port.ResetStats()
	if m := r.Member(); m != nil {
		m.Peer.ResetProposalSizes()
	}
}
