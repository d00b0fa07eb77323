// Package config turns what an operator has set into a server's checked settings. It reads
// zoo.cfg and its dynamic file, -D flags, JVMFLAGS and the scripts that set it, PADDOCK_*
// variables, and the variables of container images.
package config

import (
	"time"

	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Config is a server's settings, checked and with defaults filled in.
type Config struct {
	Reconfig bool // Even a standalone server answers a reconfig differently with it.
	Network  Network
	Sessions Sessions
	Throttle Throttle
	Tree     Tree
	Auth     Auth
	PeerSASL PeerSASL
	Audit    Audit
	Storage  Storage
	Bucket   Bucket
	TLS      TLS
	Admin    Admin

	Retention Retention
	// Effective holds the value of each key that the server uses, with secrets hidden. It is empty for none.
	Effective []Setting

	Monitoring     Monitoring
	ConnectionRate ConnectionRate

	// Ensemble is nil for a standalone server. A member's ID and client port are
	// settled only by [Config.Identify].
	Ensemble *ensemble.Config
	Identity Identity
	Modes    Modes

	Sockets vnet.Network // No setting changes it: see [Config.SetNetwork].
}

// Identity is what a member's settings say of it, apart from its server line.
type Identity struct {
	ID       int64
	HasID    bool
	PeerType string // "participant", "observer" or empty.
	// KeepsPort makes Network's address and port win over those of the server line.
	KeepsPort bool
	// Priorities is leaderPriority by id, where the members share their settings.
	Priorities map[int64]int32
}

// Network holds the settings of the client port. A limit of 0 means none.
type Network struct {
	Address           string // Empty means every interface.
	Port              int
	NoPort            bool // A server may take TLS alone, and a member no clients at all.
	ListenBacklog     int  // 0 means the system's default.
	MaxConns          int
	MaxConnsPerHost   int
	MaxWatches        int   // Of one connection.
	MaxMemory         int64 // Of all connections, in bytes. It is 0 unless set.
	MaxFrame          int
	HandshakeTimeout  time.Duration
	LargeRequest      int // Requests above this size share LargeRequestBytes.
	LargeRequestBytes int64
	AllowedWords      []string // Four-letter words; "*" allows all.
}

// SetNetwork says where the client port and the peers' ports are.
func (c *Config) SetNetwork(n vnet.Network) {
	if c.Sockets = n; c.Ensemble != nil {
		c.Ensemble.Network = n
	}
}

// Sessions holds the bounds within which session timeouts are negotiated.
type Sessions struct {
	Tick       time.Duration
	MinTimeout time.Duration
	MaxTimeout time.Duration

	Passwords  string
	SecretFile string
	Secret     string // Set by [Config.LoadCredentials].
}

// The kinds of password that new sessions get.
const (
	RandomPasswords = "random" // Or Apache's, while some member could not check a random one.
	SecretPasswords = "secret" // Derived from the session's id and a secret.
	ApachePasswords = "apache" // Derived from the id alone.
)

// Throttle holds the limits on requests in flight. A limit of 0 means none.
type Throttle struct {
	GlobalOutstanding int
	MaxRequests       int
	StallTime         time.Duration
	DropStale         bool
	OpWaitTime        time.Duration
}

// Tree holds the settings that shape znodes and the replies about them.
type Tree struct {
	ExtendedTypes      bool
	Emulate353TTL      bool // Apache members take every negative owner for a TTL, which limits server ids.
	EnforceQuota       bool
	Digest             bool
	CloseSessionTxn    bool
	SweepInterval      time.Duration
	SweepMaxPerMinute  int
	SweepNeverUsed     time.Duration // 0 keeps containers that never had a child.
	ChildrenCacheLists int           // 0 turns the cache off.
}

// Auth holds the settings of access control.
type Auth struct {
	SkipACL       bool
	DigestEnabled bool
	DigestHash    string // "SHA1", "SHA-256" or "SHA3-256".
	SuperDigest   string
	PeerPassword  string // Of [PeerUser], between peers and as a superuser.
	X509          X509

	SASL           SASL
	Required       []string // A client must prove one of these schemes. Nil asks for none.
	EnsembleScheme bool
	EnsembleNames  []string // Nil takes any.
}

// Storage holds the settings of the local log and snapshots.
type Storage struct {
	DataDir       string
	LogDir        string // DataDir unless set.
	CreateDirs    bool
	CreateDB      bool
	TrustEmpty    bool
	TrustFuzzy    bool
	ForceSync     bool
	PreallocBytes int64
	LogSizeLimit  int64 // 0 means none.

	FlushDelay    time.Duration
	QueuePollTime time.Duration
	MaxBatch      int // 0 means no limit.

	SnapCount          int
	SnapCountUndecided bool   // No snapCount was given.
	SnapSizeLimit      int64  // 0 means none.
	SnapCompression    string // "", "gz" or "snappy".

	RetainCount    int
	PurgeInterval  time.Duration // 0 means no timed purge.
	PurgeUndecided bool          // No interval was given, not even 0.
}

// Bucket holds the settings of the object store and of recovery from it.
type Bucket struct {
	URL      string // Empty means no bucket.
	Dir      string // Set for a file URL.
	Name     string // Set for any other: the bucket, or Azure's container.
	Prefix   string
	Endpoint string
	Region   string
	Driver   string // "aws" or "minio".
	Secrets  Secrets

	Addressing string // "path", "virtual", or empty for the driver's choice.

	ShipInterval   time.Duration
	Heartbeat      time.Duration
	ProbeInterval  time.Duration
	DrainTimeout   time.Duration
	MaxLoss        time.Duration
	MaxBacklog     int64
	ManualRecovery bool

	// Follow makes the server a replica, which serves while it is at most MaxStaleness behind, unless that is 0.
	Follow       bool
	PollInterval time.Duration
	MaxStaleness time.Duration

	// Sync makes every write wait for the bucket, in at most MaxPuts uploads a second.
	Sync      bool
	MaxPuts   int
	SyncLimit int // A standalone server's, if it is given.
}

// Retention holds the settings that keep the bucket small and sound.
type Retention struct {
	Window              time.Duration
	Daily, Weekly       int
	MinSnapshotInterval time.Duration
	VerifyInterval      time.Duration // 0 means never.
}
