package config

import (
	"errors"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

// tuningKeys matches the keys that Apache reads as Java properties, where a malformed
// value means the default, and whose default is safe.
const tuningKeys = `maxCnxns jute.maxbuffer nio.sessionlessCnxnTimeout largeRequest* globalOutstandingLimit request_* throttled_op_wait_time
	extendedTypesEnabled emulate353TTLNodes znode.container.* max*ResponseCacheSize readonlymode.enabled
	preAllocSize txnLogSizeLimitInKb flushDelay maxWriteQueuePollTime maxBatchSize snapCount snapSizeLimitInKb
	electionPortBindRetry admin.idleTimeout fsync.warningthresholdms connection_throttle_*`

// tolerateAsApache goes through the settings so far, which Apache would have read too, and
// lets pass the malformed values that it starts with and that can do no harm.
func (g *gatherer) tolerateAsApache() {
	table := map[string]key{}
	for _, k := range allKeys() {
		table[k.name] = k
	}
	given := g.settings
	g.settings = nil
	for _, s := range given {
		name, value := strings.TrimPrefix(base.Trim(s.Key), "zookeeper."), base.Trim(s.Value)
		if k, known := table[name]; known {
			err := k.setPlain(value)
			switch _, isSubstituted := errors.AsType[substitute](err); {
			case err == nil, isSubstituted:
			case matches("no off 0", strings.ToLower(value)) && k.set("false") == nil:
				s.Value = "false"
			case name == "digest.enabled": // Members must agree on it, since it changes a snapshot's format.
				g.warn("%s: read as false, as in Apache ZooKeeper: %v", describe(s), err)
				s.Value = "false"
			case matches(tuningKeys, name):
				g.warn("%s: ignored: %v", describe(s), err)
				continue
			}
		}
		g.settings = append(g.settings, s)
	}
}
