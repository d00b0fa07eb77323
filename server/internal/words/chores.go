package words

import (
	"time"

	"github.com/paddock-zk/paddock/objectstore/archive"
)

// choreLines reports on a shipper's purges and verifications.
func choreLines(line func(key string, value any), p archive.Progress) {
	line("bucket_purge_failures", p.PurgeFailures)
	v := p.Verified
	line("bucket_verify_state", verifyState(v))
	if v != nil {
		line("bucket_verify_problems", len(v.Gaps)+len(v.Damage))
		line("bucket_verify_age_ms", time.Since(v.Time).Milliseconds())
	}
}

func verifyState(v *archive.Verification) string {
	switch {
	case v == nil:
		return "pending"
	case !v.Complete:
		return "broken"
	case !v.IsSound():
		return "degraded"
	}
	return "ok"
}
