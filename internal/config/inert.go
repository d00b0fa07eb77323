package config

import (
	"slices"
	"strings"
)

// inertGroup is keys of Apache's that have no meaning here, and are accepted in silence.
type inertGroup struct{ names, reason string }

var inert = []inertGroup{
	{`serverCnxnFactory nio.directBufferBytes nio.numSelectorThreads nio.numWorkerThreads nio.shutdownTimeout
		netty.advancedFlowControl.enabled netty.server.earlyDropSecureConnectionHandshakes ssl.sslProvider
		jute.maxbuffer.extrasize intBufferStartingSizeBytes`,
		"They choose or tune Java's sockets and buffers"},
	{`commitProcessor.maxCommitBatchSize commitProcessor.maxReadBatchSize commitProcessor.numWorkerThreads
		commitProcessor.shutdownTimeout request_throttler.shutdownTimeout quorum.cnxn.threads.size
		leader.closeSocketAsync learner.closeSocketAsync learner.asyncSending follower.skipLearnerRequestToNextProcessor
		forward_learner_requests_to_commit_processor_disabled enableEagerACLCheck
		metricsProvider.numWorkerThreads metricsProvider.maxQueueSize metricsProvider.workerShutdownTimeoutMs`,
		"They tune Apache's threads, and the order of its stages"},
	{`watchManagerName watcherCleanIntervalInSeconds watcherCleanThreadsNum watcherCleanThreshold
		maxInProcessingDeadWatchers bitHashCacheSize`,
		"They choose or tune Apache's watch manager"},
	{"maxResponseCacheSize",
		"Paddock sends values straight from the tree, so it needs no cache of them"},
	{"commitLogCount snapshotSizeFactor",
		"They size Apache's two sources of a DIFF; Paddock sends one from its logs or the bucket whenever that is less than a snapshot"},
	{`tcpKeepAlive clientTcpKeepAlive leader.nodelay follower.nodelay serializeLastProcessedZxid.enabled
		jdk.tls.rejectClientInitiatedRenegotiation`,
		"Always on"},
	{"ssl.handshakeDetectionTimeoutMillis ssl.quorum.handshakeDetectionTimeoutMillis",
		"The wait for a connection's first bytes falls under the timeout of its handshake"},
	{"multiAddress.reachabilityCheckEnabled multiAddress.reachabilityCheckTimeoutMs",
		"Paddock dials a server's addresses without pinging them first"},
	{"fips-mode sun.security.jgss.native kinit kerberos.minReLoginTimeMs requireKerberosConfig",
		"They steer Java's security providers and its Kerberos login"},
	{`jmx.log4j.disable jmx.log4j.mbean leader.ackLoggingFrequency admin.httpVersion
		log.dir log.file log.threshold log.maxfilesize log.maxbackupindex root.logger console.threshold tracelog.dir tracelog.file`,
		"They set up Java's logging, JMX or Jetty"},
	{`clientCnxnSocket disableAutoWatchReset request.timeout server.principal server.realm
		sasl.client sasl.clientconfig sasl.client.username sasl.client.canonicalize.hostname`,
		"Only Apache's client reads them"},
	{"controllerPort test.allowDiscontinuousProposals testingonly.initialZxid", "They serve Apache's own tests"},
}

var inertNames = func() (names []string) {
	for _, group := range inert {
		names = append(names, strings.Fields(group.names)...)
	}
	return names
}()

func isInert(name string) bool { return slices.Contains(inertNames, name) }
