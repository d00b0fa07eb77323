package purge

import (
	"fmt"
	"time"
)

// BucketPolicy says what a bucket keeps. An object stays if any field keeps it, and
// so does whatever a restore of the current timeline's tip needs.
type BucketPolicy struct {
	// Window is how far back every transaction stays restorable. It must be positive.
	Window time.Duration
	// Snapshots is how many of the newest stay, with the logs that follow them.
	Snapshots int
	// Daily and Weekly keep the first snapshot of so many UTC days and weeks, without
	// its logs. Only those that have a snapshot count, so an idle server loses none.
	Daily, Weekly int
}

// Check returns an error for a policy that cannot be meant.
func (p BucketPolicy) Check() error {
	if p.Window <= 0 {
		return fmt.Errorf("the retention window is %s: make it positive", p.Window)
	}
	if min(p.Snapshots, p.Daily, p.Weekly) < 0 {
		return fmt.Errorf("the retention %+v has a negative count: use 0 to keep none", p)
	}
	return nil
}

// BucketListing is what a bucket holds.
type BucketListing struct {
	// Timelines are oldest first. The last is the current one.
	Timelines []Timeline
	// Orphans are bases whose timeline was never created.
	Orphans []Snapshot
	Sizes   map[string]int64 // By key.
}

// Timeline holds each kind of object in the order of history.
type Timeline struct {
	Number int
	// Replaced is when the next timeline began, and LastWrite is the time of this
	// one's tip. They mean nothing for the current timeline.
	Replaced, LastWrite time.Time
	Heartbeat           string // Its key, if it exists.
	Snapshots           []Snapshot
	Segments            []Segment
}

// Snapshot is the state at Zxid.
type Snapshot struct {
	Key   string
	Zxid  int64
	Taken time.Time // Zero if it is damaged, and so counts for nothing.
}

// Segment holds transactions up to Last.
type Segment struct {
	Key  string
	Last int64
}

// Deletion is an object to delete, and why.
type Deletion struct {
	Key    string `json:"key"`
	Bytes  int64  `json:"bytes"`
	Reason string `json:"reason"`
}

// BucketPlan names the objects to delete from a bucket.
type BucketPlan struct {
	// Bases are the snapshots that the plan counts on. If one proves damaged,
	// make another plan without it.
	Bases []string
	// First must be gone before Then is begun, so that no snapshot or heartbeat
	// promises logs that are missing.
	First, Then []Deletion
}
