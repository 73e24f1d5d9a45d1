package redact

import "strings"

// A span is a range of bytes in the text that is searched.
type span struct{ start, end int32 }

// A text knows where each of its bytes was written, through any depth of quoting.
type text struct {
	bytes   string
	origins []span
}

// hole stands for a value that only running the statement would show. It was written nowhere.
var hole = text{"\x00", []span{{}}}

func traced(s string) text {
	origins := make([]span, len(s))
	for i := range origins {
		origins[i] = span{int32(i), int32(i + 1)}
	}
	return text{s, origins}
}

func (t text) slice(start, end int) text { return text{t.bytes[start:end], t.origins[start:end]} }

// known returns the bytes of t without its holes.
func (t text) known() string { return strings.ReplaceAll(t.bytes, hole.bytes, "") }

func join(parts ...text) text {
	if len(parts) == 1 {
		return parts[0]
	}
	var bytes strings.Builder
	var origins []span
	for _, p := range parts {
		bytes.WriteString(p.bytes)
		origins = append(origins, p.origins...)
	}
	return text{bytes.String(), origins}
}

// unescaped returns the inside of a string as it is meant. Each of escapes is dropped
// before the byte that it protects.
func (t text) unescaped(escapes string) text {
	if !strings.ContainsAny(t.bytes, escapes) {
		return t
	}
	var bytes []byte
	var origins []span
	for i := 0; i < len(t.bytes); i++ {
		start := t.origins[i].start
		if strings.IndexByte(escapes, t.bytes[i]) >= 0 && i+1 < len(t.bytes) {
			i++
		}
		bytes, origins = append(bytes, t.bytes[i]), append(origins, span{start, t.origins[i].end})
	}
	return text{string(bytes), origins}
}

// covered returns the ranges in which the texts were written, in order and apart.
func covered(secrets []secret, length int) (spans []span) {
	if len(secrets) == 0 {
		return nil
	}
	hidden := make([]bool, length)
	for _, s := range secrets {
		for _, origin := range s.origins {
			for i := origin.start; i < origin.end; i++ {
				hidden[i] = true
			}
		}
	}
	for i := range int32(length) {
		if !hidden[i] {
			continue
		}
		if i == 0 || !hidden[i-1] {
			spans = append(spans, span{start: i})
		}
		spans[len(spans)-1].end = i + 1
	}
	return spans
}
