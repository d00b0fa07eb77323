package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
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
)

// Patterns of variables, as for matches.
const (
	scriptVariables = "ZOO_LOG* ZOO_CONF_* ZOO_DATADIR* ZOO_NOEXEC ZOO_HOME ZOO_USER ZOO_HEAP_SIZE ZOO_HC_TIMEOUT"
	idVariables     = "ZOO_MY_ID ZOO_SERVER_ID ZOOKEEPER_SERVER_ID"
)

// imageConfDir is set by the official image and by Paddock's, and so tells a command that it runs in one.
const imageConfDir = "ZOO_CONF_DIR"

// ImageFile returns the zoo.cfg that is mounted into an image, or "".
func (e Env) ImageFile() string {
	path := filepath.Join(e[imageConfDir], "zoo.cfg")
	if e[imageConfDir] == "" || !Exists(path) {
		return ""
	}
	return path
}

// Exists reports whether anything is at path. One that cannot be looked up counts as there.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// imageVariables returns the variables that describe a server. As in the images, an empty one is unset.
func (e Env) imageVariables() []string {
	names := append(e.names("ZOO_"), allowAnonymous)
	if e.isConfluent() {
		names = append(names, e.names("ZOOKEEPER_")...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return base.Trim(e[name]) == "" || matches(scriptVariables, name) })
	if !e.isConfluent() && !slices.ContainsFunc(names, func(name string) bool { return isInBothImages(name) || e.imageOf(name) != nil }) {
		return nil
	}
	return names
}

func isInBothImages(name string) bool {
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
	case isBitnami, name == "ZOO_SERVERS", matches(bitnamiLogins+" ZOO_CFG_*", name), variableInFile(name) != "":
		return &bitnami
	}
	return nil
}

// ignoreImageVariables does what the images do when they find a zoo.cfg: only the id and the login still count.
func (g *gatherer) ignoreImageVariables(env Env) {
	var ignored []string
	for _, name := range env.imageVariables() {
		if matches(idVariables, name) {
			g.add(name, "myid", env[name])
		} else if !matches(allowAnonymous+" "+enableAuth, name) {
			ignored = append(ignored, printable(name))
		}
	}
	if ignored != nil {
		g.warn("%s: ignored, since an image's variables count only where there is no zoo.cfg; "+
			"to override one of its keys, use a PADDOCK_* variable", strings.Join(ignored, ", "))
	}
}

// readImage takes the settings from outside the image's variables, which it only looks at.
func (g *gatherer) readImage(env Env, others []Setting) {
	names := env.imageVariables()
	if len(names) == 0 && env[imageConfDir] == "" {
		return
	}
	if env.hasStrayAllowAnonymous(names, others) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == allowAnonymous })
	}
	firstOf := func(i *image) string {
		for _, name := range names {
			if env.imageOf(name) == i {
				return name
			}
		}
		return ""
	}
	switch ofOfficial, ofBitnami := firstOf(&official), firstOf(&bitnami); {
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
func (g *gatherer) readPlain(i image, env Env, names []string) {
	g.take(FromMap(i.name, i.defaults), nil)
	for _, name := range names {
		key, known := i.keys[name]
		switch key = cmp.Or(key, keysOfBothImages[name]); {
		case key != "":
			g.add(name, key, env[name])
		case known, isInBothImages(name), env.imageOf(name) != nil, matches(bitnamiDetails, name):
		default:
			g.warn("%s: unknown to %s, and ignored; correct or remove it", printable(name), i.name)
		}
	}
}

func (g *gatherer) readOfficial(env Env, names []string) {
	g.readPlain(official, env, names)
	if base.Trim(env["ZOO_SERVERS"]) == "" {
		g.add(official.name, "clientPort", "2181")
		if strings.EqualFold(base.Trim(env["ZOO_STANDALONE_ENABLED"]), "false") {
			g.add(official.name, "server.1", "localhost:2888:3888")
		}
	}
	var lines []Setting
	for _, name := range []string{"ZOO_SERVERS", "ZOO_CFG_EXTRA"} {
		for i, pair := range strings.Fields(env[name]) {
			key, value, found := strings.Cut(pair, "=")
			if !found || strings.ContainsAny(key, `"'`) { // The entry is left out: it may be part of a password.
				g.refuse("%s: entry %d is not key=value; separate entries by spaces, with no quotes and no spaces inside one", name, i+1)
				continue
			}
			lines = append(lines, Setting{key, value, name})
		}
	}
	g.takeLines(lines)
}

// addDefaultID gives a member that has no id the default of the images that use ZOO_* variables.
func (g *gatherer) addDefaultID(env Env) {
	if env.isConfluent() || len(env.imageVariables()) == 0 {
		return
	}
	switch p := parse(g.settings); {
	case p.cfg.Ensemble == nil || p.given("myid") || Exists(p.cfg.idFile()):
	case p.cfg.Ensemble.ListenOnAllIPs && len(p.cfg.Ensemble.Members) > 1:
		g.refuse("this server has no id, and with quorumListenOnAllIPs every member could take itself for server.1; " +
			"set ZOO_MY_ID (ZOO_SERVER_ID for Bitnami's) on each")
	default: // Only the machine that has server.1's address can open its ports.
		g.add("the image's default", "myid", "1")
	}
}

func (g *gatherer) readConfluent(env Env, names []string) {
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
			for i, value := range strings.Split(strings.TrimSuffix(base.Trim(env[name]), ";"), ";") {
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
