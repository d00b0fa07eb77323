package console

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func refusing(status int, code string, methods ...string) storeFault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if len(methods) > 0 && !slices.Contains(methods, r.Method) {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>arn:secret-role</Message></Error>", code)
		return true
	}
}

func TestAFailingStoreShowsOnAFollowerAndOnAReplica(t *testing.T) {
	t.Parallel()
	bucket := startStore(t)
	c := startCluster(t, append(bucket.settings, "-D4lw.commands.whitelist=srvr", "-Dreadonlymode.enabled=true")...)
	b := openTab(t, c.console)
	b.expectFailedCalls(`(server\?|ensemble|bucket|sessions/)`)
	const members, lag = `[aria-label=Ensemble]`, `[aria-label="Shipping lag"]`
	b.await(members, `3 of 3 serving`)
	if b.matches(`#server-state`, `leader`) == nil {
		b.follow(members + ` a`)
	}
	b.await(`#server-state`, `follower`)
	b.await(lag, `^Shipping lag shipping 0 ms `)
	b.await(members+` td:nth-child(7)`, `^0 0 0$`)

	sessionsAreFoundOnAnyMember(b, c)
	b.visit("", nil)

	replica, _ := startServer(t, append(bucket.settings, "-Dbucket.follow=true", "-Dbucket.maxStaleness=1h")...)
	r := openTab(t, replica)
	r.expectFailedCalls(`(server|ensemble|bucket)\?`)
	r.await(`[aria-label=Staleness]`, `^Staleness following \S+ m?s behind.*It has timeline 1 `)
	r.screenshot("replica")

	bucket.inject(refusing(http.StatusForbidden, "AccessDenied", http.MethodPut))
	connect(t, c.clients[0]).create("/unshipped", "", 0, open)
	b.await(`#alerts`, `^Shipping is failing The store denies access; renew .* Writes of the last`)
	b.await(lag+` .bad`, `^failing [1-9]`)
	b.screenshot("failing")
	b.visit("bucket", nil)
	b.await(`.lane-name`, `not being written`)
	b.lacks("secret-role")
	b.screenshot("failing-bucket")
	if out, err := paddock(t, "status", strings.Join(c.clients, ",")).CombinedOutput(); err == nil || !strings.Contains(string(out), "bucket: the store denies access") {
		t.Errorf("paddock status ends in %v: %s", err, out)
	}

	bucket.inject(refusing(http.StatusNotFound, "NoSuchBucket"))
	b.await(`#alerts`, `The bucket does not exist; create it`)
	r.visit("bucket", nil)
	r.await(`#alerts`, `^This replica is \S+ s stale The bucket does not exist.* It stops serving at 1 h`)
	r.screenshot("replica-failing")
	bucket.inject(nil)
	b.await(`#alerts`, `^$`)
	b.await(`.lane-name`, `current`)

	killed := strings.Fields(b.text(`#server-state`))[1]
	c.do("kill " + killed)
	b.await(`main`, `^The server does not answer.* Other consoles Server \d Server \d$`)
	b.screenshot("gone")
	shown := strings.Fields(b.text(`[aria-label="Other consoles"] a`))[1]
	b.follow(`[aria-label="Other consoles"] a`)
	b.await(`main`, `^Bucket .*Timeline 1`)
	for id := range strings.FieldsSeq("1 2 3") {
		if id != killed && id != shown {
			c.do("kill " + id)
		}
	}
	b.await(`#alerts`, `This server is read-only It has no quorum`)
}

// follow takes a link to another member's console.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.await(selector, `.`)
	b.open(evaluate[string](b, `document.querySelector(%q).href`, selector))
}

func TestAnotherClustersBucketRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	bucket, dir := "-Dbucket.url=file://"+t.TempDir(), "-DdataDir="+t.TempDir()
	t.Run("without a bucket", func(t *testing.T) {
		_, addr := startServer(t, dir)
		connect(t, addr).create("/own", "", 0, open)
	})
	_, addr := startServer(t, bucket)
	connect(t, addr)
	console, _ := startServer(t, dir, bucket)
	b := openTab(t, console)
	b.expectFailedCalls(`(server|bucket)\?`)
	b.await(`#alerts`, `^Alarm: shipping has stopped The bucket holds another cluster's history`)
	b.await(`[aria-label=Timelines]`, `The bucket holds another cluster's history`)
	b.lacks("Restorable")
	b.screenshot("alarm")
}
