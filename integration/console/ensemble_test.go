package console

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestOverviewFollowsAnEnsembleThroughForksLoadAndFailures(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	kept := c.rewindAndWipe()
	b := openTab(t, c.console)

	const members = `[aria-label=Ensemble]`
	b.await(members, `3 of 3 serving`)
	b.await(members+` .badge`, `^(leader follower follower|follower leader follower|follower follower leader)$`)
	for i, addr := range c.clients {
		b.await(fmt.Sprintf("%s tbody tr:nth-child(%d)", members, i+1), fmt.Sprintf(`^Server %d .*%s 0x\w+ 0 `, i+1, addr))
	}

	b.await(`.lane-name`, `^Timeline 1 First boot Timeline 2 Restored by an operator from `+kept+` Timeline 3 Recovered .* Timeline 4 current Recovered from 0x`)
	b.lacks("left out")
	b.await(`.timelines .fork title`, `^Timeline 2 forks from timeline 1 at `+kept+` Timeline 3 forks from timeline 2 `)
	if !evaluate[bool](b, `{
		const [fork, first, second] = [".fork", ".lane .restorable", ".lane + .lane"].map((s) => document.querySelector(s).getBoundingClientRect());
		first.left < fork.left && fork.left < first.right && fork.left < second.left && first.bottom < second.bottom }`) {
		t.Error("timeline 2 does not leave timeline 1 between its ends")
	}

	const rate = `[aria-label="Request rate"]`
	b.await(rate+` strong`, `^0 0$`)
	stopLoad := c.load()
	b.await(rate+` strong`, `^[1-9]\S* [1-9]`)
	b.await(`[aria-label=Latency] strong`, `^[1-9].*s$`)
	for _, plot := range []string{"Request rate", "Latency", "Shipping lag"} {
		trace := func() string {
			return evaluate[string](b, `[...document.querySelectorAll('[aria-label="%s"] .trace')].map((e) => e.getAttribute("d")).join()`, plot)
		}
		before := trace()
		testkit.Await(t, plot+" to move", func() error {
			if now := trace(); now == before || now == "" {
				return fmt.Errorf("it is %q", now)
			}
			return nil
		})
	}
	if *screenshot != "" {
		b.await(`.tiles > :last-child dd`, `^(2[89]|[3-5]\d)\S* s$`) // The plots are then full.
		b.capture(*screenshot, "light")
	}
	b.screenshot("overview")
	theMembersStayScrolledAsTheyChange(b)
	stopLoad()

	b.visit("bucket", nil)
	b.await(`[aria-label="Timeline 1"] tbody`, `^restorable 0x\w+ 20\S+\.\d{3}Z 0x`)
	b.screenshot("bucket")

	b.visit("", nil)
	b.expectFailedCalls(`(server|ensemble|bucket)\?`)
	c.do("kill 3")
	b.await(members, `2 of 3 serving.* Server 3 down`)
	b.screenshot("member-down")
	c.do("kill 2")
	b.await(`main`, `^The server is not serving`)
	b.screenshot("not-serving")
	c.do("kill 1")
	b.await(`main`, `^The server does not answer`)
	c.do("start all")
	b.await(members, `3 of 3 serving`)
}

func theMembersStayScrolledAsTheyChange(b *tab) {
	const table = `[aria-label=Ensemble] .scrolls`
	b.do(chromedp.EmulateViewport(phoneWidth, height), chromedp.Focus(chromedp.CSS(table+` a`)))
	defer b.do(chromedp.EmulateViewport(deskWidth, height))
	evaluate[int](b, `document.querySelector(%q).scrollLeft = 200`, table)
	before := b.text(table)
	testkit.Await(b.t, "the zxids to move", func() error {
		if b.text(table) == before {
			return errors.New("they have not")
		}
		return nil
	})
	if got := evaluate[string](b, `[document.querySelector(%q).scrollLeft, document.activeElement.textContent].join()`, table); got != "200,Server 2" {
		b.t.Errorf("after an update, the scroll and the focus are %s", got)
	}
}

// rewindAndWipe takes the ensemble back to the zxid that it returns, and then loses all its disks.
func (c *cluster) rewindAndWipe() (kept string) {
	app := connect(c.t, c.clients[0])
	app.create("/app", "", 0, open)
	app.createChildren("/app", 2000)
	kept = app.create("/kept", "", 0, open)
	app.create("/mistake", "", 0, open)
	app.Close()
	c.do("stop all")
	c.run("restore", "--to-zxid", kept, "--yes")
	c.do("start all")
	app = connect(c.t, c.clients[0])
	app.create("/since", "", 0, open)
	app.Close()
	c.do("stop all")
	c.do("wipe all")
	app = connect(c.t, c.clients[0])
	app.create("/latest", "", 0, open)
	app.Close()
	c.run("bucket", "flush")
	return kept
}

// load reads and writes on the first member, in waves.
func (c *cluster) load() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	var clients []client
	for i := range 8 {
		app, path := connect(c.t, c.clients[0]), fmt.Sprint("/worker-", i)
		app.create(path, "", zk.FlagEphemeral, open)
		clients = append(clients, app)
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				_, _, err := app.Get("/app")
				if err == nil && n%4 == 0 {
					_, err = app.Set(path, nil, -1)
				}
				if err != nil {
					c.t.Error(err)
					return
				}
				time.Sleep(time.Duration(float64(time.Millisecond) * (8 + 3*math.Sin(float64(time.Now().UnixMilli())/2500))))
			}
		})
	}
	c.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
		for _, app := range clients {
			app.Close()
		}
	}
}
