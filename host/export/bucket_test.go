package export_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/host/export"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestABucket(t *testing.T) {
	t.Parallel()
	b := s3test.New(t)
	network := proxy.New(t, b.Address)
	access := files.Access{Endpoint: "http://" + network.Address(), Region: "us-east-1", KeyID: s3test.KeyID, Secret: s3test.Secret}
	// big and bad take several parts.
	s := newSource(t, "postgres", `CREATE TABLE "a/b" AS SELECT 1 i; CREATE VIEW big AS SELECT i || repeat('x', 100000) t FROM generate_series(1, 200) i;
		CREATE VIEW bad AS SELECT t, (CASE WHEN t LIKE '200x%' THEN 'infinity' END)::date d FROM big`)
	write := func(ctx context.Context, to string, options export.Options, tables ...string) ([]export.File, error) {
		options.Codec = "uncompressed"
		written, err := export.Tables(ctx, export.FromURL(s.url), to, append([]string{"a/b"}, tables...), options)
		if said := fmt.Sprint(written, err); strings.Contains(said, "s3cret") || strings.Contains(said, s3test.KeyID) {
			t.Errorf("a key is in %s", said)
		}
		return written, err
	}
	// holds downloads the objects, of which there must be no others.
	holds := func(want string) {
		t.Helper()
		equal(t, strings.Join(b.Keys(t), " "), "shop/a%2Fb.parquet shop/big.parquet shop/other")
		var local []export.File
		for _, name := range []string{"a%2Fb.parquet", "big.parquet"} {
			local = append(local, export.File{Path: filepath.Join(t.TempDir(), name)})
			must(t, os.WriteFile(local[len(local)-1].Path, b.Get(t, "shop/"+name), 0o666))
		}
		equal(t, pyarrow(t, `len(t), str(t[0][-1])[:4], end=" "`, local...), want)
	}
	to := access.URL(b.Name, "shop")
	b.Put(t, "shop/other", nil)
	written, err := write(t.Context(), to, export.Options{}, "big")
	must(t, err)
	equal(t, written[1], export.File{Path: b.URL("shop/big.parquet"), Rows: 200, Import: `INSERT INTO "big" SELECT * FROM read_parquet('` + b.URL("shop/big.parquet") + "');"})

	s.run(t, `UPDATE "a/b" SET i = 2`)
	_, err = write(t.Context(), to, export.Options{}, "bad")
	fails(t, err, "row 200")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = write(ctx, to, export.Options{Progress: func(_ string, p tablefunc.Progress) {
		if p.Rows == 200 {
			cancel()
		}
	}}, "big")
	fails(t, err, "canceled")
	wrong := access
	wrong.Secret += "x"
	for url, want := range map[string]string{
		wrong.URL(b.Name, "shop"): "403", access.URL("absent", ""): "absent", b.URL("shop?key=" + s3test.Secret): "begin with s3_",
		"https://" + network.Address() + "/shop?X-Amz-Signature=s3cret": "the only URLs",
	} {
		_, err = write(t.Context(), url, export.Options{})
		fails(t, err, want)
	}
	holds("1 1 200 200x")

	// spoilCommit does something to the requests that complete an upload.
	spoilCommit := func(spoil func(request []byte)) {
		network.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
			if line, _, _ := bytes.Cut(data, []byte("\r\n")); !fromServer && bytes.HasPrefix(line, []byte("POST")) && bytes.Contains(line, []byte("uploadId=")) {
				spoil(line)
			}
			return len(data), proxy.GoOn
		})
	}
	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	spoilCommit(func([]byte) { cancel() })
	written, err = write(ctx, to+"&s3_url_style=path", export.Options{Dialect: "clickhouse"}, "big")
	must(t, err)
	equal(t, written[0].Import, "INSERT INTO `a/b` SELECT * FROM s3('"+b.URL("shop/a%252Fb.parquet")+"', Parquet);")

	s.run(t, `UPDATE "a/b" SET i = 3`)
	spoilCommit(func(request []byte) { copy(request, bytes.Replace(request, []byte("/big."), []byte("/BIG."), 1)) })
	_, err = write(t.Context(), to, export.Options{}, "big")
	fails(t, err, "big.parquet", "only 1 of the 2 files are new ("+b.URL("shop/a%2Fb.parquet"))
	holds("1 3 200 200x")

	// The server takes the commit, and then nothing tells of it. The user gives up meanwhile.
	var warnings string
	ctx, cancel = context.WithCancel(tablefunc.WithObserver(t.Context(), tablefunc.Observer{Notice: func(n tablefunc.Notice) { warnings += n.Text }}))
	defer cancel()
	var lost atomic.Bool
	network.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
		if fromServer && bytes.Contains(data, []byte("<CompleteMultipartUploadResult")) {
			lost.Store(true)
			cancel()
			return 0, proxy.Cut
		}
		if !fromServer && lost.Load() {
			copy(data, bytes.Replace(data, []byte("/shop/"), []byte("/SHOP/"), 1))
		}
		return len(data), proxy.GoOn
	})
	s.run(t, `UPDATE "a/b" SET i = 4`)
	_, err = write(ctx, to, export.Options{})
	fails(t, fmt.Errorf("%w: %s", err, warnings), "canceled", "1 file may be new ("+b.URL("shop/a%2Fb.parquet"))
	holds("1 4 200 200x")
}
