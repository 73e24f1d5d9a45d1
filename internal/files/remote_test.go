package files_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/files/internal/bucket"
	"github.com/gadwall-db/gadwall/internal/files/internal/web"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
)

func TestMain(m *testing.M) {
	web.Patience, web.FirstPause = 5*time.Second, time.Millisecond
	code := m.Run()
	s3test.StopAll()
	os.Exit(code)
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// read reads some paths as a statement does: a look at the start, and then all.
func read(ctx context.Context, paths ...string) (all []byte, err error) {
	set, err := files.Find(ctx, paths...)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	for _, pass := range []files.Pass{files.Preview, files.Last} {
		for _, source := range set.Sources {
			r, err := source.Open(ctx, pass, nil)
			if err != nil {
				return nil, err
			}
			var data []byte
			if pass == files.Preview {
				_, err = io.Copy(io.Discard, io.LimitReader(r, 2000))
			} else {
				data, err = io.ReadAll(r)
			}
			if all = append(all, data...); errors.Join(err, r.Close()) != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v, which passes for the end of a file", err)
	}
	for _, part := range parts {
		if unwanted, not := strings.CutPrefix(part, "!"); strings.Contains(err.Error(), unwanted) == not {
			t.Errorf("want %q in: %v", part, err)
		}
	}
}

// A cutWriter drops its connection after some bytes of the body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	if len(p) < w.left {
		w.left -= len(p)
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:max(0, w.left-1)])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

// unreliable fails about every other request, in each way that a network does, but never four in a row.
func unreliable(seed uint64, size int, next http.Handler) http.Handler {
	var mu sync.Mutex
	random, inARow := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		request := r.Method + r.URL.String() + r.Header.Get("Range")
		fault, at := random.IntN(8), random.IntN(size)
		if inARow[request]++; inARow[request] > 3 || fault > 3 {
			fault, inARow[request] = -1, 0
		}
		mu.Unlock()
		switch {
		case fault == 0:
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
		case fault == 1:
			_, _ = io.CopyN(io.Discard, r.Body, int64(at))
			panic(http.ErrAbortHandler)
		case fault == 2 && !r.URL.Query().Has("uploads"): // it is carried out, and its answer is lost
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case fault == 3 && r.Method == http.MethodGet:
			next.ServeHTTP(&cutWriter{w, at}, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// webServers give a file in each way that servers do.
var webServers = map[string]func(w http.ResponseWriter, r *http.Request, content []byte){
	"with ranges": func(w http.ResponseWriter, r *http.Request, content []byte) {
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, content[:8]))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	},
	"with ranges and a weak tag": func(w http.ResponseWriter, r *http.Request, content []byte) {
		w.Header().Set("ETag", `W/"same"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	},
	"deaf to If-Range": func(w http.ResponseWriter, r *http.Request, content []byte) {
		r.Header.Del("If-Range")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, content[:8]))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	},
	"in chunks": func(w http.ResponseWriter, _ *http.Request, content []byte) { _, _ = w.Write(content) },
}

func TestADownloadIsWholeOrFails(t *testing.T) {
	const size = 300_000
	first, second := noise(1, size), noise(2, size)
	for name, give := range webServers {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				address := serve(t, unreliable(seed, size, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { give(w, r, first) })))
				if got, err := read(t.Context(), address); !bytes.Equal(got, first) {
					t.Errorf("seed %d gives %d bytes: %v", seed, len(got), err)
				}
			}
			var requests atomic.Int32
			_, err := read(t.Context(), serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) == 1 {
					give(&cutWriter{w, size / 2}, r, first)
				}
				give(w, r, second)
			})))
			wantError(t, err, "was replaced while it was read")
			_, err = read(t.Context(), serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del("Range")
				give(&cutWriter{w, size / 2}, r, first)
			})))
			wantError(t, err, "was cut short after", "gave up")
		})
	}
}

func TestAContentEncoding(t *testing.T) {
	pack := func(plain []byte) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(plain)
		_ = w.Close()
		return packed.Bytes()
	}
	plain := noise(1, 50_000)
	packed := pack(plain)
	for _, c := range []struct {
		path, coding string
		sent, want   []byte
		failure      string
	}{
		{"/a.csv?from=b.gz", "gzip", packed, plain, ""},
		{"/a.csv.gz?v=1", "x-gzip", packed, packed, ""},
		{"/a.csv", "UTF-8", plain, plain, ""},
		{"/a.csv", "gzip", nil, nil, ""},
		{"/a.csv", "GZIP", pack([]byte("<html><p>Sign in")), nil, "an HTML page"},
		{"/a.csv", "gzip", packed[:len(packed)-1], nil, "no whole gzip"},
		{"/a.csv", "gzip", plain, nil, "no whole gzip"},
		{"/a.csv", "br", plain, nil, "Content-Encoding br"},
	} {
		got, err := read(t.Context(), serve(t, unreliable(3, len(plain), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", c.coding)
			_, _ = w.Write(c.sent)
		})))+c.path)
		if c.failure != "" {
			wantError(t, err, c.failure)
		} else if err != nil || !bytes.Equal(got, c.want) {
			t.Errorf("%s as %s gives %d bytes: %v", c.path, c.coding, len(got), err)
		}
	}
}

func TestSecretsOfAPath(t *testing.T) {
	const secret = "hunter2-hunter2-hunter2"
	for name := range strings.FieldsSeq("X-Goog-Signature sig __token__ jwt hdnts tempauth AuthKey key code auth") {
		if shown := files.Shown("http://127.0.0.1/a.csv?v=1&" + name + "=" + secret); shown != "http://127.0.0.1/a.csv" {
			t.Errorf("%s is shown", shown)
		}
	}
	if open := "http://127.0.0.1/a.csv?key=7&code=US"; files.Shown(open) != open {
		t.Errorf("%s is taken for signed", open)
	}
	for _, start := range []string{"?region=x&s3_secret_access_key=", "&s3_secret_access_key=", "?S3_SECRET_ACCESS_KEY="} {
		_, err := files.Create(t.Context(), "s3://b/a.csv"+start+secret)
		wantError(t, err, "s3://b/a.csv: options begin with ?s3_", "!"+secret)
	}
}

func TestWhatAWebServerAnswers(t *testing.T) {
	var requests atomic.Int32
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/referer", http.StatusFound)
		case "/referer":
			w.Header().Set("Content-Type", "text/html") // as PHP calls anything
			fmt.Fprint(w, "from:", r.Referer())
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/login":
			w.Header().Set("Content-Type", "text/csv")
			fmt.Fprint(w, "\n<!-- hello --><!DOCTYPE html>\n<p>Sign in")
		case "/oops":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, "<br /><b>Warning</b>")
		case "/utf16le":
			fmt.Fprint(w, "\xFF\xFE"+strings.Join(strings.Split("<html><p>Sign in", ""), "\x00")+"\x00")
		case "/utf16be":
			fmt.Fprint(w, "\xFE\xFF\x00"+strings.Join(strings.Split("\r\n<!DOCTYPE html>", ""), "\x00"))
		case "/head", "/tail", "/all":
			w.Header().Set("Content-Range", map[string]string{"/head": "bytes 0-3/5", "/tail": "bytes 4-7/*", "/all": "bytes 0-3/4"}[r.URL.Path])
			fmt.Fprint(w, "a,b\n")
		case "/unmarked":
			w.Header().Set("Transfer-Encoding", "identity")
			fmt.Fprint(w, "a,b\n")
		case "/later":
			w.WriteHeader(http.StatusAccepted)
		case "/busy":
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/frozen":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	const signed = "?sig=s1gned"
	if got, err := read(t.Context(), address+"/moved"+signed); string(got) != "from:" || requests.Load() != 2 {
		t.Errorf("got %q, %v after %d requests", got, err, requests.Load())
	}
	if got, err := read(t.Context(), address+"/all"); string(got) != "a,b\n" {
		t.Errorf("a range that is the whole file gives %q, %v", got, err)
	}
	for path, want := range map[string]string{
		"/utf16le": "an HTML page", "/utf16be": "an HTML page", "/head": "only a part", "/tail": "only a part",
		"/loop": "redirects more than", "/login": "an HTML page", "/oops": "an HTML page", "/unmarked": "a cut would go unseen",
		"/later": "202 Accepted", "/busy": "429 Too Many Requests", "/none": "404 Not Found", "/*.csv": "give a list of URLs",
	} {
		_, err := read(t.Context(), strings.Replace(address, "//", "//ann:hunter2@", 1)+path+signed)
		wantError(t, err, address+path, want, "!s1gned", "!hunter2")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := read(ctx, address+"/frozen"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a frozen server gives %v", err)
	}
}

// behind makes a bucket whose requests pass through a handler.
func behind(t *testing.T, wrap func(server http.Handler) http.Handler) *s3test.Bucket {
	b := s3test.New(t)
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.Address})
	server.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	b.Setenv(t.Setenv, strings.TrimPrefix(serve(t, wrap(server)), "http://"))
	return b
}

func direct(server http.Handler) http.Handler { return server }

func write(ctx context.Context, path string, content []byte, commit func(files.Output) error) error {
	out, err := files.Create(ctx, path)
	if err != nil {
		return err
	}
	if _, err = io.CopyBuffer(out, struct{ io.Reader }{bytes.NewReader(content)}, make([]byte, 1<<20-1)); err == nil {
		err = commit(out)
	}
	return errors.Join(err, out.Discard())
}

func TestObjectsCrossAnUnreliableNetwork(t *testing.T) {
	b := behind(t, func(server http.Handler) http.Handler { return unreliable(1, 1<<20, server) })
	var all []byte
	var keys []string
	for i, size := range []int{0, 1, 1 << 20, 1<<20 + 1, 5 << 20, 5<<20 + 1, 9<<20 + 1, 10 << 20, 21 << 20} {
		key, content := fmt.Sprint("d/", i), noise(byte(i), size)
		err := write(t.Context(), b.URL(key), content, func(out files.Output) error {
			if i%2 == 0 {
				return out.CommitNew("")
			}
			return errors.Join(out.Close(), out.Commit())
		})
		if err != nil || !bytes.Equal(b.Get(t, key), content) {
			t.Fatalf("writing %d bytes: %v", size, err)
		}
		if got, err := read(t.Context(), b.URL(key)); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("reading %d bytes: %v", size, err)
		}
		all, keys = append(all, content...), append(keys, key)
	}
	if got, err := read(t.Context(), b.URL("d")); !bytes.Equal(got, all) || !slices.Equal(b.Keys(t), keys) {
		t.Errorf("the folder gives %d bytes, %v, and has %q", len(got), err, b.Keys(t))
	}
}

func TestTheStartOfAnUploadCanBeChanged(t *testing.T) {
	b := behind(t, direct)
	for _, size := range []int{10, 21 << 20} {
		content := noise(0, size)
		err := write(t.Context(), b.URL("k"), []byte("??"), func(out files.Output) error {
			_, early := out.WriteAt(content[:1], 0)
			_, rest := out.Write(content[2:])
			_, late := out.WriteAt(content[1:2], 1)
			return errors.Join(early, rest, late, out.Commit())
		})
		if err != nil || !bytes.Equal(b.Get(t, "k"), content) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	var refuse atomic.Bool
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refuse.Load() && r.URL.Query().Get("partNumber") == "3" {
				_, _ = io.Copy(io.Discard, r.Body)
				http.Error(w, "<Error><Code>QuotaExceeded</Code></Error>", http.StatusInsufficientStorage)
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	b.Put(t, "k", []byte("old"))
	content := noise(0, 11<<20)
	ctx, cancel := context.WithCancel(t.Context())
	wantError(t, write(ctx, b.URL("k"), content, func(out files.Output) error { cancel(); return out.Commit() }), "canceled")
	for _, size := range []int{1, 9 << 20} {
		if err := write(t.Context(), b.URL("k"), content[:size], func(out files.Output) error { return out.CommitNew("") }); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a taken key gives %v", err)
		}
	}
	refuse.Store(true)
	wantError(t, write(t.Context(), b.URL("k"), content, files.Output.Commit), "507", "QuotaExceeded")
	if keys := b.Keys(t); len(keys) != 1 || string(b.Get(t, "k")) != "old" {
		t.Errorf("the bucket has %q", keys)
	}
}

func TestACommitWhoseAnswerIsLost(t *testing.T) {
	var refusals atomic.Int32 // that follow the commit
	var committed atomic.Bool
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			isCommit := r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
			switch {
			case isCommit && !committed.Swap(true):
				server.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			case r.Method == http.MethodHead && refusals.Add(-1) >= 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				server.ServeHTTP(w, r)
			}
		})
	})
	for refused, inDoubt := range map[int32]bool{2: false, 100: true} {
		for _, inParts := range []bool{false, true} {
			refusals.Store(refused)
			committed.Store(false)
			key := fmt.Sprint(refused, inParts)
			err := write(t.Context(), b.URL(key), []byte("text"), func(out files.Output) error {
				if inParts {
					_ = out.Close() // the commit has its error too
				}
				return out.CommitNew("")
			})
			if (err != nil) != inDoubt || files.LeavesTraces(err) != inDoubt || errors.Is(err, fs.ErrExist) || string(b.Get(t, key)) != "text" {
				t.Errorf("%s: %v", key, err)
			}
		}
	}
}

func TestAnInterruptionWaitsOnlyForAServerThatAnswers(t *testing.T) {
	var frozen atomic.Bool
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if frozen.Load() {
				<-r.Context().Done()
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	b.Put(t, "d/old", nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := files.RemoveReplaced(ctx, b.URL("d"), []string{"old"}, "new"); err != nil || b.Keys(t) != nil {
		t.Errorf("%q remain: %v", b.Keys(t), err)
	}
	defer func(usual time.Duration) { bucket.LastWord = usual }(bucket.LastWord)
	bucket.LastWord = time.Millisecond
	frozen.Store(true)
	err := files.RemoveReplaced(ctx, b.URL("d"), []string{"old"}, "new")
	if wantError(t, err, "has not answered in time"); !files.LeavesTraces(err) {
		t.Error("the error passes for one that has left the folder as it was")
	}
}

func TestASilentConnectionIsReplaced(t *testing.T) {
	var seen sync.Map
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.Method, true); again {
				server.ServeHTTP(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
	})
	b.Put(t, "old", []byte("text"))
	ctx, cancel := context.WithTimeout(t.Context(), 4*web.Patience)
	defer cancel()
	written := make(chan error)
	go func() { written <- write(ctx, b.URL("new"), []byte("text"), files.Output.Commit) }()
	got, err := read(ctx, b.URL("old"))
	if err = errors.Join(err, <-written); err != nil || string(got) != "text" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServerWithoutConditionalWrites(t *testing.T) {
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-None-Match") != "" {
				_, _ = io.Copy(io.Discard, r.Body)
				http.Error(w, "<Error><Code>NotImplemented</Code></Error>", http.StatusNotImplemented)
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	for _, size := range []int{1, 5<<20 + 1} {
		key, content := fmt.Sprint(size), noise(0, size)
		if err := write(t.Context(), b.URL(key), content, func(out files.Output) error { return out.CommitNew("") }); err != nil || !bytes.Equal(b.Get(t, key), content) {
			t.Errorf("writing %d bytes: %v", size, err)
		}
	}
}

func TestAnObjectThatChangesIsAnError(t *testing.T) {
	b := behind(t, direct)
	for _, next := range [][]byte{noise(2, 2<<20), noise(1, 1), nil} {
		b.Put(t, "k", noise(1, 2<<20))
		r, err := files.Open(t.Context(), b.URL("k"))
		if err != nil {
			t.Fatal(err)
		}
		b.Put(t, "k", next)
		_, err = io.ReadAll(r)
		wantError(t, errors.Join(err, r.Close()), b.URL("k")+" was replaced while it was read")
	}
}

func TestALongListing(t *testing.T) {
	b := behind(t, direct)
	const objects = 1003
	var want []byte
	var putting sync.WaitGroup
	for first := range 4 {
		putting.Go(func() {
			for i := first; i < objects; i += 4 {
				b.Put(t, fmt.Sprintf("é +\x01/%04d.csv", i), fmt.Appendln(nil, i))
			}
		})
	}
	for i := range objects {
		want = fmt.Appendln(want, i)
	}
	putting.Wait()
	if got, err := read(t.Context(), b.URL("*/????.csv")); !bytes.Equal(got, want) {
		t.Errorf("got %d lines: %v", bytes.Count(got, []byte("\n")), err)
	}
}

func TestAnEndpointThatIsNoS3(t *testing.T) {
	b := behind(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html><body>Console</body></html>") })
	})
	for _, key := range []string{"a.csv", "*.csv"} {
		_, err := read(t.Context(), b.URL(key))
		wantError(t, err, "check the endpoint")
	}
	wantError(t, write(t.Context(), b.URL("a.csv"), nil, files.Output.Commit), "check the endpoint")
}

func TestABucketInAnotherRegion(t *testing.T) {
	b := behind(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
				w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
				http.Error(w, "<Error><Code>PermanentRedirect</Code></Error>", http.StatusMovedPermanently)
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	b.Put(t, "k", []byte("far"))
	if got, err := read(t.Context(), b.URL("k")); string(got) != "far" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhereKeysComeFrom(t *testing.T) {
	b, public := behind(t, direct), s3test.New(t)
	b.Put(t, "k", []byte("text"))
	public.Put(t, "k", []byte("text"))
	public.Publish(t)
	var asked atomic.Bool
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if !strings.HasSuffix(r.URL.Path, "/role") {
			fmt.Fprint(w, "role")
			return
		}
		fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2099-01-01T00:00:00Z"}`, s3test.KeyID, s3test.Secret)
	})))
	profiles := filepath.Join(t.TempDir(), "config")
	if err := files.Write(profiles, fmt.Appendf(nil, "[profile own]\naws_access_key_id = %s\naws_secret_access_key = %s\n[profile empty]\nregion = us-east-1\n"+
		"[profile roleless]\ncredential_source = Ec2InstanceMetadata\n[profile instance]\nec2_metadata_service_endpoint_mode = IPv4\n", s3test.KeyID, s3test.Secret)); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"AWS_CONFIG_FILE": profiles, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_EC2_METADATA_DISABLED": "", "AWS_DEFAULTS_MODE": "auto"} {
		t.Setenv(name, value)
	}
	for _, c := range []struct{ profile, path, failure string }{
		{"", public.URL("*"), ""},
		{"", b.Signed(t, "k"), ""},
		{"", strings.Replace(b.Signed(t, "k"), "/k?", "/other?", 1), "403 Forbidden (SignatureDoesNotMatch"},
		{"", b.URL("k"), "no keys were sent: set AWS_ACCESS_KEY_ID"},
		{"empty", b.URL("k"), "no keys were sent"},
		{"absent", b.URL("k"), "absent"},
		{"roleless", b.URL("k"), "ec2_metadata_service_endpoint_mode"},
		{"own", b.URL("k"), ""},
		{"instance", b.URL("k"), ""},
	} {
		t.Setenv("AWS_PROFILE", c.profile)
		got, err := read(t.Context(), c.path)
		if c.failure != "" {
			wantError(t, err, c.failure, "!"+s3test.KeyID, "!X-Amz")
		} else if string(got) != "text" {
			t.Errorf("profile %q gives %q, %v", c.profile, got, err)
		}
		if asked.Load() != (c.profile == "instance") {
			t.Errorf("with the profile %q, the metadata service was asked: %v", c.profile, asked.Load())
		}
	}
}
