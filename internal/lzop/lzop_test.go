package lzop

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func pack(t testing.TB, plain []byte) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(plain); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func unpack(file []byte) ([]byte, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// mixture has literals and copies at the edges of every instruction's range.
func mixture() (data []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(edges ...int) int { return max(1, edges[random.IntN(len(edges))]+random.IntN(3)-1) }
	for len(data) < 3*blockSize {
		for range pick(1, 3, 18, 238, 273, 528) {
			data = append(data, byte(random.Uint32()))
		}
		distance := min(len(data), pick(1, 9, shortDistance, mediumDistance, 2*mediumDistance, maxDistance))
		for range pick(4, 8, 9, 33, 264, 288, 1000) {
			data = append(data, data[len(data)-distance])
		}
	}
	return data
}

func TestAgainstTheCommand(t *testing.T) {
	program, err := tools.Find("lzop", "lzop")
	if err != nil {
		t.Fatal(err)
	}
	run := func(input []byte, args ...string) []byte {
		cmd := exec.Command(program, args...)
		cmd.Stdin = bytes.NewReader(input)
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("lzop %v: %v", args, err)
		}
		return output
	}
	for _, plain := range [][]byte{nil, []byte("a"), make([]byte, blockSize), mixture()} {
		if !bytes.Equal(run(pack(t, plain), "-dc"), plain) {
			t.Errorf("lzop read %d bytes wrongly", len(plain))
		}
		for _, flag := range []string{"-1", "-7", "--crc32", "--no-checksum"} {
			file := run(plain, "-c", flag)
			if got, err := unpack(append(file, file...)); err != nil || !bytes.Equal(got, bytes.Repeat(plain, 2)) {
				t.Errorf("%d bytes from lzop %s, twice: got %d, %v", len(plain), flag, len(got), err)
			}
		}
	}
	if ours, theirs := len(pack(t, mixture())), len(run(mixture(), "-c")); ours > theirs*11/10 {
		t.Errorf("packed into %d bytes, and lzop into %d", ours, theirs)
	}
}

func FuzzLZO(f *testing.F) {
	f.Add(mixture()[:2000])
	f.Add(pack(f, mixture()[:2000]))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = unpack(data) // it must not panic
		if got, err := unpack(pack(t, data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("came back as %q, %v", got, err)
		}
	})
}
