package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const allowAnonymous, enableAuth = "ALLOW_ANONYMOUS_LOGIN", "ZOO_ENABLE_AUTH"

var bitnami = image{
	name: "Bitnami's image",
	defaults: map[string]string{
		"dataDir": "/bitnami/zookeeper/data", "clientPort": "2181", "tickTime": "2000", "initLimit": "10", "syncLimit": "5",
		"maxSessionTimeout": "40000", "4lw.commands.whitelist": "srvr, mntr",
		"admin.enableServer": "false", "admin.serverAddress": "127.0.0.1",
	},
	keys: map[string]string{
		allowAnonymous: "", "ZOO_ENABLE_PROMETHEUS_METRICS": "", "ZOO_FIPS_MODE": "fips-mode",
		"ZOO_SERVER_ID": "myid", "ZOO_PEER_TYPE": "peerType", "ZOO_PORT_NUMBER": "clientPort",
		"ZOO_MAX_CNXNS": "maxCnxns", "ZOO_MAX_SESSION_TIMEOUT": "maxSessionTimeout",
		"ZOO_PRE_ALLOC_SIZE": "preAllocSize", "ZOO_SNAPCOUNT": "snapCount",
		"ZOO_AUTOPURGE_INTERVAL": "autopurge.purgeInterval", "ZOO_AUTOPURGE_RETAIN_COUNT": "autopurge.snapRetainCount",
		"ZOO_RECONFIG_ENABLED": "reconfigEnabled", "ZOO_LISTEN_ALLIPS_ENABLED": "quorumListenOnAllIPs",
		"ZOO_ENABLE_ADMIN_SERVER": "admin.enableServer", "ZOO_ADMIN_SERVER_ADDRESS": "admin.serverAddress",
		"ZOO_ADMIN_SERVER_PORT_NUMBER": "admin.serverPort", "ZOO_PROMETHEUS_METRICS_PORT_NUMBER": "metricsProvider.httpPort",
		"ZOO_TLS_CLIENT_ENABLE": "client.secure", "ZOO_TLS_QUORUM_ENABLE": "sslQuorum",
	},
}

// Patterns of variables, as for matches.
const (
	bitnamiBooleans = "ZOO_*_ENABLED ZOO_ENABLE_* ZOO_TLS_*_ENABLE ZOO_FIPS_MODE ALLOW_ANONYMOUS_LOGIN"
	// For these the image writes a JAAS file. Here the operator gives one.
	bitnamiLogins = "ZOO_ENABLE_AUTH ZOO_ENABLE_QUORUM_AUTH"
	// These count only once a switch is on.
	bitnamiDetails = `ZOO_TLS_PORT_NUMBER ZOO_TLS_*_AUTH ZOO_TLS_*STORE_FILE ZOO_TLS_*STORE_PASSWORD ZOO_TLS_*STORE_TYPE
		ZOO_QUORUM_*_USER ZOO_QUORUM_*_USERS ZOO_QUORUM_*_PASSWORD ZOO_QUORUM_*_PASSWORDS
		ZOO_CLIENT_USER ZOO_CLIENT_PASSWORD ZOO_SERVER_USERS ZOO_SERVER_PASSWORDS`
)

// bitnamiTLS holds keys by variable, after ssl. or ssl.quorum. and ZOO_TLS_CLIENT_ or ZOO_TLS_QUORUM_.
var bitnamiTLS = map[string]string{
	"KEYSTORE_FILE": "keyStore.location", "KEYSTORE_PASSWORD": "keyStore.password", "KEYSTORE_TYPE": "keyStore.type",
	"TRUSTSTORE_FILE": "trustStore.location", "TRUSTSTORE_PASSWORD": "trustStore.password", "TRUSTSTORE_TYPE": "trustStore.type",
}

// variableInFile returns the variable whose value is in the file that this one names, or "".
func variableInFile(name string) string {
	held, found := strings.CutSuffix(name, "_FILE")
	if _, known := bitnami.keys[held]; found && (known || isInBothImages(held) || matches("JVMFLAGS "+bitnamiLogins+" "+bitnamiDetails, held)) {
		return held
	}
	return ""
}

// withFileValues returns env with the values of Bitnami's *_FILE variables in place.
func (g *gatherer) withFileValues(env Env) Env {
	filled := maps.Clone(env)
	for _, name := range env.names("") {
		if held := variableInFile(name); held != "" && env[name] != "" {
			text, err := readSmallFile(name, env[name])
			if err != nil {
				g.errs = append(g.errs, fmt.Errorf("%s: %w", name, err))
			}
			filled[held] = strings.TrimRight(string(text), "\r\n")
		}
	}
	return filled
}

func (g *gatherer) readBitnami(env Env, names []string) {
	env = maps.Clone(env)
	for _, name := range names {
		switch isOn, isValid := env.bitnamiSwitch(name); {
		case !matches(bitnamiBooleans, name) || variableInFile(name) != "":
		case isValid:
			env[name] = strconv.FormatBool(isOn)
		default:
			g.refuse("%s: write yes or no", printable(name))
		}
	}
	if name := "ZOO_ENABLE_QUORUM_AUTH"; env[name] == "true" {
		for _, key := range []string{"enableSasl", "learnerRequireSasl", "serverRequireSasl"} {
			g.add(name, "quorum.auth."+key, "true")
		}
	}
	g.readPlain(bitnami, env, names)
	if name := "ZOO_ENABLE_PROMETHEUS_METRICS"; env[name] == "true" {
		g.add(name, "metricsProvider.className", prometheusProvider)
	}
	if env["ZOO_TLS_CLIENT_ENABLE"] == "true" {
		g.add(bitnami.name, "secureClientPort", "3181")
		g.addIfSet(env, "ZOO_TLS_PORT_NUMBER", "secureClientPort")
		g.readBitnamiTLS(env, "ZOO_TLS_CLIENT_", "ZOO_TLS_CLIENT_AUTH", "ssl.")
	}
	if env["ZOO_TLS_QUORUM_ENABLE"] == "true" {
		g.readBitnamiTLS(env, "ZOO_TLS_QUORUM_", "ZOO_TLS_QUORUM_CLIENT_AUTH", "ssl.quorum.")
	}
	g.readBitnamiServers(env["ZOO_SERVERS"], cmp.Or(base.Trim(env["ZOO_PORT_NUMBER"]), bitnami.defaults["clientPort"]))
	var lines []Setting
	for _, name := range names {
		if key, found := strings.CutPrefix(name, "ZOO_CFG_"); found {
			lines = append(lines, Setting{strings.ReplaceAll(key, "_", "."), env[name], printable(name)})
		}
	}
	g.takeLines(lines)
}

func (e Env) bitnamiSwitch(name string) (isOn, isValid bool) {
	value := strings.ToLower(base.Trim(e[name]))
	return matches("yes true 1", value), matches("yes true 1 no false 0 off", value)
}

// bitnamiLogin returns the variable that asks to keep anonymous clients out, or "".
func (e Env) bitnamiLogin() string {
	if isOn, _ := e.bitnamiSwitch(enableAuth); isOn {
		return enableAuth
	}
	if isOn, isValid := e.bitnamiSwitch(allowAnonymous); isValid && !isOn {
		return allowAnonymous
	}
	return ""
}

// readBitnamiLogin requires a login where the image would put an ACL on the root. It counts beside a zoo.cfg too.
func (g *gatherer) readBitnamiLogin(env Env) {
	if name := env.bitnamiLogin(); name != "" {
		g.add(name, requireSASLKey, "true")
		g.add(name, "authProvider.sasl", providerPackage+"SASLAuthenticationProvider")
	}
}

// bitnamiVolume is where that image's users mount their data.
var bitnamiVolume = "/bitnami"

// hasStrayAllowAnonymous reports whether ALLOW_ANONYMOUS_LOGIN=yes has only been copied from an
// example for Bitnami's image, as it often is. It must not then move the data off the volume.
// Others holds the settings from outside the image's variables.
func (e Env) hasStrayAllowAnonymous(names []string, others []Setting) bool {
	if isOn, _ := e.bitnamiSwitch(allowAnonymous); !isOn || Exists(bitnamiVolume) {
		return false
	}
	if e.isConfluent() || slices.ContainsFunc(names, func(name string) bool { return e.imageOf(name) == &official }) {
		return true
	}
	// Bitnami's image keeps the logs in dataDir, and the official one would look for them elsewhere.
	return !slices.Contains(names, "ZOO_DATA_DIR") && !parse(others).given("dataDir")
}

func (g *gatherer) readBitnamiTLS(env Env, prefix, clientAuth, keyPrefix string) {
	g.addIfSet(env, clientAuth, keyPrefix+"clientAuth")
	for _, name := range slices.Sorted(maps.Keys(bitnamiTLS)) {
		g.addIfSet(env, prefix+name, keyPrefix+bitnamiTLS[name])
	}
}

func (g *gatherer) addIfSet(env Env, name, key string) {
	if base.Trim(env[name]) != "" {
		g.add(name, key, env[name])
	}
}

// An id follows the ports, so the :: of an IPv6 address is never taken for its mark.
var bitnamiServer = regexp.MustCompile(`^(` + ensemble.HostPattern + `:\d+:\d+(?::[A-Za-z]+)?)(?:::(\d+))?$`)

func (g *gatherer) readBitnamiServers(list, clientPort string) {
	entries := strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(list))
	var lines []Setting
	ids, numbered := map[string]bool{}, 0
	for i, entry := range entries {
		match := bitnamiServer.FindStringSubmatch(entry)
		if match == nil {
			g.refuse("ZOO_SERVERS: %.200q is not a server; write each like server.1=host:2888:3888;2181, "+
				"or else each like host:2888:3888 or host:2888:3888::1", entry)
			return
		}
		if match[3] != "" {
			numbered++
		}
		id := cmp.Or(match[3], strconv.Itoa(i+1))
		ids[id] = true
		lines = append(lines, Setting{"server." + id, match[1] + ";" + clientPort, "ZOO_SERVERS"})
	}
	switch {
	case numbered != 0 && (numbered < len(entries) || len(ids) < len(entries)):
		g.refuse("ZOO_SERVERS: give every server an ::id of its own, or give none one")
	case len(lines) > 1: // One entry means a standalone server.
		g.take(lines, nil)
	}
}
