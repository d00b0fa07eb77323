package config

import (
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

// protections are settings that only shut something out or keep something.
// Whoever writes one relies on it, so it counts even in a spelling that Apache ignores.
// None can stop a start or shut out a client that Apache serves with the same settings.
// Each is key=pattern, as for matches.
const protections = `audit.enable=true admin.enableServer=false admin.snapshot.enabled=false admin.restore.enabled=false
	admin.serverAddress=127.* admin.serverAddress=localhost metricsProvider.httpHost=127.* metricsProvider.httpHost=localhost
	autopurge.purgeInterval=0 autopurge.snapRetainCount=*`

var protectionsByKey = func() map[string][]string {
	all := map[string][]string{}
	for pair := range strings.FieldsSeq(protections) {
		key, _, _ := strings.Cut(pair, "=")
		all[normalize(key)] = append(all[normalize(key)], pair)
	}
	return all
}()

// protectionIn returns the key of the protection that a setting asks for,
// in any letter case and with or without the prefix, or else "".
func protectionIn(name, value string) string {
	for _, pair := range protectionsByKey[strings.TrimPrefix(normalize(base.Trim(name)), "zookeeper")] {
		if key, pattern, _ := strings.Cut(pair, "="); matches(pattern, strings.ToLower(base.Trim(value))) {
			return key
		}
	}
	return ""
}
