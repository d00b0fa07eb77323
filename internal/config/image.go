package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads the variables from which three container images write a zoo.cfg.

// An image is one way to spell settings as ZOO_* variables.
type image struct {
	name     string
	defaults map[string]string
	keys     map[string]string // By variable; empty for one that needs more than a key.
}

var (
	keysOfBothImages = map[string]string{
		"ZOO_SERVERS": "", "ZOO_DATA_DIR": "dataDir", "ZOO_DATA_LOG_DIR": "dataLogDir",
		"ZOO_TICK_TIME": "tickTime", "ZOO_INIT_LIMIT": "initLimit", "ZOO_SYNC_LIMIT": "syncLimit",
		"ZOO_MAX_CLIENT_CNXNS": "maxClientCnxns", "ZOO_4LW_COMMANDS_WHITELIST": "4lw.commands.whitelist",
	}
	official = image{
		name: "the official image",
		defaults: map[string]string{
			"dataDir": "/data", "dataLogDir": "/datalog", "tickTime": "2000", "initLimit": "5", "syncLimit": "2",
		},
		keys: map[string]string{
			"ZOO_MY_ID": "myid", "ZOO_CFG_EXTRA": "", "ZOO_STANDALONE_ENABLED": "standaloneEnabled",
			"ZOO_ADMINSERVER_ENABLED":       "admin.enableServer",
			"ZOO_AUTOPURGE_PURGEINTERVAL":   "autopurge.purgeInterval",
			"ZOO_AUTOPURGE_SNAPRETAINCOUNT": "autopurge.snapRetainCount",
		},
	}
	bitnami = image{
		name: "Bitnami's image",
		defaults: map[string]string{
			"dataDir": "/bitnami/zookeeper/data", "clientPort": "2181", "tickTime": "2000", "initLimit": "10", "syncLimit": "5",
			"maxSessionTimeout": "40000", "4lw.commands.whitelist": "srvr, mntr", "admin.enableServer": "false",
		},
		keys: map[string]string{
			"ALLOW_ANONYMOUS_LOGIN": "", "ZOO_ENABLE_PROMETHEUS_METRICS": "", "ZOO_FIPS_MODE": "fips-mode",
			"ZOO_SERVER_ID": "myid", "ZOO_PEER_TYPE": "peerType", "ZOO_PORT_NUMBER": "clientPort",
			"ZOO_MAX_CNXNS": "maxCnxns", "ZOO_MAX_SESSION_TIMEOUT": "maxSessionTimeout",
			"ZOO_PRE_ALLOC_SIZE": "preAllocSize", "ZOO_SNAPCOUNT": "snapCount",
			"ZOO_AUTOPURGE_INTERVAL": "autopurge.purgeInterval", "ZOO_AUTOPURGE_RETAIN_COUNT": "autopurge.snapRetainCount",
			"ZOO_RECONFIG_ENABLED": "reconfigEnabled", "ZOO_LISTEN_ALLIPS_ENABLED": "quorumListenOnAllIPs",
			"ZOO_ENABLE_ADMIN_SERVER": "admin.enableServer", "ZOO_ADMIN_SERVER_ADDRESS": "admin.serverAddress",
			"ZOO_ADMIN_SERVER_PORT_NUMBER": "admin.serverPort", "ZOO_PROMETHEUS_METRICS_PORT_NUMBER": "metricsProvider.httpPort",
		},
	}
)

// Patterns of variables, as for matches.
const (
	scriptVariables = "ZOO_LOG* ZOO_CONF_* ZOO_DATADIR* ZOO_NOEXEC ZOO_HOME ZOO_USER ZOO_HEAP_SIZE ZOO_HC_TIMEOUT"
	// Bitnami's image writes a JAAS file or TLS keys for a switch, from the details.
	bitnamiSwitches = "ZOO_ENABLE_AUTH* ZOO_ENABLE_QUORUM_AUTH* ZOO_TLS_*_ENABLE*"
	bitnamiDetails  = "ZOO_TLS_* ZOO_QUORUM_* ZOO_CLIENT_USER* ZOO_CLIENT_PASSWORD* ZOO_SERVER_USERS* ZOO_SERVER_PASSWORDS*"
	bitnamiSwitched = "ZOO_*_ENABLED ZOO_ENABLE_* ZOO_FIPS_MODE"
	idVariables     = "ZOO_MY_ID ZOO_SERVER_ID ZOOKEEPER_SERVER_ID"
)

// imageVariables returns the variables that describe a server. As in the images, an empty one is unset.
func (e Env) imageVariables() []string {
	names := append(e.names("ZOO_"), "ALLOW_ANONYMOUS_LOGIN")
	if e.isConfluent() {
		names = append(names, e.names("ZOOKEEPER_")...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return trim(e[name]) == "" || matches(scriptVariables, name) })
	if !e.isConfluent() && !slices.ContainsFunc(names, func(name string) bool { return isShared(name) || e.imageOf(name) != nil }) {
		return nil
	}
	return names
}

func isShared(name string) bool {
	_, shared := keysOfBothImages[name]
	return shared
}

// isConfluent goes by the ports, of which that image needs one. Clients use ZOOKEEPER_* names too.
func (e Env) isConfluent() bool {
	return slices.ContainsFunc(e.names("ZOOKEEPER_"), func(name string) bool {
		return matches("ZOOKEEPER_CLIENT_PORT ZOOKEEPER_SECURE_CLIENT_PORT", name) && e[name] != ""
	})
}

// imageOf returns the one image that reads a variable, or nil for both and neither.
func (e Env) imageOf(name string) *image {
	_, isOfficial := official.keys[name]
	_, isBitnami := bitnami.keys[name]
	switch {
	case isOfficial, name == "ZOO_SERVERS" && strings.Contains(e[name], "="):
		return &official
	case isBitnami, name == "ZOO_SERVERS", matches(bitnamiSwitches+" ZOO_CFG_*", name):
		return &bitnami
	}
	return nil
}

// passOverImage does what the images do when they find a zoo.cfg: only the id still counts.
func (g *gathering) passOverImage(env Env) {
	var ignored []string
	for _, name := range env.imageVariables() {
		if matches(idVariables, name) {
			g.add(name, "myid", env[name])
		} else {
			ignored = append(ignored, printable(name))
		}
	}
	if ignored != nil {
		g.warn("%s: ignored, since an image's variables count only where there is no zoo.cfg; "+
			"to override one of its keys, use a PADDOCK_* variable", strings.Join(ignored, ", "))
	}
}

func (g *gathering) readImage(env Env) {
	names := env.imageVariables()
	firstOf := func(i *image) string {
		for _, name := range names {
			if env.imageOf(name) == i {
				return name
			}
		}
		return ""
	}
	switch ofOfficial, ofBitnami := firstOf(&official), firstOf(&bitnami); {
	case len(names) == 0:
	case env.isConfluent():
		g.readConfluent(env, names)
	case ofOfficial != "" && ofBitnami != "":
		g.refuse("%s is written for %s, but %s for %s, and their defaults differ; keep to one image's variables",
			ofOfficial, official.name, printable(ofBitnami), bitnami.name)
	case ofBitnami != "":
		g.readBitnami(env, names)
	default:
		g.readOfficial(env, names)
	}
}

// readPlain adds an image's defaults, and the variables that stand for one key each.
func (g *gathering) readPlain(i image, env Env, names []string) {
	g.take(FromMap(i.name, i.defaults), nil)
	for _, name := range names {
		key, known := i.keys[name]
		switch key = cmp.Or(key, keysOfBothImages[name]); {
		case key != "":
			g.add(name, key, env[name])
		case known, isShared(name), env.imageOf(name) != nil, matches(bitnamiDetails, name):
		case strings.HasSuffix(name, "_FILE"):
			g.refuse("%s: a value is not read from a file; set %s", printable(name), printable(strings.TrimSuffix(name, "_FILE")))
		default:
			g.warn("%s: unknown to %s, and ignored; correct or remove it", printable(name), i.name)
		}
	}
}

func (g *gathering) readOfficial(env Env, names []string) {
	g.readPlain(official, env, names)
	if trim(env["ZOO_SERVERS"]) == "" {
		g.add(official.name, "clientPort", "2181")
		if strings.EqualFold(trim(env["ZOO_STANDALONE_ENABLED"]), "false") {
			g.add(official.name, "server.1", "localhost:2888:3888")
			g.add(official.name, "myid", cmp.Or(env["ZOO_MY_ID"], "1"))
		}
	}
	for _, name := range []string{"ZOO_SERVERS", "ZOO_CFG_EXTRA"} {
		for i, pair := range strings.Fields(env[name]) {
			key, value, found := strings.Cut(pair, "=")
			switch s := (Setting{key, value, name}); {
			case !found || strings.ContainsAny(key, `"'`): // The entry is left out: it may be part of a password.
				g.refuse("%s: entry %d is not key=value; separate entries by spaces, with no quotes and no spaces inside one", name, i+1)
			case !g.isIgnoredByApache(s):
				g.settings = append(g.settings, s)
			}
		}
	}
}

func (g *gathering) readBitnami(env Env, names []string) {
	isOn := func(name string) bool { return matches("yes true 1", strings.ToLower(trim(env[name]))) }
	plain := Env{}
	for _, name := range names {
		plain[name] = env[name]
		isOff := matches("no false 0", strings.ToLower(trim(env[name])))
		switch {
		case matches(bitnamiSwitches, name) && !isOff:
			g.refuse("%s: Paddock does not write the JAAS file or TLS keys that %s makes for this; "+
				"set them with PADDOCK_* variables or a zoo.cfg, and then remove it", printable(name), bitnami.name)
		case matches(bitnamiSwitched, name) && (isOff || isOn(name)):
			plain[name] = strconv.FormatBool(isOn(name))
		}
	}
	g.readPlain(bitnami, plain, names)
	if name := "ZOO_ENABLE_PROMETHEUS_METRICS"; isOn(name) {
		g.add(name, "metricsProvider.className", "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider")
	}
	g.readBitnamiServers(env["ZOO_SERVERS"], cmp.Or(trim(env["ZOO_PORT_NUMBER"]), bitnami.defaults["clientPort"]))
	for _, name := range names {
		if key, found := strings.CutPrefix(name, "ZOO_CFG_"); found {
			if s := (Setting{strings.ReplaceAll(key, "_", "."), env[name], printable(name)}); !g.isIgnoredByApache(s) {
				g.settings = append(g.settings, s)
			}
		}
	}
}

// An id follows the ports, so the :: of an IPv6 address is never taken for its mark.
var bitnamiServer = regexp.MustCompile(`^(` + hostPattern + `:\d+:\d+(?::[A-Za-z]+)?)(?:::(\d+))?$`)

func (g *gathering) readBitnamiServers(list, clientPort string) {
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

func (g *gathering) readConfluent(env Env, names []string) {
	const prefix = "ZOOKEEPER_"
	g.add("Confluent's image", "dataDir", "/var/lib/zookeeper/data")
	g.add("Confluent's image", "dataLogDir", "/var/lib/zookeeper/log")
	lists := map[string]string{"ZOOKEEPER_SERVERS": "server.", "ZOOKEEPER_GROUPS": "group.", "ZOOKEEPER_WEIGHTS": "weight."}
	var plain []string
	for _, name := range names {
		switch {
		case !strings.HasPrefix(name, prefix):
			g.refuse("%s is not a variable of Confluent's image, as the ZOOKEEPER_* ones are; keep to one image's", printable(name))
		case lists[name] != "":
			for i, value := range strings.Split(strings.TrimSuffix(trim(env[name]), ";"), ";") {
				g.add(name, lists[name]+strconv.Itoa(i+1), value)
			}
		case name == "ZOOKEEPER_SERVER_ID":
			g.add(name, "myid", env[name])
		case matches("ZOOKEEPER_SSL*_OCPS", name): // The image's own spelling.
			g.add(name, keyOfVariable(strings.TrimSuffix(name[len(prefix):], "OCPS")+"OCSP"), env[name])
		case !matches("ZOOKEEPER_*LOG4J_* ZOOKEEPER_HOME ZOOKEEPER_PREFIX", name):
			plain = append(plain, name)
		}
	}
	g.readNamedKeys(env, plain, prefix)
}
