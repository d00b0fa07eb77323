package gcsstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
)

// retryPause grows with each attempt. The transport adds to it after a 429.
const retryPause = 100 * time.Millisecond

var errNotGCS = remote.OtherServer("Cloud Storage")

// retry repeats a request that meets a transient fault, which this client leaves to its caller.
func retry(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := request()
		_, isTransient := errors.AsType[*url.Error](err)
		if answer := refusalIn(err); answer != nil {
			isTransient = remote.IsTransient(answer.Status)
		}
		isLast := !isTransient || errors.Is(err, objectstore.ErrDenied) || attempt == remote.Attempts
		if isLast || base.Sleep(ctx, retryPause*time.Duration(attempt)) != nil {
			return err
		}
	}
}

// refusalIn returns the server's answer inside the SDK's error, or nil. That to a download is plain text, with no code.
func refusalIn(err error) *remote.Refusal {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return nil
	}
	refusal := &remote.Refusal{Status: answer.Code, Message: cmp.Or(answer.Message, strings.TrimSpace(answer.Body))}
	if len(answer.Errors) > 0 {
		refusal.Code = answer.Errors[0].Reason
	}
	return refusal
}

func isNotFound(answer *remote.Refusal) bool {
	return answer != nil && answer.Status == http.StatusNotFound
}

// settleNotFound turns a 404 into inBucket, but only on evidence that the bucket exists: a missing
// key and a missing bucket have the same status and reason. Google's text tells them apart, and
// spares the listing that settles it otherwise. Any other error is returned as it is.
func (a api) settleNotFound(ctx context.Context, err, inBucket error) error {
	answer := refusalIn(err)
	if !isNotFound(answer) {
		return err
	}
	if strings.Contains(answer.Message, "No such object: ") {
		return inBucket
	}
	_, err = a.listPage(ctx, a.prefix, "", "", 1)
	return cmp.Or(err, inBucket)
}

func (a api) Explain(err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errNotGCS
	}
	r := refusalIn(err)
	switch {
	case r == nil:
		return err
	case r.Status == http.StatusPreconditionFailed && r.Code == "conditionNotMet":
		return objectstore.ErrExists
	case r.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w: %w; use an https endpoint, and %s", objectstore.ErrDenied, r, credentialsRemedy)
	case r.Code == "retentionPolicyNotMet", r.Code == "objectUnderActiveHold":
		r.OneKey = true
		return fmt.Errorf("%w: %w; use a bucket with no retention policy or holds", objectstore.ErrDenied, r)
	case r.Status == http.StatusForbidden:
		r.OneKey = r.Code == "forbidden"
		return fmt.Errorf("%w: %w; grant roles/storage.objectUser on the bucket %s, and give a VM the access scope storage-rw",
			objectstore.ErrDenied, r, a.bucket)
	case r.Code == "" && !remote.IsTransient(r.Status):
		return fmt.Errorf("%w: %w", r, errNotGCS)
	}
	return r
}
