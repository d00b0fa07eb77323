package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// Parse checks settings and fills in defaults. Of two settings for one key,
// the later wins. The error lists every bad setting, one a line.
func Parse(settings []Setting) (cfg Config, warnings []string, err error) {
	return parse(settings).result()
}

func (p *parser) result() (cfg Config, warnings []string, err error) {
	if len(p.errs) > 0 {
		return Config{}, p.warnings, errors.Join(p.errs...)
	}
	p.showDerived()
	p.cfg.Effective = p.values
	return p.cfg, p.warnings, nil
}

// Merge reduces settings to the winning value of each key that Paddock uses.
// Parsing the result gives the same Config and no warnings. Bad settings are
// kept, so that what Parse refuses stays refused.
func Merge(settings []Setting) map[string]string {
	return parse(settings).merged
}

// IsEnsemble reports whether settings ask for an ensemble, even if they are bad.
func IsEnsemble(settings []Setting) bool {
	return parse(settings).cfg.Ensemble != nil
}

// entry is the setting that won its key.
type entry struct {
	Setting
	rank int // Position among all settings.
}

type parser struct {
	entries  map[string]entry // By key, without the "zookeeper." prefix.
	cfg      Config
	merged   map[string]string
	rejected map[string]bool
	dynamic  []string  // The keys that came from the dynamic file.
	values   []Setting // What each key came to, fit to print.
	warnings []string
	errs     []error
}

func parse(settings []Setting) *parser {
	p := &parser{entries: map[string]entry{}, merged: map[string]string{}, rejected: map[string]bool{}}
	for rank, s := range settings {
		s.Key, s.Value = base.Trim(s.Key), base.Trim(s.Value)
		p.entries[strings.TrimPrefix(s.Key, "zookeeper.")] = entry{s, rank}
	}
	p.readFollow()
	version := p.readDynamicFile()
	lines := p.serverLines()
	isEnsemble := p.isEnsemble(lines)
	if !isEnsemble && len(lines) == 1 {
		p.foldServerLine(lines[0])
	}
	c := &p.cfg
	for _, k := range slices.Concat(keys(c), monitoringKeys(c), adminKeys(&c.Admin), tlsKeys(c), authKeys(c), p.numberedAuthKeys(&c.Auth)) {
		p.apply(k)
	}
	if isEnsemble {
		p.readEnsemble(lines)
		c.Ensemble.Version, c.Ensemble.Reconfigurable = version, c.Reconfig
	}
	p.readDurability()
	p.reviewUnused(append(allKeys(), p.numberedAuthKeys(new(Auth))...))
	p.finish()
	for _, name := range p.dynamic { // Parsing the merged settings reads them again.
		delete(p.merged, name)
	}
	return p
}

// freeText matches the keys that take any character: a generated password
// may hold one, and a list of words drops what is no word.
const freeText = "ssl.*Store.password 4lw.commands.whitelist"

func (k key) setPlain(value string) error {
	if err := base.CheckPlain(value); err != nil && !matches(freeText, k.name) {
		return err
	}
	return k.set(value)
}

// apply sets a key's default, and then the user's value if there is one.
func (p *parser) apply(k key) {
	if k.preset != "" {
		if err := k.set(k.preset); err != nil {
			panic(fmt.Sprintf("config: default of %s: %v", k.name, err))
		}
	}
	e, given := p.entries[k.name]
	if !given {
		p.show(k.name, k.preset, SourceDefault)
		return
	}
	value := e.Value
	err := k.setPlain(value)
	if instead, ok := errors.AsType[substitute](err); ok {
		p.warnings = append(p.warnings, describe(e.Setting)+": "+instead.reason)
		value = instead.value
		err = k.set(value)
	}
	if err != nil {
		p.reject(k.name, err)
		return
	}
	p.merged[k.name] = value
	p.show(k.name, value, e.Source)
}

// finish does what depends on several keys, or on a key's absence.
func (p *parser) finish() {
	if p.cfg.Bucket.Follow {
		p.checkStaleness()
	} else {
		p.require("dataDir", "/var/lib/paddock")
	}
	if p.cfg.Ensemble == nil {
		if p.cfg.TLS.HasPort && !p.given("clientPortAddress") {
			p.cfg.Network.NoPort = !p.given("clientPort")
		} else {
			p.require("clientPort", "2181")
		}
	}
	p.checkSessionBounds()
	p.checkS3Keys()
	p.checkSecrets()
	p.checkClientTLS()
	p.checkQuorumTLS()
	p.checkAuth()
	p.finishAdmin()
	p.warnOfUnneeded()

	storage := &p.cfg.Storage
	storage.LogDir = cmp.Or(storage.LogDir, storage.DataDir)
	storage.SnapCountUndecided = !p.given("snapCount")
	storage.PurgeUndecided = !p.given("autopurge.purgeInterval")
	if !p.given("maxWriteQueuePollTime") {
		storage.QueuePollTime = (storage.FlushDelay / 3).Truncate(time.Millisecond)
	}
}

func (p *parser) require(name, example string) {
	if p.given(name) {
		return
	}
	if near := p.names(func(other string) bool { return strings.EqualFold(other, name) }); near != nil {
		p.reject(near[0], errors.New("keys are case-sensitive, so write "+name))
		return
	}
	p.errs = append(p.errs, fmt.Errorf("%s is not set; add a line such as %[1]s=%s", name, example))
}

func (p *parser) checkSessionBounds() {
	bounds := p.cfg.Sessions
	if bounds.MinTimeout <= bounds.MaxTimeout ||
		p.rejected["tickTime"] || p.rejected["minSessionTimeout"] || p.rejected["maxSessionTimeout"] {
		return
	}
	blamed := "minSessionTimeout"
	if p.given("maxSessionTimeout") {
		blamed = "maxSessionTimeout"
	}
	p.reject(blamed, fmt.Errorf("minSessionTimeout (%d ms) is above maxSessionTimeout (%d ms); "+
		"lower the first or raise the second", bounds.MinTimeout.Milliseconds(), bounds.MaxTimeout.Milliseconds()))
}

func (p *parser) given(name string) bool {
	_, ok := p.entries[name]
	return ok
}

// names returns the given keys that satisfy match, in the order of their settings.
func (p *parser) names(match func(name string) bool) []string {
	var names []string
	for name := range p.entries {
		if match(name) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return p.entries[a].rank - p.entries[b].rank })
	return names
}

// A rejection is the refusal of one key's setting.
type rejection struct {
	name    string
	setting Setting
	cause   error
}

func (r rejection) Error() string { return describe(r.setting) + ": " + r.cause.Error() }
func (r rejection) Unwrap() error { return r.cause }

func (p *parser) reject(name string, cause error) {
	e := p.entries[name]
	p.rejected[name] = true
	p.merged[name] = e.Value
	p.errs = append(p.errs, rejection{name, e.Setting, cause})
}

// ignore warns of a key that has no effect, and leaves it out of the merged settings.
func (p *parser) ignore(name, warning string) {
	p.warnings = append(p.warnings, describe(p.entries[name].Setting)+": "+warning)
	delete(p.merged, name)
}

// isSecret is asked about every key at each start, for which one pattern would take milliseconds.
func isSecret(key string) bool {
	key = strings.ToLower(key)
	has := func(word string) bool { return strings.Contains(key, word) }
	return has("superdigest") || has("password") || has("secret") || has("credential") || strings.HasSuffix(key, "token") || accessKey.MatchString(key)
}

var (
	accessKey = regexp.MustCompile(`access.?key`)
	// principalKey matches the keys in whose values an @ comes before a realm, and not after a login.
	principalKey = regexp.MustCompile(`superUser|servicePrincipal$|auth_to_local$|letAnySaslUserDoX$`)
	urlLogin     = regexp.MustCompile(`(?s)^(\w+://)?.*@`)
	urlQuery     = regexp.MustCompile(`(?s)\?.*`)
)

// describe names a setting in a message, with its secrets hidden.
func describe(s Setting) string {
	return fmt.Sprintf("%s: %s=%.200q", s.Source, printable(s.Key), withoutSecrets(s))
}

func withoutSecrets(s Setting) string {
	value := s.Value
	if !principalKey.MatchString(s.Key) {
		value = urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(value, "${1}***@"), "?***")
	}
	if isSecret(s.Key) || strings.Contains(s.Value, "AGE-SECRET-KEY-") {
		value = "***"
	}
	return value
}

// printable escapes a key, so that it cannot break the line of a message.
func printable(key string) string {
	quoted := fmt.Sprintf("%.200q", key)
	return quoted[1 : len(quoted)-1]
}
