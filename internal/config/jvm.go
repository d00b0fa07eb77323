package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// jvmVariables hold Java's options. A later one wins.
const jvmVariables = "JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS JAVA_OPTS KAFKA_OPTS SERVER_JVMFLAGS JVMFLAGS _JAVA_OPTIONS"

// The options that count: those that Apache or Java reads, and the bucket's.
const serverOptions = `zookeeper.* jute.* znode.* readonlymode.enabled fsync.warningthresholdms
	java.security.auth.login.* java.security.krb5.* bucket.*`

// Apache reads these keys from the file alone, and with no prefix. To honour them
// anywhere else would open a port, move the data or change the members of a deployment.
const fileOnlyKeys = `zookeeper.clientPort zookeeper.secureClientPort zookeeper.observerMasterPort zookeeper.metricsProvider.className
	zookeeper.portUnification zookeeper.quorumListenOnAllIPs zookeeper.dataLogDir zookeeper.syncEnabled zookeeper.autopurge.*
	zookeeper.reconfigEnabled zookeeper.dynamicConfigFile zookeeper.server.[0-9]* zookeeper.group.* zookeeper.weight.*`

var jvmOption = regexp.MustCompile(`^(["']?)-D(["']?)([^=]*)=?(.*)`)

// holdsJVMOptions reports whether a variable is one of those that hold Java's options.
func holdsJVMOptions(name string) bool { return matches(jvmVariables, name) }

// MayHoldSetting reports whether, in this variable, a word that starts so could set a key.
func MayHoldSetting(variable, start string) bool {
	if !holdsJVMOptions(variable) {
		return matches("PADDOCK_* ZOO_DATADIR_AUTOCREATE*", variable)
	}
	option, isDefinition := strings.CutPrefix(start, "-D")
	name, _, isWhole := strings.Cut(option, "=")
	switch {
	case !isDefinition:
		return start == "" || start == "-"
	case matches(serverOptions, name) || protectionsByKey[normalize(name)] != nil:
		return !isWhole || !isInert(strings.TrimPrefix(name, "zookeeper."))
	}
	return !isWhole && slices.ContainsFunc(strings.Fields(serverOptions), func(pattern string) bool { return strings.HasPrefix(pattern, name) })
}

// FromJVMFlags reads the server's -D options from the value of a variable such as
// JVMFLAGS. Like zkServer.sh, it splits at white space and knows no quoting.
func FromJVMFlags(source, value string) ([]Setting, error) {
	var g gatherer
	g.readJVMFlags(source, value)
	return g.settings, errors.Join(g.errs...)
}

func (g *gatherer) readJVMFlags(source, flags string) {
	for word := range strings.FieldsSeq(flags) {
		match := jvmOption.FindStringSubmatch(word)
		if match == nil {
			continue
		}
		quotes, name, value := match[1]+match[2], match[3], match[4]
		plain, counts := strings.TrimPrefix(name, "zookeeper."), matches(serverOptions, name)
		const ignored = "%s: -D%s: ignored, as in Apache ZooKeeper; "
		switch protection := protectionIn(name, value); {
		case counts && quotes != "":
			g.refuse("%s: -D%s is in quotes, which count as part of the option; remove them", source, printable(name))
		case protection != "":
			g.add(source, protection, value)
		case matches(fileOnlyKeys, "zookeeper."+plain):
			g.warn(ignored+"set %s in zoo.cfg or by a PADDOCK_* variable", source, printable(name), printable(plain))
		case counts:
			g.add(source, name, value)
		case matches("java.security.properties javax.net.ssl.* jdk.tls.*", name) && !isInert(name):
			g.warn("%s: -D%s: ignored, since no Java runs; set up TLS with the ssl.* keys", source, printable(name))
		case matches("authProvider.* superUser.*", name), slices.ContainsFunc(allKeys(), func(k key) bool { return k.name == name }):
			g.warn(ignored+"write -Dzookeeper.%[2]s", source, printable(name))
		}
	}
}
