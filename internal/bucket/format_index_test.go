package bucket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/wal"
)

const indexSample = "testdata/index-v1.idx"

func sampleIndex(paths int) (indexDirectory, []uint64) {
	b := &indexBuilder{directory: indexDirectory{timelineID: "id", salt: salt{1, 2}, isFull: true}}
	for i := range int64(3) {
		edges := runEdges{txn.Header{Zxid: 10*i + 1, TimeMs: 1000 * i}, txn.Header{Zxid: 10*i + 10, TimeMs: 1000*i + 1500}, i == 1}
		b.directory.segments = append(b.directory.segments, indexedSegment{fmt.Sprint("1/logs/", i), 500 + i, []block{{frame{headSize, 100, 7}, edges}}})
	}
	for i := range paths {
		b.post(changeOf, fmt.Append(nil, "/", i), i%3)
	}
	for kind, term := range []indexTerm{{childDeleted, "/0"}, {changeBelow, "/0"}, authorTerm(5, 2999)} {
		b.post(term.kind, []byte(term.text), kind)
		b.post(changeOf, []byte("/everywhere"), kind)
	}
	return b.directory, b.postings
}

func blocksWith(object []byte, term indexTerm) ([]int, error) {
	x, err := newOpenIndex(objectInfo{}, someTimeline, object)
	if err != nil {
		return nil, err
	}
	hash := x.salt.hash(term.kind, []byte(term.text)) >> blockBits
	page := x.pages[x.pageOf(hash)]
	return x.blocksIn(object[x.pagesOffset+page.offset:][:page.size], hash)
}

func TestIndexOfVersion1IsStillRead(t *testing.T) {
	sample, err := os.ReadFile(indexSample)
	if err != nil {
		t.Fatal(err)
	}
	want, _ := sampleIndex(20)
	if got, err := parseIndexHead(sample); err != nil || !reflect.DeepEqual(got.segments, want.segments) || !got.isFull {
		t.Errorf("got %+v, %v", got, err)
	}
	for term, want := range map[indexTerm][]int{
		{changeOf, "/19"}: {1}, {changeOf, "/20"}: nil, {changeOf, "/everywhere"}: {0, 1, 2},
		{childDeleted, "/0"}: {0}, {changeBelow, "/0"}: {1}, authorTerm(5, 2000): {2}, authorTerm(5, 3000): nil,
	} {
		if got, err := blocksWith(sample, term); err != nil || !slices.Equal(got, want) {
			t.Errorf("%+v: got %v and %v, want %v", term, got, err, want)
		}
	}
	for i := range sample {
		sample[i] ^= 1
		if _, err := blocksWith(sample, indexTerm{changeOf, "/19"}); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrTooNew) {
			t.Errorf("a flipped bit in byte %d gave %v", i, err)
		}
		sample[i] ^= 1
	}
}

func TestIndexOfManyPagesFindsEachPath(t *testing.T) {
	const paths = 5 * postingsPerPage
	object := slices.Concat(encodeIndex(sampleIndex(paths)))
	for i := 0; i < paths; i += 7 {
		if got, err := blocksWith(object, indexTerm{changeOf, fmt.Sprint("/", i)}); err != nil || !slices.Equal(got, []int{i % 3}) {
			t.Fatalf("/%d: got %v and %v", i, got, err)
		}
	}
}

func TestEachIndexHashesAPathDifferently(t *testing.T) {
	if a, b := newIndexBuilder(someTimeline), newIndexBuilder(someTimeline); a.directory.salt.hash(changeOf, []byte("/a")) == b.directory.salt.hash(changeOf, []byte("/a")) {
		t.Error("a guess at a path can be confirmed")
	}
}

// The last release began its second frame in the middle of a record.
func TestSegmentWithFramesThatCutARecordIsIndexedWhole(t *testing.T) {
	log := wal.AppendHeader(nil)
	for z := range int64(10) {
		log = wal.AppendRecord(log, (&txn.Txn{Header: txn.Header{Zxid: z + 1}, Change: txn.Change{Type: proto.OpDelete, Path: "/a"}}).Append(nil))
	}
	b := New(dirstore.Open(t.TempDir()), t.TempDir())
	p, err := b.pack(shipperEncoders, someTimeline, objectInfo{}, contents{
		fill: func(w *frameWriter) (label, error) {
			return label{Last: 10}, w.copyFrames(bytes.NewReader(log), 100, nil)
		},
		stored: io.NewSectionReader(bytes.NewReader(log), 100, int64(len(log))-100),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	builder, v := newIndexBuilder(someTimeline), &timelineView{bucket: b, timeline: Timeline{Identity: someTimeline}}
	err = b.put(t.Context(), p)
	added, addErr := builder.add(t.Context(), v, []objectInfo{p.objectInfo}, func(int) error { return nil })
	if err := errors.Join(err, addErr); err != nil || added != 1 {
		t.Fatal(added, err)
	}
	want := []block{{runEdges: runEdges{first: txn.Header{Zxid: 1}, last: txn.Header{Zxid: 10}}}}
	if got := builder.directory.segments[0].blocks; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

// FuzzIndex reads its input as an index, and, to get past the checksums, as a directory and as a page.
func FuzzIndex(f *testing.F) {
	head, pages := encodeIndex(sampleIndex(20))
	f.Add(slices.Concat(head, pages))
	f.Add(head[indexPrefixSize : len(head)-indexSumSize])
	f.Fuzz(func(t *testing.T, input []byte) {
		testkit.CheckAllocations(t, len(input))
		if _, err := parseIndexHead(input); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrTooNew) && !bytes.HasPrefix(input, []byte("age-")) {
			t.Fatalf("%v is no verdict on the index", err)
		}
		d, err := parseIndexDirectory(input)
		if err != nil {
			return
		}
		if again, err := parseIndexDirectory(d.append(nil)); err != nil || !reflect.DeepEqual(again, d) {
			t.Fatalf("%+v came back as %+v (%v)", d, again, err)
		}
		hash := d.salt.hash(changeOf, input) >> blockBits
		d.pages[d.pageOf(hash)].sum = xxhash.Sum64(input)
		if _, err := d.blocksIn(input, hash); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatalf("%v is no verdict on the page", err)
		}
	})
}
