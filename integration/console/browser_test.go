// Package console tests the web console in Chromium, against bin/paddock.
package console

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/paddock-zk/paddock/internal/testkit"
)

var (
	screenshot = flag.String("screenshot", "", "write the README's picture to this `file`")
	shots      = flag.String("shots", "", "write a picture of each page, light, dark and narrow, to this `dir`")
)

const deskWidth, phoneWidth, height = 1240, 375, 600

// tab fails its test if the page logs an error or calls another origin.
type tab struct {
	t       *testing.T
	ctx     context.Context
	console string

	mu     sync.Mutex
	faults []string
	others []string // Consoles that the test has gone on to.
	// expected matches the failed calls that the test has brought about. Chromium logs each as an error.
	expected *regexp.Regexp
}

func openTab(t *testing.T, console string, extra ...chromedp.ExecAllocatorOption) *tab {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run scripts/install-tools.sh console", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("disable-lcd-text", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testkit.Patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(options, extra...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, console: console}
	t.Cleanup(func() {
		closeTab()
		stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			t.Error(fault)
		}
	})
	check(t, chromedp.Listen(ctx, b.note))
	b.do(chromedp.EmulateViewport(deskWidth, height), chromedp.Navigate(console))
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprintf("the page threw %+v", e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.faults = append(b.faults, fmt.Sprint("the page called console.", e.Type))
	case *log.EventEntryAdded:
		isExpected := e.Entry.Source == "network" && b.expected != nil && b.expected.MatchString(e.Entry.URL)
		if e.Entry.Level != "verbose" && !isExpected {
			b.faults = append(b.faults, fmt.Sprintf("the browser logged %q about %s", e.Entry.Text, e.Entry.URL))
		}
	case *network.EventRequestWillBeSent:
		if !slices.ContainsFunc(append(b.others, b.console), func(console string) bool { return strings.HasPrefix(e.Request.URL, console) }) {
			b.faults = append(b.faults, "the page asked for "+e.Request.URL)
		}
	}
}

func (b *tab) expectFailedCalls(pattern string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = regexp.MustCompile("/api/v1/" + pattern)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	check(b.t, err)
	return value
}

// open goes on to another console.
func (b *tab) open(address string) {
	b.t.Helper()
	b.mu.Lock()
	b.others = append(b.others, strings.Split(address, "#")[0])
	b.mu.Unlock()
	b.do(chromedp.Navigate(address))
}

func (b *tab) visit(page string, query url.Values) {
	b.t.Helper()
	evaluate[string](b, "location.hash = %q", "#/"+page+"?"+query.Encode())
}

// text joins that of all that selector matches, with one space for each run of them.
func (b *tab) text(selector string) string {
	b.t.Helper()
	text := evaluate[string](b, "[...document.querySelectorAll(%q)].map((e) => e.innerText ?? e.textContent).join(' ')", selector)
	return strings.Join(strings.Fields(text), " ")
}

func (b *tab) await(selector, pattern string) {
	b.t.Helper()
	testkit.Await(b.t, selector+" to match "+pattern, func() error { return b.matches(selector, pattern) })
}

func (b *tab) matches(selector, pattern string) error {
	b.t.Helper()
	if text := b.text(selector); !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("it is %.500q, and the page %.1000q", text, b.text("main"))
	}
	return nil
}

// lacks looks at attributes too.
func (b *tab) lacks(text string) {
	b.t.Helper()
	if page := evaluate[string](b, "document.body.outerHTML"); strings.Contains(page, text) {
		b.t.Errorf("the page has %q: %.3000s", text, page)
	}
}

// enter works a control by the keyboard alone.
func (b *tab) enter(selector, keys string) {
	b.t.Helper()
	b.await(`main:not([aria-busy])`, `.`) // Or the control is the last page's.
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys+kb.Enter))
}

func (b *tab) capture(file, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.t, err)
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	check(b.t, err)
	check(b.t, os.WriteFile(file, png, 0o600))
}

// screenshot checks that the page fits narrow screens, and keeps pictures of it if they are wanted.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	keep := func(kind, scheme string) {
		if *shots != "" {
			check(b.t, os.MkdirAll(*shots, 0o750))
			b.capture(filepath.Join(*shots, name+"-"+kind+".png"), scheme)
		}
	}
	keep("dark", "dark")
	keep("light", "light")
	for _, width := range []int64{900, 700, phoneWidth} {
		b.do(chromedp.EmulateViewport(width, height))
		if got := evaluate[int64](b, "document.documentElement.scrollWidth"); got > width {
			b.t.Errorf("%s is %d pixels wide on a screen of %d", name, got, width)
		}
		if evaluate[bool](b, `{
			const boxes = [...document.querySelectorAll(".timelines text, .lane-name")].map((e) => e.getBoundingClientRect());
			boxes.some((a, i) => boxes.slice(i + 1).some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1)) }`) {
			b.t.Errorf("the labels of %s overprint on a screen of %d", name, width)
		}
	}
	keep("narrow", "light")
	b.do(chromedp.EmulateViewport(deskWidth, height))
}
