package txt

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
)

// Types are inferred from the first rows, up to whichever of these comes first.
const (
	sampleRows   = 20480
	sampleValues = 500_000
	sampleBytes  = 8 << 20
	sampleFiles  = 64
)

// A sample holds the first values of each column of a plan.
type sample struct {
	columns                       []columnSample
	rows, values, bytes           int64
	estimatedRows, estimatedBytes int64
}

type columnSample struct {
	// values are trimmed, and neither empty nor NULL.
	values [][]byte
	// The first of them is here.
	file string
	line int64
}

func (s *sample) isFull() bool {
	return s.rows >= sampleRows || s.values >= sampleValues || s.bytes >= sampleBytes
}

func (p *readPlan) takeSample(ctx context.Context) (*sample, error) {
	s := &sample{columns: make([]columnSample, len(p.columns))}
	p.quotesMeant = p.quoteGiven
	var diskBytes atomic.Int64
	var textBytes int64
	for _, file := range p.files[:min(len(p.files), sampleFiles)] {
		n, err := s.addFile(ctx, p, file, &diskBytes)
		if err != nil {
			return nil, err
		}
		if textBytes += n; s.isFull() {
			break
		}
	}
	if s.rows > 0 {
		size := float64(p.size) * float64(textBytes) / float64(max(1, diskBytes.Load()))
		s.estimatedBytes, s.estimatedRows = int64(size), int64(size*float64(s.rows)/float64(s.bytes))
	}
	return s, nil
}

// addFile returns how much text it has read.
func (s *sample) addFile(ctx context.Context, p *readPlan, file *files.Source, diskBytes *atomic.Int64) (textBytes int64, err error) {
	f, err := p.open(coding.Preview, file, diskBytes)
	if err != nil {
		return 0, err
	}
	defer f.close()
	c := cursor{plan: p}
	var buffer []byte
	for !s.isFull() && textBytes < sampleBytes && ctx.Err() == nil {
		b, err := f.nextBlock(p, buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		buffer, textBytes = b.data, textBytes+int64(len(b.data))
		// The values outlive the buffer, so they are taken from a copy of just its size.
		b.data = append([]byte(nil), b.data...)
		for c.reset(b); !s.isFull() && c.next(); c.unescaped = nil {
			s.rows, s.bytes = s.rows+1, s.bytes+int64(c.end-c.start)
			if c.check() == nil { // the scan will report it
				p.quotesMeant = p.quotesMeant || c.quoted && c.needsQuotes()
				s.addRow(&c)
			}
		}
	}
	return textBytes, ctx.Err()
}

// value returns the trimmed text of a column, which is empty for NULL.
func (c *cursor) value(column int) []byte {
	place := c.places[column]
	if place < 0 || place >= len(c.fields) || c.plan.isNull(c.fields[place]) {
		return nil
	}
	return trimBlanks(c.fields[place].text)
}

func (s *sample) addRow(c *cursor) {
	for i := range s.columns {
		if text, column := c.value(i), &s.columns[i]; len(text) > 0 {
			if column.values == nil {
				column.file, column.line = c.name, c.lineNumber()
			}
			column.values = append(column.values, text)
			s.values++
		}
	}
}
