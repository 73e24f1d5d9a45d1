package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gadwall-db/gadwall/internal/redact"
)

var isURL = regexp.MustCompile(`(?i)^https?://`)

// IsURL reports whether a path is for [Get].
func IsURL(path string) bool { return isURL.MatchString(path) }

// Shown returns a URL with no login, and with no query if that holds a secret.
func Shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		address, _, _ = strings.Cut(redact.Text(address), "?")
		return address
	}
	if u.User != nil {
		u.User = nil
		address = u.String()
	}
	if redact.Text(address) != address {
		address, _, _ = strings.Cut(address, "?")
	}
	return address
}

var errRedirects = errors.New("the server redirects more than 20 times")

var client = sync.OnceValue(func() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	Tune(transport)
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Header.Del("Referer"); len(via) > 20 { // which would show another host the signature
			return errRedirects
		}
		return nil
	}}
})

// A Download is the body of a URL. If its connection is lost, it goes on over another.
type Download struct {
	// Size is -1 if the server does not tell it.
	Size int64
	// IsPage says that the server calls it HTML, as some do whatever a script prints.
	IsPage bool
	// Coding is the Content-Encoding, in lower case. Some servers send one although none is accepted.
	Coding string

	ctx       context.Context
	url, name string
	body      io.ReadCloser // nil once it has failed
	etag      string        // a strong one, or ""
	unmarked  bool          // its end
	given     int64
	sum       xxh3.Hasher // of what has been given
}

// Get starts a download, which ends with ctx.
func Get(ctx context.Context, address string) (*Download, error) {
	d := &Download{ctx: ctx, url: address, name: Shown(address)}
	return d, Retry(ctx, d.connect)
}

func (d *Download) Read(p []byte) (n int, err error) {
	ended := false
	err = Retry(d.ctx, func() (err error) {
		if d.body == nil {
			if err := d.connect(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		// A part that ends early is whole as HTTP sees it.
		if ended = errors.Is(err, io.EOF) && d.given+int64(n) >= d.Size; err == nil || ended {
			return nil
		}
		if _ = d.Close(); n > 0 {
			return nil
		}
		return d.cut(err)
	})
	_, _ = d.sum.Write(p[:n])
	switch d.given += int64(n); {
	case d.unmarked && (ended || d.given > mostUnmarked):
		return n, fmt.Errorf("%s: %w", d.name, ErrUnmarked)
	case ended:
		return n, io.EOF
	}
	return n, err
}

func (d *Download) cut(err error) error {
	return Broken(fmt.Sprintf("%s was cut short after %d bytes", d.name, d.given), err, true)
}

// Close ends the connection.
func (d *Download) Close() (err error) {
	if d.body != nil {
		err, d.body = d.body.Close(), nil
	}
	return err
}

// connect asks for what has not been given yet.
func (d *Download) connect() error {
	request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, d.url, nil)
	if err != nil || request.URL.Host == "" {
		return &Error{Text: d.name + " is no valid URL: write a space as %20, and a percent sign as %25"}
	}
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("User-Agent", "gadwall")
	if d.given > 0 && d.given < d.Size && d.etag != "" {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.given))
		request.Header.Set("If-Range", d.etag)
	}
	response, err := client().Do(request)
	if err != nil {
		return Broken(d.name, err, d.given > 0)
	}
	d.body = response.Body
	if err = d.accept(response); err != nil {
		_ = d.Close() // the answer matters more
	}
	return err
}

// ErrUnmarked takes the place of the end of a download that ends only with its connection, or
// of what follows mostUnmarked bytes. A reader whose format shows a cut may pass over it.
var ErrUnmarked = errors.New("the server marks neither the length nor the end of the file, so a cut would go unseen: download it, check it, and read the copy")

const mostUnmarked = 16 << 20

// ErrReplaced is a file that has become another while it was read.
var ErrReplaced = errors.New("it was replaced")

func (d *Download) accept(r *http.Response) error {
	switch {
	case r.StatusCode == http.StatusPartialContent && d.given > 0:
		if r.Header.Get("ETag") != d.etag || r.Header.Get("Content-Range") != fmt.Sprintf("bytes %d-%d/%d", d.given, d.Size-1, d.Size) {
			d.etag = "" // so that the next try compares the bytes
			return d.cut(errors.New("the server sent another part than was asked for"))
		}
		return nil
	case r.StatusCode != http.StatusOK:
		return d.refusal(r)
	case isPart(r):
		return &Error{Text: d.name + ": the server sends only a part of the file, as if that were all of it", Transient: true}
	}
	// A whole file that starts with the bytes which have been given is as good as the first.
	var start xxh3.Hasher
	switch n, err := io.Copy(&start, io.LimitReader(r.Body, d.given)); {
	case err != nil:
		return d.cut(err)
	case n < d.given || start.Sum128() != d.sum.Sum128():
		return ErrReplaced
	}
	d.unmarked = r.ContentLength < 0 && !slices.Contains(r.TransferEncoding, "chunked")
	d.Size, d.IsPage = r.ContentLength, strings.Contains(r.Header.Get("Content-Type"), "html")
	d.Coding = strings.ToLower(r.Header.Get("Content-Encoding"))
	if d.etag = r.Header.Get("ETag"); !strings.HasPrefix(d.etag, `"`) {
		d.etag = ""
	}
	return nil
}

// isPart reports whether an answer says that it has less than the whole file.
func isPart(r *http.Response) bool {
	var first, last, size int64
	n, _ := fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
	return first > 0 || n == 3 && last+1 < size
}

// storeError matches the answer of an object store, whose other elements repeat the signature.
var storeError = regexp.MustCompile(`<Code>(\w+)</Code>\s*<Message>([ -;=-~]{0,200})`)

func (d *Download) refusal(r *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 4<<10)) // only for the message
	detail := ""
	if m := storeError.FindStringSubmatch(string(body)); m != nil {
		detail = redact.Known(m[1]+": "+m[2], redact.Secrets(d.url))
	}
	e := Refusal(d.name, r.StatusCode, detail)
	switch {
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden:
		e.Text += ": check the login, or get a new link if this one is signed"
	case e.Status == http.StatusNotFound && strings.Contains(d.name, "*"):
		e.Text += ": a web server cannot be searched by a glob, so give a list of URLs"
	}
	if seconds, err := strconv.ParseUint(r.Header.Get("Retry-After"), 10, 31); err == nil {
		e.Wait = time.Duration(seconds) * time.Second
	}
	return e
}
