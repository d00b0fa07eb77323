// Package tend holds what a server and the bucket commands must agree on to look
// after one bucket: what it keeps, and how to ask for a flush.
package tend

import (
	"github.com/paddock-zk/paddock/internal/archive"
	"github.com/paddock-zk/paddock/internal/config"
)

// Retention returns what c's bucket keeps.
func Retention(c *config.Config) archive.Retention {
	r := c.Retention
	return archive.Retention{Window: r.Window, Snapshots: c.Storage.RetainCount, Daily: r.Daily, Weekly: r.Weekly}
}
