package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ErrSyncWithoutBucket is for the caller of [Parse] to return, since a program can give a server its bucket by other means.
var ErrSyncWithoutBucket = errors.New("bucket.durability is sync, but there is no bucket: set bucket.url, or remove the setting")

var (
	errCredentials = errors.New("credentials do not belong in a URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, GOOGLE_APPLICATION_CREDENTIALS or AZURE_STORAGE_KEY")
	errBucketURL   = errors.New("not a bucket URL; write s3://name/prefix, gs://name/prefix, azblob://container/prefix or file:///dir")

	// Wider than AWS's rule, which other stores do not share.
	bucketName = regexp.MustCompile(`^\w[\w.-]*$`)
	// Providers show an endpoint so, and all take TLS. A port, an address or a single label may be a store without it.
	bareHost = regexp.MustCompile(`^([\w-]+\.)+[A-Za-z]+/?$`)
)

// The schemes of bucket.url, besides a directory's.
const (
	SchemeS3     = "s3"
	SchemeGoogle = "gs"
	SchemeAzure  = "azblob"
)

// Scheme returns that of the URL, in small letters.
func (b Bucket) Scheme() string {
	scheme, _, _ := strings.Cut(b.URL, ":")
	return strings.ToLower(scheme)
}

// StallTime is how long nothing new may reach the bucket before shipping counts as stalled.
func (b Bucket) StallTime() time.Duration {
	const missedBeats, least = 3, 2 * time.Second
	return max(b.ShipInterval+missedBeats*b.Heartbeat, least)
}

func (b *Bucket) setURL(value string) error {
	if value == "" {
		return nil
	}
	// The parser's error would repeat a password, and a password with a slash in it can parse as a path.
	u, err := url.Parse(value)
	switch {
	case strings.Contains(value, "@") && !strings.HasPrefix(value, "file:///"):
		return errCredentials
	case err != nil:
		return errBucketURL
	case strings.ContainsAny(value, "?#"):
		return errors.New("a query or fragment is not read; remove it, and use bucket.region and bucket.endpoint")
	case slices.Contains(strings.Split(u.Path, "/"), ".."):
		return errors.New(`".." is not allowed; write the path in full`)
	case u.Scheme == "file" && (u.Host != "" || !path.IsAbs(u.Path)):
		return errors.New("not an absolute directory; write three slashes, as in file:///var/backups/paddock")
	case u.Scheme == "file":
		b.Dir = path.Clean(u.Path)
	case slices.Contains([]string{SchemeS3, SchemeGoogle, SchemeAzure}, u.Scheme) && bucketName.MatchString(u.Host):
		b.Name, b.Prefix = u.Host, strings.Trim(path.Clean("/"+u.Path), "/")
	default:
		return errBucketURL
	}
	b.URL = value
	return nil
}

func (b *Bucket) setEndpoint(value string) error {
	if value == "" {
		return nil
	}
	if bareHost.MatchString(value) {
		value = "https://" + value
	}
	u, err := url.Parse(value)
	switch {
	case strings.Contains(value, "@"):
		return errCredentials
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", strings.ContainsAny(value, "?#"):
		return errors.New("not an endpoint; write http://host:port or https://host")
	}
	b.Endpoint = strings.TrimRight(value, "/")
	return nil
}

func (b *Bucket) setAddressing(value string) error {
	err := choice(&b.Addressing, "auto", "path", "virtual")(value)
	if b.Addressing == "auto" {
		b.Addressing = ""
	}
	return err
}

// checkS3Keys refuses the keys that only S3 has, where the bucket is in another cloud.
func (p *parser) checkS3Keys() {
	b := p.cfg.Bucket
	if b.Scheme() != SchemeGoogle && b.Scheme() != SchemeAzure {
		return
	}
	const encrypts = "that store encrypts every object, with the key that is chosen in its own settings"
	refuse := func(name string, isSet bool, reason string) {
		if isSet && !p.rejected[name] {
			p.reject(name, fmt.Errorf("only for s3://, and bucket.url is %s://; remove it, since %s", b.Scheme(), reason))
		}
	}
	refuse("bucket.region", b.Region != "", "the name alone finds the bucket")
	refuse("bucket.addressing", b.Addressing != "", "that store has one form of address")
	refuse("bucket.driver", p.given("bucket.driver"), "that store has one driver")
	refuse("bucket.sse", b.Secrets.SSE != "", encrypts)
	refuse("bucket.kmsKeyId", b.Secrets.KMSKeyID != "", encrypts)
}

// readDurability settles the keys that mean more, or something else, while writes wait for the bucket.
func (p *parser) readDurability() {
	c := &p.cfg
	if !c.Bucket.Sync {
		return
	}
	if c.Ensemble == nil {
		p.apply(key{"syncLimit", "", number(&c.Bucket.SyncLimit, 1, decimal(1, maxInt/max(c.Sessions.Tick.Milliseconds(), 1)))})
	}
	if !p.given("globalOutstandingLimit") { // A count would let the bucket's latency cap the rate of writes.
		c.Throttle.GlobalOutstanding = 0
	}
}

// Lease is how long a server whose writes wait for the bucket goes on serving without it.
func (c *Config) Lease() time.Duration {
	const usualSyncLimit = 5
	ticks := cmp.Or(c.Bucket.SyncLimit, usualSyncLimit)
	if c.Ensemble != nil {
		ticks = c.Ensemble.SyncLimit
	}
	return time.Duration(ticks) * c.Sessions.Tick
}

// ShipperHeartbeat is how often the server that ships beats. An idle server's lease rests on that.
func (c *Config) ShipperHeartbeat() time.Duration {
	if c.Bucket.Sync {
		return min(c.Bucket.Heartbeat, c.Lease()/3)
	}
	return c.Bucket.Heartbeat
}
