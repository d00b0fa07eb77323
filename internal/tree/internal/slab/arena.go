package slab

const (
	// Chunks double from the smallest size, as most trees are small.
	minChunk, maxChunk = 4 << 10, 256 << 10
	// MaxInline is the most data that a record holds. More has a chunk to itself. From this
	// size on the allocator gives it whole pages, which it cannot fragment.
	MaxInline = 32 << 10

	// Dead records may take a third as much as the live, or minSlack. Random writes then move
	// about one and a half records each, and those to a few busy znodes move none.
	liveBytesPerDead = 3
	minSlack         = 4 << 20
)

// address is a record's. No record is in chunk 0.
type address struct{ chunk, offset uint32 }

// arena appends records to chunks, and never writes a byte twice. So a reader may
// keep a name or a value for good, and the collector frees a chunk that has been dropped.
type arena struct {
	chunks table[[]byte]

	// A frozen arena has none of these.
	usage []usage // Of each chunk.
	total usage
	end   address // Where the next record goes.
	swept address // The next record of the chunk that is being emptied, if there is one.
}

// usage is in bytes. A record that has been swept counts as neither.
type usage struct{ live, dead int }

func (a *arena) read(at address) record { return (*a.chunks.read(at.chunk))[at.offset:] }

func (a *arena) addChunk(chunk []byte) uint32 {
	i := a.chunks.add(chunk)
	if int(i) == len(a.usage) {
		a.usage = append(a.usage, usage{})
	}
	return i
}

// allocate returns room for a record.
func (a *arena) allocate(size int) (address, record) {
	if last := a.end.chunk; size > len(a.read(a.end)) {
		grown := min(max(2*len(*a.chunks.read(last)), minChunk), maxChunk)
		a.end = address{chunk: a.addChunk(make([]byte, max(grown, size)))}
		a.dropIfDead(last)
	}
	at := a.end
	a.end.offset += uint32(size)
	a.count(at.chunk, usage{live: size})
	return at, a.read(at)[:size]
}

func (a *arena) free(at address, size int) {
	a.count(at.chunk, usage{live: -size, dead: size})
	a.dropIfDead(at.chunk)
}

func (a *arena) count(chunk uint32, change usage) {
	u := &a.usage[chunk]
	u.live, u.dead = u.live+change.live, u.dead+change.dead
	a.total.live, a.total.dead = a.total.live+change.live, a.total.dead+change.dead
}

func (a *arena) dropIfDead(chunk uint32) {
	if a.usage[chunk].live > 0 || chunk == a.end.chunk || chunk == 0 {
		return
	}
	a.count(chunk, usage{dead: -a.usage[chunk].dead})
	if a.chunks.remove(chunk); a.swept.chunk == chunk {
		a.swept = address{}
	}
}

// isWasteful leaves out the last chunk, which cannot be swept.
func (a *arena) isWasteful() bool {
	return a.total.dead-a.usage[a.end.chunk].dead > max(a.total.live/liveBytesPerDead, minSlack)
}

// nextToSweep returns the next record of the emptiest chunk. The caller must move or pass it.
func (a *arena) nextToSweep() (address, record) {
	if a.swept.chunk == 0 {
		emptiest := usage{live: 1}
		for i, u := range a.usage {
			if u.dead*emptiest.live > emptiest.dead*u.live && uint32(i) != a.end.chunk {
				emptiest, a.swept.chunk = u, uint32(i)
			}
		}
	}
	at, r := a.swept, a.read(a.swept)
	r = r[:r.header().size()]
	a.swept.offset += uint32(len(r))
	return at, r
}

func (a *arena) pass(at address, dead record) { a.count(at.chunk, usage{dead: -len(dead)}) }

func (a *arena) move(from address, live record) address {
	to, room := a.allocate(len(live))
	copy(room, live)
	a.count(from.chunk, usage{live: -len(live)})
	a.dropIfDead(from.chunk)
	return to
}
