package host_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func writeZip(t *testing.T, path string, texts ...string) {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	for i, text := range texts {
		entry, _ := archive.Create(fmt.Sprint(i, ".csv"))
		_, _ = io.WriteString(entry, text) // Close reports a failure
	}
	if err := errors.Join(archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestZippedGBKJoinsMongoDBAndIsWrittenEveryWay(t *testing.T) {
	server, err := mongotest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	server.Insert(t, "shop", "cities", `{"city": "北京", "region": "华北"}`, `{"city": "上海", "region": "华东"}`)

	t.Chdir(t.TempDir())
	const beijing, shanghai = "\xB1\xB1\xBE\xA9", "\xC9\xCF\xBA\xA3"
	writeZip(t, "a.zip", "id,city,day\n1,"+beijing+",2024.02.29\n", "day,id,city\r\n2024.03.01,2,"+shanghai+"\r\n")
	writeZip(t, "b.zip", "id,city,day\n3,"+beijing+",\\N\n")
	db := sqltest.Open(t, host.Functions()...)
	db.Exec(t, fmt.Sprintf(`CREATE TABLE joined AS SELECT id, city, region, day
		FROM txt_read('.', encoding = 'GBK', date_format = 'yyyy.MM.dd')
		JOIN mongo_query('cities', '{}', hostname = '127.0.0.1', port = %d, database = 'shop') USING (city) ORDER BY id`, server.Port))
	want := []string{"1|北京|华北|2024-02-29", "2|上海|华东|2024-03-01", "3|北京|华北|NULL"}
	db.Want(t, "FROM joined", want...)

	for _, codec := range strings.Fields("none zip lzo lzop tgz bzip2 gzip zstd xz lz4") {
		write := func(format, options string) {
			db.Exec(t, fmt.Sprintf("COPY joined TO 'out' (FORMAT txt, file_name 'j', write_mode 'truncate', encoding 'GBK', compress '%s', file_format '%s', %s)", codec, format, options))
		}
		for _, format := range []string{"text", "csv"} {
			write(format, "header true, date_format 'yyyy.MM.dd'")
			db.Want(t, "FROM txt_read('out', encoding = 'GBK')", want...)
		}
		write("sql", "table_name 'copied', rows_per_insert 2")
		statements := db.Rows(t, `FROM txt_read('out', encoding = 'GBK', header = false, delimiter = '\t')`)
		db.Want(t, "CREATE OR REPLACE TABLE copied AS FROM joined LIMIT 0;"+strings.Join(statements, "")+"FROM copied", want...)
	}
	if warned := db.Warnings(); warned != "" {
		t.Error(warned)
	}
}

func TestAWriteThatIsCutShortKeepsTheOldFile(t *testing.T) {
	gadwall, err := tools.Gadwall(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	write := func(rows string) string {
		return "COPY (FROM range(" + rows + ")) TO '.' (FORMAT txt, file_name 'p', write_mode 'truncate')"
	}
	run := func(rows, want string) {
		if output, err := exec.Command(gadwall, "-c", write(rows)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		if got, _ := os.ReadFile("p.txt"); string(got) != want {
			t.Errorf("wrote %q", got)
		}
	}
	hidden := func() []string { paths, _ := filepath.Glob(".gadwall-*"); return paths }
	check := func(fault string, err error, leftovers int) {
		visible, _ := filepath.Glob("[^.]*")
		if got, _ := os.ReadFile("p.txt"); err == nil || string(got) != "0\n" || len(visible) != 1 || len(hidden()) != leftovers {
			t.Errorf("%s gave %v, and left %.20q among %v and %v", fault, err, got, visible, hidden())
		}
	}
	run("1", "0\n")

	// A limit on the size of files fails a write as a full disk does.
	output, err := exec.Command("sh", "-c", `ulimit -f 64; exec "$@"`, "sh", gadwall, "-c", write("1000000")).CombinedOutput()
	check("a full disk", err, 0)
	sqltest.Contains(t, string(output), "file too large")

	for leftovers, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cmd := exec.Command(gadwall, "-c", write("500000000"))
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		sqltest.Eventually(t, "the write has begun", func() bool { return len(hidden()) > 0 })
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		check(signal.String(), cmd.Wait(), leftovers)
	}
	run("2", "0\n1\n")
}
