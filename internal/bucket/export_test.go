package bucket

import (
	"context"
	"errors"
	"time"

	"github.com/paddock-zk/paddock/wal"
)

func (b *Bucket) VerifyNewest(ctx context.Context, t Timeline, window time.Duration, enough int64) (Verification, error) {
	v, err := b.verifyNewest(ctx, t, window, enough)
	return v.result, err
}

// PutSegment stores any records as a sound segment of the bucket's owner.
func (b *Bucket) PutSegment(ctx context.Context, t Timeline, after int64, records ...wal.Record) error {
	beat, err := b.Heartbeat(ctx, t)
	if err != nil {
		return err
	}
	s := &Shipper{bucket: b, cfg: ShipperConfig{Identity: t.Identity}}
	s.own.Writer = beat.Writer
	p, err := s.packRecords(after, func(add recordSink) (err error) {
		for _, record := range records {
			err = errors.Join(err, add(record))
		}
		return err
	})
	if err != nil {
		return err
	}
	defer p.Close()
	return b.put(ctx, p)
}

// SetIndexSizes lets a test reach with kilobytes what otherwise takes gigabytes.
func (b *Bucket) SetIndexSizes(block, smallIndex, fullIndex int64) {
	b.sizes = indexSizes{block, smallIndex, fullIndex}
}
