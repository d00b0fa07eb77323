package main

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/azurestore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/objectstore/gcsstore"
	"github.com/paddock-zk/paddock/objectstore/miniostore"
)

// settings is a command's configuration.
type settings struct {
	config.Config
	merged map[string]string
	// usesDefaultBucket is true if the bucket is the one folder that Paddock makes.
	usesDefaultBucket bool
	isBare            bool // Nothing stands in for a zoo.cfg, so the defaults do.
}

func (s *sources) load(log *slog.Logger) (settings, error) {
	all, err := s.collect()
	if err != nil {
		return settings{}, err
	}
	cfg, warnings, err := config.Parse(all.settings)
	for _, warning := range append(all.warnings, warnings...) {
		log.Warn("check the settings", "problem", warning)
	}
	return settings{
		Config: cfg, merged: config.Merge(all.settings),
		isBare: all.isBare, usesDefaultBucket: all.isBare && cfg.Bucket.URL == all.defaultURL,
	}, err
}

// loadMember is load, and also finds out which member the server is.
func (s *sources) loadMember(log *slog.Logger) (settings, error) {
	cfg, err := s.load(log)
	if err == nil {
		err = cfg.Identify()
	}
	return cfg, err
}

// openStore returns nil if no bucket is set. It touches no network.
func (s settings) openStore(ctx context.Context) (objectstore.Store, error) {
	store, err := s.openDriver(ctx)
	if secrets := s.Bucket.Secrets; err == nil && store != nil && secrets.UsesAge() {
		return agestore.Open(store, agestore.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile})
	}
	return store, err
}

// openDriver is openStore without age, which a server adds by itself.
func (s settings) openDriver(ctx context.Context) (objectstore.Store, error) {
	b := s.Bucket
	s3 := awsstore.Config{
		Bucket: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, Region: b.Region, Addressing: b.Addressing,
		CAFile: b.Secrets.CAFile, SSE: b.Secrets.SSE, KMSKeyID: b.Secrets.KMSKeyID,
	}
	switch {
	case b.URL == "":
		return nil, nil
	case b.Dir != "":
		return dirstore.Open(b.Dir), nil
	case b.Scheme() == config.SchemeGoogle:
		return gcsstore.Open(ctx, gcsstore.Config{Bucket: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, CAFile: b.Secrets.CAFile})
	case b.Scheme() == config.SchemeAzure:
		return azurestore.Open(ctx, azurestore.Config{Container: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, CAFile: b.Secrets.CAFile})
	case b.Driver == "minio":
		return miniostore.Open(ctx, miniostore.Config(s3))
	}
	return awsstore.Open(ctx, s3)
}

// makeDefaultBucket makes no other folder: one that the operator named and that
// is missing may be an unmounted volume, which must not look empty.
func (s settings) makeDefaultBucket() error {
	if !s.usesDefaultBucket || s.Bucket.Follow {
		return nil
	}
	return os.MkdirAll(s.Bucket.Dir, 0o750)
}

// hasBucket counts the default bucket only once a server has made it.
func (s settings) hasBucket() bool {
	if s.usesDefaultBucket {
		_, err := os.Stat(s.Bucket.Dir)
		return !errors.Is(err, fs.ErrNotExist)
	}
	return s.Bucket.URL != ""
}

func (s settings) openBucket(ctx context.Context) (*bucket.Bucket, error) {
	store, err := s.openStore(ctx)
	if err != nil {
		return nil, err
	}
	if store == nil {
		return nil, errors.New("no bucket is set: give bucket.url in the file, or as -Dbucket.url=s3://name/prefix")
	}
	return bucket.New(store, ""), nil
}
