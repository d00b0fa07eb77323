//go:build interop

package chdb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

const (
	keysPerInsert = 5
	// Do not shorten persistent_processing_node_ttl_seconds. Once a bucket's lock expires before the
	// claim on one of its files, an ordered queue passes that file for good, on any server.
	queueSettings = "polling_min_timeout_ms = 100, polling_max_timeout_ms = 100, processing_threads_num = 2"
)

// worker keeps one ClickHouse busy, and notes what was acknowledged.
type worker struct {
	*clickHouse
	firstKey, nextKey int
	keys, ids         []int
	failures          int
	rounds            atomic.Int64 // Those in which nothing failed.
	queued            [2]atomic.Int64
}

func TestClickHouseLosesNothingInARollingRestart(t *testing.T) {
	restarts := 1
	if *long {
		restarts = 5
		t.Run("from Apache", func(t *testing.T) { restartUnderClickHouse(t, rig.Apache, 1, "") })
	}
	t.Run("of Paddock", func(t *testing.T) {
		served := restartUnderClickHouse(t, rig.Paddock, restarts, "<use_compression>true</use_compression><use_xid_64>true</use_xid_64>")
		if again := served["compressed_conn_count"] - 1; again < restarts {
			t.Errorf("the second process connected again %d times in %d rolling restarts", again, restarts)
		}
	})
}

// restartUnderClickHouse restarts members of one kind as Paddock, and returns the sums of their counters.
// The second process has framing in its settings.
func restartUnderClickHouse(t *testing.T, from rig.Kind, restarts int, framing string) counts {
	store, e := rig.StartMinIO(t), rig.NewEnsemble(t, from, 3, nil)
	e.Start(e.Members...)
	in := &inbox{store: store, bucket: store.NewBucket(t)}
	var workers []*worker
	for i, framing := range []string{"", framing} {
		c := startClickHouse(t, string(rune('a'+i)), e.Addrs(), options{zookeeper: "<session_timeout_ms>6000</session_timeout_ms>" + framing})
		c.query("CREATE TABLE map (k UInt64, v UInt64) ENGINE = KeeperMap('/map') PRIMARY KEY k")
		for _, mode := range queueModes {
			c.createQueue(in, mode, queueSettings)
			c.query("CREATE MATERIALIZED VIEW %s_rows ENGINE = Memory AS SELECT n FROM %[1]s_queue", mode)
		}
		workers = append(workers, &worker{clickHouse: c, firstKey: i << 32, nextKey: i << 32})
	}

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	stop := func() { cancel(); running.Wait() }
	defer stop()
	repeat := func(step func() error) {
		running.Go(func() {
			for pace := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-pace {
				if err := step(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func() error { return in.addFile(t.Context()) })
	for _, w := range workers {
		repeat(w.round)
	}
	served := counts{}
	awaitProgress(t, workers)
	for range restarts {
		for _, m := range e.LeaderLast() {
			served.add(t, m.Server, 1)
			e.Swap(m, rig.Paddock)
			awaitProgress(t, workers)
		}
	}
	testkit.Await(t, "the use of an extension that needs Paddock on every voter", func() error {
		now := counts{}
		for _, m := range e.Members {
			now.add(t, m.Server, 1)
		}
		if now["checkNotExists"+extensionCalls] == 0 && !t.Failed() {
			return fmt.Errorf("the members have served only %s", now.extensions())
		}
		return nil
	})
	awaitProgress(t, workers)
	stop()

	checkSerialIDs(t, workers)
	checkMap(t, workers)
	// When Apache stops under it, an ordered queue can drop files that it has listed, and mark later ones as processed.
	// It does so among Apache's servers alone too, so there it owes only the files that come afterwards.
	owedFrom := map[string]int{}
	if from == rig.Apache {
		owedFrom["ordered"] = in.files * rowsPerFile
	}
	for range 20 {
		if err := in.addFile(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for _, mode := range queueModes {
		checkQueue(t, workers, mode, owedFrom[mode], in.files*rowsPerFile)
	}
	for _, m := range e.Members {
		served.add(t, m.Server, 1)
	}
	served.expectExtensions(t, "multiRead checkNotExists")
	t.Logf("%d and %d queries failed, and the extensions were %s", workers[0].failures, workers[1].failures, served.extensions())
	return served
}

// round returns no error of a query, since those are to be expected while a member restarts.
func (w *worker) round() error {
	ids, idsErr := w.try("SELECT generateSerialID('ids') FROM numbers(2)")
	w.ids = append(w.ids, numbers(ids)...)
	_, mapErr := w.try("INSERT INTO map SELECT number, 7 * number FROM numbers(%d, %d)", w.nextKey, keysPerInsert)
	for range keysPerInsert {
		if mapErr == nil {
			w.keys = append(w.keys, w.nextKey)
		}
		w.nextKey++
	}
	for _, err := range []error{idsErr, mapErr} {
		if errors.Is(err, errQuery) && isAboutTheConnection.MatchString(err.Error()) {
			w.failures++
		} else if err != nil {
			return err
		}
	}
	if idsErr == nil && mapErr == nil {
		w.rounds.Add(1)
	}
	sizes, err := w.try("SELECT (SELECT count() FROM ordered_rows), (SELECT count() FROM unordered_rows)")
	for i, size := range numbers(sizes) {
		w.queued[i].Store(int64(size))
	}
	return err
}

var isAboutTheConnection = regexp.MustCompile(`Connection loss|Session expired|All connection tries failed|session has expired`)

func numbers(values []string) (all []int) {
	for _, value := range values {
		n, err := strconv.Atoi(value)
		if err != nil {
			panic(err)
		}
		all = append(all, n)
	}
	return all
}

// awaitProgress waits until each process has done more work, and each queue has given more rows.
func awaitProgress(t *testing.T, workers []*worker) {
	t.Helper()
	progress := func() map[string]int64 {
		done := map[string]int64{}
		for _, w := range workers {
			done["process "+w.name] = w.rounds.Load()
			for i, mode := range queueModes {
				done["the "+mode+" queue"] += w.queued[i].Load()
			}
		}
		return done
	}
	before := progress()
	testkit.Await(t, "progress", func() error {
		for name, done := range progress() {
			if done < before[name]+10 && !t.Failed() {
				return fmt.Errorf("%s stands at %d", name, done)
			}
		}
		return nil
	})
}

func checkSerialIDs(t *testing.T, workers []*worker) {
	var all []int
	var failures int
	for _, w := range workers {
		if !slices.IsSorted(w.ids) {
			t.Errorf("the ids of %s go back: %v", w.name, w.ids)
		}
		all, failures = append(all, w.ids...), failures+w.failures
	}
	slices.Sort(all)
	if distinct := len(slices.Compact(slices.Clone(all))); distinct != len(all) {
		t.Errorf("%d ids were given twice", len(all)-distinct)
	}
	// Only a query that failed can have used ids that nobody got.
	if next := numbers(workers[0].query("SELECT generateSerialID('ids')"))[0]; next <= all[len(all)-1] || next > len(all)+2*failures {
		t.Errorf("the next id is %d, after %d ids up to %d and %d failures", next, len(all), all[len(all)-1], failures)
	}
}

func checkMap(t *testing.T, workers []*worker) {
	for _, reader := range workers {
		reader.query("SELECT generateSerialID('catch-up')") // After a write, its member has all earlier ones.
		reader.expect("0", "SELECT count() FROM map WHERE v != 7 * k")
		stored := numbers(reader.query("SELECT k FROM map ORDER BY k"))
		var explained int
		for _, w := range workers {
			for _, key := range w.keys {
				if _, found := slices.BinarySearch(stored, key); !found {
					t.Fatalf("%s lacks key %d, which %s was told is stored", reader.name, key, w.name)
				}
			}
			from, _ := slices.BinarySearch(stored, w.firstKey)
			to, _ := slices.BinarySearch(stored, w.nextKey)
			explained += to - from
		}
		if explained != len(stored) || len(stored)%keysPerInsert != 0 {
			t.Errorf("%s has %d keys, of which %d were sent, in inserts of %d", reader.name, len(stored), explained, keysPerInsert)
		}
	}
}

// checkQueue allows a row twice: S3Queue reads a file again if it lost its connection before it could mark it.
func checkQueue(t *testing.T, workers []*worker, mode string, owedFrom, rows int) {
	testkit.Await(t, "every row of the "+mode+" queue", func() error {
		var all []int
		for _, w := range workers {
			all = append(all, numbers(w.query("SELECT n FROM %s_rows", mode))...)
		}
		slices.Sort(all)
		distinct := slices.Compact(slices.Clone(all))
		first, _ := slices.BinarySearch(distinct, owedFrom)
		if owed := distinct[first:]; len(owed) != rows-owedFrom || owed[len(owed)-1] != rows-1 {
			return fmt.Errorf("%d of %d have come", len(owed), rows-owedFrom)
		}
		t.Logf("the %s queue gave %d of %d rows, and %d again", mode, len(distinct), rows, len(all)-len(distinct))
		return nil
	})
}
