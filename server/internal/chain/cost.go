package chain

// Work is counted in units of about a microsecond. They are estimates and not
// times, so that what runs next never depends on a clock.
const (
	bytesPerUnit = 1 << 10
	namesPerUnit = 8

	// lightUnits is the most that a burst may cost and still wait for no turn.
	lightUnits = 16
	// sliceUnits is what a connection may run under one hold of the locks.
	sliceUnits = 256
	// commitUnits is what a commit may apply before it lets readers in.
	commitUnits = 512
)

// cost is what it takes to encode a reply.
type cost struct {
	bytes, names int
	aclBytes     int // Of the ACLs that were checked.
	pathBytes    int // Those of the bytes that are for recursive listings or for ephemerals.
	unlikely     int // Those of the bytes that are reserved, and will probably not be needed.
}

func (c *cost) add(other cost) {
	c.bytes, c.names, c.aclBytes = c.bytes+other.bytes, c.names+other.names, c.aclBytes+other.aclBytes
	c.pathBytes, c.unlikely = c.pathBytes+other.pathBytes, c.unlikely+other.unlikely
}

// fit takes from the room for paths, which may not be needed, and reports whether the reply is then within limit.
func (c *cost) fit(limit int) bool {
	cut := min(max(c.bytes-limit, 0), c.pathBytes)
	c.bytes, c.pathBytes, c.unlikely = c.bytes-cut, c.pathBytes-cut, max(c.unlikely-cut, 0)
	return c.bytes <= limit
}

func (c cost) likelyBytes() int { return c.bytes - c.unlikely }

func (c cost) units() int { return (c.likelyBytes()+c.aclBytes)/bytesPerUnit + c.names/namesPerUnit }

// isLong reports whether the reply must be encoded outside the locks.
func (c cost) isLong() bool { return c.units()+c.unlikely/bytesPerUnit > sliceUnits }

func unitsOf(size int) int { return 1 + size/bytesPerUnit }

// units is what a request costs, besides its reply.
func (next *request) units() int {
	return unitsOf(next.size) + len(next.Parts) + next.removals + next.aclUnits
}

// slice is a part of a burst that runs under one hold of the locks.
type slice struct {
	requests          []request
	units, writeUnits int // The second are those of writes and syncs.
}

// waits reports whether some request waits for what is in flight.
func (s slice) waits() bool { return s.writeUnits > 0 }

// firstSlice takes at least one request.
func firstSlice(burst []request) (s slice) {
	for i := range burst {
		next := &burst[i]
		units := next.units()
		if i > 0 && (s.units+units > sliceUnits || next.isUnweighed) {
			break
		}
		s.requests, s.units = burst[:i+1], s.units+units
		if next.waits() {
			s.writeUnits += units
		}
	}
	return s
}
