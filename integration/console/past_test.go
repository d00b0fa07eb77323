package console

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/internal/testkit"
)

var superuser = "-DDigestAuthenticationProvider.superDigest=" + zk.DigestACL(0, "root", "pw")[0].ID

func (b *tab) signIn(user, password string) {
	b.t.Helper()
	b.enter(`#account`, "")
	b.do(chromedp.KeyEvent(user + kb.Tab + password + kb.Enter))
}

// refreshUntil is for a page that is read once.
func (b *tab) refreshUntil(selector, pattern string) {
	b.t.Helper()
	testkit.Await(b.t, selector+" to match "+pattern, func() error {
		evaluate[bool](b, `{ document.querySelector("main:not([aria-busy]) #refresh")?.click(); true }`)
		b.await(`main:not([aria-busy])`, `.`)
		return b.matches(selector, pattern)
	})
}

func TestASuperuserFindsADeleteAndBrowsesTheTreeBeforeIt(t *testing.T) {
	t.Parallel()
	bucket := startStore(t)
	console, addr := startServer(t, append(bucket.settings, superuser, "-Dbucket.shipInterval=20ms")...)
	app := connect(t, addr)
	const markup = `<img src=x onerror=console.log(1)>`
	check(t, app.AddAuth("digest", []byte(markup+":pw")))
	created := app.create("/app", `{"replicas":3,"region":"eu-west-1"}`, 0, open)
	app.create("/app/"+markup, "hunter2", 0, open)
	_, err := app.Set("/app", []byte(`{"replicas":5,"region":"eu-west-1","note":"`+markup+`"}`), -1)
	check(t, err)
	_, err = app.SetACL("/app", append(zk.DigestACL(zk.PermAll, markup, "pw"), zk.WorldACL(zk.PermRead)...), -1)
	check(t, err)
	check(t, app.Delete("/app/"+markup, -1))

	b := openTab(t, console)
	b.expectFailedCalls(`(point|znode/history)`)
	b.browse("/app")
	b.enter(`#tab-history`, "")
	b.await(`main`, `Only a superuser may see the past.*openssl sha1`)
	b.screenshot("not-super")
	b.signIn("root", "pw")
	b.refreshUntil(`.versions .badge`, `^child deleted ACL set data set created$`)
	b.await(`.diff .bad`, `^-world:anyone may read, write, create, delete, admin - "replicas": 3, `)
	b.await(`.diff .good`, regexp.QuoteMeta(`"note": "`+markup))
	b.await(`.versions .author`, `^digest:`+regexp.QuoteMeta(markup)+` 127.0.0.1 session 0x`)
	b.await(`[aria-label=History] .footer`, `The bucket has nothing before this`)
	b.screenshot("history")
	b.visit("znodes", url.Values{"path": {"/app"}, "view": {"history"}, "after": {created}})
	b.await(`.versions .badge`, `^created$`)
	b.enter(`#previous-after`, "")
	b.await(`.versions .badge`, `^child deleted ACL set data set$`)
	b.enter(`#search`, `"replicas":5`)
	b.await(`.versions .badge`, `^data set$`)
	b.await(`.diff .bad`, `^- "replicas": 3, `)
	b.enter(`#tab-history`, "")
	b.await(`.versions .badge`, `^child deleted `)

	b.enter(`.versions a`, "")
	b.await(`main`, `^You are looking at the past 0x.* hunter2 `)
	b.screenshot("past")
	b.enter(`.crumbs a:nth-of-type(2)`, "")
	b.await(`[aria-label=Children] tbody a`, `^`+regexp.QuoteMeta(markup)+`$`)
	b.enter(`#tab-history`, "")
	b.await(`.versions .badge`, `^ACL set data set created$`)

	b.enter(`#at`, b.text(`.versions li:last-child time`))
	b.await(`.past`, ` timeline 1 `)
	if hash := evaluate[string](b, "location.hash"); !strings.Contains(hash, "at=0x") {
		t.Errorf("the address is %s", hash)
	}
	b.enter(`#at`, created)
	b.await(`main`, `past `+created+` .*"replicas": ?3.*No children`)
	b.enter(`#at`, "2001-01-01 00:00Z")
	b.await(`main`, `The bucket does not have that point.*the nearest is`)
	b.screenshot("no-point")
	aSlowLoadShowsProgressAndCanBeCancelled(b, bucket)
	aTimeThatTwoWritesShareLeadsToBoth(b, app)

	b.visit("znodes", url.Values{"path": {"/app/" + markup}, "view": {"history"}})
	b.await(`.versions`, `^deleted .*-hunter2 created `)
	b.enter(`#account`, "")
	b.await(`main`, `Only a superuser`)
	b.lacks("hunter2")
}

func aTimeThatTwoWritesShareLeadsToBoth(b *tab, app client) {
	app.create("/twins", "", 0, open)
	var twins [2]*zk.Stat
	for twins[0] == nil || twins[0].Mtime != twins[1].Mtime {
		var writing sync.WaitGroup
		for i := range twins {
			writing.Go(func() { twins[i], _ = app.Set("/twins", nil, -1) })
		}
		writing.Wait()
	}
	first, last := fmt.Sprintf("%#x", min(twins[0].Mzxid, twins[1].Mzxid)), fmt.Sprintf("%#x", max(twins[0].Mzxid, twins[1].Mzxid))
	b.visit("znodes", url.Values{"path": {"/twins"}, "view": {"history"}})
	b.refreshUntil(`.versions`, last)
	b.enter(`#at`, fmt.Sprint("@", twins[0].Mtime))
	b.await(`.past`, `past `+last+` .* `+first+` was made in the same millisecond as `+last)
	b.screenshot("ambiguous")
	b.enter(`.past a`, "")
	b.await(`.past`, `past `+first+` .* znodes Back`)
}

func aSlowLoadShowsProgressAndCanBeCancelled(b *tab, bucket *store) {
	var held atomic.Int32
	bucket.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/logs/") {
			return false
		}
		held.Add(1)
		defer held.Add(-1)
		<-r.Context().Done()
		return true
	})
	defer bucket.inject(nil)
	b.enter(`#at`, "0s ago")
	b.await(`main`, `^Loading the past tree Looking through the bucket Cancel$`)
	b.screenshot("progress")
	b.enter(`#stop`, "")
	b.await(`main`, `^/app .*"replicas": ?5`)
	testkit.Await(b.t, "the server to stop reading", func() error {
		if n := held.Load(); n > 0 {
			return fmt.Errorf("%d requests are open", n)
		}
		return nil
	})
}

func TestTheBucketPageSaysThatOlderTimelinesAreLeftOut(t *testing.T) {
	t.Parallel()
	bucket := startStore(t)
	var point string
	t.Run("first timeline", func(t *testing.T) { // Its server ships all as it stops.
		_, addr := startServer(t, bucket.settings...)
		point = connect(t, addr).create("/app", "", 0, open)
	})
	for range 8 {
		if output, err := paddock(t, append([]string{"restore", "--to-zxid", point, "--yes"}, bucket.settings...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	console, _ := startServer(t, bucket.settings...)
	b := openTab(t, console)
	b.visit("bucket", nil)
	b.await(`.lane-name`, `^Timeline 3 .* Timeline 10 current`)
	b.await(`[aria-label=Timelines] .footer`, `The timelines before 3 are left out`)
}
