package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Env holds environment variables by name.
type Env map[string]string

// NewEnv reads pairs in the form of [os.Environ].
func NewEnv(pairs []string) Env {
	env := Env{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// Kubernetes gives each pod variables for every Service, so one named
// paddock-client brings PADDOCK_CLIENT_PORT=tcp://10.0.0.1:2181.
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)`)

// names returns the names that start with prefix, sorted.
func (e Env) names(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || serviceLink.MatchString(name+"="+e[name])
	})
}

// readNamedKeys reads variables that spell a key after their prefix.
func (g *gatherer) readNamedKeys(env Env, names []string, prefix string) {
	setBy := map[string]string{}
	for _, name := range names {
		key := keyOfVariable(strings.TrimPrefix(name, prefix))
		if other, set := setBy[key]; set && env[other] != env[name] {
			g.refuse("%s and %s give %s different values; remove one", printable(other), printable(name), printable(key))
		}
		setBy[key] = name
		g.add(printable(name), key, env[name])
	}
}

// keyOfVariable finds the key with a variable's letters and digits. Any other
// name is made into a key, which is then judged like one in a file.
func keyOfVariable(name string) string {
	letters := normalize(name)
	for _, key := range knownNames() {
		if normalize(key) == letters {
			return key
		}
	}
	dotted := strings.ToLower(strings.ReplaceAll(name, "_", "."))
	if match := keyFamily.FindStringSubmatch(dotted); match != nil {
		return map[string]string{"authprovider": "authProvider.", "superuser": "superUser."}[normalize(match[1])] + match[2]
	}
	return dotted
}

var (
	keyFamily  = regexp.MustCompile(`^(auth\.?provider|super\.?user)\.(.+)`)
	separators = strings.NewReplacer(".", "", "_", "", "-", "")
)

// normalize drops letter case and separators, in which spellings of one key differ.
func normalize(name string) string { return strings.ToLower(separators.Replace(name)) }
