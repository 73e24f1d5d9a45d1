package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/gadwall-db/gadwall/internal/files/internal/web"
	"github.com/gadwall-db/gadwall/internal/grace"
)

// S3 takes 10,000 parts, and the size of the whole is not known. So later parts are larger.
const (
	smallPart, smallParts = 5 << 20, 5_000
	largePart, mostParts  = 128 << 20, 10_000
	partsAtOnce           = 3
)

// LastWord is how long a request that must not be left in doubt outlasts a failure.
// It is a variable so that tests need not wait.
var LastWord = 10 * time.Second

// A TraceError is a failure after which the bucket may not be as it was.
type TraceError struct{ Err error }

func (e TraceError) Error() string { return e.Err.Error() }
func (e TraceError) Unwrap() error { return e.Err }

// markName is that of the metadata by which an upload knows its own object.
const markName = "gadwall-upload"

// An Upload is an object on its way to its key, where nobody sees it before Commit.
type Upload struct {
	bucket    *Bucket
	key, mark string
	// ctx ends with the first failure.
	ctx  context.Context
	fail context.CancelCauseFunc

	// filling is the part that is being written, after as many as are full. A small object has no other.
	filling []byte
	full    int
	// first is a part that may be changed again, and so is sent last. It is nil for most.
	first []byte
	id    *string // nil until a part is sent
	parts []*types.CompletedPart
	// spare has a buffer, perhaps nil, for each further part that may be filled or under way.
	spare   chan []byte
	sending sync.WaitGroup

	closed, ended bool
}

// Upload starts an object. Call Discard when done with it.
func (b *Bucket) Upload(ctx context.Context, key string) *Upload {
	u := &Upload{bucket: b, key: key, mark: rand.Text(), spare: make(chan []byte, partsAtOnce)}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	for range partsAtOnce {
		u.spare <- nil
	}
	return u
}

func (u *Upload) Write(p []byte) (n int, _ error) {
	for n < len(p) && u.ctx.Err() == nil {
		if len(u.filling) == cap(u.filling) {
			u.nextPart()
		}
		copied := copy(u.filling[len(u.filling):cap(u.filling)], p[n:])
		n, u.filling = n+copied, u.filling[:len(u.filling)+copied]
	}
	return n, context.Cause(u.ctx)
}

// nextPart sends the part that is full, if any, and waits for a buffer.
func (u *Upload) nextPart() {
	if u.filling != nil {
		if u.full++; u.full == 1 && u.first != nil {
			u.first = u.filling
			u.spare <- nil
		} else {
			u.send(u.full, u.filling)
		}
	}
	size := smallPart
	if u.full >= smallParts {
		size = largePart
	}
	if u.full == smallParts { // two large ones will do
		<-u.spare
	}
	if u.filling = (<-u.spare)[:0]; cap(u.filling) != size {
		u.filling = make([]byte, 0, size)
	}
}

// WriteAt changes bytes of the first part. That waits for further changes once it has had one.
func (u *Upload) WriteAt(p []byte, offset int64) (int, error) {
	if u.full == 0 {
		u.first = u.filling
	}
	if offset+int64(len(p)) > int64(len(u.first)) {
		return 0, errors.New(u.bucket.URL(u.key) + ": only the start of an object can be written again")
	}
	return copy(u.first[offset:], p), nil
}

// checksum returns what lets the server refuse a body that has changed on the way, and the option
// that spares it a second hash. Some servers know neither: AWS_REQUEST_CHECKSUM_CALCULATION says so.
func (u *Upload) checksum(body []byte) (*string, func(*s3.Options)) {
	if u.algorithm() == "" {
		return nil, func(*s3.Options) {}
	}
	sum := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)))
	return &sum, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

func (u *Upload) algorithm() types.ChecksumAlgorithm {
	if u.bucket.client.Load().Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenRequired {
		return ""
	}
	return types.ChecksumAlgorithmCrc32
}

func (u *Upload) metadata() map[string]string { return map[string]string{markName: u.mark} }

// Sync makes sure that the server takes an upload to this key.
func (u *Upload) Sync() error {
	if u.id == nil && u.ctx.Err() == nil {
		if err := u.begin(); err != nil {
			u.fail(err)
		}
	}
	return context.Cause(u.ctx)
}

func (u *Upload) begin() error {
	ctx, cancel := grace.After(u.ctx, LastWord)
	defer cancel()
	return u.bucket.do(u.ctx, u.key, func(c *s3.Client) error {
		begun, err := c.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.key, Metadata: u.metadata(), ChecksumAlgorithm: u.algorithm()})
		if err == nil {
			u.id = begun.UploadId
		}
		return err
	})
}

// send starts a part on its way. A failure ends u.ctx.
func (u *Upload) send(number int, body []byte) {
	if number > mostParts {
		u.fail(fmt.Errorf("%s would pass 649 GiB, the most that is written to one object: compress it, or write several", u.bucket.URL(u.key)))
	}
	_ = u.Sync() // the part will meet its error
	part := &types.CompletedPart{PartNumber: new(int32(number))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() {
		sum, option := u.checksum(body)
		err := u.bucket.do(u.ctx, u.key, func(c *s3.Client) error {
			sent, err := c.UploadPart(u.ctx, &s3.UploadPartInput{Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber,
				Body: bytes.NewReader(body), ChecksumCRC32: sum}, option)
			if err == nil {
				part.ETag, part.ChecksumCRC32 = sent.ETag, sum
			}
			return err
		})
		if err != nil {
			u.fail(err)
		}
		select {
		case u.spare <- body:
		default: // the first has waited beside the others
		}
	})
}

// Close sends what is left, so that an object which waits for its Commit holds no memory.
func (u *Upload) Close() error {
	if !u.closed {
		if u.closed = true; u.full > 0 && u.first != nil {
			u.send(1, u.first)
		}
		u.send(u.full+1, u.filling)
		u.sending.Wait()
		u.first, u.filling, u.spare = nil, nil, nil
	}
	return context.Cause(u.ctx)
}

// Commit gives the object its key. Unless it may replace another, that is an error which
// matches [fs.ErrExist], except on a server that knows no such condition, as Alibaba's does not.
func (u *Upload) Commit(mayReplace bool) (err error) {
	var condition *string
	if !mayReplace {
		condition = new("*")
	}
	finish := u.put
	if u.id != nil || u.full > 0 {
		finish, err = u.complete, u.Close()
	}
	if err = cmp.Or(err, context.Cause(u.ctx)); err != nil {
		return err
	}
	ctx, cancel := grace.After(u.ctx, LastWord)
	defer cancel()
	unsure := false
	try := func(c *s3.Client) error {
		err := finish(ctx, c, condition)
		unsure = unsure || err != nil && !isRefusal(err)
		return err
	}
	if err = u.bucket.do(ctx, u.key, try); condition != nil && web.StatusOf(err) == http.StatusNotImplemented {
		condition = nil
		err = u.bucket.do(ctx, u.key, try)
	}
	if err != nil && unsure {
		return u.inquire(ctx, err)
	}
	u.ended = err == nil
	return u.explain(err)
}

// isRefusal reports whether a request is sure to have had no effect.
func isRefusal(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	answer, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && (answer.HTTPStatusCode() >= 300 && answer.HTTPStatusCode() < 500 || answer.HTTPStatusCode() == http.StatusNotImplemented)
}

func (u *Upload) explain(err error) error {
	if web.StatusOf(err) == http.StatusPreconditionFailed {
		return &fs.PathError{Op: "create", Path: u.bucket.URL(u.key), Err: fs.ErrExist}
	}
	return err
}

// inquire returns the outcome of a commit that has failed, but of which a try may have lost only its answer.
func (u *Upload) inquire(ctx context.Context, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, LastWord)
	defer cancel()
	err := u.bucket.do(ctx, u.key, func(c *s3.Client) error {
		found, err := c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &u.bucket.name, Key: &u.key})
		u.ended = err == nil && found.Metadata[markName] == u.mark
		return err
	})
	switch {
	case u.ended:
		return nil
	case err == nil && web.StatusOf(failure) == http.StatusPreconditionFailed:
		return u.explain(failure)
	}
	// Even if the object is not there yet, the server may still be at work on it.
	return TraceError{fmt.Errorf("%w; the key now holds either all of the new object or what it held before", u.bucket.overdue(u.key, failure))}
}

func (u *Upload) put(ctx context.Context, c *s3.Client, condition *string) error {
	sum, option := u.checksum(u.filling)
	put, err := c.PutObject(ctx, &s3.PutObjectInput{Bucket: &u.bucket.name, Key: &u.key, Metadata: u.metadata(), IfNoneMatch: condition,
		Body: bytes.NewReader(u.filling), ChecksumCRC32: sum}, option)
	if err != nil {
		return err
	}
	return u.confirm(put.ETag)
}

func (u *Upload) complete(ctx context.Context, c *s3.Client, condition *string) error {
	parts := make([]types.CompletedPart, len(u.parts))
	for _, part := range u.parts {
		parts[*part.PartNumber-1] = *part
	}
	completed, err := c.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id, IfNoneMatch: condition,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}})
	if err != nil {
		return err
	}
	return u.confirm(completed.ETag)
}

// confirm keeps the page of a proxy or a console from passing for a success.
func (u *Upload) confirm(etag *string) error {
	if unquoted(etag) == "" {
		return &web.Error{Text: u.bucket.URL(u.key) + ": the server's answer does not confirm the object: check the endpoint", Transient: true}
	}
	return nil
}

// Discard removes the parts, unless they have been committed.
func (u *Upload) Discard() error {
	u.fail(nil)
	u.sending.Wait()
	if u.ended || u.id == nil {
		return nil
	}
	u.ended = true
	ctx, cancel := grace.After(u.ctx, LastWord)
	defer cancel()
	err := unlessGone(u.bucket.do(ctx, u.key, func(c *s3.Client) error {
		_, err := c.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id})
		return err
	}))
	if err != nil {
		return TraceError{fmt.Errorf("the unseen parts of %s could not be removed, and stay until their upload is aborted: %w", u.bucket.URL(u.key), u.bucket.overdue(u.key, err))}
	}
	return nil
}
