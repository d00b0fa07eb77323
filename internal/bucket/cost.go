package bucket

import (
	"time"

	"github.com/paddock-zk/paddock/internal/config"
)

// These are the prices of a request to S3 Standard in us-east-1, in dollars. A LIST costs as a PUT, and a DELETE nothing.
const (
	putPrice = 5.00 / 1e6
	getPrice = 0.40 / 1e6
)

// every returns the cost in 30 days of requests that are made at an interval.
func every(interval time.Duration, puts, gets float64) float64 {
	const month = 30 * 24 * time.Hour
	return float64(month) / float64(interval) * (puts*putPrice + gets*getPrice)
}

// uploadInterval is that of a busy shipper.
func uploadInterval(b config.Bucket) time.Duration {
	if b.Sync {
		return time.Second / time.Duration(min(b.MaxPuts, int(time.Second)))
	}
	return b.ShipInterval
}

// MonthlyCost returns what c's requests would cost in 30 days: with no writes, and with as many as to keep the shipper busy.
func MonthlyCost(c *config.Config) (idle, busy float64) {
	b, beat := c.Bucket, c.ShipperHeartbeat()
	idle = every(beat, 2, 1) + every(inspectionBeats*beat, 1, 2)
	if c.Ensemble == nil {
		idle += every(b.ProbeInterval, 2, 0)
	} else {
		members := float64(len(c.Ensemble.Members))
		idle += members*every(b.ProbeInterval, 4, 3) + (members-1)*every(b.Heartbeat, 1, 1)
	}
	// Each upload is read once to be merged. Unless it fills a slot, another read confirms it.
	interval, gets := uploadInterval(b), 2.0
	if b.Sync {
		gets = 1
	}
	return idle, idle + every(interval, 1, gets) + every(interval, 2, 3)/maxUnmerged
}

// MonthlyReplicaCost is [MonthlyCost] for one replica of c's servers, with the same settings.
func MonthlyReplicaCost(c *config.Config) (idle, busy float64) {
	b := c.Bucket
	idle = every(b.PollInterval, 1, 1) + every(max(c.ShipperHeartbeat(), b.PollInterval), 1, 0)
	if busy = idle + every(uploadInterval(b), 0, 1); b.Sync { // Only its label says where the newest slot ends.
		busy += every(max(uploadInterval(b), b.PollInterval), 0, 1)
	}
	return idle, busy
}
