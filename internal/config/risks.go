package config

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// risks returns what is legal but unwise in settings that have been identified.
func (p *parser) risks() (risks []string) {
	c := &p.cfg
	risk := func(holds bool, format string, args ...any) {
		if holds {
			risks = append(risks, fmt.Sprintf(format, args...))
		}
	}
	exposed := c.IsExposed()
	endpoint, _ := url.Parse(c.Bucket.Endpoint) // It has been parsed before.

	risk(c.Auth.SkipACL, "skipACL=yes: every client may read, change and delete every znode; remove it unless all clients are trusted")
	risk(c.Auth.Requires("ip") || c.Auth.Requires("digest"), "enforce.auth.schemes: any client can get an ip or digest id, so nobody is kept out; remove those two")
	risk(c.PeerSASL.Enabled && !c.PeerSASL.Required, "quorum.auth.serverRequireSasl is off: a peer need not log in; turn it on once all members do")
	risk(!c.Storage.ForceSync, "forceSync=no: a power cut can lose acknowledged writes; remove it")
	risk(c.Bucket.URL == "", "bucket.url is not set: the data lives only on the servers' disks; name a bucket")
	risk(c.Storage.PurgeInterval == 0 && !c.Storage.PurgeUndecided,
		"autopurge.purgeInterval=0: nothing purges old logs and snapshots, so the disk will fill; remove it")
	risk(endpoint.Scheme == "http" && !ensemble.IsLoopback(endpoint.Hostname()) && c.Bucket.Secrets.AgeKeyFile == "",
		"bucket.endpoint: znodes travel to the store in plain text; use https, or bucket.age.keyFile")
	risk(!c.Bucket.Follow && (!filepath.IsAbs(c.Storage.DataDir) || !filepath.IsAbs(c.Storage.LogDir)),
		"dataDir or dataLogDir is relative: a start from another directory finds no data; write the whole path")
	risk(!c.Bucket.Follow && strings.HasPrefix(c.Storage.DataDir+"/", "/tmp/"), "dataDir is in /tmp, which the system clears; move it")
	risk(exposed && c.Network.MaxConns == 0 && c.Network.MaxConnsPerHost == 0,
		"maxClientCnxns=0: one host can use up all connections; set it, or maxCnxns")
	risk(c.Sessions.MaxTimeout > time.Hour,
		"maxSessionTimeout: a dead client can keep its locks for %v; lower it", c.Sessions.MaxTimeout)

	if e := c.Ensemble; e != nil {
		risk(c.TLS.QuorumDials && c.TLS.QuorumUnified,
			"portUnification=true: the peer ports still take plain text from anyone; remove it once every member has sslQuorum=true")
		risk(c.TLS.QuorumDials && c.TLS.Quorum.ClientAuth != tls.RequireAndVerifyClientCert,
			"ssl.quorum.clientAuth: a caller needs no certificate to join the ensemble; set it to need")
		longest := time.Duration(max(e.InitLimit, e.SyncLimit)) * e.Tick
		risk(longest > time.Hour, "initLimit and syncLimit count ticks, so a stuck member is waited for %v; lower them", longest)
		for _, m := range e.Members {
			risk(e.Members.HasGroups() && len(e.Members.Voters()) > 2 && !e.Members.IsQuorum(func(id int64) bool { return id != m.ID }),
				"groups and weights: there is no quorum without server.%d; even out the weights", m.ID)
		}
	}
	return risks
}

// IsExposed reports whether clients on other machines can connect.
func (c *Config) IsExposed() bool {
	return !c.Network.NoPort && !ensemble.IsLoopback(c.Network.Address) || c.TLS.HasPort && !ensemble.IsLoopback(c.TLS.Address)
}
