package bucket

import "github.com/paddock-zk/paddock/internal/config"

// This file holds what a server and the bucket commands must agree on to look
// after one bucket: what it keeps, and how to ask for a flush.

// RetentionPolicy returns what c's bucket keeps.
func RetentionPolicy(c *config.Config) Retention {
	r := c.Retention
	return Retention{Window: r.Window, Snapshots: c.Storage.RetainCount, Daily: r.Daily, Weekly: r.Weekly}
}
