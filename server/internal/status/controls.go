package status

import (
	"encoding/binary"
	"io"
	"strconv"

	"github.com/paddock-zk/paddock/server/internal/chain"
)

// This file holds the words that change something.

const defaultTraceMask = 306

// TraceMask returns what was last set. It is kept for the tools that set it, and
// selects nothing: Paddock logs no single requests.
func (w *Reporter) TraceMask() int64 {
	if mask := w.traceMask.Load(); mask != nil {
		return *mask
	}
	return defaultTraceMask
}

// SetTraceMask sets what [Reporter.TraceMask] returns.
func (w *Reporter) SetTraceMask(mask int64) { w.traceMask.Store(&mask) }

func (w *Reporter) stmk(argument io.Reader) string {
	var mask int64
	if binary.Read(argument, binary.BigEndian, &mask) != nil {
		return "stmk needs the mask right after it, as 8 bytes with the highest first.\n"
	}
	w.SetTraceMask(mask)
	return strconv.FormatInt(mask, 10)
}

// ResetStats starts the figures of srvr afresh.
func (w *Reporter) ResetStats(serving *chain.Chain) {
	serving.ResetStats()
	w.Port.ResetStats()
	if m := w.Member(); m != nil {
		m.ResetProposalSizes()
	}
}
