package logical_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

func TestEachTargetHasOneSlot(t *testing.T) {
	p := newPair(t, "postgres", "duckdb", tables("a", "b"))
	p.start("--explain").Exits(t, 0).Says(t, "pg_create_logical_replication_slot", "sql_changes(")
	p.from.Want(t, "SELECT count(*)"+ownSlots, "0")

	run, slots := p.sync(), p.slots("slot_name")
	if len(slots) != 1 {
		t.Fatalf("the slots are %q", slots)
	}
	drop := "SELECT pg_drop_replication_slot('" + slots[0] + "')"
	run.Says(t, "made the replication slot "+slots[0], drop)

	p.exec("DELETE FROM a WHERE id = 1")
	before := p.slots("confirmed_flush_lsn")
	p.start("--explain").Exits(t, 0).Says(t, "json_array_elements")
	p.from.Want(t, "SELECT confirmed_flush_lsn"+ownSlots, before...)

	// A copy of the file is another target, and must not use up this one's log.
	twin := &pair{t, p.from, synctest.New(t, "duckdb")}
	data, err := os.ReadFile(p.to.URL)
	p.must(err)
	p.must(os.WriteFile(twin.to.URL, data, 0o600))
	twin.sync("a: 0 inserted, 0 updated, 1 deleted"+compared+"the copy was kept through another slot", drop)
	p.from.Want(t, "SELECT count(*)"+ownSlots, "2")
	p.sync("a: 0 inserted, 0 updated, 1 deleted" + byLog)

	p.exec("DELETE FROM a WHERE id = 2", drop)
	p.sync("a: 0 inserted, 0 updated, 1 deleted"+compared+"the slot no longer has its changes", "made the replication slot "+slots[0])
	synctest.Sync(t, p.from.URL, p.to.URL).Says(t, "this run does not read the replication slot", drop)
	p.same("a", "b")
}

func TestTheSlotMovesOnlyPastWhatHasCommitted(t *testing.T) {
	p := newPair(t, "postgres", "postgres", tables("a", "b", "other"))
	sync := func(code int, says ...string) {
		t.Helper()
		p.start("--exclude", "other").Exits(t, code).Says(t, says...)
	}
	reached := func(place, want string) {
		t.Helper()
		p.from.Want(t, "SELECT confirmed_flush_lsn >= "+place+ownSlots, want)
	}
	sync(0)
	p.exec("DELETE FROM other")
	end := p.endOfLog()
	sync(0)
	reached(end, "true")

	p.to.Exec(t, "ALTER TABLE b ADD CONSTRAINT obstacle CHECK (v <> 'new')")
	p.exec("UPDATE a SET v = 'new'; UPDATE b SET v = 'new'")
	end = p.endOfLog()
	sync(1, "a: 0 inserted, 3 updated", "obstacle")
	reached(end, "false")
	p.to.Exec(t, "ALTER TABLE b DROP CONSTRAINT obstacle")
	sync(0, "a: 0 inserted, 0 updated, 0 deleted"+byLog, "b: 0 inserted, 3 updated, 0 deleted"+byLog)
	reached(end, "true")

	// A run of one table moves the slot past the other.
	p.exec("DELETE FROM b WHERE id = 1")
	p.start("--table", "a").Exits(t, 0)
	sync(0, "b: 0 inserted, 0 updated, 1 deleted"+compared+"the slot no longer has its changes")
	p.same("a", "b")
}

func TestTheRightsThatAreNeeded(t *testing.T) {
	p := newPair(t, "postgres", "duckdb", tables("t")+"CREATE ROLE reader LOGIN PASSWORD '"+dbtest.Password+"'; GRANT SELECT ON t TO reader;"+
		"ALTER ROLE reader SET default_transaction_read_only = on")
	p.from.URL = strings.Replace(p.from.URL, dbtest.User+":", "reader:", 1)
	p.start().Exits(t, 1).Says(t, "ALTER ROLE ... REPLICATION")
	p.exec("ALTER ROLE reader REPLICATION")
	p.sync()
	p.exec("DELETE FROM t WHERE id = 1")
	p.sync("1 deleted" + byLog)
}

// TestTheServersLife has a server of its own, and its steps follow one another.
func TestTheServersLife(t *testing.T) {
	t.Parallel()
	server, err := dbtest.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	db, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	defer db.DB.Close()
	db.DB.SetMaxIdleConns(0) // none would outlast a restart
	p := &pair{t, &synctest.DB{Kind: "postgres", URL: db.URL(), Server: db}, synctest.New(t, "duckdb")}
	p.exec(tables("t"))
	const oneUpdated = "0 inserted, 1 updated, 0 deleted"
	update := func(v string) { p.exec("UPDATE t SET v = '" + v + "' WHERE id = 1") }

	// A new slot waits for an open transaction, and a kill meanwhile does no harm.
	open := p.begin("DELETE FROM t WHERE id = 3")
	p.start().Awaits(t, "must wait for the open transactions").Signal(os.Kill).Wait()
	run := p.start()
	p.must(open.Commit())
	run.Exits(t, 0).Says(t, "2 inserted")

	// One run frees the log that it has read, up to the server's last note of its transactions.
	p.exec("CHECKPOINT", "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 5000000))")
	end := p.endOfLog()
	update("after much log")
	p.exec("CHECKPOINT")
	p.sync(oneUpdated + byLog)
	p.from.Want(t, "SELECT restart_lsn >= "+end+ownSlots, "true")

	update("before a restart")
	p.exec("ALTER SYSTEM SET synchronous_standby_names = 'absent'", "ALTER SYSTEM SET synchronous_commit = off", "ALTER SYSTEM SET max_slot_wal_keep_size = 0")
	p.must(server.Restart(syscall.SIGINT))
	p.sync(oneUpdated + byLog)

	// A commit that is not flushed yet is waited for.
	update("unflushed")
	p.sync(oneUpdated + byLog)

	// One that waits for a standby is in the log, and not in the table.
	waiting, committed := p.begin("SET LOCAL synchronous_commit = on; UPDATE t SET v = 'unseen' WHERE id = 1"), make(chan error, 1)
	go func() { committed <- waiting.Commit() }()
	const waiters = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	sqltest.Eventually(t, "the commit waits", func() bool { return len(p.from.Rows(t, "SELECT pid"+waiters)) > 0 })
	p.sync("0 inserted, 0 updated, 0 deleted" + byLog)
	p.exec("SELECT pg_cancel_backend(pid)" + waiters)
	p.must(<-committed)
	p.sync(oneUpdated + byLog)
	p.same("t")

	p.exec("ALTER SYSTEM RESET synchronous_standby_names", "ALTER SYSTEM RESET synchronous_commit")
	p.must(server.Restart(syscall.SIGQUIT))
	update("after a crash")
	p.sync(oneUpdated + compared + "the server has crashed")

	sqltest.Eventually(t, "the slot is lost", func() bool {
		update("in a log that is removed")
		p.exec("SELECT pg_switch_wal()", "CHECKPOINT")
		return slices.Contains(p.slots("wal_status"), "lost")
	})
	p.sync(oneUpdated + compared + "the slot no longer has its changes")
	update("through the new slot")
	p.sync(oneUpdated + byLog)
	p.same("t")

	p.exec("SELECT pg_drop_replication_slot(slot_name)"+ownSlots, "ALTER SYSTEM SET wal_level = replica")
	p.must(server.Restart(syscall.SIGINT))
	p.start().Exits(t, 1).Says(t, "wal_level is replica", "ALTER SYSTEM SET wal_level = logical")
}
