package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

// Sources is everything that a command's settings come from.
type Sources struct {
	File        string
	Arguments   []string // Apache's alternative to a file: port dataDir [tickTime [maxClientCnxns]].
	Definitions []string // The arguments of -D flags.
	Env         Env
}

// IsBare reports whether there is no zoo.cfg, and nothing that stands in for one.
func (s Sources) IsBare() bool {
	return s.File == "" && len(s.Arguments) == 0 && len(s.Env.imageVariables()) == 0 && s.Env[imageConfDir] == ""
}

// Gather lists the settings from the weakest source to the strongest.
func (s Sources) Gather() (settings []Setting, warnings []string, err error) {
	var g gatherer
	s.Env = g.withFileValues(s.Env)
	for name := range strings.FieldsSeq(jvmVariables) {
		g.readJVMFlags(name, s.Env[name])
	}
	g.readAutocreate(s.Env)
	g.readBitnamiLogin(s.Env)
	var overrides gatherer
	overrides.readNamedKeys(s.Env, s.Env.names("PADDOCK_"), "PADDOCK_")
	overrides.take(fromFlags("-D flag", s.Definitions))
	switch {
	case s.File != "":
		g.readFile(s.File)
		g.ignoreImageVariables(s.Env)
	case len(s.Arguments) > 0:
		g.readArguments(s.Arguments)
		g.ignoreImageVariables(s.Env)
	default:
		g.readImage(s.Env, slices.Concat(g.settings, overrides.settings))
	}
	g.tolerateAsApache()
	g.take(overrides.settings, errors.Join(overrides.errs...))
	if s.File == "" && len(s.Arguments) == 0 {
		g.addDefaultID(s.Env)
	}
	return g.settings, g.warnings, errors.Join(g.errs...)
}

type gatherer struct {
	settings []Setting
	warnings []string
	errs     []error
}

func (g *gatherer) add(source, key, value string) {
	g.settings = append(g.settings, Setting{key, value, source})
}

func (g *gatherer) take(settings []Setting, err error) {
	g.settings, g.errs = append(g.settings, settings...), append(g.errs, err)
}

func (g *gatherer) warn(format string, args ...any) {
	g.warnings = append(g.warnings, fmt.Sprintf(format, args...))
}

func (g *gatherer) refuse(format string, args ...any) {
	g.errs = append(g.errs, fmt.Errorf(format, args...))
}

// Apache ignores a key of the file that has the prefix, so to honour these would weaken a deployment.
const ignoredWithPrefix = fileOnlyKeys + ` zookeeper.skipACL zookeeper.forceSync zookeeper.observer.syncEnabled
	zookeeper.snapshot.trust.empty zookeeper.4lw.commands.whitelist zookeeper.letAnySaslUserDoX zookeeper.allowSaslFailedClients
	zookeeper.superUser* zookeeper.*AuthenticationProvider.super* zookeeper.kerberos.* zookeeper.security.auth_to_local
	zookeeper.ssl*.clientAuth zookeeper.ssl.*ostnameVerification zookeeper.ssl*.allowReverseDnsLookup zookeeper.*.portUnification`

func (g *gatherer) readFile(path string) {
	settings, err := readProperties(path)
	g.errs = append(g.errs, err)
	g.takeLines(settings)
}

// takeLines adds the lines of a zoo.cfg, but for those that Apache ignores and that must not count here.
func (g *gatherer) takeLines(lines []Setting) {
	given := map[string]bool{}
	for _, s := range lines {
		given[base.Trim(s.Key)] = true
	}
	for _, s := range lines {
		plain, prefixed := strings.CutPrefix(base.Trim(s.Key), "zookeeper.")
		switch protection := protectionIn(s.Key, s.Value); {
		case protection != "" && !given[protection]:
			g.add(s.Source, protection, s.Value)
		case prefixed && given[plain]:
			g.warn("%s: ignored, as in Apache ZooKeeper, since %s is set too; remove one", describe(s), printable(plain))
		case prefixed && matches(ignoredWithPrefix, base.Trim(s.Key)):
			g.warn(`%s: ignored, as in Apache ZooKeeper; to make it count, remove "zookeeper."`, describe(s))
		default:
			g.settings = append(g.settings, s)
		}
	}
}

func (g *gatherer) readArguments(args []string) {
	keys := []string{"clientPort", "dataDir", "tickTime", "maxClientCnxns"}
	if len(args) < 2 || len(args) > len(keys) {
		g.refuse("got %q; the arguments are port dataDir [tickTime [maxClientCnxns]]", args)
		return
	}
	for i, arg := range args {
		g.add("the arguments", keys[i], arg)
	}
}

// readAutocreate reads the two variables of zkServer.sh, where the first holds a JVM option.
func (g *gatherer) readAutocreate(env Env) {
	const option, disable = "ZOO_DATADIR_AUTOCREATE", "ZOO_DATADIR_AUTOCREATE_DISABLE"
	switch value := base.Trim(env[option]); {
	case env[disable] != "":
		g.add(disable, "datadir.autocreate", "false")
	case value != "":
		g.add(option, "datadir.autocreate", strings.TrimPrefix(value, "-Dzookeeper.datadir.autocreate="))
	}
}
