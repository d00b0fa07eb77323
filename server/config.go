package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/objectstore"
)

// Config says how to run a server. Only a data directory is required.
type Config struct {
	// DataDir holds the snapshots and logs. It overrides the dataDir setting.
	DataDir string

	// Addr is the host:port for clients, where port 0 means any that is free. It
	// overrides clientPort, clientPortAddress and the client address on a server
	// line. With none of these and no secureClientPort, a standalone server takes
	// a free port on loopback, and a member of an ensemble takes no clients.
	Addr string

	// Settings holds keys and values as in zoo.cfg, such as "tickTime": "100". A
	// member of an ensemble may give its id as "myid", in place of the file.
	Settings map[string]string

	// File is the zoo.cfg that Settings came from, if any. It is not read, but a
	// reconfig rewrites it as Apache does. The data directory keeps the membership too.
	File string

	// Bucket is where history is shipped, and where an empty disk restores from.
	// Nil means none. A program opens it with a driver, such as dirstore or
	// awsstore, and so links only the SDK that it uses. The settings of the
	// driver, bucket.sse among them, go there; Start applies bucket.age.* itself.
	Bucket objectstore.Store

	// At makes the server show the tree in Bucket as it was at one point, and refuse all
	// writes. It is a time or a zxid, as "paddock serve --at" takes. No DataDir is needed.
	At string

	// Logger receives the server's log, from a goroutine of its own, so a slow one
	// delays no request. It has had every line when Start or Close returns. Nil discards it.
	Logger *slog.Logger

	epochLength uint32 // Lets a test reach the end of an epoch.
}

func (c Config) parse(log *slog.Logger) (*config.Config, error) {
	settings := config.FromMap("Config.Settings", c.Settings)
	if c.DataDir != "" {
		settings = append(settings, config.Setting{Key: "dataDir", Value: c.DataDir, Source: "Config.DataDir"})
	}
	if c.At != "" {
		settings = append(settings, config.Setting{Key: "bucket.follow", Value: "true", Source: "Config.At"})
	}
	merged := config.Merge(settings)
	_, hasPort := merged["clientPort"]
	takesFreePort := c.Addr == "" && !hasPort && merged["secureClientPort"] == "" && !config.IsEnsemble(settings)
	host, port, err := net.SplitHostPort(cmp.Or(c.Addr, ":0"))
	if err != nil {
		return nil, fmt.Errorf("Config.Addr: %w: write it as host:port", err)
	}
	if c.Addr != "" || takesFreePort {
		settings = append(settings, config.Setting{Key: "clientPort", Value: port, Source: "Config.Addr"})
	}
	cfg, warnings, err := config.Parse(settings)
	if err != nil {
		return nil, err
	}
	if cfg.Ensemble != nil {
		cfg.Ensemble.EpochLength = c.epochLength
	}
	if takesFreePort {
		cfg.Network.Address = cmp.Or(cfg.Network.Address, "127.0.0.1")
	}
	if c.Addr != "" {
		cfg.Network.Address, cfg.Identity.KeepsPort = host, true
	}
	if err := cfg.Identify(); err != nil {
		return nil, err
	}
	unready, err := cfg.LoadCredentials()
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, unready...)
	for _, warning := range append(warnings, cfg.EnsembleWarnings()...) {
		log.Warn("check the settings", "problem", warning)
	}
	if cfg.Bucket.URL != "" && c.Bucket == nil {
		return nil, errors.New("bucket.url is set but Config.Bucket is nil: open the bucket with a driver, and pass it there")
	}
	if cfg.Bucket.Follow && c.Bucket == nil {
		return nil, config.ErrFollowWithoutBucket
	}
	if cfg.Bucket.Sync && c.Bucket == nil {
		return nil, config.ErrSyncWithoutBucket
	}
	return &cfg, checkEncryption(c.Bucket, cfg.Bucket.Secrets)
}

// checkEncryption keeps a server from shipping in the clear what its settings ask to have encrypted.
func checkEncryption(bucket objectstore.Store, asked config.Secrets) error {
	if bucket == nil || asked.SSE == "" {
		return nil
	}
	if driver, ok := bucket.(interface{ Encryption() (string, string) }); ok {
		if sse, key := driver.Encryption(); sse == asked.SSE && (asked.KMSKeyID == "" || key == asked.KMSKeyID) {
			return nil
		}
	}
	return errors.New("bucket.sse is set, but Config.Bucket does not encrypt so, and Start cannot make it: " +
		"set SSE and KMSKeyID in the driver's Config, and remove the setting")
}
