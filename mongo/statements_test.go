package mongo_test

import (
	"testing"
	"time"
)

func TestInsertTakesParameters(t *testing.T) {
	f := open(t)
	f.named()
	f.insert("people", `{"_id": {"$numberLong": "1"}, "score": 1.5, "seen": {"$date": "2024-01-01T00:00:00Z"}}`)
	insert, err := f.Conn.PrepareContext(t.Context(), "INSERT INTO shop.people VALUES (?, ?, ?), (?, ?, NULL)")
	if err != nil {
		t.Fatal(err)
	}
	defer insert.Close()
	result, err := insert.ExecContext(t.Context(), int64(1<<53+1), 0.1, time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC), "3", 2)
	if err != nil {
		t.Fatal(err)
	}
	if count, _ := result.RowsAffected(); count != 2 {
		t.Errorf("%d rows were affected", count)
	}
	f.Exec(t, "PREPARE scored AS INSERT OR REPLACE INTO shop.people (_id, score) VALUES ($1, $2); EXECUTE scored(1, 2.25); EXECUTE scored(4, '0.5')")
	f.Exec(t, "INSERT OR REPLACE INTO shop.people (_id) VALUES (1), (6)") // the first is stored as a NumberLong
	f.Want(t, "SELECT _id, score, epoch(seen)::BIGINT FROM shop.people ORDER BY _id",
		"1|2.25|1704067200", "3|2.0|NULL", "4|0.5|NULL", "6|NULL|NULL", "9007199254740993|0.1|1704153600")
	f.WantError(t, "EXECUTE scored(5, 'high')", "INSERT INTO shop.people: row 1", "not a number")
}
