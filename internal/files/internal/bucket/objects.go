package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/gadwall-db/gadwall/internal/files/internal/web"
	"github.com/gadwall-db/gadwall/internal/grace"
)

// An Object is one version of what a key holds.
type Object struct {
	Key  string
	Size int64
	etag string // without quotes
}

func unquoted(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// List visits the objects whose keys start with prefix. Unless deep is set, it leaves out those
// with a further slash.
func (b *Bucket) List(ctx context.Context, prefix string, deep bool, visit func(Object)) error {
	// XML cannot spell every key.
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
	if !deep {
		request.Delimiter = new("/")
	}
	for {
		var page *s3.ListObjectsV2Output
		err := b.do(ctx, prefix, func(c *s3.Client) (err error) {
			// The SDK takes any other page for an empty list.
			if page, err = c.ListObjectsV2(ctx, request); err == nil && page.IsTruncated == nil {
				return &web.Error{Text: b.URL(prefix) + ": the server's answer is no list of objects: check the endpoint", Transient: true}
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, o := range page.Contents {
			key := aws.ToString(o.Key)
			if page.EncodingType == types.EncodingTypeUrl {
				if key, err = url.QueryUnescape(key); err != nil {
					return fmt.Errorf("%s: in the list of objects: %w", b.URL(prefix), err)
				}
			}
			if !strings.HasSuffix(key, "/") { // what consoles make for a folder
				visit(Object{key, aws.ToInt64(o.Size), unquoted(o.ETag)})
			}
		}
		switch next := aws.ToString(page.NextContinuationToken); {
		case !*page.IsTruncated:
			return nil
		case next == "" || next == aws.ToString(request.ContinuationToken):
			return &web.Error{Text: b.URL(prefix) + ": the server cuts its list of objects short, and gives no way to the rest: name the objects"}
		default:
			request.ContinuationToken = &next
		}
	}
}

// Look returns the object that a key holds now, and up to n bytes of its start.
func (b *Bucket) Look(ctx context.Context, key string, n int64) (o Object, start []byte, err error) {
	err = b.do(ctx, key, func(c *s3.Client) error {
		got, err := c.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key, Range: byteRange(0, n)})
		if err != nil {
			return err
		}
		defer got.Body.Close()
		if o = objectOf(key, got); o.etag == "" || o.Size < 0 {
			return &web.Error{Text: b.URL(key) + ": the server's answer is no object, but perhaps an HTML page: check the endpoint"}
		}
		start = make([]byte, min(n, o.Size))
		return b.take(key, got, 0, start)
	})
	if web.StatusOf(err) == http.StatusRequestedRangeNotSatisfiable { // it has no first byte
		return Object{Key: key}, nil, nil
	}
	return o, start, err
}

// Read fills p from an offset of o. If the key no longer holds o, its error is [web.ErrReplaced].
func (b *Bucket) Read(ctx context.Context, o Object, offset int64, p []byte) error {
	err := b.do(ctx, o.Key, func(c *s3.Client) error {
		got, err := c.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &o.Key, Range: byteRange(offset, int64(len(p))), IfMatch: new(`"` + o.etag + `"`)})
		if err != nil {
			return err
		}
		defer got.Body.Close()
		if objectOf(o.Key, got) != o { // not every server minds If-Match
			return web.ErrReplaced
		}
		return b.take(o.Key, got, offset, p)
	})
	switch web.StatusOf(err) {
	case http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable, http.StatusNotFound:
		return web.ErrReplaced
	}
	return err
}

func byteRange(offset, n int64) *string { return new(fmt.Sprintf("bytes=%d-%d", offset, offset+n-1)) }

// rangeOf returns where an answer starts in its object, and the object's size or -1.
func rangeOf(got *s3.GetObjectOutput) (first, size int64) {
	if size = -1; got.ContentRange != nil {
		_, _ = fmt.Sscanf(*got.ContentRange, "bytes %d-%d/%d", &first, new(int64), &size)
	} else if got.ContentLength != nil {
		size = *got.ContentLength
	}
	return first, size
}

func objectOf(key string, got *s3.GetObjectOutput) Object {
	_, size := rangeOf(got)
	return Object{key, size, unquoted(got.ETag)}
}

func (b *Bucket) take(key string, got *s3.GetObjectOutput, offset int64, p []byte) error {
	if first, _ := rangeOf(got); first != offset {
		return &web.Error{Text: b.URL(key) + ": the server does not send the range of bytes that it is asked for: check the endpoint"}
	}
	if _, err := io.ReadFull(got.Body, p); err != nil {
		return web.Broken(b.URL(key)+" was cut short", err, true)
	}
	return nil
}

// Remove removes an object, if it is there. Once ctx has ended, the server has a short time for that.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	ctx, cancel := grace.After(ctx, LastWord)
	defer cancel()
	return b.overdue(key, unlessGone(b.do(ctx, key, func(c *s3.Client) error {
		_, err := c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
		return err
	})))
}

// overdue words the error of a request that has used up its [LastWord].
func (b *Bucket) overdue(key string, err error) error {
	if errors.Is(err, context.Canceled) {
		return &web.Error{Text: b.URL(key) + ": the server has not answered in time"}
	}
	return err
}

func unlessGone(err error) error {
	if web.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}
