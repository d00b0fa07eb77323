package prep

import (
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// checkQuota counts the writes in flight, which Apache does not.
func (p *Prep) checkQuota(path string, growth tree.Usage) proto.Code {
	quota, ok := p.outstanding.Quota(path)
	if !ok {
		return proto.OK
	}
	refused := exceeds(quota.Used, growth, quota.Hard)
	if !refused && !exceeds(quota.Used, growth, quota.Soft) {
		return proto.OK
	}
	if time.Since(p.quotaWarned) > time.Second {
		p.quotaWarned = time.Now()
		p.log.Warn("quota exceeded", "path", quota.Path, "refused", refused,
			"nodes", quota.Used.Count+growth.Count, "bytes", quota.Used.Bytes+growth.Bytes)
	}
	if !refused {
		return proto.OK
	}
	if p.OverQuota != nil {
		p.OverQuota(quota.Path)
	}
	return proto.QuotaExceeded
}

// exceeds looks only at the measures that a write changes. A negative limit is none.
func exceeds(used, growth, limit tree.Usage) bool {
	return growth.Count != 0 && limit.Count >= 0 && used.Count+growth.Count > limit.Count ||
		growth.Bytes != 0 && limit.Bytes >= 0 && used.Bytes+growth.Bytes > limit.Bytes
}
