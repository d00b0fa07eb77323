package datafile

import (
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestListSortsByNumberAndSkipsOtherNames(t *testing.T) {
	want := []File{{"log.0", 0}, {"log.9.gz", 9}, {"log.a", 10}, {"log.10", 16}, {Name("log", math.MaxInt64), math.MaxInt64}}
	dir := fstest.MapFS{}
	for _, file := range want {
		dir[file.Name] = &fstest.MapFile{}
	}
	for name := range strings.FieldsSeq("5 log log. log.5. log.5.bak log.5.gz.tmp log.-5 log.0x5 log.8000000000000000 logs.5 partial.log.5") {
		dir[name] = &fstest.MapFile{}
	}
	got, err := List(dir, "log", "", ".gz")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
