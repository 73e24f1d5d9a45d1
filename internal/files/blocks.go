package files

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/gadwall-db/gadwall/internal/files/internal/bucket"
)

// An object is read in blocks, each a request of its own, which can be made early, beside
// others, and again. The first is small, so that a preview and a small object cost little.
const (
	firstBlock, laterBlock = 1 << 20, 8 << 20
	// blocksAhead are fetched of the object that is read, and startsAhead of those after it.
	blocksAhead, startsAhead = 3, 32
	// startBytes bounds the first blocks that wait for a reader.
	startBytes = 16 << 20
)

// A block is some bytes of an object, which may be on their way.
type block struct {
	offset int64
	data   []byte
	ready  chan struct{}
	err    error
	cancel context.CancelFunc
}

// An object is the version of a key that has been found.
type object struct {
	bucket.Object
	bucket *bucket.Bucket
	start  *block // that waits in the set, or nil
}

func (s *Set) newObject(b *bucket.Bucket, found bucket.Object, options string, start []byte) (source *Source) {
	source = s.newSource(b.URL(found.Key), found.Size, func(ctx context.Context, pass Pass) (stored, error) {
		r := &objectReader{source: source}
		return r, r.rewind(ctx, pass)
	})
	source.object, source.identity = &object{Object: found, bucket: b}, source.Name+options
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(start) > 0 && s.waitingBytes < startBytes {
		source.object.start = &block{data: start, ready: make(chan struct{}), cancel: func() {}}
		close(source.object.start.ready)
		s.waitingBytes += len(start)
	}
	return source
}

// fetch starts to fill data from an offset. The block outlasts ctx, until it is cancelled.
func (o *object) fetch(ctx context.Context, offset int64, data []byte) *block {
	b := &block{offset: offset, data: data[:min(int64(len(data)), o.Size-offset)], ready: make(chan struct{})}
	ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(b.ready)
		b.err = named(o.bucket.URL(o.Key), o.bucket.Read(ctx, o.Object, offset, b.data))
	}()
	return b
}

// takeStart returns the first block of a source, and asks for those of the sources after it.
// A preview leaves it for the next pass while there is room, and then does not own it.
func (s *Set) takeStart(ctx context.Context, source *Source, pass Pass) (start *block, owned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.Sources[min(s.lastTaken, len(s.Sources)):], source) + s.lastTaken
	if at < s.lastTaken {
		at = slices.Index(s.Sources, source)
	}
	s.lastTaken = max(0, at-startsAhead)
	for _, next := range append([]*Source{source}, s.Sources[at+1:min(at+startsAhead, len(s.Sources))]...) {
		if o := next.object; o != nil && o.start == nil && o.Size > 0 && (next == source || s.waitingBytes < startBytes) {
			o.start = o.fetch(ctx, 0, make([]byte, min(o.Size, firstBlock)))
			s.waitingBytes += len(o.start.data)
		}
	}
	if start = source.object.start; pass == Preview && s.waitingBytes < startBytes/2 {
		return start, false
	}
	source.object.start, s.waitingBytes = nil, s.waitingBytes-len(start.data)
	return start, true
}

// dropStarts ends the requests for blocks that nobody has taken.
func (s *Set) dropStarts() {
	for _, source := range s.Sources {
		if o := source.object; o != nil && o.start != nil {
			select {
			case <-o.start.ready:
			default:
				o.start.cancel()
			}
			o.start = nil
		}
	}
	s.waitingBytes = 0
}

// buffers has those of later blocks, whose allocation would otherwise cost more than their transfer.
var buffers = sync.Pool{New: func() any { return new([laterBlock]byte) }}

// An objectReader fetches further ahead the longer it is read in order.
type objectReader struct {
	source *Source
	ctx    context.Context
	pass   Pass
	offset int64 // of Read

	mu        sync.Mutex
	start     *block
	ownsStart bool
	later     []*block // in a row
	ahead     int
}

func (r *objectReader) Read(p []byte) (int, error) {
	n, err := r.readSome(p, r.offset)
	r.offset += int64(n)
	return n, err
}

func (r *objectReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for more := 0; n < len(p) && err == nil; n += more {
		more, err = r.readSome(p[n:], offset+int64(n))
	}
	return n, err
}

func (r *objectReader) readSome(p []byte, offset int64) (int, error) {
	if offset >= r.source.object.Size || offset < 0 {
		return 0, io.EOF
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.blockAt(offset)
	select {
	case <-b.ready:
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
	if b.err != nil {
		return 0, b.err
	}
	return copy(p, b.data[offset-b.offset:]), nil
}

func (r *objectReader) blockAt(offset int64) *block {
	if offset < firstBlock {
		if r.start == nil {
			r.start, r.ownsStart = r.source.set.takeStart(r.ctx, r.source, r.pass)
		}
		return r.start
	}
	offset -= (offset - firstBlock) % laterBlock
	if at := slices.IndexFunc(r.later, func(b *block) bool { return b.offset == offset }); at < 0 {
		r.drop(len(r.later))
		r.ahead = 1
	} else if at > 0 {
		r.drop(at)
		r.ahead = min(2*r.ahead, blocksAhead)
	}
	o := r.source.object
	for next := offset + int64(len(r.later))*laterBlock; len(r.later) <= r.ahead && next < o.Size; next += laterBlock {
		r.later = append(r.later, o.fetch(r.ctx, next, buffers.Get().(*[laterBlock]byte)[:]))
	}
	return r.later[0]
}

// drop gives up the first n of the later blocks.
func (r *objectReader) drop(n int) {
	for _, b := range r.later[:n] {
		b.cancel()
		<-b.ready
		buffers.Put((*[laterBlock]byte)(b.data[:laterBlock]))
	}
	r.later = slices.Delete(r.later, 0, n)
}

func (r *objectReader) size() (int64, error) { return r.source.object.Size, nil }

func (r *objectReader) rewind(ctx context.Context, pass Pass) error {
	r.ctx, r.pass, r.offset = ctx, pass, 0
	return nil
}

// check has nothing to do, since each block is of the one version.
func (*objectReader) check() error { return nil }

func (r *objectReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.drop(len(r.later)); r.ownsStart {
		r.start.cancel()
	}
	return nil
}
