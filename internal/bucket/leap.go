package bucket

import "github.com/paddock-zk/paddock/internal/zk/zxid"

// LiesBetween reports whether a [CutTree] parts two zxids. It allows half of the leap
// for a cut that was made from further back than earlier.
func LiesBetween(earlier, later int64) bool {
	return zxid.Epoch(later)-zxid.Epoch(earlier) >= epochLeap/2
}
