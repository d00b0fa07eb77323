package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// file returns a minimal zoo.cfg's settings, and then those of the given lines.
func file(lines string) []Setting {
	return from("zoo.cfg", "dataDir=/data\nclientPort=2181\n"+lines)
}

func from(source, lines string) []Setting {
	var settings []Setting
	for line := range strings.Lines(lines) {
		key, value, _ := strings.Cut(line, "=")
		settings = append(settings, Setting{key, value, source})
	}
	return settings
}

func minimal() Config {
	return Config{
		Network: Network{
			Port: 2181, MaxConnsPerHost: 60, MaxWatches: 2_000_000, MaxFrame: 1<<20 - 1, HandshakeTimeout: 10 * time.Second,
			LargeRequestBytes: 100 << 20, AllowedWords: []string{"srvr"},
		},
		Sessions: Sessions{Tick: 3 * time.Second, MinTimeout: 6 * time.Second, MaxTimeout: time.Minute, Passwords: RandomPasswords},
		Throttle: Throttle{GlobalOutstanding: 1000, StallTime: 100 * time.Millisecond, DropStale: true},
		Tree: Tree{
			Digest: true, CloseSessionTxn: true, SweepInterval: time.Minute, SweepMaxPerMinute: 10000,
			ChildrenCacheLists: 400,
		},
		Monitoring:     defaultMonitoring(),
		ConnectionRate: defaultConnectionRate(),

		Admin: defaultAdmin(),
		TLS:   defaultTLS(),
		Auth:  Auth{DigestEnabled: true, DigestHash: "SHA1", SASL: SASL{Section: "Server"}},
		Storage: Storage{
			DataDir: "/data", LogDir: "/data", CreateDirs: true, CreateDB: true, ForceSync: true,
			PreallocBytes: 64 << 20, MaxBatch: 1000, SnapCount: 100000, SnapSizeLimit: 4 << 30,
			SnapCountUndecided: true, RetainCount: 3, PurgeUndecided: true,
		},
		Bucket: Bucket{
			Driver: "aws", ShipInterval: time.Second, Heartbeat: 5 * time.Second,
			ProbeInterval: 10 * time.Minute, DrainTimeout: 8 * time.Second, MaxLoss: time.Hour, MaxBacklog: 4 << 30,
			PollInterval: 400 * time.Millisecond, MaxStaleness: time.Minute, MaxPuts: 45,
		},
		Retention: Retention{Window: 7 * 24 * time.Hour, MinSnapshotInterval: 5 * time.Minute, VerifyInterval: 24 * time.Hour},
	}
}

var apartFromEffective = cmpopts.IgnoreFields(Config{}, "Effective")

// expect checks that settings give the minimal Config as changed by change,
// that merging them gives the same without warnings, and returns their warnings.
func expect(t *testing.T, settings []Setting, change func(*Config)) []string {
	t.Helper()
	want := minimal()
	if change != nil {
		change(&want)
	}
	got, warnings, err := Parse(settings)
	if diff := cmp.Diff(want, got, apartFromEffective); err != nil || diff != "" {
		t.Fatalf("error %v, config (-want +got):\n%s", err, diff)
	}
	got, again, err := Parse(FromMap("merged", Merge(settings)))
	if diff := cmp.Diff(want, got, apartFromEffective); err != nil || again != nil || diff != "" {
		t.Fatalf("merged: error %v, warnings %q, config (-want +got):\n%s", err, again, diff)
	}
	return warnings
}

func TestAccepted(t *testing.T) {
	const ms = time.Millisecond
	for lines, change := range map[string]func(*Config){
		"":                                      nil,
		"tickTime=bad\nzookeeper.tickTime=3000": nil,
		"\u00a0tickTime\u200b= 03000\t":         nil,
		"skipACL=false\nforceSync=true":         nil,
		"dataLogDir=\nbucket.url=":              nil,

		"txnLogSizeLimitInKb=-5\nlargeRequestThreshold=0\nminSessionTimeout=-1":             nil,
		"initLimit=5\nsyncLimit=2\nelectionAlg=3\nstandaloneEnabled=true\nserver.1=":        nil,
		"admin.enableServer=false\nzookeeper.log.dir=/logs\nzookeeper.server.realm=EXAMPLE": nil,
		"audit.enable=False\nsecureClientPort=\nsessionRequireClientSASLAuth=false":         nil,

		`clientPort=0
		clientPortAddress=[::1]
		clientPortListenBacklog=5
		maxCnxns=6
		maxClientCnxns=0
		maxClientWatches=9
		maxClientMemory=3MiB
		jute.maxbuffer=0x40000000
		nio.sessionlessCnxnTimeout=7
		largeRequestThreshold=010
		largeRequestMaxBytes=9
		4lw.commands.whitelist=stat, ruok ,,srvr`: func(c *Config) {
			c.Network = Network{"::1", 0, false, 5, 6, 0, 9, 3 << 20, 1 << 30, 7 * ms, 8, 9, []string{"ruok", "srvr", "stat"}}
		},
		"4lw.commands.whitelist=*": func(c *Config) { c.Network.AllowedWords = []string{"*", "srvr"} },

		"tickTime=100": func(c *Config) {
			c.Sessions = Sessions{Tick: 100 * ms, MinTimeout: 200 * ms, MaxTimeout: 2000 * ms, Passwords: RandomPasswords}
		},
		"minSessionTimeout=1\nmaxSessionTimeout=60000000": func(c *Config) {
			c.Sessions = Sessions{Tick: 3000 * ms, MinTimeout: ms, MaxTimeout: 60000000 * ms, Passwords: RandomPasswords}
		},

		`globalOutstandingLimit=1
		request_throttle_max_requests=2
		request_throttle_stall_time=3
		request_throttle_drop_stale=FALSE
		throttled_op_wait_time=4`: func(c *Config) { c.Throttle = Throttle{1, 2, 3 * ms, false, 4 * ms} },

		`extendedTypesEnabled=True
		emulate353TTLNodes=true
		digest.enabled=false
		znode.container.checkIntervalMs=1
		znode.container.maxPerMinute=2
		znode.container.maxNeverUsedIntervalMs=3
		maxGetChildrenResponseCacheSize=4`: func(c *Config) { c.Tree = Tree{true, true, false, false, true, ms, 2, 3 * ms, 4} },
		"enforceQuota=true\ncloseSessionTxn.enabled=false": func(c *Config) {
			c.Tree.EnforceQuota, c.Tree.CloseSessionTxn = true, false
		},

		`skipACL=yes
		DigestAuthenticationProvider.enabled=false
		DigestAuthenticationProvider.digestAlg=sha256
		DigestAuthenticationProvider.superDigest=super:aGFzaA==`: func(c *Config) {
			c.Auth = Auth{SkipACL: true, DigestEnabled: false, DigestHash: "SHA-256", SuperDigest: "super:aGFzaA==", SASL: c.Auth.SASL}
		},

		`dataLogDir=/my logs#1
		datadir.autocreate=false
		snapshot.trust.empty=true
		forceSync=no
		preAllocSize=1
		txnLogSizeLimitInKb=2
		flushDelay=10
		maxBatchSize=4
		snapCount=5
		snapSizeLimitInKb=-1
		snapshot.compression.method=GZ
		autopurge.snapRetainCount=6
		autopurge.purgeInterval=7`: func(c *Config) {
			c.Storage = Storage{
				"/data", "/my logs#1", false, true, true, false, false, 1024, 2048,
				10 * ms, 3 * ms, 4, 5, false, 0, "gz", 6, 7 * time.Hour, false,
			}
		},
		"request_stale_connection_check=false":  func(c *Config) { c.Throttle.DropStale = false },
		"db.autocreate=false":                   func(c *Config) { c.Storage.CreateDB = false },
		"flushDelay=9\nmaxWriteQueuePollTime=0": func(c *Config) { c.Storage.FlushDelay = 9 * ms },
		"autopurge.purgeInterval=0":             func(c *Config) { c.Storage.PurgeUndecided = false },

		`bucket.url=s3://name//a/b/
		bucket.endpoint=http://store:9000/
		bucket.region=eu-west-1
		bucket.driver=minio
		bucket.addressing=virtual
		bucket.caFile=ca.pem
		bucket.sse=KMS
		bucket.kmsKeyId=alias/zk
		bucket.age.keyFile=new.txt
		bucket.age.oldKeyFile=old.txt
		bucket.probeInterval=5ms
		bucket.shipInterval=1ms
		bucket.heartbeat=2ms
		bucket.drainTimeout=3ms
		bucket.maxLoss=4ms
		bucket.maxBacklog=1.5 KiB
		bucket.recovery=manual`: func(c *Config) {
			c.Bucket = Bucket{
				"s3://name//a/b/", "", "name", "a/b", "http://store:9000", "eu-west-1", "minio",
				Secrets{"ca.pem", "aws:kms", "alias/zk", "new.txt", "old.txt"}, "virtual", ms, 2 * ms, 5 * ms, 3 * ms, 4 * ms, 1536, true,
				false, 400 * ms, time.Minute, false, 45, 0,
			}
		},
		`bucket.durability=SYNC
		bucket.maxPutsPerSecond=200
		syncLimit=2`: func(c *Config) {
			c.Bucket.Sync, c.Bucket.MaxPuts, c.Bucket.SyncLimit, c.Throttle.GlobalOutstanding = true, 200, 2, 0
		},
		`bucket.retain=1w1.5d
		bucket.retainDaily=30
		bucket.retainWeekly=52
		bucket.minSnapshotInterval=1m
		bucket.verifyInterval=0`: func(c *Config) { c.Retention = Retention{204 * time.Hour, 30, 52, time.Minute, 0} },
		"bucket.url=s3://name":                                  func(c *Config) { c.Bucket.URL, c.Bucket.Name = "s3://name", "name" },
		"bucket.url=azblob://name/a":                            func(c *Config) { c.Bucket.URL, c.Bucket.Name, c.Bucket.Prefix = "azblob://name/a", "name", "a" },
		"bucket.url=gs://name\nbucket.sse=none\nbucket.region=": func(c *Config) { c.Bucket.URL, c.Bucket.Name = "gs://name", "name" },
		"bucket.url=file:///a b/c@d/":                           func(c *Config) { c.Bucket.URL, c.Bucket.Dir = "file:///a b/c@d/", "/a b/c@d" },
	} {
		t.Run(lines, func(t *testing.T) {
			if warnings := expect(t, file(lines), change); warnings != nil {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestWarned(t *testing.T) {
	for _, test := range []struct {
		lines, want string
		change      func(*Config)
	}{
		{"skipACL=true", `zoo.cfg: skipACL="true": ACLs are still checked`, nil},
		{"skipACL=YES", "ACLs are still checked", nil},
		{"forceSync=false", "the log is still synced", nil},
		{"autopurge.snapRetainCount=1", "raised to the minimum, 3", nil},
		{"snapCount=1", "raised to the minimum, 2", func(c *Config) { c.Storage.SnapCount, c.Storage.SnapCountUndecided = 2, false }},
		{"clientPortAddress=", "loopback", func(c *Config) { c.Network.Address = "127.0.0.1" }},
		{"tikTime=1", "zoo.cfg: tikTime: unknown key", nil},
		{"ticktime=1", "write tickTime", nil},
		{"metricsProvider.className=Prometheus\nmetricsProvider.httpPort=7000", "cannot load a Java class", nil},
		{"requireClientAuthScheme=sasl", "need not authenticate", nil},
		{"client.portUnification=true", "plain text alone", nil},
		{`4lw.commands.whitelist="*"`, `read as ""`, nil},
		{"4lw.commands.whitelist=ruok,stat # why", `read as "ruok"`, func(c *Config) { c.Network.AllowedWords = []string{"ruok", "srvr"} }},
	} {
		t.Run(test.lines, func(t *testing.T) {
			warnings := expect(t, file(test.lines), test.change)
			if len(warnings) != 1 || !strings.Contains(warnings[0], test.want) {
				t.Errorf("warnings %q, want one with %q", warnings, test.want)
			}
		})
	}
}

func TestRefused(t *testing.T) {
	for lines, want := range map[string]string{
		"zookeeper.tickTime=2s":           `zoo.cfg: zookeeper.tickTime="2s": not a whole number; write digits`,
		"tickTime=0":                      "out of range",
		"tickTime=2147483647":             "from 1 to 107374182",
		"clientPort=65536":                "from 0 to 65535",
		"clientPort=-1":                   "from 0 to 65535",
		"jute.maxbuffer=0x80000000":       "out of range",
		"flushDelay=9223372036854775807":  "out of range",
		"autopurge.purgeInterval=3000000": "out of range",
		"preAllocSize=9007199254740992":   "out of range",
		"minSessionTimeout=70000":         "(70000 ms) is above maxSessionTimeout (60000 ms)",
		"maxSessionTimeout=1":             `maxSessionTimeout="1": minSessionTimeout (6000 ms) is above`,
		"enforceQuota=yes":                `"true" "false"`,
		"dataDir=":                        "name a directory",
		"clientPortAddress=host:2181":     "without a port",

		"snapshot.compression.method=gzip":           `"gz"`,
		"DigestAuthenticationProvider.digestAlg=MD5": `"SHA3-256"`,

		"dataDir=/data # fast disk": "move the comment",
		`dataDir="/data"`:           "quotes",
		"dataDir=“/data”":           "quotes",
		"dataDir=${HOME}/data":      "not expanded",
		"dataDir=/caf\xe9":          "not UTF-8",
		"dataDir=C:\temp":           "control character",

		"bucket.sse=true":                       "use none, s3 or kms",
		"bucket.kmsKeyId=key":                   "no effect without bucket.sse=kms",
		"bucket.url=file:///dir\nbucket.sse=s3": "a directory cannot encrypt",
		"bucket.age.keyFile=":                   "remove the setting",
		"bucket.age.keyFile=AGE-SECRET-KEY-1Q":  `keyFile="***": a key does not belong`,

		"bucket.url=gs://name\nbucket.sse=s3":           `bucket.sse="s3": only for s3://, and bucket.url is gs://; remove it`,
		"bucket.url=GS://name\nbucket.region=eu":        `bucket.region="eu": only for s3://`,
		"bucket.url=gs://name\nbucket.addressing=path":  `bucket.addressing="path": only for s3://`,
		"bucket.url=azblob://name\nbucket.driver=aws":   `bucket.driver="aws": only for s3://`,
		"bucket.url=azblob://name\nbucket.kmsKeyId=key": "only for s3://",

		"bucket.url=name/prefix":         "write s3://name/prefix",
		"bucket.url=s3:///prefix":        "write s3://name/prefix",
		"bucket.url=s3://host:9000/name": "write s3://name/prefix",
		"bucket.url=s3://name/%zz":       "write s3://name/prefix",
		"bucket.url=s3://name?region=x":  "query",
		"bucket.url=s3://name/a/%2e%2e":  `".."`,
		"bucket.url=file://relative/dir": "three slashes",
		"bucket.url=file:dir":            "three slashes",
		"bucket.addressing=dns":          "virtual",
		"bucket.endpoint=10.0.0.7":       "http://",
		"bucket.endpoint=store:9000":     "http://",
		"bucket.driver=gcs":              `"aws" "minio"`,
		"bucket.shipInterval=1000":       "like 500ms",
		"bucket.maxLoss=0s":              "positive",
		"bucket.retain=0":                "positive",
		"bucket.retain=7 days":           "or 7d",
		"bucket.retain=6m":               "months in days",
		"bucket.verifyInterval=-1h":      "positive",
		"bucket.maxBacklog=1,5GiB":       "like 500MB",
		"bucket.maxBacklog=9EiB":         "like 500MB",
		"bucket.recovery=never":          `"manual" "auto"`,
		"bucket.uri=s3://name":           "backup off",
		"Bucket.URL=s3://name":           "write bucket.url",

		"dynamicConfigFile=zoo.cfg.dynamic":         "no such file",
		"server.1=a:2888:3888 server.2=b:2888:3888": "not a server line",
		"server.1=a:2888:3888 # first":              "move the comment",
		"server.1=a:2888:3888;2182":                 `disagrees with clientPort="2181"`,

		"secureClientPort=2281":                   "set ssl.keyStore.location",
		"sessionRequireClientSASLAuth=true # yes": "# comment",
		"zookeeper.enforce.auth.enabled=true":     "no scheme is named",
	} {
		t.Run(lines, func(t *testing.T) {
			if _, _, err := Parse(file(lines)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error %v, want %q", err, want)
			}
			if _, _, err := Parse(FromMap("merged", Merge(file(lines)))); err == nil {
				t.Error("accepted once merged")
			}
		})
	}
}

func TestEveryMistakeIsReportedOnce(t *testing.T) {
	_, _, err := Parse(from("zoo.cfg", "tickTime=x\nmaxSessionTimeout=400\nbucket.x=1"))
	want := []string{"zoo.cfg: tickTime=", "zoo.cfg: bucket.x=", "dataDir is not set", "clientPort is not set"}
	if err == nil || strings.Count(err.Error(), "\n") != len(want)-1 {
		t.Fatalf("error %v, want %d lines", err, len(want))
	}
	for i, line := range strings.Split(err.Error(), "\n") {
		if !strings.HasPrefix(line, want[i]) {
			t.Errorf("got %q, want %q", line, want[i])
		}
	}
}

func TestMessagesHideSecrets(t *testing.T) {
	for _, line := range []string{
		"DigestAuthenticationProvider.superDigest=hunter2",
		"DigestAuthenticationProvider.superDigets=super:hunter2",
		"ssl.keystore.password=hunter2",
		"bucket.secretKey=hunter2",
		"bucket.url=s3://id:hunter2@name",
		"bucket.url=s3://id:/hunter2?@name",
		"bucket.url=s3://name?secret=hunter2",
		"bucket.endpoint=id:hunter2@store",
	} {
		_, messages, err := Parse(file(line))
		if err != nil {
			messages = append(messages, err.Error())
		}
		if len(messages) != 1 || strings.Contains(messages[0], "hunter2") {
			t.Errorf("%s: got %q, want one message without the secret", line, messages)
		}
	}
}

func TestServerLineGivesClientPort(t *testing.T) {
	for _, test := range []struct{ before, line, after, address string }{
		{line: "localhost:2888:3888;2181"},
		{line: "[::1]:2888:3888:Participant;[::1]:2181", address: "::1"},
		{line: "a.example.:2888:3888|b:2888:3888;0.0.0.0:2181", address: "0.0.0.0"},
		{line: "localhost:2888:3888", before: "clientPort=2181"},
		{line: "localhost:2888:3888;2181", before: "clientPort=1"},
		{line: "localhost:2888:3888;1", after: "clientPort=2181"},
	} {
		t.Run(test.line, func(t *testing.T) {
			settings := from("JVMFLAGS", test.before)
			settings = append(settings, from("zoo.cfg", "dataDir=/data\nserver.1="+test.line)...)
			settings = append(settings, from("-D flag", test.after)...)
			expect(t, settings, func(c *Config) { c.Network.Address = test.address })
		})
	}
}

func TestMergeKeepsOnlyUsedKeys(t *testing.T) {
	got := Merge(file("zookeeper.snapCount= 9\ninitLimit=5\nunknown=1\nserver.1=a:2888:3888;b:2181"))
	want := map[string]string{"dataDir": "/data", "clientPort": "2181", "clientPortAddress": "b", "snapCount": "9"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBareEndpointMeansTLS(t *testing.T) {
	var b Bucket
	if err := b.setEndpoint("s3.us-west-004.example.com"); err != nil || b.Endpoint != "https://s3.us-west-004.example.com" {
		t.Errorf("got %q, %v", b.Endpoint, err)
	}
}
