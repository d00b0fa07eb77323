package server_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func (m *machine) viewAsSuper(route string) adminReply {
	return m.view(route, "Authorization", asSuperUser)
}

// nextMillisecond gives the next write a time of its own.
func nextMillisecond() {
	for began := time.Now().UnixMilli(); time.Now().UnixMilli() == began; {
		runtime.Gosched()
	}
}

func TestConsoleBrowsesTheTreeAsItWas(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	s := m.dial()
	s.do(create("/app", "first"))
	s.do(create("/app/key", "secret"))
	made := m.view("znode?path=/app/key")
	nextMillisecond()
	s.do(deleteNode("/app/key"))
	s.do(setData("/app", "second"))
	m.awaitShipped()
	m.stop()

	m = b.machine(withAdmin(nil)).start() // The point is now in an earlier timeline.
	for _, at := range []string{made.at("stat", "ctime"), made.at("stat", "czxid")} {
		point := m.viewAsSuper("point?at=" + url.QueryEscape(at)).want(http.StatusOK)
		point.shows(made.at("stat", "czxid"), "zxid")
		point.shows(1, "timeline")
		point.shows(false, "mayLag")
	}
	at, calls := "&at="+made.at("stat", "czxid"), len(m.link.called("get 1/"))
	if then := m.viewAsSuper("znode?path=/app/key" + at); string(then.body) != string(made.body) {
		t.Errorf("it was %s, and is shown as %s", made.body, then.body)
	}
	m.viewAsSuper("znode/children?path=/app"+at).shows("key", "items", 0, "name")
	m.viewAsSuper("znode/descendants?path=/app"+at).shows(1, "total")
	if data := m.viewAsSuper("znode/data?path=/app" + at); string(data.body) != "first" || data.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the download is %q, with %v", data.body, data.header)
	}
	if now := len(m.link.called("get 1/")); now != calls || calls == 0 {
		t.Errorf("the tree took %d calls to load, and %d more to browse", calls, now-calls)
	}
	m.viewAsSuper("znode?path=/app/key").want(http.StatusNotFound)

	for _, bad := range []string{"", "yesterday", "12", "2999-01-01T00:00:00Z"} {
		m.viewAsSuper("znode?path=/&at="+bad).want(http.StatusBadRequest).shows("bad-request", "error")
	}
	early := m.viewAsSuper("point?at=2001-01-01T00:00:00Z").want(http.StatusNotFound)
	if !strings.Contains(early.at("message"), "the nearest is") {
		t.Errorf("it names no point: %s", early.body)
	}
}

func TestConsoleTakesBackEachPointThatItPrints(t *testing.T) {
	t.Parallel()
	b, _ := newSealedBucket(t)
	m := b.machine(withAdmin(nil)).start()
	m.fillSegments("new", 1)
	view := m.view("bucket")
	for timeline := range 2 {
		for _, end := range []string{"from", "to"} {
			zxid := view.at("timelines", timeline, "restorable", 0, end, "zxid")
			m.viewAsSuper("point?at="+zxid).want(http.StatusOK).shows(zxid, "zxid")
			byTime := m.viewAsSuper("point?at=" + view.at("timelines", timeline, "restorable", 0, end, "time")).want(http.StatusOK)
			if byTime.shows(timeline+1, "timeline"); end == "to" { // Later writes may share the first one's millisecond.
				byTime.shows(zxid, "zxid")
			}
		}
		m.viewAsSuper("point?at="+view.at("timelines", timeline, "created")).want(http.StatusOK).shows(timeline+1, "timeline")
		m.viewAsSuper(fmt.Sprintf("znode?path=/%s-0&at=%s", []string{"old", "new"}[timeline], view.at("timelines", timeline, "base"))).want(http.StatusNotFound).shows("no-node", "error")
	}
}

func TestConsoleShowsThePastOnlyToASuperuserOfItsOwnCluster(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(settings{"skipACL": "yes"})).start()
	m.dial().do(create("/key", "secret"))
	m.awaitShipped()
	at := "?path=/key&at=" + m.zxid().String()
	routes := []string{"point", "znode", "znode/data", "znode/children", "znode/descendants", "znode/history"}
	for _, route := range routes {
		m.viewAsSuper(route + at).want(http.StatusOK) // So the tree is in memory.
		for _, login := range []string{"", "digest root:wrong", "digest ann:pw"} {
			m.view(route+at, "Authorization", login).want(http.StatusForbidden).shows("not-super", "error")
		}
		m.view(route+at, "Authorization", asSuperUser, "Sec-Fetch-Site", "cross-site").want(http.StatusForbidden)
	}

	other := b.machine(withAdmin(nil)).withoutBucket().start()
	other.dial().do(create("/other", ""))
	for _, route := range routes {
		other.viewAsSuper(route+at).want(http.StatusNotFound).shows("no-bucket", "error")
	}
	other.stop()
	other.shipTo(b).start()
	for _, route := range routes {
		other.viewAsSuper(route+at).want(http.StatusConflict).shows("other-cluster", "error")
	}
	_ = other.Close() // It fails, as it has shipped nothing.
}

func TestConsoleSaysThatATimeIsPastWhatTheBucketHas(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withAdmin(nil)).start()
	m.fillSegments("shipped", 1)
	shipped := m.zxid()
	m.link.inject(onBucketCall("put", "logs/", bucketDown))
	m.dial().do(create("/late", ""))
	point := m.viewAsSuper("point?at=0s+ago")
	point.shows(shipped, "zxid")
	point.shows(true, "mayLag")
	m.viewAsSuper("point?at="+shipped.String()).shows(false, "mayLag")

	m.link.inject(bucketDown)
	m.viewAsSuper("point?at=0s+ago").want(http.StatusBadGateway).lacks(errBucketDown.Error())
}

// followJob returns the lines of a request that asks for progress.
func (m *machine) followJob(route string) (await func(text string), hangUp func()) {
	ctx, hangUp := context.WithTimeout(m.t.Context(), testkit.Patience)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.AdminAddr()+"/console/api/v1/"+route, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {asSuperUser}, "Accept": {"application/x-ndjson"}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func(text string) {
		m.t.Helper()
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				m.t.Fatalf("no line has %s: %v", text, lines.Err())
			}
		}
	}, hangUp
}

func TestConsoleJobsTakeTurnsAndEndWithTheirViewerOrTheServer(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withAdmin(settings{"admin.idleTimeout": "400"})).start()
	m.fillSegments("a", 1)
	early := m.zxid()
	m.fillSegments("b", 1)
	hang := onBucketCall("get", "snapshots/", func(c bucketCall) error {
		<-c.Done()
		return c.Err()
	})
	m.link.inject(hang)
	first, hangUp := m.followJob("point?at=" + early.String())
	first(`"finding"`)
	m.link.inject(nil)
	second, _ := m.followJob("point?at=" + m.zxid().String())
	second(`"waiting"`)
	m.followJob("point?at=" + m.zxid().String()) // By its first line, the others have outlasted admin.idleTimeout.
	hangUp()
	second(`"zxid":"` + m.zxid().String())

	m.link.inject(hang)
	last, _ := m.followJob("point?at=" + early.String())
	m.stop()
	last(`"not-serving"`)
}

// It is not parallel, since the limit is the process's.
func TestConsoleLoadsNoPastTreeThatWouldCrowdTheServer(t *testing.T) {
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	s := m.dial()
	small := m.zxid()
	const count, room = 24, 12 << 20
	for i := range count {
		s.do(create(fmt.Sprint("/", i), strings.Repeat("x", 1_000_000)))
	}
	m.awaitShipped()
	inLog := m.zxid()
	m.stop()
	m = b.machine(withAdmin(nil)).start()
	inSnapshot := b.status().Timeline.Base

	runtime.GC()
	runtime.GC() // Pools are emptied in two steps.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	unlimited := debug.SetMemoryLimit(2 * int64(memory.HeapAlloc+room))
	defer debug.SetMemoryLimit(unlimited)
	for at, cause := range map[fmt.Stringer]string{inSnapshot: "it needs about 23 MiB", inLog: "it outgrew"} {
		message := m.viewAsSuper(fmt.Sprint("point?at=", at)).want(http.StatusInsufficientStorage).at("message")
		if !strings.Contains(message, cause) || !strings.Contains(message, fmt.Sprint("paddock shell --config FILE --at ", at)) {
			t.Errorf("at %s, the message is %q", at, message)
		}
	}
	m.viewAsSuper(fmt.Sprint("point?at=", small)).want(http.StatusOK)
	debug.SetMemoryLimit(unlimited)
	m.viewAsSuper(fmt.Sprint("znode?path=/0&at=", inLog)).shows(1_000_000, "stat", "dataLength")
}
