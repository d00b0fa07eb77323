//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// sealedHistory is a bucket whose history ends in an accident. Each trial gets a copy.
type sealedHistory struct {
	store   *rig.MinIO
	objects map[string][]byte
	after   znodes
	accident
	// beat is the key of its heartbeat. A restore commits by creating record, and seals by rewriting nextBeat.
	beat, record, nextBeat string
}

func newSealedHistory(t *testing.T, newServer func(testing.TB, rig.Settings) *rig.Server) *sealedHistory {
	d := &sealedHistory{store: rig.StartMinIO(t), objects: map[string][]byte{}}
	name, server := d.store.NewBucket(t), newServer(t, treeSettings(rig.Settings{"bucket.shipInterval": "1h"}))
	d.store.Attach(name, server)
	// Each run of the server ships one segment.
	for _, path := range []string{"/app", "/app/one"} {
		create(t, server.Start().Dial(), path, proto.Persistent)
		server.Stop()
	}
	conn := server.Start().Dial()
	d.before = readTree(t, server)
	reply := mustDo(t, conn, proto.Request{Op: proto.OpDelete, Path: "/app/one", Version: proto.AnyVersion})
	d.after = readTree(t, server)
	server.Stop()
	d.lastGood.Zxid = bucket.Zxid(reply.Zxid - 1)
	for object := range d.store.Client.ListObjects(t.Context(), name, minio.ListObjectsOptions{Recursive: true}) {
		body, err := d.store.Client.GetObject(t.Context(), name, object.Key, minio.GetObjectOptions{})
		if err == nil {
			d.objects[object.Key], err = io.ReadAll(body)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	d.dropCutSegments()
	d.beat, d.record, d.nextBeat = "1/heartbeat.json", "timelines/2.json", "2/heartbeat.json"
	if claim := bucketStatus(t, server).Heartbeat.Claim; claim != 0 { // A notice comes between two claims.
		d.beat, d.record = fmt.Sprintf("owners/%010d.json", claim), fmt.Sprintf("owners/%010d.json", claim+2)
		d.nextBeat = d.record
	}
	return d
}

// dropCutSegments keeps only the longest of the segments that begin at one zxid. A stop that cuts an upload short leaves two.
func (d *sealedHistory) dropCutSegments() {
	keys := slices.Sorted(maps.Keys(d.objects))
	for i, key := range keys[:len(keys)-1] {
		if start, _, _ := strings.Cut(key, "-"); strings.Contains(key, "/logs/") && strings.HasPrefix(keys[i+1], start) {
			delete(d.objects, key)
		}
	}
}

// trial is a server with an empty disk, and its own copy of a sealedHistory's bucket.
type trial struct {
	*sealedHistory
	t      *testing.T
	server *rig.Server
}

// newTrial passes each object through harm, which may return nil to lose it.
func (d *sealedHistory) newTrial(t *testing.T, harm func(key string, body []byte) []byte) trial {
	bucket, server := d.store.NewBucket(t), rig.NewPaddock(t, treeSettings(nil))
	d.store.Attach(bucket, server)
	for key, body := range d.objects {
		if harm != nil {
			body = harm(key, bytes.Clone(body))
		}
		if body == nil {
			continue
		}
		if _, err := d.store.Client.PutObject(t.Context(), bucket, key, bytes.NewReader(body), int64(len(body)), minio.PutObjectOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	mustRun(t, server, "restore", "--help") // It writes the zoo.cfg.
	return trial{d, t, server}
}

// interference stands between a restore and MinIO. It may kill the restore.
type interference func(w http.ResponseWriter, r *http.Request, forward http.Handler, kill func())

// restore runs the command to the last good point, through a proxy.
func (tr trial) restore(interfere interference, args ...string) (output string, err error) {
	var process *rig.Process
	var started sync.WaitGroup
	started.Add(1)
	proxy := rig.StartProxy(tr.t, tr.store.Endpoint, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		started.Wait()
		interfere(w, r, forward, process.Kill)
	})
	config, err := os.ReadFile(tr.server.ConfigFile)
	if err == nil {
		err = os.WriteFile(tr.server.ConfigFile, bytes.ReplaceAll(config, []byte(tr.store.Endpoint), []byte(proxy.Endpoint)), 0o600)
	}
	if err != nil {
		tr.t.Fatal(err)
	}
	cmd := exec.Command(rig.PaddockBinary(tr.t), append([]string{"restore", "--yes", tr.byZxid(), tr.server.ConfigFile}, args...)...)
	cmd.Env = tr.store.Env()
	process = rig.Start(tr.t, cmd)
	started.Done()
	err = process.Wait()
	return process.Output(), err
}

// wantOutcome checks that a server gets the whole restored tree, or else the
// whole old one, and reports which.
func (tr trial) wantOutcome() (restored bool) {
	tr.t.Helper()
	want := tr.after
	if restored = bucketStatus(tr.t, tr.server).Timeline.Timeline > 1; restored {
		want = tr.before
	}
	wantTree(tr.t, tr.server.Start(), want)
	tr.server.Kill()
	return restored
}

// at interferes with the requests that have a method and contain part, but only so many times.
func at(method, part string, times int64, fault interference) interference {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler, kill func()) {
		if r.Method == method && strings.Contains(r.URL.String(), part) && seen.Add(1) <= times {
			fault(w, r, forward, kill)
		} else {
			forward.ServeHTTP(w, r)
		}
	}
}

// unlessConditional spares the writes that create an object.
func unlessConditional(fault interference) interference {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler, kill func()) {
		if r.Header.Get("If-None-Match") == "" {
			fault(w, r, forward, kill)
		} else {
			forward.ServeHTTP(w, r)
		}
	}
}

func failWith(status int, code string) interference {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler, _ func()) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
	}
}

func loseReply(w http.ResponseWriter, r *http.Request, forward http.Handler, _ func()) {
	rig.LoseReply(w, r, forward)
}

// sendHalf sends half of a body. Then it stalls until the client gives up, or hangs up.
func sendHalf(stall bool) interference {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler, _ func()) {
		if stall && r.Header.Get("Range") != "" { // Or each resumption would get a little further.
			rig.Hang(w, r, forward)
		}
		whole := httptest.NewRecorder()
		forward.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		if w.(http.Flusher).Flush(); stall {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}
}

func TestRestoreCommandEndsWellUnderFaults(t *testing.T) {
	t.Parallel()
	var versions sync.WaitGroup
	defer versions.Wait()
	for name, newServer := range writersOfEachVersion {
		versions.Go(func() { t.Run(name, func(t *testing.T) { newSealedHistory(t, newServer).checkFaults(t) }) })
	}
}

func (d *sealedHistory) checkFaults(t *testing.T) {
	const always = 1000
	denied, broken := failWith(http.StatusForbidden, "AccessDenied"), failWith(http.StatusInternalServerError, "InternalError")
	faults := map[string]struct {
		interference
		refusal  string // Empty if the command must succeed.
		restored bool
	}{
		"one error":               {at("GET", "/logs/", 1, broken), "", true},
		"listing fails":           {at("GET", "list-type", always, broken), "InternalError", false},
		"heartbeat is unreadable": {at("GET", d.beat, always, denied), "access denied", false},
		"download is cut":         {at("GET", "/snapshots/", always, sendHalf(false)), "unexpected EOF; nothing was changed: run the command again", false},
		"one download is cut":     {at("GET", "/snapshots/", 1, sendHalf(false)), "", true},
		"download stalls":         {at("GET", "/snapshots/", always, sendHalf(true)), "no byte moved", false},
		"upload fails":            {at("PUT", "/snapshots/", always, broken), "InternalError", false},
		"record is refused":       {at("PUT", d.record, always, denied), "access denied", false},
		"upload's reply is lost":  {at("PUT", "/snapshots/", 1, loseReply), "", true},
		"record's reply is lost":  {at("PUT", d.record, 1, loseReply), "", true},
		"all its replies are too": {at("PUT", d.record, always, loseReply), "", true},
		"seal fails":              {at("PUT", d.nextBeat, always, unlessConditional(denied)), "", true},
	}
	// Most of these wait, for a retry or a stall, so they do not queue for a core.
	var trials sync.WaitGroup
	defer trials.Wait()
	for name, c := range faults {
		trials.Go(func() {
			t.Run(name, func(t *testing.T) {
				tr := d.newTrial(t, nil)
				if output, err := tr.restore(c.interference); (err == nil) != (c.refusal == "") || !strings.Contains(output, c.refusal) {
					t.Errorf("got %v, want the refusal %q", err, c.refusal)
				}
				if restored := tr.wantOutcome(); restored != c.restored {
					t.Errorf("restored is %v", restored)
				}
			})
		})
	}
	trials.Go(func() { t.Run("damage", d.checkDamage) })
	trials.Go(func() { t.Run("kills", d.checkKills) })
}

// checkDamage harms what follows the creation of /app, 0x3.
func (d *sealedHistory) checkDamage(t *testing.T) {
	const segment = "1/logs/0000000000000003-"
	for name, harm := range map[string]func([]byte) []byte{
		"missing": func([]byte) []byte { return nil },
		"flipped": func(body []byte) []byte {
			body[len(body)-20] ^= 1
			return body
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := d.newTrial(t, func(key string, body []byte) []byte {
				if strings.Contains(key, segment) {
					return harm(body)
				}
				return body
			})
			into := t.TempDir()
			for _, flags := range [][]string{{}, {d.byZxid()}, {"--into", into}} {
				output, err := tr.server.Command(append([]string{"restore", "--yes"}, flags...)...)
				if err == nil || !strings.Contains(output, "zxid 0x3") || name == "flipped" && !strings.Contains(output, segment) {
					t.Errorf("%q gave %v:\n%s", flags, err, output)
				}
			}
			if _, err := os.Stat(filepath.Join(into, "version-2")); !os.IsNotExist(err) || bucketStatus(t, tr.server).Timeline.Timeline != 1 {
				t.Errorf("a refused restore left something behind: %v", err)
			}
			mustRun(t, tr.server, "restore", "--yes", "--to-zxid", "0x3")
			if tree := readTree(t, tr.server.Start()); len(tree) != 2 || tree["/app"].Stat.Czxid != 3 {
				t.Errorf("accepting the loss gave %v", tree)
			}
		})
	}
}

// killAt kills the restore at its nth write, before or after MinIO carries that out. It
// notes the paths of the writes that landed.
func killAt(n int, lands bool, landed *sync.Map) interference {
	var writes atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler, kill func()) {
		if r.Method == http.MethodGet {
			forward.ServeHTTP(w, r)
			return
		}
		switch past := int(writes.Add(1)) - n; {
		case past < 0:
			landed.Store(r.URL.Path, true)
			forward.ServeHTTP(w, r)
			return
		case past == 0 && lands:
			landed.Store(r.URL.Path, true)
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		kill()
	}
}

func killNow(_ http.ResponseWriter, _ *http.Request, _ http.Handler, kill func()) { kill() }

func undisturbed(w http.ResponseWriter, r *http.Request, forward http.Handler, _ func()) {
	forward.ServeHTTP(w, r)
}

func (d *sealedHistory) checkKills(t *testing.T) {
	writes := 0
	for isKilled := true; isKilled && !t.Failed(); writes++ {
		isKilled = false
		for _, lands := range []bool{false, true} {
			t.Run(fmt.Sprint("write ", writes+1, " lands ", lands), func(t *testing.T) {
				tr, landed := d.newTrial(t, nil), new(sync.Map)
				_, err := tr.restore(killAt(writes+1, lands, landed))
				isKilled = err != nil
				_, isCommitted := landed.Load(strings.TrimPrefix(tr.server.Settings["bucket.url"], "s3:/") + "/" + d.record)
				if restored := tr.wantOutcome(); restored != isCommitted || !isKilled && !restored {
					t.Errorf("restored is %v", restored)
				}
				mustRun(t, tr.server, "restore", "--yes", d.byZxid())
				wantTree(t, tr.server.Start(), d.before)
			})
		}
	}
	if writes <= 3 {
		t.Errorf("the restore outlived a kill at write %d, before its base, record and seal", writes)
	}

	t.Run("into", func(t *testing.T) {
		tr := d.newTrial(t, nil)
		if _, err := tr.restore(at("GET", "/snapshots/", 1, killNow), "--into", tr.server.DataDir()); err == nil || tr.server.Files("*") != nil {
			t.Fatalf("a kill gave %v, and left %q", err, tr.server.Files("*"))
		}
		mustRun(t, tr.server, "restore", "--yes", d.byZxid(), "--into", tr.server.DataDir())
		delete(tr.server.Settings, "bucket.url")
		wantTree(t, tr.server.Start(), d.before)
	})

	t.Run("clone", func(t *testing.T) {
		source, clone := d.newTrial(t, nil), d.newTrial(t, func(string, []byte) []byte { return nil })
		// It is the clone's zoo.cfg that goes through the proxy.
		fromSource := "-Dbucket.url=" + source.server.Settings["bucket.url"]
		if _, err := clone.restore(killAt(1, true, new(sync.Map)), fromSource, "--clone", clone.server.ConfigFile); err == nil {
			t.Fatal("the restore outlived its kill")
		}
		if output, err := clone.server.Command("serve"); err == nil || !strings.Contains(output, "not empty") {
			t.Errorf("a server on half a clone gave %v:\n%s", err, output)
		}
		if _, err := clone.restore(undisturbed, fromSource, "--clone", clone.server.ConfigFile); err != nil {
			t.Fatal(err)
		}
		wantTree(t, clone.server.Start(), d.before)
	})
}
