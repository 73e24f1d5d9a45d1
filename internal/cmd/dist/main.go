// Command dist packs built files into a release archive in dist/, with the licence,
// the manual, the notices of everything linked in, and checksums.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gadwall-db/gadwall/internal/files"
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "dev", "the version in the archive's name")
	flag.Parse()
	archive, err := release("dist", *version, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(archive)
}

// A file is a member of the archive.
type file struct {
	name    string
	mode    int64
	content []byte
}

func (f file) checksum() []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(f.content), f.name)
}

// release, run at the top of the checkout, writes the archive into dir and returns its path.
func release(dir, version string, built []string) (string, error) {
	contents, err := members(built)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("gadwall-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	archive := file{name: name + ".tar.gz"}
	if archive.content, err = pack(name, contents); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	target := filepath.Join(dir, archive.name)
	return target, errors.Join(files.Write(target, archive.content), files.Write(target+".sha256", archive.checksum()))
}

func members(built []string) (files []file, err error) {
	add := func(source, name string, mode int64) {
		content, readErr := os.ReadFile(source)
		files, err = append(files, file{name, mode, content}), errors.Join(err, readErr)
	}
	for _, source := range built {
		add(source, filepath.Base(source), 0o755)
	}
	add("LICENSE", "LICENSE", 0o644)
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "docs/*.*"} {
		sources, _ := filepath.Glob(pattern) // the patterns are valid
		for _, source := range sources {
			add(source, filepath.ToSlash(source), 0o644)
		}
	}
	if err != nil {
		return nil, err
	}
	text, err := notices("./shell/cmd/gadwall", "./host/extension")
	files = append(files, file{"NOTICES", 0o644, text})
	sums := file{name: "SHA256SUMS", mode: 0o644}
	for _, f := range files {
		sums.content = append(sums.content, f.checksum()...)
	}
	return append(files, sums), err
}

func pack(folder string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	now := time.Now().Truncate(time.Second)
	for _, f := range files {
		header := &tar.Header{Name: path.Join(folder, f.name), Mode: f.mode, Size: int64(len(f.content)), ModTime: now}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
