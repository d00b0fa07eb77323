package txlog

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

// AuthorFilter picks the authors that match all of its fields that are set.
type AuthorFilter struct {
	User    string // With its scheme, as in digest:alice, or without.
	Network netip.Prefix
}

// ParseNetwork reads an IP address or a CIDR block.
func ParseNetwork(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, errors.New("write an IP address with no port, as in 10.0.0.7, or a CIDR block, as in 10.0.0.0/24")
	}
	const mappingBits = 96
	if network.Addr().Is4In6() && network.Bits() >= mappingBits {
		return network.Addr().Unmap().Prefix(network.Bits() - mappingBits)
	}
	return network, nil
}

// Match reports whether a passes, and if not, whether that is only for lack of knowledge.
func (f AuthorFilter) Match(a *txn.Author) (matches, isDoubtful bool) {
	isUser := func(user string) bool {
		_, name, _ := strings.Cut(user, ":")
		return user == f.User || name == f.User
	}
	switch {
	case f == AuthorFilter{}:
		return true, false
	case a == nil:
		return false, true
	case f.Network.IsValid() && !f.Network.Contains(a.Address):
		return false, false
	case f.User != "" && !slices.ContainsFunc(a.Users, isUser):
		return false, a.Partial
	}
	return true, false
}

// WarnOfDoubtful keeps an empty answer from passing for an alibi.
func WarnOfDoubtful(log *slog.Logger, count int) {
	if count > 0 {
		log.Warn("left out changes whose author is unknown; to see them, drop --user and --address", "count", count)
	}
}

// AuthorFinder names the authors in one forward read of a log, wherever that starts.
type AuthorFinder struct {
	// reread shows h the log from a time on, or from a little earlier. The zxid is of a transaction just after that time.
	reread   func(since time.Time, near int64, h bucket.LogHandler) error
	authors  txn.Authors
	hasBegun bool
}

// AuthorsInBucket returns a finder for a read of t.
func AuthorsInBucket(ctx context.Context, b *bucket.Bucket, t bucket.Timeline) *AuthorFinder {
	return &AuthorFinder{reread: func(since time.Time, _ int64, h bucket.LogHandler) error {
		return b.ReadLog(ctx, t, bucket.Target{Time: since}, h)
	}}
}

func authorsInDirectory(ctx context.Context, d Directory) *AuthorFinder {
	return &AuthorFinder{reread: func(since time.Time, near int64, h bucket.LogHandler) error {
		files, err := d.Logs()
		var first bucket.Point
		for i := len(files) - 1; i >= 0 && err == nil && (first.Zxid == 0 || !first.Time.Before(since)); i-- {
			if files[i].FirstZxid <= near {
				first, err = d.firstPoint(ctx, bucket.Zxid(files[i].FirstZxid))
			}
		}
		if err != nil {
			return err
		}
		return d.ReadLog(ctx, first.Zxid, h)
	}}
}

// Next must be given every record of the read. It returns nil for an unknown author.
func (f *AuthorFinder) Next(record wal.Record) (*txn.Author, error) {
	if !f.hasBegun {
		f.hasBegun = true
		feed := visitor(func(earlier wal.Record) bool {
			if earlier.Zxid() < record.Zxid() {
				f.authors.Next(earlier)
			}
			return earlier.Zxid() < record.Zxid()-1
		})
		if err := f.reread(record.Time().Truncate(txn.AuthorLookBack), record.Zxid(), feed); err != nil {
			return nil, err
		}
	}
	return f.authors.Next(record), nil
}

// visitor is a [bucket.LogHandler] that goes on past gaps.
type visitor func(wal.Record) (more bool)

func (v visitor) Record(record wal.Record) bool { return v(record) }

func (visitor) Gap(_, _ bucket.Zxid, _ error) bool { return true }
