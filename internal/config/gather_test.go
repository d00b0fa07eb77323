package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/security/sasl"
)

// outcome is all that a user is told of sources: key=value lines, then warnings, risks and errors.
// The variables are separated by newlines.
func outcome(s Sources, variables string) string {
	s.Env = NewEnv(strings.Split(variables, "\n"))
	settings, warnings, err := s.Gather()
	var report Report
	if err == nil {
		report, err = Check(settings)
	}
	var text strings.Builder
	for _, v := range report.Config.Effective {
		fmt.Fprintf(&text, "\n%s=%s", v.Key, v.Value)
	}
	for _, warning := range slices.Concat(warnings, report.Warnings) {
		fmt.Fprint(&text, "\nwarning: ", warning)
	}
	for _, risk := range report.Risks {
		fmt.Fprint(&text, "\nrisk: ", risk)
	}
	if err != nil {
		fmt.Fprint(&text, "\nrefused: ", err)
	}
	return text.String() + "\n"
}

// wantLines checks that each of want starts a line, and that no other line warns or refuses.
func wantLines(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, start := range want {
		if !strings.Contains(text, "\n"+start) {
			t.Errorf("no line starts with %q in:%s", start, text)
		}
	}
	for line := range strings.Lines(text) {
		isWanted := slices.ContainsFunc(want, func(start string) bool { return strings.HasPrefix(line, start) })
		if !isWanted && (strings.HasPrefix(line, "warning: ") || strings.HasPrefix(line, "refused: ")) {
			t.Errorf("unexpected %s", line)
		}
	}
}

func inFile(t *testing.T, text string) Sources {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("zoo.cfg", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Sources{File: "zoo.cfg"}
}

func TestVariablesBesideAFile(t *testing.T) {
	from := inFile(t, "dataDir=/srv/none\nclientPort=2181\ntickTime=100\n")
	for variables, want := range map[string][]string{
		"PADDOCK_TICK_TIME=7\nPADDOCK_BUCKET_URL=s3://b": {"tickTime=7\n", "bucket.url=s3://b\n"},
		"PADDOCK_TICKTIME=7\nPADDOCK_tick_time=7":        {"tickTime=7\n"},
		"PADDOCK_REQUEST_THROTTLE_MAX_REQUESTS=5":        {"request_throttle_max_requests=5\n"},
		"PADDOCK_SERVER_CNXN_FACTORY=Netty":              {"tickTime=100\n"},
		"PADDOCK_SKIP_ACL=true":                          {"skipACL=no\n", "warning: PADDOCK_SKIP_ACL: skipACL="},
		"PADDOCK_TICK_TIME=7\nPADDOCK_TICKTIME=8":        {"refused: PADDOCK_TICKTIME and PADDOCK_TICK_TIME give tickTime different"},
		"PADDOCK_TIK_TIME=7":                             {"warning: PADDOCK_TIK_TIME: tik.time: unknown key, ignored; did you mean tickTime?"},
		"PADDOCK_BUCKET_URI=s3://b":                      {"refused: PADDOCK_BUCKET_URI: bucket.uri="},

		"PADDOCK_SERVER_1=a:1:2\nPADDOCK_SERVER_2=b:1:2\nPADDOCK_SERVER_3=c:1:2\nPADDOCK_INIT_LIMIT=5\nPADDOCK_SYNC_LIMIT=2\nZOO_MY_ID=3": {
			"myid=3\n", "server.2=b:1:2\n",
		},
		"PADDOCK_CLIENT_PORT=tcp://10.0.0.1:1\nPADDOCK_SERVICE_HOST=x\nPADDOCK_SERVICE_PORT_A=1\nPADDOCK_PORT_1_TCP_ADDR=x": {"clientPort=2181\n"},

		"ZOO_TICK_TIME=7\nZOO_LOG_DIR=/logs":        {"tickTime=100\n", "warning: ZOO_TICK_TIME: ignored"},
		"KAFKA_OPTS=-Djute.maxbuffer=9":             {"jute.maxbuffer=9\n"},
		"JAVA_TOOL_OPTIONS=-Dzookeeper.skipACL=yes": {"skipACL=yes\n", "risk: skipACL=yes"},
		"JDK_JAVA_OPTIONS=-Dzookeeper.snapCount=5 -Dfsync.warningthresholdms=6 -Dlog.dir=/x -Duser.name=me": {"snapCount=5\n", "fsync.warningthresholdms=6\n"},
		"JVMFLAGS=-Djdk.tls.namedGroups=x25519 -Djdk.tls.rejectClientInitiatedRenegotiation=true":           {"warning: JVMFLAGS: -Djdk.tls.namedGroups: ignored"},
		"JVMFLAGS=-DskipACL=yes":                     {"skipACL=no\n", "warning: JVMFLAGS: -DskipACL: ignored, as in Apache ZooKeeper; write -Dzookeeper.skipACL"},
		"JVMFLAGS=-DauthProvider.1=x":                {"warning: JVMFLAGS: -DauthProvider.1: ignored"},
		"JVMFLAGS=-DreconfigEnabled=true":            {"reconfigEnabled=false\n", "warning: JVMFLAGS: -DreconfigEnabled: ignored, as in Apache ZooKeeper; set reconfigEnabled in"},
		"JVMFLAGS=-Dzookeeper.dataLogDir=/elsewhere": {"dataLogDir=/srv/none\n", "warning: JVMFLAGS: -Dzookeeper.dataLogDir: ignored"},
		"JAVA_OPTS=-Djute.maxbuffer=9":               {"jute.maxbuffer=9\n"},
		"ZOO_ENABLE_AUTH=yes":                        {"refused: ZOO_ENABLE_AUTH: sessionRequireClientSASLAuth="},
		"ZOO_DATADIR_AUTOCREATE=false":               {"datadir.autocreate=false\n"},
	} {
		t.Run(variables, func(t *testing.T) { wantLines(t, outcome(from, variables), want...) })
	}
}

func TestEveryKeyHasAVariableOfItsOwn(t *testing.T) {
	for _, key := range append(knownNames(), "server.12", "group.1", "weight.2", "authProvider.1", "superUser.2") {
		name := strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
		if got := keyOfVariable(name); got != key {
			t.Errorf("PADDOCK_%s sets %s, not %s", name, got, key)
		}
	}
}

func TestImageVariables(t *testing.T) {
	const bitnamiThree = "ZOO_SERVER_ID=2\nZOO_SERVERS="
	for variables, want := range map[string][]string{
		"ZOO_TICK_TIME=500\nZOO_SERVERS=\nZOO_4LW_COMMANDS_WHITELIST=ruok, mntr": {
			"dataDir=/data\n", "dataLogDir=/datalog\n", "clientPort=2181\n", "tickTime=500\n", "4lw.commands.whitelist=ruok, mntr\n",
		},
		"ZOO_MY_ID=2\nZOO_SERVERS=server.1=a:2888:3888;2181  server.2=0.0.0.0:2888:3888;2182 server.5=c:2888:3888;2181": {
			"myid=2\n", "clientPort=2182\n", "initLimit=5\n", "syncLimit=2\n", "server.5=c:2888:3888;2181\n",
		},
		"ZOO_STANDALONE_ENABLED=false":                                      {"myid=1\n", "server.1=localhost:", "clientPort=2181\n"},
		"ZOO_CFG_EXTRA=snapCount=9 tickTime=8":                              {"snapCount=9\n", "tickTime=8\n"},
		"ZOO_CFG_EXTRA=snapCount = 9":                                       {"refused: ZOO_CFG_EXTRA: entry 1 is not key=value"},
		`ZOO_SERVERS="server.1=a:1:2;3"`:                                    {"refused: ZOO_SERVERS: entry 1 is not key=value"},
		"ZOO_SERVERS=server.1=a:1:2;3,server.2=b:1:2;3":                     {"refused: ZOO_SERVERS: server.1="},
		"ZOO_DATA_DIR=/srv/none\nZOO_SERVERS=server.1=a:1:2 server.2=b:1:2": {"myid=1\n"},
		"ZOO_CFG_EXTRA=quorumListenOnAllIPs=true dataDir=/srv/none\nZOO_SERVERS=server.1=a:1:2 server.2=b:1:2": {"refused: this server has no id"},
		"ZOO_MY_ID=1\nZOO_TICKTIME=1":                                        {"warning: ZOO_TICKTIME: unknown to the official image"},
		"ZOO_MY_ID=1\nZOO_SERVERS=a:2888:3888,b:2888:3888":                   {"refused: ZOO_MY_ID is written for the official image, but ZOO_SERVERS for Bitnami's"},
		"ALLOW_ANONYMOUS_LOGIN=yes\nZOO_ENABLE_AUTH=off\nZOO_CLIENT_USER=me": {"dataDir=/bitnami/zookeeper/data\n", "admin.enableServer=false\n"},

		bitnamiThree + "a:2888:3888,b:2888:3888; c:2888:3888\nZOO_PORT_NUMBER=2000\nZOO_LISTEN_ALLIPS_ENABLED=yes": {
			"myid=2\n", "server.3=c:2888:3888;2000\n", "clientPort=2000\n", "initLimit=10\n", "quorumListenOnAllIPs=true\n",
		},
		bitnamiThree + "[fd00::1]:2888:3888 [::]:2888:3888 [fd00::3]:2888:3888": {"server.1=[fd00::1]:2888:3888;2181\n"},
		bitnamiThree + "[fd00::1]:2888:3888::7 b:2888:3888::2 c:2888:3888:observer::4": {
			"server.7=[fd00::1]:2888:3888;2181\n", "server.4=c:2888:3888:observer;2181\n",
		},
		bitnamiThree + "a:2888:3888::2\nZOO_CFG_autopurge_purgeInterval=4":          {"autopurge.purgeInterval=4\n", "clientPort=2181\n"},
		bitnamiThree + "a:2888:3888::3 b:2888:3888":                                 {"refused: ZOO_SERVERS: give every server an ::id"},
		bitnamiThree + "a:2888:3888::2 b:2888:3888::2":                              {"refused: ZOO_SERVERS: give every server an ::id"},
		bitnamiThree + "a:2888:3888;2181 b:2888:3888;2181":                          {`refused: ZOO_SERVERS: "2181" is not a server`},
		"ZOO_ENABLE_AUTH=yes":                                                       {"refused: ZOO_ENABLE_AUTH: "},
		"ZOO_TLS_CLIENT_ENABLE=on":                                                  {"refused: ZOO_TLS_CLIENT_ENABLE: write yes or no"},
		"ZOO_TLS_CLIENT_ENABLE=true":                                                {"refused: Bitnami's image: secureClientPort="},
		"ZOO_TLS_CLIENT_ENABLE=no\nZOO_TLS_PORT_NUMBER=1\nZOO_TLS_CLIENT_AUTH=none": {"secureClientPort=\n", "ssl.clientAuth=need\n"},
		bitnamiThree + "a:1:2 b:1:2\nZOO_ENABLE_QUORUM_AUTH=yes":                    {"refused: ZOO_ENABLE_QUORUM_AUTH: "},
		bitnamiThree + "a:1:2 b:1:2\nZOO_ENABLE_QUORUM_AUTH=yes\nZOO_ENABLE_AUTH=yes\nJVMFLAGS=-D" + jaasKey + "=/jaas": {
			"quorum.auth.serverRequireSasl=true\n", "sessionRequireClientSASLAuth=true\n",
		},
		"ALLOW_ANONYMOUS_LOGIN=no":    {"refused: ALLOW_ANONYMOUS_LOGIN: "},
		"ZOO_ENABLE_ADMIN_SERVER=yes": {"admin.enableServer=true\n", "admin.serverAddress=127.0.0.1\n"},
		bitnamiThree + "a:1:2 b:1:2 c:1:2\nZOO_TLS_QUORUM_ENABLE=yes\nZOO_TLS_QUORUM_KEYSTORE_FILE=/k\nZOO_TLS_QUORUM_TRUSTSTORE_FILE=/t\n" +
			"ZOO_TLS_CLIENT_ENABLE=1\nZOO_TLS_CLIENT_KEYSTORE_FILE=/c\nZOO_TLS_CLIENT_AUTH=none": {
			"sslQuorum=true\n", "ssl.quorum.keyStore.location=/k\n", "ssl.quorum.trustStore.location=/t\n",
			"secureClientPort=3181\n", "ssl.keyStore.location=/c\n", "ssl.clientAuth=none\n", "client.secure=true\n",
		},
		"ZOO_SERVER_ID=1\nZOO_SERVERS_FILE=/list": {"refused: ZOO_SERVERS_FILE: "},

		"ZOOKEEPER_CLIENT_PORT=2000\nZOOKEEPER_SSL_OCPS=true": {"warning: ZOOKEEPER_SSL_OCPS: ssl.ocsp="},
		"ZOOKEEPER_CLIENT_PORT=2000\nZOOKEEPER_JUTE_MAX_BUFFER=9\nZOOKEEPER_LOG4J_ROOT_LOGLEVEL=WARN": {
			"clientPort=2000\n", "dataLogDir=/var/lib/zookeeper/log\n", "jute.maxbuffer=9\n",
		},
		"ZOOKEEPER_CLIENT_PORT=2000\nZOOKEEPER_SERVER_ID=3\nZOOKEEPER_SERVERS=a:1:2;b:1:2;c:1:2\nZOOKEEPER_GROUPS=1:2:3\n" +
			"ZOOKEEPER_WEIGHTS=1;2;2\nZOOKEEPER_INIT_LIMIT=5\nZOOKEEPER_SYNC_LIMIT=2": {
			"myid=3\n", "server.3=c:1:2\n", "group.1=1:2:3\n", "weight.2=2\n",
		},
	} {
		t.Run(variables, func(t *testing.T) { wantLines(t, outcome(Sources{}, variables), want...) })
	}
}

func TestStrayAnonymousLoginLeavesTheDataOnItsVolume(t *testing.T) {
	defer func(path string) { bitnamiVolume = path }(bitnamiVolume)
	mounted := t.TempDir()
	absent := filepath.Join(mounted, "absent")
	for _, c := range []struct{ volume, variables, want string }{
		{absent, "", "dataDir=/data\n"},
		{absent, "ZOO_TICK_TIME=500", "dataDir=/data\n"},
		{absent, "ZOO_MY_ID=1\nZOO_SERVERS=server.1=a:1:2;3", "dataDir=/data\n"},
		{absent, "ZOOKEEPER_CLIENT_PORT=2181", "dataDir=/var/lib/zookeeper/data\n"},
		{absent, "ZOO_SERVER_ID=1", "dataDir=/bitnami/zookeeper/data\n"},
		{absent, "ZOO_DATA_DIR=/srv/none", "dataLogDir=/srv/none\n"},
		{absent, "PADDOCK_DATA_DIR=/srv/none", "dataLogDir=/srv/none\n"},
		{mounted, "ZOO_TICK_TIME=500", "dataDir=/bitnami/zookeeper/data\n"},
		{mounted, "ZOO_MY_ID=1", "refused: ZOO_MY_ID is written for the official image"},
	} {
		bitnamiVolume = c.volume
		wantLines(t, outcome(Sources{}, "ALLOW_ANONYMOUS_LOGIN=yes\n"+c.variables), c.want)
	}
}

func TestProtectionCountsInASpellingThatApacheIgnores(t *testing.T) {
	const minimal = "dataDir=/srv/none\nclientPort=2181\n"
	for _, c := range []struct{ lines, variables, want string }{
		{"", "JVMFLAGS=-Dadmin.serverAddress=127.0.0.1", "admin.serverAddress=127.0.0.1\n"},
		{"", "JVMFLAGS=-Dadmin.snapshot.enabled=false", "admin.snapshot.enabled=false\n"},
		{"", "JVMFLAGS=-Dzookeeper.autopurge.snapRetainCount=50", "autopurge.snapRetainCount=50\n"},
		{"Audit.Enable=true", "", "audit.enable=true\n"},

		{"", "JVMFLAGS=-Dadmin.serverAddress=0.0.0.0", "warning: JVMFLAGS: -Dadmin.serverAddress: ignored"},
		{"audit.enable=false\nAudit.Enable=true", "", "warning: zoo.cfg: Audit.Enable: unknown key"},
	} {
		wantLines(t, outcome(inFile(t, minimal+c.lines), c.variables), c.want)
	}
	for pair := range strings.FieldsSeq(protections) {
		if key, _, _ := strings.Cut(pair, "="); !slices.Contains(knownNames(), key) {
			t.Errorf("%s is no key", key)
		}
	}
}

func TestWhatApacheIgnoresNeitherStopsTheStartNorShutsClientsOut(t *testing.T) {
	const minimal = "dataDir=/srv/none\nclientPort=2181\n" + jaasKey + "=/jaas\n"
	parsed := func(lines, flags string) (*Config, []string) {
		sources := inFile(t, minimal+lines)
		sources.Env = Env{"JVMFLAGS": flags}
		settings, warnings, gatherErr := sources.Gather()
		cfg, more, err := Parse(settings)
		if gatherErr != nil || err != nil {
			t.Errorf("%s%s: %v, %v", lines, flags, gatherErr, err)
			return nil, nil
		}
		return &cfg, append(warnings, more...)
	}
	plain, _ := parsed("", "")
	for _, c := range []struct{ lines, flags string }{
		{"requireClientAuthScheme=sasl", ""},
		{"", "-Dzookeeper.requireClientAuthScheme=sasl"},
		{"sessionRequireClientSaslAuth=true", ""},
		{"", "-Denforce.auth.enabled=true"},
		{"clientportaddress=localhost", ""},
		{"", "-DclientPortAddress=127.0.0.1"},
		{"", "-Dadmin.forceHttps=true"},
		{"", "-Ddb.autocreate=false"},
	} {
		cfg, warnings := parsed(c.lines, c.flags)
		if cfg != nil && (len(warnings) == 0 || cfg.Auth.Required != nil || cfg.Network.Address != plain.Network.Address || cfg.Storage != plain.Storage) {
			t.Errorf("%s%s counts, or gets no warning: %q", c.lines, c.flags, warnings)
		}
	}
}

func TestMalformedValueIsForgivenWhereApacheStartsAndThatIsSafe(t *testing.T) {
	for _, c := range []struct {
		lines, variables string
		want             []string
	}{
		{"preAllocSize=64M", "", []string{"preAllocSize=65536\n", `warning: zoo.cfg: preAllocSize="64M": ignored: not a whole number`}},
		{"snapCount=5 # few", "", []string{"snapCount=100000\n", "warning: zoo.cfg: snapCount="}},
		{"extendedTypesEnabled=yes", "", []string{"extendedTypesEnabled=false\n", "warning: zoo.cfg: extendedTypesEnabled="}},
		{"digest.enabled=yes", "", []string{"digest.enabled=false\n", "warning: zoo.cfg: digest.enabled="}},
		{"", "JVMFLAGS=-Djute.maxbuffer=4M", []string{"jute.maxbuffer=0xfffff\n", "warning: JVMFLAGS: jute.maxbuffer="}},
		{"admin.snapshot.enabled=No\naudit.enable=0\nmaxCnxns=0", "", []string{"admin.snapshot.enabled=false\n", "audit.enable=false\n", "maxCnxns=0\n"}},

		{"audit.enable=yes", "", []string{"refused: zoo.cfg: audit.enable="}},
		{"tickTime=0", "", []string{"refused: zoo.cfg: tickTime="}},
		{"", "PADDOCK_SNAP_COUNT=many", []string{"refused: PADDOCK_SNAP_COUNT: snapCount="}},
	} {
		wantLines(t, outcome(inFile(t, "dataDir=/srv/none\nclientPort=2181\n"+c.lines), c.variables), c.want...)
	}
}

func TestImagesDefaultIDYieldsToTheFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "myid"), []byte("2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantLines(t, outcome(Sources{}, "ZOO_SERVERS=server.1=a:1:2 server.2=b:1:2 server.3=c:1:2\nZOO_DATA_DIR="+dir), "myid=2\n")
}

func TestBitnamiReadsValuesFromFiles(t *testing.T) {
	variables := "ZOO_SERVER_ID=1\nZOO_SERVER_ID_FILE=" + save(t, "3\r\n") + "\nZOO_SERVERS_FILE=" + save(t, "a:1:2,b:1:2,c:1:2\n") +
		"\nJVMFLAGS_FILE=" + save(t, "-Dreadonlymode.enabled=true\n")
	wantLines(t, outcome(Sources{}, variables), "myid=3\n", "server.2=b:1:2;2181\n", "readonlymode.enabled=true\n")
}

func TestStrayVariablesAreNoImage(t *testing.T) {
	env := NewEnv([]string{"ZOO_LOG_DIR=/logs", "ZOO_KEEPER=me", "ZOO_SERVERS=", "ZOOKEEPER_SERVERS=a:2181", "ZOOKEEPER_CLIENT_PORT=tcp://a:1"})
	if !(Sources{Env: env}).IsBare() {
		t.Errorf("%q stand in for a zoo.cfg", env.imageVariables())
	}
}

// Each file is in the shape that one kind of deployment gives it.
func TestFilesInTheWild(t *testing.T) {
	for name, want := range map[string][]string{
		"official-image":  {"clientPort=2181\n", "dataLogDir=/srv/none/log\n", "risk: autopurge.purgeInterval"},
		"bitnami":         {"clientPort=2181\n", "server.3=", "warning: bitnami.cfg: requireClientAuthScheme="},
		"confluent":       {"secureClientPort=2182\n", "clientPort=\n", "ssl.keyStore.password=***\n", "authProvider.sasl=", "jute.maxbuffer=4194304\n"},
		"kafka":           {"tickTime=3000\n", "admin.enableServer=false\n", "risk: dataDir is in /tmp", "risk: maxClientCnxns=0"},
		"solr":            {"refused: dataDir is not set", "clientPort is not set"},
		"pravega":         {"skipACL=yes\n", "4lw.commands.whitelist=cons, envi", "snapCount=10000\n", "server.2=", "risk: skipACL"},
		"strimzi":         {"clientPortAddress=127.0.0.1\n", "clientPort=12181\n", "reconfigEnabled=true\n", "sslQuorum=true\n", "ssl.quorum.trustStore.password=***\n"},
		"altinity":        {"skipACL=no\n", "warning: altinity.cfg: skipACL=", "risk: maxSessionTimeout", "risk: groups and weights: there is no quorum without server.1"},
		"ambari":          {"server.1=", "warning: ambari.cfg: jaasLoginRenew="},
		"ansible":         {"quorumListenOnAllIPs=True\n", "tickTime=3000\n", "server.20="},
		"nifi":            {"clientPort=2181\n", "risk: dataDir or dataLogDir is relative"},
		"bookkeeper":      {"dataLogDir=data/zookeeper/txlog\n", "server.2=127.0.0.1:"},
		"by-hand":         {"clientPort=2181\n", "tickTime=2000\n", "maxClientCnxns=5\n", "server.3=c:2888:3888\n", "risk: initLimit"},
		"java-properties": {"clientPort=2181\n", "tickTime=2000\n", "dataDir=/srv/none/caf\u00e9 1\n", "4lw.commands.whitelist=ruok,mntr\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(filepath.Join("testdata", "deployments"))
			got := outcome(Sources{File: name + ".cfg"}, "ZOO_MY_ID=2")
			wantLines(t, got, want...)

			text, err := os.ReadFile(name + ".cfg")
			saved := filepath.Join(t.TempDir(), name+".cfg")
			if err != nil || os.WriteFile(saved, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600) != nil {
				t.Fatal("cannot copy it", err)
			}
			if again := strings.ReplaceAll(outcome(Sources{File: saved}, "ZOO_MY_ID=2"), saved, name+".cfg"); again != got {
				t.Errorf("as Windows saves it:%s", again)
			}
		})
	}
}

func TestOddities(t *testing.T) {
	const members = "initLimit=5\nsyncLimit=2\nmyid=1\nserver.2=b:1:2\nserver.3=c:1:2\n"
	const quorumTLS = "server.1=a:1:2\nsslQuorum=true\nssl.quorum.keyStore.location=/k\nssl.quorum.trustStore.location=/t\n"
	for lines, want := range map[string][]string{
		"zookeeper.skipACL=yes":                                  {"skipACL=no\n", `warning: zoo.cfg: zookeeper.skipACL="yes": ignored`},
		"zookeeper.forceSync=no":                                 {"forceSync=yes\n", "warning: zoo.cfg: zookeeper.forceSync="},
		"zookeeper.DigestAuthenticationProvider.superDigest=a:b": {"DigestAuthenticationProvider.superDigest=\n", "warning: zoo.cfg: zookeeper.Digest"},
		"zookeeper.ssl.clientAuth=none":                          {"ssl.clientAuth=need\n", "warning: zoo.cfg: zookeeper.ssl.clientAuth="},
		"zookeeper.client.portUnification=true":                  {"client.portUnification=false\n", "warning: zoo.cfg: zookeeper.client.portUnification="},
		"enforceQuota=true\nzookeeper.enforceQuota=false":        {"enforceQuota=true\n", "warning: zoo.cfg: zookeeper.enforceQuota="},
		"dynamicConfigFile=" + os.DevNull:                        {"refused: zoo.cfg: dynamicConfigFile="},
		"maxClientCnxn=1":                                        {"warning: zoo.cfg: maxClientCnxn: unknown key, ignored; did you mean maxClientCnxns?"},
		"colour=red":                                             {"warning: zoo.cfg: colour: unknown key, ignored; correct or remove it"},
		"autopurge.purgeInterval=1d":                             {"refused: zoo.cfg: autopurge.purgeInterval="},
		"bucket.url=s3://b\nbucket.endpoint=http://store":        {"risk: bucket.endpoint"},
		members + "server.1=a:1:2\nweights.1=10":                 {"refused: zoo.cfg: weights.1="},
		members + "server.1=a:1:2;2181;2281":                     {`refused: zoo.cfg: server.1="a:1:2;2181;2281": not a server line`},

		members + quorumTLS + "portUnification=true":                             {"risk: portUnification=true"},
		members + quorumTLS + "ssl.quorum.clientAuth=want":                       {"risk: ssl.quorum.clientAuth"},
		"admin.serverPrt=1":                                                      {"warning: zoo.cfg: admin.serverPrt: unknown key, ignored; did you mean admin.serverPort?"},
		"nio.numWorkerThreads=4\noraclePath=/o\nleader.maxConcurrentSnapSyncs=1": {"clientPort=2181\n"},
	} {
		t.Run(lines, func(t *testing.T) {
			wantLines(t, outcome(inFile(t, "dataDir=/srv/none\nclientPort=2181\n"+lines), ""), want...)
		})
	}
}

func TestSoundSettingsHaveNoRisk(t *testing.T) {
	if got := outcome(inFile(t, "dataDir=/srv/none\nclientPort=2181\nbucket.url=s3://b\n"), ""); strings.Contains(got, "risk: ") {
		t.Error(got)
	}
}

func TestCanonicalHostsReachThePeersLogins(t *testing.T) {
	jaas := save(t, `QuorumServer { org.apache.zookeeper.server.auth.DigestLoginModule required user_a="b"; };`)
	for _, isOn := range []bool{true, false} {
		cfg, _, err := Parse(from("zoo.cfg", fmt.Sprint(threeServers, "quorum.auth.enableSasl=true\n",
			jaasKey, "=", jaas, "\nkerberos.canonicalizeHostNames=", isOn)))
		if err == nil {
			_, err = cfg.LoadCredentials()
		}
		if err != nil || (cfg.Ensemble.SASL.(*sasl.PeerLogins).Canonical != nil) != isOn {
			t.Errorf("set to %v: %v", isOn, err)
		}
	}
}
