//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// latestCopy is how many ticks late a request can reach the store. That outlasts an election, and a round.
const latestCopy = 25

// faultyBucket is MinIO, behind a proxy on the hub that fails some servers' requests.
type faultyBucket struct {
	t      *testing.T
	store  *rig.MinIO
	name   string
	tick   time.Duration
	faults sync.Map // Its keys are the faults in force.

	mu       sync.Mutex
	hung     context.Context // Its end cuts off the requests that hang.
	release  context.CancelFunc
	lastCopy time.Time // When the last late or duplicated request is due.
	harmed   map[faultKind]int
}

func newFaultyBucket(t *testing.T, tick time.Duration) *faultyBucket {
	b := &faultyBucket{t: t, store: rig.StartMinIO(t), tick: tick, harmed: map[faultKind]int{}}
	b.name = b.store.NewBucket(t)
	b.hung, b.release = context.WithCancel(t.Context())
	rig.StartProxyAt(t, net.JoinHostPort(hub, bucketPort), b.store.Endpoint, b.serve)
	return b
}

func (b *faultyBucket) attach(s *rig.Server) {
	b.store.Attach(b.name, s)
	s.Settings["bucket.endpoint"] = "http://" + net.JoinHostPort(hub, bucketPort)
}

func (b *faultyBucket) take(step faultStep) {
	switch {
	case step.Kind == faultVanishSome && step.Begins:
		b.remove(func(string) bool { return rand.N(3) == 0 })
	case step.Kind == faultVanishAll && step.Begins:
		b.remove(func(string) bool { return true })
	case step.Kind.isVanishing():
	case step.Begins:
		b.faults.Store(step.fault, nil)
	default:
		b.faults.Delete(step.fault)
	}
}

func (b *faultyBucket) serve(w http.ResponseWriter, r *http.Request, store http.Handler) {
	caller, _, _ := net.SplitHostPort(r.RemoteAddr)
	b.hookFor(func(id int) bool { return host(id) == caller })(w, r, store)
}

// hookFor returns what the faults in force do to a request of the given servers.
func (b *faultyBucket) hookFor(isCaller func(id int) bool) rig.Hook {
	hook := rig.Pass
	for key := range b.faults.Range {
		if f := key.(*fault); slices.ContainsFunc(f.Targets, isCaller) {
			hook = b.harm(f.Kind)
		}
	}
	return hook
}

func (b *faultyBucket) harm(kind faultKind) rig.Hook {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.harmed[kind]++
	switch kind {
	case faultBucketErrors:
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	case faultBucketHung:
		return hangUntil(b.hung)
	case faultBucketLate: // The caller gives up because its own time runs out, or because its connection breaks.
		return b.replay([]rig.Hook{hangUntil(b.hung), rig.HangUp}[rand.N(2)])
	case faultBucketTwice:
		return b.replay(rig.Pass)
	}
	return rig.LoseReply
}

// hangUntil outlasts its fault, so the caller must give up by itself.
func hangUntil(released context.Context) rig.Hook {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		ctx, cancel := context.WithCancel(r.Context())
		defer context.AfterFunc(released, cancel)()
		rig.Hang(w, r.WithContext(ctx), store)
	}
}

func (b *faultyBucket) replay(first rig.Hook) rig.Hook {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		lateness := rand.N(latestCopy * b.tick)
		defer func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if due := time.Now().Add(lateness); due.After(b.lastCopy) {
				b.lastCopy = due
			}
		}()
		rig.Replay(lateness, first)(w, r, store)
	}
}

// calm cuts off the requests that still hang, and waits until no copy is on its way.
func (b *faultyBucket) calm() {
	b.mu.Lock()
	b.release()
	b.hung, b.release = context.WithCancel(b.t.Context())
	b.mu.Unlock()
	for wait := b.tick / 10; wait > 0; {
		time.Sleep(wait)
		b.mu.Lock()
		wait = time.Until(b.lastCopy)
		b.mu.Unlock()
	}
}

// harmedRequests returns how many requests a kind of fault has met.
func (b *faultyBucket) harmedRequests(kind faultKind) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.harmed[kind]
}

// objects returns the ETag of each key.
func (b *faultyBucket) objects() map[string]string {
	tags := map[string]string{}
	for object := range b.store.Client.ListObjects(b.t.Context(), b.name, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			b.t.Fatal(object.Err)
		}
		tags[object.Key] = object.ETag
	}
	return tags
}

// remove deletes objects behind the servers' backs, a thousand in a request.
func (b *faultyBucket) remove(pick func(key string) bool) {
	objects := b.objects()
	picked := make(chan minio.ObjectInfo, len(objects))
	for key := range objects {
		if pick(key) {
			picked <- minio.ObjectInfo{Key: key}
		}
	}
	close(picked)
	for failure := range b.store.Client.RemoveObjects(b.t.Context(), b.name, picked, minio.RemoveObjectsOptions{}) {
		b.t.Fatal(failure.Err)
	}
}

func isOwnersRecord(key string) bool { return strings.Contains(key, "/owners/") }

// heartbeats returns a check that passes once an owner has written a record since this call.
func (b *faultyBucket) heartbeats() func() error {
	before := b.objects()
	return func() error {
		for key, tag := range b.objects() {
			if isOwnersRecord(key) && tag != before[key] {
				return nil
			}
		}
		return errors.New("no record has changed")
	}
}
