package recovery

import "cmp"

// startStandalone is for a standalone server that has a bucket.
func (m *Machine) startStandalone() Action {
	switch disk, latest := m.in.Disk, m.Bucket.Latest; {
	case latest == nil: // A good disk does not wait for the bucket. Its shipper goes on asking.
		return Action{Kind: ReadLatest, IsOptional: disk.HasData && !disk.IsSuperseded}
	case disk.HasData:
		return cmp.Or(m.checkSuperseded(), Action{Kind: Serve})
	case !latest.exists():
		return cmp.Or(m.checkPrefix(), Action{Kind: Fork})
	}
	return cmp.Or(m.checkTakeover(), m.checkStopped(), m.checkConditional(), Action{Kind: Fork})
}

// checkSuperseded keeps a disk from an older timeline out of service. It gives way
// only to an operator's timeline, or else two servers could take turns for ever.
func (m *Machine) checkSuperseded() Action {
	disk, latest := m.in.Disk, m.Bucket.Latest
	switch isReplaced := latest.Lineage.Replaces(disk.Lineage); {
	case !disk.IsSuperseded && !isReplaced:
		return Action{}
	case !disk.IsSuperseded:
		return Action{Kind: MarkSuperseded}
	case isReplaced && latest.ByOperator:
		return Action{Kind: StepAside, Timeline: latest.Lineage.Timeline}
	}
	return waitf("another server has taken over in %s, and this disk is from the older timeline %d; "+
		"if that server is gone for good, move the files out of version-2 in dataDir and dataLogDir and restart; "+
		"to serve this disk's data instead, set bucket.url to an empty prefix", m.BucketURL, disk.Lineage.Timeline)
}

// forceFork is for 'paddock recover' on a stopped member. The operator has accepted the loss.
func (m *Machine) forceFork() Action {
	switch disk, latest := m.in.Disk, m.Bucket.Latest; {
	case latest == nil:
		return Action{Kind: ReadLatest}
	case !latest.exists():
		return Action{Kind: Fork}
	case disk.HasData && latest.Lineage.Replaces(disk.Lineage):
		return waitf("timeline %d in %s has replaced this disk's: to go on from it, start this server once, "+
			"which sets the disk aside; to go on from the disk, set bucket.url to an empty prefix", latest.Lineage.Timeline, m.BucketURL)
	case disk.HasData && disk.TimelineID != latest.ID:
		return waitf("%s does not hold this disk's history: correct bucket.url, or set it to an empty prefix", m.BucketURL)
	}
	return cmp.Or(m.checkStopped(), Action{Kind: Fork})
}
