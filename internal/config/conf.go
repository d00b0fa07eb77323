package config

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// The lines of the four-letter word conf, in Apache's order. The bucket's keys come between the first two lists.
const (
	serverConf = `clientPort secureClientPort dataDir dataDirSize dataLogDir dataLogSize
		tickTime maxClientCnxns minSessionTimeout maxSessionTimeout clientPortListenBacklog`
	idConf     = "serverId"
	memberConf = "initLimit syncLimit electionAlg electionPort quorumPort peerType"
)

// Conf returns the key=value lines of the four-letter word conf. Each has its key's effective
// value, unless observed has one: what only a running server knows, such as the port that it got.
func (c *Config) Conf(observed map[string]any) string {
	values, names := map[string]any{}, strings.Fields(serverConf)
	for _, s := range c.Effective {
		values[s.Key] = s.Value
		if n, err := strconv.ParseInt(s.Value, 10, 64); err == nil && !strings.HasPrefix(s.Key, "bucket.") {
			values[s.Key] = n // However it was spelt.
		}
		// Solr takes an empty value for an error.
		if c.Bucket.URL != "" && strings.HasPrefix(s.Key, "bucket.") && s.Value != "" {
			names = append(names, s.Key)
		}
	}
	maps.Copy(values, observed)
	if names = append(names, idConf); c.Ensemble != nil {
		names = append(names, strings.Fields(memberConf)...)
	}
	var lines strings.Builder
	for _, name := range names {
		fmt.Fprintf(&lines, "%s=%v\n", name, values[name])
	}
	return lines.String()
}
