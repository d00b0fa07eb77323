package recovery

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

var (
	now           = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	first, second = ensemble.Lineage{Cluster: 7, Timeline: 1}, ensemble.Lineage{Cluster: 7, Timeline: 2}
)

// world is a server and a bucket that answers its reads.
type world struct {
	Machine
	Input
	latest                 Timeline
	prefix                 Prefix
	beat                   Heartbeat
	owner                  Owner
	isRetired              bool
	lacksConditionalWrites bool
	reads                  []Kind
	optional               int // How many of the reads were.
}

func members(ids ...int64) (ms ensemble.Members) {
	for _, id := range ids {
		ms = append(ms, ensemble.Member{ID: id, Host: fmt.Sprint("zk", id), QuorumPort: 2888, ElectionPort: 3888})
	}
	return ms
}

// emptyStandalone has lost its disk in a crash a minute ago, and has watched the bucket for long enough.
func emptyStandalone() *world {
	w := &world{latest: Timeline{ID: "a", Lineage: first}, prefix: Empty}
	w.beat = Heartbeat{Zxid: 0x10, Tip: 0x10, Time: now.Add(-time.Minute), StillFor: 25 * time.Second, Timeout: 25 * time.Second}
	w.Config = Config{AutoCreate: true, BucketURL: "s3://b", MaxLoss: time.Hour, HeartbeatInterval: 5 * time.Second, RetiredKey: "retired.json"}
	w.Now = now
	return w
}

// emptyEnsemble is server 1 of three that have all lost their disks in that crash.
func emptyEnsemble() *world {
	w := emptyStandalone()
	w.Ensemble = &ensemble.Config{ID: 1, Members: members(1, 2, 3), Tick: time.Second, InitLimit: 10}
	w.Disk.Members, w.beat.Voters = w.Ensemble.Membership(), []int64{1, 2, 3}
	w.Voters = ensemble.VoterStates{Abstaining: []int64{1, 2, 3}, IsStuck: true, Chosen: 1, Epoch: 4}
	return w
}

// next answers reads, and returns the first other action.
func (w *world) next() Action {
	for {
		action := w.Next(w.Input)
		switch facts := &w.Bucket; action.Kind {
		case ReadLatest:
			facts.Latest = &w.latest
		case ReadPrefix:
			facts.Prefix = w.prefix
		case ReadRetired:
			facts.IsRetired = &w.isRetired
		case ReadHeartbeat:
			facts.Heartbeat = new(w.beat)
		case AskOwner:
			facts.Owner = new(w.owner)
		case ProbeStore:
			facts.IsConditional = new(!w.lacksConditionalWrites)
		default:
			return action
		}
		w.reads = append(w.reads, action.Kind)
		if action.IsOptional {
			w.optional++
		}
	}
}

func (w *world) expect(t *testing.T, kind Kind, reason string) Action {
	t.Helper()
	got := w.next()
	if got.Kind != kind || (got.Reason == nil) != (reason == "") || !strings.Contains(fmt.Sprint(got.Reason), reason) {
		t.Fatalf("got %+v, want kind %d with the reason %q", got, kind, reason)
	}
	return got
}

// Changes to a world.
func noBucket(w *world)      { w.BucketURL = "" }
func noTimeline(w *world)    { w.latest = Timeline{} }
func noAutoCreate(w *world)  { w.AutoCreate = false }
func initialized(w *world)   { w.prefix = Initialized }
func retired(w *world)       { w.isRetired = true }
func manual(w *world)        { w.IsManual = true }
func sealed(w *world)        { w.beat.IsSealed = true }
func beating(w *world)       { w.beat.HasMoved, w.beat.StillFor, w.beat.IsLive = true, 0, true }
func unwatched(w *world)     { w.beat.StillFor = w.beat.Timeout - 1 }
func answering(w *world)     { w.owner.ServesAt = "zk1:2181" }
func gone(w *world)          { w.owner.IsGone = true }
func synchronous(w *world)   { w.beat.IsSync = true }
func behind(w *world)        { w.Disk.Last-- }
func stale(w *world)         { w.beat.Time = now.Add(-3 * time.Hour) }
func unconditional(w *world) { w.lacksConditionalWrites = true }
func byOperator(w *world)    { w.latest.ByOperator, w.latest.Voters = true, w.beat.Voters }
func laterTimeline(w *world) { w.latest.ID, w.latest.Lineage = "b", second }
func otherCluster(w *world) {
	w.latest.ID, w.latest.Lineage = "c", ensemble.Lineage{Cluster: 8, Timeline: 2}
}
func marked(w *world)    { w.Disk.IsSuperseded = true }
func forced(w *world)    { w.IsForced = true }
func serving(w *world)   { w.IsServing, w.Voters.IsStuck = true, false }
func electing(w *world)  { w.Voters = ensemble.VoterStates{Voting: []int64{1, 2, 3}, HasHistory: true} }
func oneAbsent(w *world) { w.Voters.Abstaining, w.Voters.Absent = []int64{1, 2}, []int64{3} }
func forking(w *world)   { w.Disk.Forking = "a" }
func held(w *world)      { w.Voters = ensemble.VoterStates{Leader: &first, IsHeld: true} }

func hasData(w *world) {
	w.Disk.Lineage, w.Disk.TimelineID, w.Disk.HasData, w.Disk.Last = first, "a", true, 0x10
	w.Voters.HasData, w.Voters.HasHistory = w.Ensemble != nil, w.Ensemble != nil
}

func reconfigured(w *world) {
	w.Ensemble.Reconfigurable, w.beat.Voters = true, []int64{1, 2, 4}
	w.beat.Members = ensemble.Membership{Members: members(1, 2, 4), Version: 9}
}

type changes []func(*world)

type decisions map[string]struct {
	given  changes
	want   Kind
	reason string
}

func (tests decisions) run(t *testing.T, start func() *world) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := start()
			for _, change := range test.given {
				change(w)
			}
			w.expect(t, test.want, test.reason)
		})
	}
}

// takeovers holds what members and standalone servers have in common. Their first step to a fork is proceed.
func takeovers(proceed Kind) decisions {
	return decisions{
		"a still heartbeat":             {nil, proceed, ""},
		"a moving heartbeat":            {changes{beating}, Wait, "another server is still writing to s3://b"},
		"a stale heartbeat":             {changes{stale}, Wait, "writes after 2030-01-01T09:00:00.000Z (0x10) may be lost; to restore it anyway, run 'paddock restore --config FILE', or start with -Dbucket.maxLoss=5h"},
		"stale only after the watch":    {changes{func(w *world) { w.MaxLoss = 36 * time.Second }}, proceed, ""},
		"a watch that is not over":      {changes{unwatched}, Wait, "making sure"},
		"a refused address":             {changes{unwatched, gone}, Wait, "making sure"},
		"an owner that answers":         {changes{answering}, Wait, "the server at zk1:2181 still serves"},
		"a seal":                        {changes{unwatched, sealed}, proceed, ""},
		"a seal, and an answer":         {changes{sealed, answering}, Wait, "still serves"},
		"a seal, and a notice":          {changes{unwatched, sealed, func(w *world) { w.beat.HasNotice = true }}, Wait, "making sure"},
		"sync, and a refused address":   {changes{unwatched, synchronous, gone, stale}, proceed, ""},
		"sync, refused, and beating":    {changes{beating, synchronous, gone}, Wait, "still writing"},
		"sync, and silence":             {changes{unwatched, synchronous}, Wait, "making sure"},
		"sync, and a peer that answers": {changes{synchronous, gone, answering}, Wait, "still serves"},
		"an old seal":                   {changes{stale, sealed}, proceed, ""},
		"manual recovery":               {changes{manual, sealed}, Wait, "bucket.recovery is manual; to restore from s3://b, where its server stopped cleanly"},
		"a retired prefix":              {changes{retired}, Wait, "delete its retired.json"},
		"other voters":                  {changes{func(w *world) { w.beat.Voters = []int64{4, 5} }}, Wait, "belongs to an ensemble of servers [4 5]"},
		"no conditional writes":         {changes{unconditional}, Wait, "two servers could both take it over"},
		"an operator's timeline":        {changes{byOperator, manual, stale, unconditional}, proceed, ""},
		"an operator's, retired":        {changes{byOperator, retired}, Wait, "is retired"},
		"an operator's, being written":  {changes{byOperator, beating}, Wait, "still writing"},
		"an operator's, for others":     {changes{byOperator, func(w *world) { w.latest.Voters = []int64{9} }}, Wait, "belongs to an ensemble of servers [9]"},
		"a first start":                 {changes{noTimeline, unconditional}, proceed, ""},
		"a first start, not allowed":    {changes{noTimeline, noAutoCreate}, Wait, "db.autocreate is false"},
		"a first start, after init":     {changes{noTimeline, noAutoCreate, initialized}, proceed, ""},
		"a first start that comes late": {changes{noTimeline, func(w *world) { w.prefix = JustTaken }}, Wait, "another server has just started"},
	}
}

func TestEmptyStandaloneServerTakesOver(t *testing.T) { takeovers(Fork).run(t, emptyStandalone) }

func TestEmptyEnsembleTakesOver(t *testing.T) { takeovers(Claim).run(t, emptyEnsemble) }

func TestStandaloneServerWithData(t *testing.T) {
	decisions{
		"its own timeline":              {changes{hasData}, Serve, ""},
		"an empty bucket":               {changes{hasData, noTimeline}, Serve, ""},
		"another cluster's bucket":      {changes{hasData, otherCluster}, Serve, ""},
		"an owner that is silent":       {changes{hasData, beating}, Wait, "still writing"},
		"an owner that has been silent": {changes{hasData, unwatched}, Serve, ""},
		"a silent owner, just seen":     {changes{hasData, func(w *world) { w.beat.StillFor = 0 }}, Wait, "making sure"},
		"an owner that is gone":         {changes{hasData, beating, gone}, Serve, ""},
		"an owner that answers":         {changes{hasData, answering}, Wait, "still serves"},
		"behind the bucket":             {changes{hasData, behind}, StepAside, ""},
		"behind a live server":          {changes{hasData, behind, beating}, Wait, "still writing"},
		"behind, with an alarm":         {changes{hasData, behind, func(w *world) { w.Disk.HasAlarm = true }}, Serve, ""},
		"a later timeline":              {changes{hasData, laterTimeline}, MarkSuperseded, ""},
		"superseded by a server":        {changes{hasData, laterTimeline, marked}, Wait, "this disk, of timeline 1, is from before that"},
		"superseded, bucket emptied":    {changes{hasData, noTimeline, marked}, Wait, "another server has taken over"},
		"superseded by an operator":     {changes{hasData, laterTimeline, marked, byOperator}, StepAside, ""},
		"superseded, another cluster":   {changes{hasData, otherCluster, marked, byOperator}, Wait, "another server has taken over"},
	}.run(t, emptyStandalone)
}

func TestForcedFork(t *testing.T) {
	decisions{
		"what stops a server":      {changes{forced, hasData, manual, stale, retired, unconditional}, Fork, ""},
		"an empty disk":            {changes{forced}, Fork, ""},
		"an empty bucket":          {changes{forced, hasData, noTimeline}, Fork, ""},
		"a moving heartbeat":       {changes{forced, hasData, beating}, Wait, "still writing"},
		"a later timeline":         {changes{forced, hasData, laterTimeline}, Wait, "timeline 2 in s3://b has replaced this disk's"},
		"another cluster's bucket": {changes{forced, hasData, otherCluster}, Wait, "does not hold this disk's history"},
	}.run(t, emptyEnsemble)
}

func TestMemberForks(t *testing.T) {
	apache := func(w *world) { w.Voters.Apache = []int64{3} }
	superseded := func(w *world) { w.Voters.Superseded = true }
	oneLine := func(w *world) { w.Disk.Members.Members = members(1) }
	observerAt := func(l ensemble.Lineage, last int64) func(*world) {
		return func(w *world) { w.Voters.Observers = []ensemble.ObserverState{{ID: 4, Lineage: l, Last: last}} }
	}
	listsObserver := func(w *world) {
		w.Disk.Members.Members = append(members(1, 2, 3), ensemble.Member{ID: 4, Observer: true})
	}
	elsewhere := func(w *world) { w.beat.Members.Members[0].Host = "production" }
	decisions{
		"from its own disk":               {changes{hasData}, Claim, ""},
		"another is chosen":               {changes{func(w *world) { w.Voters.Chosen = 2 }}, Wait, "server 2 is to begin a timeline"},
		"a voter is absent":               {changes{oneAbsent}, Wait, "with servers [3] out of reach; start those too"},
		"absent, and it has data":         {changes{oneAbsent, hasData}, Wait, "to give up any write that only they have, stop server 1"},
		"absent, and the bucket is stale": {changes{oneAbsent, stale}, Wait, "start those first; besides, s3://b is staler"},
		"absent, an operator's timeline":  {changes{oneAbsent, byOperator}, Claim, ""},
		"absent at a first start":         {changes{oneAbsent, noTimeline}, Claim, ""},
		"absent, no conditional writes":   {changes{oneAbsent, noTimeline, unconditional}, Wait, "only once servers [3] are started too"},
		"a voter is Apache's":             {changes{apache, hasData, byOperator}, Wait, "to serve the data of server 1"},
		"superseded by a server":          {changes{superseded}, Wait, "has replaced this ensemble's"},
		"superseded by an operator":       {changes{superseded, byOperator}, Claim, ""},
		"one superseded, by its own":      {changes{superseded, hasData}, Claim, ""},
		"a reconfig since the heartbeat":  {changes{reconfigured, hasData, func(w *world) { w.Disk.Members.Version = 10 }}, Claim, ""},
		"an observer is ahead under sync": {changes{synchronous, observerAt(first, 0x11)}, Claim, ""},
		"manual, and it has data":         {changes{manual, hasData}, Wait, "run 'paddock recover --config FILE' there"},
		"data, and an empty bucket":       {changes{hasData, noTimeline}, Wait, "s3://b is empty, so check bucket.url"},
		"data, and another's bucket":      {changes{hasData, otherCluster}, Wait, "is not known to hold this disk's history"},
		"data, and a later timeline":      {changes{hasData, laterTimeline}, StepAside, ""},
		"a reconfig in the bucket":        {changes{reconfigured}, AdoptMembers, "has made the voters [1 2 4]"},
		"a reconfig of other hosts":       {changes{reconfigured, elsewhere}, Wait, "belongs to an ensemble of servers [1 2 4]"},
		"a reconfig, and one line":        {changes{reconfigured, oneLine}, Wait, "run 'paddock restore --config FILE'"},
		"an observer is ahead":            {changes{observerAt(first, 0x11)}, Wait, "observer 4 has writes that no voter has"},
		"an observer has yet to speak":    {changes{listsObserver}, Wait, "giving the observers the time"},
		"an observer stays silent":        {changes{listsObserver, func(w *world) { w.Uptime = observerWait }}, Claim, ""},
		"an observer is level":            {changes{observerAt(first, 0x10)}, Claim, ""},
		"an observer is behind a voter":   {changes{hasData, observerAt(first, 0x11), func(w *world) { w.Voters.Last = 0x11 }}, Claim, ""},
		"another timeline's observer":     {changes{observerAt(second, 0x11)}, Claim, ""},
		"its fork was cut short":          {changes{forking}, ResumeFork, ""},
		"its fork was overtaken":          {changes{forking, laterTimeline}, AbandonFork, ""},
		"its fork is no longer in doubt":  {changes{func(w *world) { w.Voters.IsForking = true }}, EndFork, ""},
		"its fork was never created":      {changes{forking, noTimeline}, AbandonFork, ""},
	}.run(t, emptyEnsemble)
}

func TestMemberThatDoesNotFork(t *testing.T) {
	foreign := func(w *world) { w.Voters.Foreign = []int64{3} }
	pending := func(w *world) { w.Disk.NextMembers = ensemble.Membership{Members: members(1, 2, 4)} }
	decisions{
		"it serves":                      {changes{serving, forking}, Serve, ""},
		"a voter has a later timeline":   {changes{hasData, serving, func(w *world) { w.Voters.Later = 2 }}, StepAside, ""},
		"the shipper has found one":      {changes{hasData, serving, func(w *world) { w.Later = 2 }}, StepAside, ""},
		"it is on that timeline already": {changes{hasData, serving, func(w *world) { w.Later = 1 }}, Serve, ""},
		"a live bucket and a leader":     {changes{held, beating}, Preload, ""},
		"a bucket that nobody ships to":  {changes{held}, Release, ""},
		"a bucket of another timeline":   {changes{held, beating, laterTimeline}, Release, ""},
		"an empty bucket":                {changes{held, beating, noTimeline}, Release, ""},
		"a leader of unknown lineage":    {changes{held, beating, func(w *world) { w.Voters.Leader = new(ensemble.Lineage) }}, Release, ""},
		"a leader that it cannot join":   {changes{held, func(w *world) { w.Voters.IsHeld = false }}, Wait, "or 20s after its start"},
		"an election":                    {changes{electing}, Wait, "an election is under way"},
		"an absent voter":                {changes{electing, oneAbsent}, Wait, "if a quorum is gone for good"},
		"a pending reconfig":             {changes{electing, pending}, Wait, "also needs a quorum of servers [1 2 4]"},
		"another history":                {changes{electing, foreign}, Wait, "servers [3] have another history"},
		"another cluster":                {changes{electing, foreign, hasData}, Wait, "servers [3] belong to another cluster"},
		"no bucket, and no history":      {changes{noBucket}, Wait, "may not begin a history unasked"},
		"no bucket, and an absent voter": {changes{noBucket, oneAbsent}, Wait, "they may hold the data"},
		"no bucket, and one disk":        {changes{noBucket, hasData}, Wait, "to serve the data of server 1"},
	}.run(t, emptyEnsemble)
}

func TestObserverShipsOnlyForALostQuorum(t *testing.T) {
	ahead := func(w *world) { w.Disk.Last++ }
	decisions{
		"it is ahead":          {changes{ahead}, ShipRest, ""},
		"it is level":          {nil, Wait, "has nothing for the bucket"},
		"another timeline":     {changes{ahead, laterTimeline}, Wait, "has nothing for the bucket"},
		"the voters can elect": {changes{ahead, electing}, Wait, "an election is under way"},
	}.run(t, func() *world {
		w := emptyEnsemble()
		hasData(w)
		w.Ensemble.ID, w.Voters.IsStuck = 4, false
		return w
	})
}

func TestOnlyAServersForkOfASynchronousTipKeepsSessions(t *testing.T) {
	for want, all := range map[bool][]changes{true: {{synchronous}}, false: {nil, {sealed}, {synchronous, forced}, {synchronous, byOperator}}} {
		for i, given := range all {
			w := emptyStandalone()
			for _, change := range given {
				change(w)
			}
			if w.expect(t, Fork, ""); w.KeepsSessions() != want {
				t.Errorf("case %d: want %t", i, want)
			}
		}
	}
}

func TestNewcomerLeavesAnEmptiedBucketToItsOwnerForAWhile(t *testing.T) {
	w := emptyStandalone()
	answering(w)
	w.expect(t, Wait, "still serves")
	noTimeline(w)
	w.Uptime += 2*w.beat.Timeout - 1
	w.expect(t, Wait, "its server may heal it")
	w.Uptime++
	w.expect(t, Fork, "")
}

func TestOutageDoesNotLetADiskServeThatWasSeenToBeACopy(t *testing.T) {
	for _, found := range []func(*world){behind, answering} {
		w := emptyStandalone()
		hasData(w)
		beating(w)
		found(w)
		w.expect(t, Wait, "stop it")
		if next := w.Next(w.Input); next.Kind != ReadLatest || next.IsOptional {
			t.Errorf("it goes on with %+v", next)
		}
	}
}

func TestForkNeedsItsClaimConfirmedUnchanged(t *testing.T) {
	confirmed := func(w *world) { w.Voters.IsConfirmed = true }
	for name, given := range map[string]changes{
		"a voter has changed": {confirmed, func(w *world) { w.Voters.Epoch++ }},
		"a voter has left":    {confirmed, oneAbsent},
		"an election can end": {electing},
		"the echoes are late": {confirmed, func(w *world) { w.Uptime += claimTimeout }},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyEnsemble()
			w.expect(t, Claim, "")
			w.expect(t, AwaitConfirmation, "")
			for _, change := range given {
				change(w)
			}
			w.expect(t, Unclaim, "")
			w.expect(t, Wait, "the other servers changed")
		})
	}
	w := emptyEnsemble()
	w.expect(t, Claim, "")
	confirmed(w)
	if fork := w.expect(t, Fork, ""); fork.Epoch != 4 {
		t.Errorf("it forks above epoch %d, want 4", fork.Epoch)
	}
	w.Fail(errors.New("HTTP 503"), false)
	w.expect(t, Unclaim, "")
	w.expect(t, Wait, "HTTP 503")
}

func TestPreloadEndsInARelease(t *testing.T) {
	w := emptyEnsemble()
	held(w)
	beating(w)
	w.expect(t, Preload, "")
	w.expect(t, Release, "")
	if w.optional != 2 || len(w.reads) != 2 {
		t.Errorf("%d of the reads %v were optional, want both", w.optional, w.reads)
	}
}

func TestOnlyAGoodDiskGoesOnWithoutTheBucketsAnswer(t *testing.T) {
	for _, disk := range []Disk{{}, {HasData: true}, {HasData: true, IsSuperseded: true}} {
		w := emptyStandalone()
		w.Disk = disk
		if w.next(); (w.optional > 0) != (disk.HasData && !disk.IsSuperseded) {
			t.Errorf("%+v made %d optional reads", disk, w.optional)
		}
	}
}

func TestBucketIsAskedAgainOnlyAfterAPauseOrAChange(t *testing.T) {
	w := emptyEnsemble()
	unconditional(w)
	expectReads := func(want ...Kind) {
		t.Helper()
		w.reads = nil
		if w.expect(t, Wait, "no conditional writes"); !slices.Equal(w.reads, want) {
			t.Errorf("it reads %v, want %v", w.reads, want)
		}
	}
	expectReads(ReadLatest, ReadRetired, ReadHeartbeat, AskOwner, ProbeStore)
	w.Uptime += time.Second
	expectReads()
	w.Voters.Epoch++
	expectReads(ReadLatest, ReadRetired, ReadHeartbeat, AskOwner)
	w.Uptime += 3 * time.Second
	expectReads(ReadLatest, ReadRetired, ReadHeartbeat, AskOwner)
}

func TestOnlyAFailureForGoodIsTriedLessAndLessOften(t *testing.T) {
	w := emptyEnsemble()
	var got []string
	for _, isPermanent := range []bool{true, true, true, true, true, true, true, false} {
		w.Next(w.Input)
		w.Fail(errors.New("failure"), isPermanent)
		w.expect(t, Wait, "failure")
		got = append(got, (w.retryAt - w.Uptime).String())
		w.Uptime = w.retryAt + 1
	}
	stale(w)
	w.expect(t, Wait, "staler")
	got = append(got, (w.retryAt - w.Uptime).String())
	if got, want := strings.Join(got, " "), "2s 4s 8s 16s 32s 1m0s 1m0s 2s 2s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTrust(t *testing.T) {
	for _, test := range []struct {
		cfg    Config
		stored string
		isUsed bool
		want   ensemble.Trust
	}{
		{Config{AutoCreate: true}, "", false, ensemble.Fresh},
		{Config{AutoCreate: true, BucketURL: "s3://b"}, "", false, ensemble.Empty},
		{Config{}, "", false, ensemble.Empty},
		{Config{}, "", true, ensemble.Intact},
		{Config{}, "intact", false, ensemble.Intact},
		{Config{}, "recovering", true, ensemble.Recovering},
		{Config{}, "founding", true, ensemble.Founding},
	} {
		if got := test.cfg.Trust(test.stored, test.isUsed); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestForkTakesTheDiskOnlyIfItGoesAsFarAsTheBucket(t *testing.T) {
	for zxids, want := range map[[2]int64]bool{{0, 0}: false, {4, 5}: false, {5, 5}: true, {6, 5}: true} {
		if got := ForksFromDisk(zxids[0], zxids[1]); got != want {
			t.Errorf("%v: got %t", zxids, got)
		}
	}
}
