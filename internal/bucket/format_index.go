package bucket

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"
	"github.com/dchest/siphash"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// An index says which blocks of some segments may hold a term, such as a change to one path.
//
//	"PDIX" | version u32 | size u32 | directory | XXH64 of all that | pages
//
// The directory describes the segments, their blocks and the pages. A posting is a term's hash followed by the
// number of a block. The postings are sorted, and the top bits of a hash name its page, so a look-up reads one page.
const (
	indexMagic      = "PDIX"
	indexVersion    = 1
	indexPrefixSize = 12
	indexSumSize    = 8

	// hashBits makes one query in 700 read a block in vain, among 100 million paths.
	hashBits = 36
	// blockBits is how many bits a block's number has in a builder's posting. A stored one has no more than it needs.
	blockBits = 64 - hashBits

	postingsPerPage  = 4096
	maxDirectorySize = 16 << 20
	maxPageSize      = 16 << 20
)

var errBadIndex = fmt.Errorf("%w: an index is malformed", ErrDamaged)

// termKind says what a block holds. Its numbers are stored.
type termKind uint64

const (
	changeOf     termKind = iota // A change to the path.
	childDeleted                 // The delete of a child of the path.
	changeBelow                  // A change to a znode below the path, at any depth, or a check of one at or below it.
	authorNamed                  // A record that decides the author of a session in the block's last run.
)

// indexTerm is what can be looked up.
type indexTerm struct {
	kind termKind
	text string
}

func authorTerm(session, timeMs int64) indexTerm {
	return indexTerm{authorNamed, string(jute.AppendInt64(jute.AppendInt64(nil, session), timeMs/txn.AuthorLookBack.Milliseconds()))}
}

// salt is random for each index, and is encrypted with it. So neither its size nor the page that is read can confirm a guess at a path.
type salt [2]uint64

// hash returns 64 bits, of which an index keeps the top hashBits.
func (s salt) hash(kind termKind, text []byte) uint64 {
	return siphash.Hash(s[0]^uint64(kind), s[1], text)
}

// block is a run of a segment's records.
type block struct {
	// frame holds just those, unless it is zero. Only the whole segment can then be read.
	frame
	runEdges
}

// indexedSegment stands for the object that has both its key and its size.
type indexedSegment struct {
	key    string
	size   int64
	blocks []block
}

type indexDirectory struct {
	timelineID string
	salt       salt
	// isFull says that it is as large as indexes get, and so is never rebuilt.
	isFull   bool
	segments []indexedSegment
	// pages has a power of two. Their offsets count from the end of the directory's checksum.
	pages []frame
}

func (d *indexDirectory) blocks() (count int) {
	for _, s := range d.segments {
		count += len(s.blocks)
	}
	return count
}

// pageShift is how many low bits of a hash its page leaves open.
func (d *indexDirectory) pageShift() int { return hashBits + 1 - bits.Len(uint(len(d.pages))) }

// encodeIndex returns the object in two parts. It sorts postings, which may repeat.
func encodeIndex(d indexDirectory, postings []uint64) (head, pages []byte) {
	slices.Sort(postings)
	postings = slices.Compact(postings)
	d.pages = make([]frame, 1<<bits.Len(uint(len(postings)/postingsPerPage)))
	pages = make([]byte, 0, 4*len(postings))
	numberBits := bits.Len(uint(d.blocks()))
	for i := range d.pages {
		start, previous := len(pages), uint64(i)<<d.pageShift()<<numberBits
		count := sort.Search(len(postings), func(j int) bool { return postings[j]>>blockBits>>d.pageShift() > uint64(i) })
		for _, p := range postings[:count] {
			stored := p>>blockBits<<numberBits | p&(1<<blockBits-1)
			pages, previous = binary.AppendUvarint(pages, stored-previous), stored
		}
		d.pages[i], postings = frame{size: int64(len(pages) - start), sum: xxhash.Sum64(pages[start:])}, postings[count:]
	}
	head, sizeAt := jute.Open(jute.AppendInt32([]byte(indexMagic), indexVersion))
	head = jute.Close(d.append(head), sizeAt)
	return jute.AppendInt64(head, xxhash.Sum64(head)), pages
}

func (d *indexDirectory) append(b []byte) []byte {
	b = jute.AppendInt64(jute.AppendInt64(jute.AppendText(b, d.timelineID), d.salt[0]), d.salt[1])
	b = jute.AppendInt32(jute.AppendBool(b, d.isFull), len(d.segments))
	for _, s := range d.segments {
		b = jute.AppendInt32(jute.AppendInt64(jute.AppendText(b, s.key), s.size), len(s.blocks))
		for _, k := range s.blocks {
			for _, field := range []int64{k.offset, k.size, int64(k.sum), k.first.Zxid, k.first.TimeMs, k.last.Zxid, k.last.TimeMs} {
				b = jute.AppendInt64(b, field)
			}
			b = jute.AppendBool(b, k.isBroken)
		}
	}
	b = jute.AppendInt32(b, len(d.pages))
	for _, p := range d.pages {
		b = jute.AppendInt64(jute.AppendInt32(b, int(p.size)), p.sum)
	}
	return b
}

// indexHeadSize returns where the pages begin, from the first bytes of an index.
func indexHeadSize(start []byte) (int64, error) {
	r := jute.NewReader(start)
	isIndex, version, size := r.Skip(indexMagic), r.Int32(), int64(r.Int32())
	switch {
	case len(start) >= 4 && binary.LittleEndian.Uint32(start) == ageMagic:
		return 0, errEncrypted("an index")
	case isIndex && version > indexVersion:
		return 0, fmt.Errorf("an index of version %d was %w", version, ErrTooNew)
	case !isIndex || r.Err() != nil || version != indexVersion || size < 0 || size > maxDirectorySize:
		return 0, errBadIndex
	}
	return indexPrefixSize + size + indexSumSize, nil
}

// parseIndexHead takes as many bytes as indexHeadSize has asked for, unless the object has fewer.
func parseIndexHead(head []byte) (*indexDirectory, error) {
	size, err := indexHeadSize(head)
	if err != nil {
		return nil, err
	}
	if int64(len(head)) < size || xxhash.Sum64(head[:size-indexSumSize]) != binary.BigEndian.Uint64(head[size-indexSumSize:]) {
		return nil, errBadIndex
	}
	return parseIndexDirectory(head[indexPrefixSize : size-indexSumSize])
}

func parseIndexDirectory(b []byte) (*indexDirectory, error) {
	const minSegmentSize, blockSize, pageSize = 16, 57, 12
	r := jute.NewReader(b)
	d := &indexDirectory{timelineID: r.Text(), salt: salt{uint64(r.Int64()), uint64(r.Int64())}, isFull: r.Bool()}
	d.segments = make([]indexedSegment, r.Count(minSegmentSize))
	for i := range d.segments {
		s := indexedSegment{key: r.Text(), size: r.Int64(), blocks: make([]block, r.Count(blockSize))}
		for j := range s.blocks {
			k := block{frame{r.Int64(), r.Int64(), uint64(r.Int64())}, runEdges{readEdge(r), readEdge(r), r.Bool()}}
			if k.offset < 0 || k.size < 0 || k.first.Zxid > k.last.Zxid || j > 0 && k.first.Zxid <= s.blocks[j-1].last.Zxid {
				r.Fail()
			}
			s.blocks[j] = k
		}
		if d.segments[i] = s; len(s.blocks) == 0 {
			r.Fail()
		}
	}
	d.pages = make([]frame, r.Count(pageSize))
	var offset int64
	for i := range d.pages {
		d.pages[i] = frame{offset, int64(uint32(r.Int32())), uint64(r.Int64())}
		if offset += d.pages[i].size; d.pages[i].size > maxPageSize {
			r.Fail()
		}
	}
	if r.Err() != nil || len(r.Rest()) > 0 || bits.OnesCount(uint(len(d.pages))) != 1 {
		return nil, errBadIndex
	}
	return d, nil
}

func readEdge(r *jute.Reader) txn.Header { return txn.Header{Zxid: r.Int64(), TimeMs: r.Int64()} }

// pageOf returns the number of the page that has a hash's postings.
func (d *indexDirectory) pageOf(hash uint64) uint64 { return hash >> d.pageShift() }

// blocksIn returns the numbers of the blocks that a hash has in its page, in order. They count on through the segments.
func (d *indexDirectory) blocksIn(page []byte, hash uint64) (numbers []int, err error) {
	if xxhash.Sum64(page) != d.pages[d.pageOf(hash)].sum {
		return nil, errBadIndex
	}
	numberBits := bits.Len(uint(d.blocks()))
	for posting := d.pageOf(hash) << d.pageShift() << numberBits; len(page) > 0; {
		step, n := binary.Uvarint(page)
		if n <= 0 {
			return nil, errBadIndex
		}
		if posting, page = posting+step, page[n:]; posting>>numberBits == hash {
			numbers = append(numbers, int(posting&(1<<numberBits-1)))
		}
	}
	return numbers, nil
}
