// Package s3test starts a throwaway S3 server on loopback, and looks into it with AWS's own client.
package s3test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// The keys of every server's owner.
const (
	KeyID  = "AKIAGADWALLTESTID"
	Secret = "s3cret/K+ey-of-the-owner"
)

// A Server is a MinIO with a folder of its own.
type Server struct {
	// Address is its host and port.
	Address string
	Client  *s3.Client

	dir     string
	process *tools.Server
	buckets atomic.Int32
}

// Start starts a server.
func Start() (_ *Server, err error) {
	path, err := tools.Find("minio", "minio-server")
	if err != nil {
		return nil, err
	}
	port, err := tools.FreePort()
	if err != nil {
		return nil, err
	}
	s := &Server{Address: fmt.Sprint("127.0.0.1:", port)}
	if s.dir, err = os.MkdirTemp("", "gadwall-s3-"); err != nil {
		return nil, err
	}
	s.Client = s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: new("http://" + s.Address), UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(KeyID, Secret, "")})
	cmd := exec.Command(path, "server", "--quiet", "--address", s.Address, "--certs-dir", filepath.Join(s.dir, "certs"), filepath.Join(s.dir, "data"))
	// It would ask its makers for a newer version, and open a console on every interface.
	cmd.Env = []string{"HOME=" + s.dir, "MINIO_ROOT_USER=" + KeyID, "MINIO_ROOT_PASSWORD=" + Secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=1"}
	s.process, err = tools.Start(cmd, filepath.Join(s.dir, "log"), func() error {
		_, err := s.Client.ListBuckets(context.Background(), nil, func(o *s3.Options) { o.RetryMaxAttempts = 1 })
		return err
	})
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Crash kills the server, and starts it again with what it has saved.
func (s *Server) Crash() (err error) {
	s.process, err = s.process.Restart(os.Kill)
	return err
}

// Stop ends the server, and removes its folder.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Stop(os.Kill)
	}
	_ = os.RemoveAll(s.dir) // it is a temporary one
}

var (
	started atomic.Pointer[Server]
	shared  = sync.OnceValues(func() (*Server, error) {
		s, err := Start()
		started.Store(s)
		return s, err
	})
)

// StopAll stops the server that New has started, if it has.
func StopAll() {
	if s := started.Swap(nil); s != nil {
		s.Stop()
	}
}

// A Bucket is an empty one at first.
type Bucket struct {
	*Server
	Name string
}

// NewBucket makes a bucket.
func (s *Server) NewBucket() (*Bucket, error) {
	b := &Bucket{s, fmt.Sprint("bucket", s.buckets.Add(1))}
	_, err := s.Client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &b.Name})
	return b, err
}

// New makes a bucket on the server that a package's tests share. Their TestMain calls StopAll.
func New(t testing.TB) *Bucket {
	t.Helper()
	s, err := shared()
	check(t, err)
	b, err := s.NewBucket()
	check(t, err)
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// URL returns that of a key.
func (b *Bucket) URL(key string) string { return "s3://" + b.Name + "/" + key }

// Setenv gives set the variables by which Gadwall reaches the server at an address: its own, or a
// proxy's. To rclone it is the remote "s3:".
func (s *Server) Setenv(set func(name, value string), address string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": "http://" + address, "AWS_ACCESS_KEY_ID": KeyID, "AWS_SECRET_ACCESS_KEY": Secret, "AWS_EC2_METADATA_DISABLED": "true",
		"RCLONE_CONFIG": os.DevNull, "RCLONE_CONFIG_S3_TYPE": "s3", "RCLONE_CONFIG_S3_PROVIDER": "Minio", "RCLONE_CONFIG_S3_ENDPOINT": "http://" + address,
		"RCLONE_CONFIG_S3_ACCESS_KEY_ID": KeyID, "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY": Secret,
	} {
		set(name, value)
	}
}

// Put makes an object.
func (b *Bucket) Put(t testing.TB, key string, content []byte) {
	t.Helper()
	_, err := b.Client.PutObject(context.Background(), &s3.PutObjectInput{Bucket: &b.Name, Key: &key, Body: bytes.NewReader(content)})
	check(t, err)
}

// Get returns what an object holds.
func (b *Bucket) Get(t testing.TB, key string) []byte {
	t.Helper()
	got, err := b.Client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: &key}, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	check(t, err)
	defer got.Body.Close()
	content, err := io.ReadAll(got.Body)
	check(t, err)
	return content
}

// Keys returns the first thousand keys in order, and then "unfinished KEY" for each upload
// that has been neither completed nor aborted.
func (b *Bucket) Keys(t testing.TB) (keys []string) {
	t.Helper()
	objects, err := b.Client.ListObjectsV2(context.Background(), &s3.ListObjectsV2Input{Bucket: &b.Name})
	check(t, err)
	for _, o := range objects.Contents {
		keys = append(keys, *o.Key)
	}
	uploads, err := b.Client.ListMultipartUploads(context.Background(), &s3.ListMultipartUploadsInput{Bucket: &b.Name})
	check(t, err)
	for _, u := range uploads.Uploads {
		keys = append(keys, "unfinished "+*u.Key)
	}
	return keys
}

// Remove removes an object.
func (b *Bucket) Remove(t testing.TB, key string) {
	t.Helper()
	_, err := b.Client.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: &b.Name, Key: &key})
	check(t, err)
}

// AbortUploads aborts those that are unfinished, and returns the keys of any that had a part.
func (b *Bucket) AbortUploads(t testing.TB) (keys []string) {
	t.Helper()
	uploads, err := b.Client.ListMultipartUploads(context.Background(), &s3.ListMultipartUploadsInput{Bucket: &b.Name})
	check(t, err)
	for _, u := range uploads.Uploads {
		if found, err := b.Client.ListParts(context.Background(), &s3.ListPartsInput{Bucket: &b.Name, Key: u.Key, UploadId: u.UploadId}); !isGone(t, err) && len(found.Parts) > 0 {
			keys = append(keys, *u.Key)
		}
		_, err := b.Client.AbortMultipartUpload(context.Background(), &s3.AbortMultipartUploadInput{Bucket: &b.Name, Key: u.Key, UploadId: u.UploadId})
		isGone(t, err)
	}
	return keys
}

// isGone is check for a request about an upload, which MinIO may list although it has ended.
func isGone(t testing.TB, err error) bool {
	t.Helper()
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "NoSuchUpload" {
		return true
	}
	check(t, err)
	return false
}

// Publish lets anybody list and read the bucket.
func (b *Bucket) Publish(t testing.TB) {
	t.Helper()
	policy := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"AWS": ["*"]},
		"Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::%[1]s", "arn:aws:s3:::%[1]s/*"]}]}`, b.Name)
	_, err := b.Client.PutBucketPolicy(context.Background(), &s3.PutBucketPolicyInput{Bucket: &b.Name, Policy: &policy})
	check(t, err)
}

// Signed returns an HTTP URL by which anybody can get an object for an hour.
func (b *Bucket) Signed(t testing.TB, key string) string {
	t.Helper()
	signed, err := s3.NewPresignClient(b.Client).PresignGetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: &key}, s3.WithPresignExpires(time.Hour))
	check(t, err)
	return signed.URL
}
