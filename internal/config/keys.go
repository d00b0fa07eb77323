package config

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// key ties a setting's name to the field that it fills.
type key struct {
	name   string
	preset string // The default, as a user would write it; empty for none.
	set    setter
}

// allKeys lists every key that Paddock knows, bound to nothing.
func allKeys() []key {
	c := &Config{Ensemble: &ensemble.Config{}}
	return slices.Concat(keys(c), authKeys(c), monitoringKeys(c), adminKeys(&c.Admin), tlsKeys(c), ensembleKeys(c), []key{standaloneKey(new(bool)), followKey(c)})
}

// keys lists the keys that every server uses, bound to c. They are applied in this order.
func keys(c *Config) []key {
	const (
		ms  = time.Millisecond
		kib = 1024
	)
	net, sessions, throttle, tree := &c.Network, &c.Sessions, &c.Throttle, &c.Tree
	auth, storage, bucket := &c.Auth, &c.Storage, &c.Bucket
	return []key{
		{"clientPort", "", number(&net.Port, 1, decimal(0, 65535))},
		{"clientPortAddress", "", address(&net.Address)},
		{"clientPortListenBacklog", "-1", number(&net.ListenBacklog, 1, decimal(off, maxInt))},
		{"maxCnxns", "0", number(&net.MaxConns, 1, property(off, maxInt))},
		{"maxClientCnxns", "60", number(&net.MaxConnsPerHost, 1, decimal(off, maxInt))},
		{"maxClientWatches", "2000000", number(&net.MaxWatches, 1, decimal(off, maxInt))},
		{"maxClientMemory", "", size(&net.MaxMemory)},
		{"jute.maxbuffer", "0xfffff", number(&net.MaxFrame, 1, property(1, maxInt))},
		{"nio.sessionlessCnxnTimeout", "10000", number(&net.HandshakeTimeout, ms, property(1, maxInt))},
		{"largeRequestThreshold", "-1", number(&net.LargeRequest, 1, property(off, maxInt))},
		{"largeRequestMaxBytes", "104857600", number(&net.LargeRequestBytes, 1, property(1, maxLong))},
		{"4lw.commands.whitelist", "srvr", fourLetterWords(&net.AllowedWords)},

		// Twenty ticks must fit the protocol's 32-bit timeout.
		{"tickTime", "3000", number(&sessions.Tick, ms, decimal(1, maxInt/20))},
		{"minSessionTimeout", "-1", sessionBound(&sessions.MinTimeout, 2, &sessions.Tick)},
		{"maxSessionTimeout", "-1", sessionBound(&sessions.MaxTimeout, 20, &sessions.Tick)},

		{"globalOutstandingLimit", "1000", number(&throttle.GlobalOutstanding, 1, property(off, maxInt))},
		{"request_throttle_max_requests", "0", number(&throttle.MaxRequests, 1, property(off, maxInt))},
		{"request_throttle_stall_time", "100", number(&throttle.StallTime, ms, property(0, maxInt))},
		{"request_throttle_drop_stale", "true", boolean(&throttle.DropStale)},
		{"request_stale_connection_check", "true", throttle.setConnectionCheck},
		{"throttled_op_wait_time", "0", number(&throttle.OpWaitTime, ms, property(off, maxInt))},

		{"extendedTypesEnabled", "false", boolean(&tree.ExtendedTypes)},
		{"emulate353TTLNodes", "false", boolean(&tree.Emulate353TTL)},
		{"enforceQuota", "false", boolean(&tree.EnforceQuota)},
		{"digest.enabled", "true", boolean(&tree.Digest)},
		{"closeSessionTxn.enabled", "true", boolean(&tree.CloseSessionTxn)},
		{"znode.container.checkIntervalMs", "60000", number(&tree.SweepInterval, ms, property(1, maxInt))},
		{"znode.container.maxPerMinute", "10000", number(&tree.SweepMaxPerMinute, 1, property(1, maxInt))},
		{"znode.container.maxNeverUsedIntervalMs", "0", number(&tree.SweepNeverUsed, ms, property(0, maxLong))},
		{"maxGetChildrenResponseCacheSize", "400", number(&tree.ChildrenCacheLists, 1, property(off, maxInt))},

		{"skipACL", "no", safeguard(&auth.SkipACL, "yes", "ACLs are still checked")},
		{"DigestAuthenticationProvider.enabled", "true", boolean(&auth.DigestEnabled)},
		{"DigestAuthenticationProvider.digestAlg", "SHA1", digestHash(&auth.DigestHash)},
		{"DigestAuthenticationProvider.superDigest", "", superDigest(&auth.SuperDigest)},

		{"dataDir", "", directory(&storage.DataDir)},
		{"dataLogDir", "", text(&storage.LogDir)},
		{"datadir.autocreate", "true", boolean(&storage.CreateDirs)},
		{"db.autocreate", "true", boolean(&storage.CreateDB)},
		{"snapshot.trust.empty", "false", boolean(&storage.TrustEmpty)},
		{"snapshot.trust.fuzzy", "false", boolean(&storage.TrustFuzzy)},
		{"forceSync", "yes", safeguard(&storage.ForceSync, "no", "the log is still synced")},
		{"preAllocSize", "65536", number(&storage.PreallocBytes, kib, decimal(1, maxLong))},
		{"txnLogSizeLimitInKb", "-1", number(&storage.LogSizeLimit, kib, property(off, maxLong))},
		{"flushDelay", "0", number(&storage.FlushDelay, ms, property(off, maxLong))},
		{"maxWriteQueuePollTime", "", number(&storage.QueuePollTime, ms, property(off, maxLong))},
		{"maxBatchSize", "1000", number(&storage.MaxBatch, 1, property(off, maxInt))},
		{"snapCount", "100000", raisedTo(2, &storage.SnapCount, property(off, maxInt))},
		{"snapSizeLimitInKb", "4194304", number(&storage.SnapSizeLimit, kib, property(off, maxLong))},
		{"snapshot.compression.method", "", choice(&storage.SnapCompression, "", "gz", "snappy")},
		{"autopurge.snapRetainCount", "3", raisedTo(3, &storage.RetainCount, decimal(off, maxInt))},
		{"autopurge.purgeInterval", "", number(&storage.PurgeInterval, time.Hour, decimal(off, maxInt))},

		{"bucket.url", "", bucket.setURL},
		{"bucket.endpoint", "", bucket.setEndpoint},
		{"bucket.addressing", "auto", bucket.setAddressing},
		{"bucket.region", "", text(&bucket.Region)},
		{"bucket.driver", "aws", choice(&bucket.Driver, "aws", "minio")},
		{"bucket.caFile", "", text(&bucket.Secrets.CAFile)},
		{"bucket.sse", "none", bucket.Secrets.setSSE},
		{"bucket.kmsKeyId", "", text(&bucket.Secrets.KMSKeyID)},
		{"bucket.age.keyFile", "", keyFile(&bucket.Secrets.AgeKeyFile)},
		{"bucket.age.oldKeyFile", "", keyFile(&bucket.Secrets.AgeOldKeyFile)},
		{"bucket.probeInterval", "10m", duration(&bucket.ProbeInterval)},
		{"bucket.durability", "async", either(&bucket.Sync, "sync", "async")},
		{"bucket.maxPutsPerSecond", "45", number(&bucket.MaxPuts, 1, decimal(1, maxInt))},
		{"bucket.shipInterval", "1s", duration(&bucket.ShipInterval)},
		{"bucket.heartbeat", "5s", duration(&bucket.Heartbeat)},
		{"bucket.drainTimeout", "8s", duration(&bucket.DrainTimeout)},
		{"bucket.maxLoss", "1h", duration(&bucket.MaxLoss)},
		{"bucket.maxBacklog", "4GiB", size(&bucket.MaxBacklog)},
		{"reconfigEnabled", "false", boolean(&c.Reconfig)},
		{"dynamicConfigFile", "", func(string) error { return nil }}, // It has been read.
		{"bucket.recovery", "auto", either(&bucket.ManualRecovery, "manual", "auto")},

		{"bucket.pollInterval", "400ms", duration(&bucket.PollInterval)},
		{"bucket.maxStaleness", "1m", durationOrZero(&bucket.MaxStaleness)},
		{"bucket.retain", "7d", window(&c.Retention.Window)},
		{"bucket.retainDaily", "0", number(&c.Retention.Daily, 1, decimal(0, maxInt))},
		{"bucket.retainWeekly", "0", number(&c.Retention.Weekly, 1, decimal(0, maxInt))},
		{"bucket.minSnapshotInterval", "5m", duration(&c.Retention.MinSnapshotInterval)},
		{"bucket.verifyInterval", "1d", durationOrZero(&c.Retention.VerifyInterval)},
	}
}

// ensembleKeys lists the keys that only a member of an ensemble uses, bound to c.
func ensembleKeys(c *Config) []key {
	e := c.Ensemble
	// As in Apache, a limit must fit 32 bits of milliseconds.
	ticks := decimal(1, maxInt/max(e.Tick.Milliseconds(), 1))
	return append(slices.Concat(modeKeys(c), peerSASLKeys(&c.PeerSASL)), []key{
		{peerPasswordKey, "", c.Auth.setPeerPassword},
		{"myid", "", c.Identity.setID},
		{"peerType", "", choice(&c.Identity.PeerType, "participant", "observer")},
		{"initLimit", "", number(&e.InitLimit, 1, ticks)},
		{"syncLimit", "", number(&e.SyncLimit, 1, ticks)},
		{"electionAlg", "3", choice(new(string), "3")},
		{"cnxTimeout", "5000", number(&e.DialTimeout, time.Millisecond, decimal(1, maxInt))},
		{"electionPortBindRetry", "0", number(&e.BindTries, 1, property(0, maxInt))},
		{"quorumListenOnAllIPs", "false", boolean(&e.ListenOnAllIPs)},
		{"leaderServes", "yes", safeguard(&e.LeaderServes, "no", "the leader still serves clients")},
		{"leaderPriority", "0", c.setPriority},
		{"drainTime", "2s", durationOrZero(&e.DrainTime)},
		{"syncEnabled", "true", boolean(&e.ObserverSyncs)},
		{"observer.syncEnabled", "", boolean(&e.ObserverSyncs)},
	}...)
}

// setConnectionCheck turns off the one way in which a request is found stale.
func (t *Throttle) setConnectionCheck(value string) error {
	var checks bool
	err := boolean(&checks)(value)
	t.DropStale = t.DropStale && checks
	return err
}
