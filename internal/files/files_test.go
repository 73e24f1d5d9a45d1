package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func readAll(path string, options Options) (texts []string, err error) {
	set, err := Find(path)
	if err != nil {
		return nil, err
	}
	f, err := set.Sources[0].Open(options)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for {
		entry, err := f.Next()
		if errors.Is(err, io.EOF) {
			return texts, nil
		} else if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(entry)
		if err != nil {
			return nil, err
		}
		texts = append(texts, string(text))
	}
}

func pack(t *testing.T, c *Codec, text string) string {
	t.Helper()
	file, err := Create(filepath.Join(t.TempDir(), "packed"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Discard()
	w, err := c.NewWriter(file, "entry.txt")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal(c, err)
	}
	packed, _ := os.ReadFile(file.file.Name())
	return string(packed)
}

func names(paths ...string) (found []string, err error) {
	set, err := Find(paths...)
	if err != nil {
		return nil, err
	}
	for _, source := range set.Sources {
		found = append(found, source.Name)
	}
	return found, nil
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"d/b.csv", "d/a", "d/.hidden.csv", "d/e/c.csv", "x[1].csv", "x1.csv", "only/below/f"} {
		write(t, name, "")
	}
	for paths, want := range map[string]string{
		"d": "d/a d/b.csv", "d/**/*.csv": "d/b.csv d/e/c.csv", "d/**": "d/a d/b.csv d/e/c.csv",
		"x[1].csv": "x[1].csv", "x[0-9].csv": "x1.csv", "d/b.csv ./d": "d/b.csv d/a",
	} {
		if got, err := names(strings.Fields(paths)...); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Find(%s) = %v, %v; want %s", paths, got, err, want)
		}
	}
	for path, want := range map[string]string{"d/bb.csv": `did you mean "b.csv"`, "*.tsv": "no file matches", "only": "/**"} {
		if _, err := names(path); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%s) = %v, want %q", path, err, want)
		}
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	var text string
	for i := range 40 {
		text += fmt.Sprintln(i, "some text")
	}
	for _, c := range codecs {
		if c == Plain {
			continue
		}
		path, packed := filepath.Join(t.TempDir(), "f"+c.Suffix()), pack(t, c, text)
		for _, text := range []string{"", text} {
			write(t, path, pack(t, c, text))
			if got, err := readAll(path, Options{}); err != nil || !slices.Equal(got, []string{text}) {
				t.Errorf("%v gave %q, %v", c, got, err)
			}
		}
		for size := range len(packed) {
			// Snappy has no end mark, so it cannot show a cut between its chunks.
			if size > 40 && size < len(packed)-40 && size%16 != 0 || c.String() == "snappy-framed" && size <= 2*len(c.magic) {
				continue
			}
			write(t, path, packed[:size])
			if _, err := readAll(path, Options{}); err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("%v cut to %d of %d bytes: %v", c, size, len(packed), err)
			}
		}
	}
}

func TestMembersAndContentDetection(t *testing.T) {
	for _, name := range []string{"gzip", "bzip2", "zstd", "xz", "lz4", "lzop"} {
		c, _ := CodecNamed(name)
		path, both := filepath.Join(t.TempDir(), "no-suffix"), pack(t, c, "a\n")+pack(t, c, "b\n")
		write(t, path, both)
		if got, err := readAll(path, Options{}); err != nil || !slices.Equal(got, []string{"a\nb\n"}) {
			t.Errorf("%v gave %q, %v", c, got, err)
		}
		for size := len(pack(t, c, "a\n")) + 1; size < len(both); size++ {
			write(t, path, both[:size])
			if got, err := readAll(path, Options{}); err == nil {
				t.Errorf("%v cut to %d of %d bytes gave %q", c, size, len(both), got)
			}
		}
	}
}

func TestTar(t *testing.T) {
	t.Chdir(t.TempDir())
	gz, _ := CodecNamed("gzip")
	for name, text := range map[string]string{"d/a": "1", "d/._a": "junk", "d/b.gz": pack(t, gz, "2")} {
		write(t, name, text)
	}
	whole, err := exec.Command("tar", "cf", "-", "d/a", "d/._a", "d/b.gz").Output()
	if err != nil {
		t.Fatal(err)
	}
	write(t, "f.tar", string(whole))
	if got, err := readAll("f.tar", Options{}); err != nil || !slices.Equal(got, []string{"1", "2"}) {
		t.Errorf("got %q, %v", got, err)
	}
	write(t, "f.tar", string(whole[:2*tarBlock]))
	if got, err := readAll("f.tar", Options{}); err == nil {
		t.Errorf("an archive cut between its entries gave %q", got)
	}
}

func TestEncodings(t *testing.T) {
	decode := func(e Encoding, data []byte) string {
		r, _ := e.decode(bytes.NewReader(data))
		text, err := io.ReadAll(r)
		if err != nil {
			t.Fatal(e, err)
		}
		return string(text)
	}
	for _, c := range []struct{ name, text, bad string }{
		{"utf-8-bom", "é\uFFFD", "\xe9"}, {"GBK", "中文", "\xd6"}, {"cp936", "中", "\xff"}, {"gb2312", "中", "\xff"},
		{"GB18030", "\uFFFD中😀\uFFFD", "\x81\x30"}, {"big5", "體", "\xff"}, {"Shift-JIS", "日本", "\x93"}, {"sjis", "ｱ", "\x93"},
		{"cp1252", "€", "\x81"}, {"ascii", "a", "\xe9"}, {"euc_kr", "한", "\xff"}, {"ISO-2022-JP", "日本", "\xff"},
		{"UTF-16", "\uFFFD😀", "\xd8\x00\x00a"}, {"utf-16le", "a\uFFFD", "a"}, {"utf-32", "\uFFFD😀", "\xff\xff\xff\xff"},
	} {
		e, err := EncodingNamed(c.name)
		if err != nil {
			t.Fatal(err)
		}
		encoder, text := e.NewEncoder(), strings.Repeat(c.text, 3000)
		encoded, err := encoder.Encode([]byte(text))
		encoded = append(encoder.Start(), encoded...)
		if err != nil || decode(e, encoded) != text {
			t.Errorf("%s does not come back: %v", c.name, err)
		}
		if got := decode(e, append(encoded, c.bad...)); utf8.ValidString(got) || !strings.HasPrefix(got, text) {
			t.Errorf("%s hides the bad bytes %q, or spoils good ones", c.name, c.bad)
		}
	}
	gbk, _ := EncodingNamed("gbk")
	var lacking *UnencodableError
	if _, err := gbk.NewEncoder().Encode([]byte("中😀")); !errors.As(err, &lacking) || lacking.Char != '😀' || lacking.Offset != 3 {
		t.Errorf("got %v", err)
	}
}
