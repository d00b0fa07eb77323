package s3store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/paddock-zk/paddock/objectstore"
)

var errNotS3 = errors.New("the answer is not S3's; check that the endpoint is the store's API, and not its web console or another server")

const sseRemedy = "give the store a key service, or unset bucket.sse and encrypt with bucket.age.keyFile"

var errNotEncrypted = errors.New("the store did not confirm the server-side encryption that was asked for, so the object may be stored without it; " + sseRemedy)

// Refusal is an error response. Code is empty unless it came from the server.
type Refusal struct {
	Status        int
	Code, Message string
	// Region is where the bucket is, if the server said.
	Region string
}

func (r *Refusal) Error() string {
	if r.Code == "" {
		return fmt.Sprintf("HTTP %d %.300q", r.Status, r.Message)
	}
	return fmt.Sprintf("HTTP %d %s %.300q", r.Status, r.Code, r.Message)
}

// NoCredentials is the error of a credential chain that found none, for the given cause.
func NoCredentials(cause error) error { return &credentialsError{cause} }

type credentialsError struct{ cause error }

func (e *credentialsError) Unwrap() error { return objectstore.ErrDenied }

func (e *credentialsError) Error() string {
	return fmt.Sprintf("%v: found no credentials (%v); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine or pod a role",
		objectstore.ErrDenied, e.cause)
}

// failed says which call failed, and where. It returns nil for nil.
func (s *Store) failed(verb, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case s.endpoint == "":
		return fmt.Errorf("%s %s/%s: %w", verb, s, name, err)
	}
	return fmt.Errorf("%s %s/%s at %s: %w", verb, s, name, s.endpoint, err)
}

// explain turns an SDK's error into a cause and a remedy. It returns nil for nil.
func (s *Store) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(ctx), errStalled):
		return errStalled
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errNotS3):
		return errNotS3
	case errors.Is(err, errNotEncrypted):
		return errNotEncrypted
	}
	if cause, ok := errors.AsType[*credentialsError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; for a private authority, set bucket.caFile or AWS_CA_BUNDLE to its PEM file", cause)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w; check the endpoint, and that the store is up", cause)
	}
	if refusal := s.api.Refusal(err); refusal != nil {
		return s.explainRefusal(refusal)
	}
	return err
}

func (s *Store) explainRefusal(r *Refusal) error {
	switch r.Code {
	case "NoSuchKey":
		return objectstore.ErrNotFound
	case "NoSuchBucket":
		return fmt.Errorf("%w; create the bucket %s, or correct its name", objectstore.ErrNoBucket, s.bucket)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return fmt.Errorf("%w: %w; check the access key id and the secret access key, also for stray spaces or newlines", objectstore.ErrDenied, r)
	case "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired":
		return fmt.Errorf("%w: %w; renew the credentials and their session token", objectstore.ErrDenied, r)
	case "RequestTimeTooSkewed":
		return fmt.Errorf("%w: %w; correct this machine's clock", objectstore.ErrDenied, r)
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException":
		if r.Region != "" {
			return fmt.Errorf("%w; set the region to %s", r, r.Region)
		}
		return fmt.Errorf("%w; set the region to the bucket's own", r)
	}
	switch {
	case strings.HasPrefix(strings.ToLower(r.Code), "kms"):
		return fmt.Errorf("%w: %w; check bucket.kmsKeyId, and that the key is enabled and may be used", objectstore.ErrDenied, r)
	case r.Status == http.StatusPreconditionFailed:
		return objectstore.ErrExists
	case r.Status == http.StatusForbidden, r.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w: %w; %s", objectstore.ErrDenied, r, s.permissions())
	case r.Status == http.StatusNotImplemented && s.sse != "":
		return fmt.Errorf("%w: %w; if it lacks server-side encryption, %s", errors.ErrUnsupported, r, sseRemedy)
	case r.Status == http.StatusNotImplemented:
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, r)
	case r.Code == "" && r.Status < http.StatusInternalServerError:
		return fmt.Errorf("%w: %w", r, errNotS3)
	}
	return r
}

func (s *Store) permissions() string {
	allow := fmt.Sprintf("allow s3:ListBucket on the bucket, and s3:GetObject, s3:PutObject, s3:DeleteObject "+
		"and s3:AbortMultipartUpload on %s/%s*", s.bucket, s.prefix)
	if s.sse == SSEKMS {
		allow += ", and kms:GenerateDataKey and kms:Decrypt on the key"
	}
	return allow
}
