package console

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-zookeeper/zk"
)

func TestBrowsingAStandaloneServer(t *testing.T) {
	t.Parallel()
	console, addr := startServer(t)
	app := connect(t, addr)
	b := openTab(t, console)
	b.expectFailedCalls(`(bucket\?|znode\S*(payroll|nowhere))`)
	b.await(`main`, `Nothing is shipped.* standalone .*There is no bucket`)
	b.screenshot("no-bucket")
	b.visit("watches", nil)
	b.await(`main`, `No watches to show`)
	b.screenshot("no-watches")
	b.browse("/")
	b.await(`[aria-label=Stat]`, `Created 0x0 Modified 0x0`)
	b.screenshot("root")

	signingInShowsWhatACLsHide(b, app)
	hostileTextStaysText(b, app)
	namesKeepTheirOrderAndSpaces(b, app)
	largeZnodesArePaged(b, app)
	subtreesAreListedAndFiltered(b, app)

	locksComeInOrderAndBackKeepsThePlace(b, app)
	dataIsFormattedAndADownloadRecovers(b, app)

	b.enter(`#path`, " nowhere//at all ")
	b.await(`main`, `^/nowhere/at all\\u0020 .*There is no such znode`)
	b.screenshot("no-node")
}

func (b *tab) browse(path string) { b.visit("znodes", url.Values{"path": {path}}) }

func signingInShowsWhatACLsHide(b *tab, app client) {
	const password = "pässwörd€ "
	check(b.t, app.AddAuth("digest", []byte("ann:"+password)))
	ann := zk.DigestACL(zk.PermAll, "ann", password)
	hash := strings.TrimPrefix(ann[0].ID, "ann:")
	app.create("/app", `{"replicas": 3, "region": "eu-west-1"}`, 0, append(zk.WorldACL(zk.PermRead), ann...))
	app.create("/app/leader", "", zk.FlagEphemeral, open)
	app.create("/app/payroll", "for ann alone", zk.FlagEphemeral, ann)
	session := url.Values{"id": {fmt.Sprintf("%#x", app.SessionID())}}

	b.visit("sessions", nil)
	b.await(`main tbody`, `^`+session.Get("id")+` .* 3 2$`)
	b.screenshot("sessions")
	b.enter(`main tbody a`, "")
	b.await(`[aria-label=Ephemerals]`, `/app/leader 1 hidden`)
	b.lacks("payroll")
	b.screenshot("session")
	b.visit("watches", nil)
	b.await(`main`, `^Watches .*/app/leader data 1 1 hidden`)
	b.screenshot("watches")
	b.lacks("payroll")
	b.browse("/app")
	b.await(`[aria-label=Children]`, `leader ephemeral .*1 hidden`)
	b.await(`[aria-label=ACL]`, `digest:ann:x `)
	b.lacks("payroll")
	b.lacks(hash)
	b.screenshot("znode")
	b.browse("/app/payroll")
	b.await(`main`, `You may not read this znode`)
	b.screenshot("no-auth")

	b.signIn(strings.Repeat("ann", 40), "wrong")
	b.await(`main`, `The password that you gave for "(ann)+" does not open it`)
	b.screenshot("wrong-password")
	b.enter(`#account`, "")

	b.enter(`#account`, "")
	b.screenshot("sign-in")
	b.do(chromedp.KeyEvent("ann" + kb.Tab))
	evaluate[string](b, "document.activeElement.value = %q", password)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.await(`.value`, `^for ann alone$`)
	b.await(`[aria-label=ACL]`, regexp.QuoteMeta(hash))
	b.visit("sessions", session)
	b.await(`[aria-label=Ephemerals]`, `/app/leader /app/payroll$`)

	b.enter(`#account`, "")
	b.await(`[aria-label=Ephemerals]`, `/app/leader 1 hidden`)
	b.lacks("payroll")
}

func hostileTextStaysText(b *tab, app client) {
	const markup = `<img src=x onerror=console.log(1)>"'&amp;#?%41+`
	app.create("/odd", "", 0, open)
	app.create("/odd/"+markup+"\u202egnp.exe", "<script>console.log(1)</script>\x1b[2J\u200b\u2066", zk.FlagEphemeral,
		append(zk.DigestACL(zk.PermRead, markup, ""), open...))
	name := regexp.QuoteMeta(markup + `\u202egnp.exe`)

	b.visit("watches", url.Values{"search": {"/odd/"}})
	b.await(`main tbody`, `^/odd/`+name+` data 1$`)
	b.browse("/odd")
	b.await(`[aria-label=Children] tbody a`, `^`+name+`$`)
	b.enter(`[aria-label=Children] tbody a`, "")
	b.await(`.value`, `^`+regexp.QuoteMeta(`<script>console.log(1)</script>\u001b[2J\u200b\u2066`)+`$`)
	b.do(chromedp.Reload())
	b.await(`h1`, `^/odd/`+name+`$`)
	b.await(`[aria-label=ACL]`, regexp.QuoteMeta("digest:"+markup))
	if made := evaluate[int](b, `document.querySelectorAll("main img, main script").length`); made > 0 {
		b.t.Errorf("a client's text became %d elements", made)
	}
	b.screenshot("hostile")
}

func namesKeepTheirOrderAndSpaces(b *tab, app client) {
	const first, second = "\u05d0\u05d1", "\u05d2\u05d3" // They read from right to left.
	for _, path := range []string{"/" + first, "/" + first + "/" + second, "/" + first + "/" + second + "/ a b "} {
		app.create(path, "", 0, open)
	}
	b.visit("watches", url.Values{"search": {"/" + first + "/" + second + "/"}})
	b.await(`main tbody a`, `^/`+first+`/`+second+`/\\u0020a b\\u0020$`)
	if !evaluate[bool](b, `{
		const [first, second] = [...document.querySelectorAll("tbody a code code")].map((name) => name.getBoundingClientRect());
		first.right < second.left }`) {
		b.t.Error("a child's name stands before its parent's")
	}
}

func largeZnodesArePaged(b *tab, app client) {
	app.create("/queue", strings.Repeat("\xff\x00zk", 250_000), 0, open)
	app.createChildren("/queue", 100_000)
	const names = `[aria-label=Children] tbody a`

	b.browse("/queue")
	b.await(names, `^item-000000 .* item-000099$`)
	b.await(`[aria-label=Children] .footer`, `99,900 more`)
	b.await(`[aria-label=Data]`, `1,000,000 B .*0000 ff 00 7a 6b .*the first 64 KiB`)
	b.enter(`#next-after`, "")
	b.await(names, `^item-000100 .* item-000199$`)
	b.do(chromedp.KeyEvent(kb.Enter)) // The focus has stayed on the link.
	b.await(names, `^item-000200 `)
	b.do(chromedp.Reload())
	b.await(names, `^item-000200 `)
	b.enter(`#previous-after`, "")
	b.await(names, `^item-000100 `)
	b.enter(`#previous-after`, "")
	b.await(names, `^item-000000 `)
	for view, list := range map[string]string{"children": names, "subtree": `[aria-label=Subtree] tbody a`} { // As a link that was shared.
		b.visit("znodes", url.Values{"path": {"/queue"}, "view": {view}, "after": {"item-000149"}})
		b.await(list, `^item-000150 `)
		b.enter(`#previous-after`, "")
		b.await(list, `^item-000050 .* item-000149$`)
		b.enter(`#previous-after`, "")
		b.await(list, `^item-000000 .* item-000049$`)
		b.lacks("previous-after")
		b.enter(`#next-after`, "")
		b.await(list, `^item-000050 `)
	}
	b.browse("/queue")
	b.await(names, `^item-000000 `)
	b.enter(`#search`, "m-09999")
	b.await(names, `^item-099990 .* item-099999$`)
	b.screenshot("large")
	b.enter(`#search`, "7") // It goes on from the end of what was typed.
	b.await(names, `^item-099997$`)
}

func subtreesAreListedAndFiltered(b *tab, app client) {
	closed := zk.DigestACL(zk.PermAll, "ann", "pässwörd€ ")
	app.create("/jobs", "", 0, open)
	app.create("/jobs/owner", "", zk.FlagEphemeral, open)
	app.create("/jobs/due", "", 0, open)
	app.createChildren("/jobs/due", 150)
	app.create("/jobs/due/<b>lock", "", zk.FlagEphemeral, open)
	app.create("/jobs/payroll", "", 0, closed)
	app.create("/jobs/payroll/bonus", "", zk.FlagEphemeral, open)
	const children, paths = `[aria-label=Children] tbody a`, `[aria-label=Subtree] tbody a`

	b.browse("/jobs")
	b.await(children, `^due owner$`)
	b.enter(`#kind-persistent`, "")
	b.await(children, `^due$`)
	b.enter(`#view-subtree`, "")
	b.await(paths, `^due due/item-000000 .* due/item-000098$`)
	b.await(`[aria-label=Subtree]`, `155 below.* 1 hidden`)
	b.enter(`#next-after`, "")
	b.await(paths, `^due/item-000099 .* due/item-000149$`)
	b.enter(`#kind-ephemeral`, "") // It starts again at the first page.
	b.await(paths, `^due/<b>lock owner$`)
	b.lacks("payroll")
	b.lacks("bonus")
	b.screenshot("subtree")
	b.enter(paths, "")
	b.await(`h1`, `^/jobs/due/<b>lock$`)
}

func locksComeInOrderAndBackKeepsThePlace(b *tab, app client) {
	app.create("/locks", "", 0, open)
	for i := range 130 {
		_, err := app.Create(fmt.Sprintf("/locks/_c_%04x-lock-", i*40503%65536), nil, zk.FlagSequence, open)
		check(b.t, err)
	}
	const names = `[aria-label=Children] tbody a`
	b.browse("/locks")
	b.await(names, `^\S+0000000000 \S+0000000001 \S+0000000002 .*0000000099$`)
	b.do(chromedp.Focus(chromedp.CSS(`[aria-label=Children] tr:nth-child(80) a`)))
	const place = `[scrollY, document.activeElement.textContent].join()`
	before := evaluate[string](b, place)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.await(`h1`, `0000000079$`)
	if title := evaluate[string](b, "document.title"); !strings.HasSuffix(title, "0000000079 · Znodes · Paddock") {
		b.t.Errorf("the tab is named %q", title)
	}
	evaluate[bool](b, `{ history.back(); true }`)
	b.await(`h1`, `^/locks$`)
	if after := evaluate[string](b, place); after != before || strings.HasPrefix(before, "0,") {
		b.t.Errorf("the place was %s, and after Back is %s", before, after)
	}
}

func dataIsFormattedAndADownloadRecovers(b *tab, app client) {
	app.create("/config", `{"id":12345678901234567890,"on":[true]}`, 0, open)
	b.browse("/config")
	b.await(`.value`, `^{ "id": 12345678901234567890, "on": \[ true \] }$`)
	evaluate[bool](b, `{
		const real = fetch;
		window.fetch = (url, options) => url.includes("znode/data") ? (window.fetch = real, Promise.reject(new TypeError())) : real(url, options);
		HTMLAnchorElement.prototype.click = function () { document.querySelector(".brand").append(this.download) };
		true }`)
	b.enter(`#download`, "")
	b.await(`[aria-label=Data]`, `The server does not answer.*"id"`)
	b.enter(`#download`, "")
	b.await(`.brand`, `config.bin$`)
	b.lacks("does not answer")
	b.enter(`#text`, "")
	b.await(`.value`, `^{"id":123`)
}
