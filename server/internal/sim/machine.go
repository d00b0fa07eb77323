package sim

import (
	"io/fs"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
)

const (
	clientPort   = 2181
	electionPort = 3888
	voters       = 3
)

// site is a standalone server's machine, or an ensemble's. Each but the first is a rival for the bucket.
type site struct {
	machines []*machine
	// No other site reaches it until cutUntil. If it rejects, a firewall refuses their calls meanwhile.
	cutAt, cutUntil time.Duration
	rejects         bool
	replacedAt      time.Duration // When another site took the bucket from it, or 0.
}

// machine is where one process at a time runs.
type machine struct {
	w       *world
	id      int // From 1. Clients are on machine 0.
	site    *site
	ip      netip.Addr
	random  seeded.Random // For the fates of its requests.
	disk    disk
	backup  *disk
	process *process // Nil if none runs.
	starts  int

	// Each fault lasts until a time that is set when it begins.
	pausedUntil time.Duration // Nothing reaches it or leaves it. Its timers do run.
	cutUntil    time.Duration // No other server reaches it.
	outageUntil time.Duration // Every request to the store has the fate outage.
	outage      fate
	flakyUntil  time.Duration // Some requests to the store fail, each in its own way.
	readsUntil  time.Duration // Its clients send no write, which would hold up their reads.
	hangsOnce   bool
}

// disk is a data directory, and what the checker knows of the history on it.
type disk struct {
	files *faultfs.Disk
	inode uint64 // Of its lock. A copy has another, and so has the same disk after a reboot.

	mayBeBehind  bool // It is not the one on which the bucket's owner last ran.
	mayHaveAlarm bool
	syncServed   time.Duration // When it last acknowledged a write under sync, or 0.
	alarmOn      string        // The timeline on which it has stored an alarm.
	alarmAt      time.Time     // When it raised that.
	supersededOn string        // The timeline on which it is known to have been replaced.
}

func (w *world) addSite(size int) *site {
	s := new(site)
	for range size {
		id := len(w.machines) + 1
		m := &machine{w: w, id: id, site: s, ip: netip.AddrFrom4([4]byte{127, 0, 1, byte(id)}), random: w.newStream()}
		m.replaceDisk(disk{files: faultfs.New()})
		w.machines, s.machines = append(w.machines, m), append(s.machines, m)
	}
	return s
}

// each is for a method of [machine].
func (s *site) each(do func(*machine)) {
	for _, m := range s.machines {
		do(m)
	}
}

// reachesStoreSince is the latest of its machines'.
func (s *site) reachesStoreSince() (since time.Duration) {
	s.each(func(m *machine) { since = max(since, m.reachesStoreSince()) })
	return since
}

func (w *world) servers() []*machine { return w.machines[:len(w.machines)-1] }

func (m *machine) myid() int        { return slices.Index(m.site.machines, m) + 1 }
func (m *machine) isObserver() bool { return m.myid() > voters }
func (m *machine) address() string  { return netip.AddrPortFrom(m.ip, clientPort).String() }

// reachesStoreSince and reachesOthersSince return when the last fault on that path ended, or will.
func (m *machine) reachesStoreSince() time.Duration {
	return max(m.pausedUntil, m.outageUntil, m.flakyUntil)
}
func (m *machine) reachesOthersSince() time.Duration {
	return max(m.pausedUntil, m.cutUntil, m.site.cutUntil)
}

// crash ends the process, if there is one, with all that it has written still in the page cache.
func (m *machine) crash() {
	if p := m.process; p != nil {
		m.w.note("%s crashes", p.name)
		m.disk.files = m.disk.files.Kill()
		p.kill()
	}
}

func (m *machine) cutPower() {
	m.crash()
	d := m.disk
	d.files = d.files.PowerCut(m.w.Uint64())
	m.replaceDisk(d)
}

func (m *machine) wipe() {
	m.crash()
	m.w.note("disk %d is wiped", m.id)
	m.replaceDisk(disk{files: faultfs.New()})
}

func (m *machine) replaceDisk(d disk) { m.disk, m.disk.inode = d, m.w.Uint64() }

// copy is what a snapshot of the volume holds.
func (d disk) copy() disk {
	d.files = d.files.Settled()
	return d
}

// open is a [vfs.Disk].
func (d disk) open(path string) vfs.Dir { return numberedDir{d.files.Dir(path), d.inode} }

// numberedDir gives a server's lock a name, by which the next server on it knows that this one has ended.
type numberedDir struct {
	vfs.Dir
	inode uint64
}

func (d numberedDir) Stat(name string) (fs.FileInfo, error) {
	info, err := d.Dir.Stat(name)
	if err != nil || name != "paddock.lock" {
		return info, err
	}
	return numberedFile{info, d.inode}, nil
}

type numberedFile struct {
	fs.FileInfo
	inode uint64
}

func (f numberedFile) Sys() any { return &syscall.Stat_t{Ino: f.inode} }
