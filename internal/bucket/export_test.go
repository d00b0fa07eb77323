package bucket

import (
	"context"
	"time"
)

func (b *Bucket) VerifyNewest(ctx context.Context, t Timeline, window time.Duration, enough int64) (Verification, error) {
	v, err := b.verifyNewest(ctx, t, window, enough)
	return v.result, err
}
