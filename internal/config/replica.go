package config

import (
	"errors"
	"fmt"
)

// ErrFollowWithoutBucket is for the caller of [Parse] to return, as [ErrSyncWithoutBucket] is.
var ErrFollowWithoutBucket = errors.New("there is no bucket to read: set bucket.url to the cluster's, or to a copy of it")

func followKey(c *Config) key { return key{"bucket.follow", "false", boolean(&c.Bucket.Follow)} }

// readFollow lets a member's settings serve for a replica, by leaving out those that make it a member.
func (p *parser) readFollow() {
	if p.apply(followKey(&p.cfg)); !p.cfg.Bucket.Follow {
		return
	}
	if lines := p.serverLines(); len(lines) > 1 || p.given(dynamicKey) {
		p.warnings = append(p.warnings, "this server only reads the bucket, so it ignores the list of members, and is not one of them")
	}
	for _, name := range p.names(func(name string) bool {
		return isMembershipKey(name) || matches(dynamicKey+" standaloneEnabled bucket.durability", name)
	}) {
		delete(p.entries, name)
	}
}

// checkStaleness refuses a limit that an idle cluster would pass. Its heartbeat can be a beat old when it is read, and is read once a beat.
func (p *parser) checkStaleness() {
	b := p.cfg.Bucket
	if least := 2*b.Heartbeat + b.ShipInterval + b.PollInterval; b.MaxStaleness != 0 && b.MaxStaleness <= least {
		err := fmt.Errorf("a replica of an idle cluster can seem %v behind; make bucket.maxStaleness longer than that, or 0 for no limit", least)
		if p.given("bucket.maxStaleness") {
			p.reject("bucket.maxStaleness", err)
		} else {
			p.errs = append(p.errs, err)
		}
	}
}
