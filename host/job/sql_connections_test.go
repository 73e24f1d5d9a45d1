package job_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestAJobLeavesNoConnectionOpen(t *testing.T) {
	onEach(t, []string{"postgres", "mysql"}, func(s sqlSite) {
		s.create("CREATE TABLE a(id int); INSERT INTO a VALUES (1); CREATE TABLE b(id int)")
		p := proxy.New(s.T, s.server.Address())
		s.url = p.URL(s.url)
		closed := func() bool { return p.Open() == 0 }
		s.wantCounts(s.run(jobOf(s.from("a"), s.into("b"))), 1, 0)
		sqltest.Eventually(s.T, "a job that succeeded has closed all", closed)
		s.fails(jobOf(s.from("a"), s.into("b", `"postSql": ["DELETE FROM missing"]`)), "missing")
		sqltest.Eventually(s.T, "a job that failed has closed all", closed)
	})
}
