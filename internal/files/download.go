package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/gadwall-db/gadwall/internal/files/internal/web"
)

// ErrUnmarked ends a download in which a cut would go unseen.
var ErrUnmarked = web.ErrUnmarked

// onWeb asks the server nothing yet: a signed URL is good for GET alone, and perhaps for only one.
func (s *Set) onWeb(url string) (source *Source) {
	source = s.newSource(web.Shown(url), unknownSize, func(ctx context.Context, pass Pass) (stored, error) {
		t, _ := ctx.Value(taskKey{}).(*task)
		d := t.takeDownload(url)
		if d == nil {
			d = newDownload(url)
		}
		d.source.Store(source)
		source.size.CompareAndSwap(unknownSize, d.size.Load())
		r := &streamReader{stream: d.stream}
		r.done = func() {
			if !r.keep || !t.keepDownload(url, d) {
				d.close()
			}
		}
		return r, r.rewind(ctx, pass)
	})
	source.identity = url
	return source
}

// A download is one GET. Within a task it passes from a preview to the next reader of its URL.
type download struct {
	*stream
	size   atomic.Int64
	source atomic.Pointer[Source] // that reads it now
}

func newDownload(url string) *download {
	d, name := new(download), web.Shown(url)
	d.size.Store(unknownSize)
	d.stream = newStream(name, func(ctx context.Context) (io.ReadCloser, error) {
		got, err := web.Get(ctx, url)
		if err != nil {
			return nil, err
		}
		body, size, err := decoded(name, got)
		if err != nil {
			return nil, errors.Join(err, got.Close())
		}
		d.size.Store(size)
		d.source.Load().size.Store(size)
		return &page{name: name, download: got, text: bufio.NewReader(body)}, nil
	})
	return d
}

// gzipName matches the URL of a file that is gzip itself, which some servers call a coding too.
var gzipName = regexp.MustCompile(`(?i)^[^?]*\.(?:t?gz|gzip)(?:\?|$)`)

// decoded returns the file that a download stands for, and its size.
func decoded(name string, got *web.Download) (io.Reader, int64, error) {
	switch got.Coding {
	case "br", "deflate", "compress":
		return nil, 0, fmt.Errorf("%s comes with the Content-Encoding %s, which cannot be read: download it with curl --compressed", name, got.Coding)
	case "gzip", "x-gzip":
		if !gzipName.MatchString(name) {
			return &gunzipper{name: name, packed: got}, unknownSize, nil
		}
	}
	return got, got.Size, nil
}

// A gunzipper undoes the Content-Encoding gzip.
type gunzipper struct {
	name   string
	packed io.Reader
	plain  *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.plain == nil {
		g.plain, err = gzip.NewReader(g.packed)
	}
	if err == nil {
		n, err = g.plain.Read(p)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.As(err, new(flate.CorruptInputError)) {
		err = errors.New(g.name + " comes with the Content-Encoding gzip, but is no whole gzip: " + err.Error()) // and no file's end
	}
	return n, err
}

// keepDownload reports whether the task, which may be nil, holds a previewed download from now on.
func (t *task) keepDownload(url string, d *download) bool {
	const most = 8 // each has a connection and buffers
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.downloads == nil || t.downloads[url] != nil || len(t.downloads) == most {
		return false
	}
	t.downloads[url] = d
	return true
}

// takeDownload returns the one that is held for a URL, or nil.
func (t *task) takeDownload(url string) *download {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.downloads, url)
	return t.downloads[url]
}

// A page is a download that fails if it is what a server shows a browser in place of the file.
type page struct {
	name     string
	download *web.Download
	text     *bufio.Reader
	checked  bool
}

var (
	markup   = regexp.MustCompile(`^\x{FEFF}?\s*<[!?a-zA-Z]`)
	document = regexp.MustCompile(`(?is)^\x{FEFF}?\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(?:!doctype\s+html|html|head|body)[\s>]`)
)

// asciiOf drops the byte-order mark of UTF-16, and the zeros with which it spells markup.
func asciiOf(text []byte) []byte {
	if bytes.HasPrefix(text, []byte("\xFF\xFE")) || bytes.HasPrefix(text, []byte("\xFE\xFF")) {
		return bytes.ReplaceAll(text[2:], []byte{0}, nil)
	}
	return text
}

func (p *page) Read(buffer []byte) (n int, err error) {
	if !p.checked {
		p.checked = true
		var head []byte
		head, err = p.text.Peek(1024)
		if head = asciiOf(head); document.Match(head) || p.download.IsPage && markup.Match(head) {
			return 0, errors.New(p.name + " gives an HTML page, such as a login or an error, in place of a file: use the link that downloads the file itself")
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		n, err = p.text.Read(buffer)
	}
	return n, named(p.name, err)
}

func (p *page) Close() error { return p.download.Close() }

// named gives the error of a remote file that has changed the words of a local one's.
func named(name string, err error) error {
	if errors.Is(err, web.ErrReplaced) {
		return &ChangedError{name, "replaced"}
	}
	return err
}
