package stream_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

const (
	hex = "65a000000000000000000001"
	// long has more decimals than MySQL's DECIMAL.
	long = "0.1234567890123456789012345678901234"
)

// tight spells JSON as all targets do, but for their spaces.
func tight(column string) string { return "replace(concat(coalesce(" + column + ", 'null')), ' ', '')" }

func forEachTarget(t *testing.T, test func(p *pair)) {
	t.Parallel()
	for _, target := range synctest.Targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(newPair(t, target))
		})
	}
}

func TestDriftLosesNoValue(t *testing.T) {
	forEachTarget(t, func(p *pair) {
		p.insert("c", `{"_id": 1, "n": 1, "price": {"$numberDecimal": "1.50"}, "ref": {"$oid": "`+hex+`"}, "big": 0.5, "later": null,
			"ship": {"city": "Oslo"}, "items": [{"sku": 1}], "none": [], "Name": "A"}`)
		p.sync("c: 1 inserted")

		// These fit after a cast, and cost no comparison.
		p.insert("c", `{"_id": 2, "n": 2.5, "price": {"$numberDecimal": "`+long+`"}, "later": {"$date": "2024-01-02T03:04:05.678Z"},
			"ship": {"geo": {"lat": 1.5}}, "items": [{"sku": 2, "note": "x"}], "none": [7], "name": "b", "": 1}`)
		p.sync("c: 1 inserted, 0 updated, 0 deleted (change stream)", "name_1")
		p.want("SELECT count(*) FROM c WHERE n = 2.5 AND name_1 = 'b' AND later IS NOT NULL", "1")
		p.want("SELECT concat(price) FROM c WHERE _id = 2", long)
		if p.to.Kind == "duckdb" {
			p.want(`SELECT ship.city, ship.geo.lat, items[1].note, "none"[1], typeof(later), epoch_ms(later) FROM c ORDER BY _id`,
				"Oslo|NULL|NULL|NULL|TIMESTAMP WITH TIME ZONE|NULL", "NULL|1.5|x|7|TIMESTAMP WITH TIME ZONE|1704164645678")
		} else {
			p.want("SELECT "+tight("ship")+" FROM c ORDER BY _id", `{"city":"Oslo"}`, `{"geo":{"lat":1.5}}`)
		}

		// After these the old rows must say what kind their values are.
		p.insert("c", `{"_id": 3, "ref": "`+hex+`", "big": 9007199254740993, "price": {"$numberDecimal": "1E+40"}, "later": "soon"}`)
		p.sync("c: 1 inserted")
		p.want("SELECT "+strings.Join([]string{tight("ref"), tight("big"), tight("price"), tight("later")}, ", ")+" FROM c ORDER BY _id",
			`{"$oid":"`+hex+`"}|0.5|{"$numberDecimal":"1.50"}|null`,
			`null|null|{"$numberDecimal":"`+long+`"}|{"$date":"2024-01-02T03:04:05.678Z"}`,
			`"`+hex+`"|9007199254740993|{"$numberDecimal":"1E+40"}|"soon"`)
		p.insert("c", `{"_id": 4, "n": {"$numberDouble": "NaN"}, "Name": "a\u0000b", "xmin": 1, "`+strings.Repeat("é", 40)+`": 1, "`+strings.Repeat("é", 41)+`": 2}`)
		p.sync("c: 1 inserted")
		p.wantSettled("c")
	})
}

func TestKeysNeitherMergeNorSplit(t *testing.T) {
	forEachTarget(t, func(p *pair) {
		keys := func(want ...string) {
			p.t.Helper()
			if got := slices.Sorted(slices.Values(p.to.Rows(p.t, "SELECT _id FROM c"))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				p.t.Errorf("the keys are %q, and not %q", got, want)
			}
		}
		p.insert("c", `{"_id": {"$oid": "`+hex+`"}}`)
		p.sync()

		// A key that came and went was never the copy's, though it is spelled as one that is.
		p.insert("c", `{"_id": "`+hex+`"}`)
		p.delete("c", `{"_id": "`+hex+`"}`)
		p.sync("c: 0 inserted, 0 updated, 0 deleted (change stream)")
		keys(hex)

		p.insert("c", `{"_id": "`+hex+`"}`, `{"_id": 1}`, `{"_id": "1"}`, `{"_id": null}`, `{"_id": "null"}`, `{"_id": 0.1}`, `{"_id": {"$numberDecimal": "0.10"}}`,
			`{"_id": {"a": 1, "b": 2}}`, `{"_id": {"b": 2, "a": 1}}`, `{"_id": "a"}`, `{"_id": "A"}`, `{"_id": "a "}`)
		p.sync()
		all := []string{`{"$oid":"` + hex + `"}`, `"` + hex + `"`, `1`, `"1"`, `null`, `"null"`, `0.1`, `{"$numberDecimal":"0.1"}`, `{"a":1,"b":2}`, `{"b":2,"a":1}`, `"a"`, `"A"`, `"a "`}
		keys(all...)

		p.delete("c", `{"_id": {"$in": [1, {"a": 1, "b": 2}, null]}}`)
		p.insert("c", `{"_id": 1.0, "v": 1}`, `{"_id": {"a": {"$numberDecimal": "1.00"}, "b": 2.0}, "v": 2}`)
		p.sync("c: 0 inserted, 2 updated, 1 deleted (change stream)")
		keys(slices.Delete(all, 4, 5)...)

		// The keys keep their spelling when only strings are left.
		p.delete("c", `{"_id": {"$not": {"$type": "string"}}}`)
		p.sync("c: 0 inserted, 0 updated, 6 deleted (change stream)")
		p.wantSettled("c")
	})
}

func TestWhatTheSampleMissesIsCopied(t *testing.T) {
	t.Parallel()
	p := newPairOn(t, mongotest.Named(t, "mongo"), "duckdb")
	documents := numbered(0, 2500, `, "a": {"b": [{"c": 1}]}`)
	documents[1200] = `{"_id": 1200, "v": 1200, "rare": true, "a": {"b": [{"c": "one", "d": 2}]}}`
	p.insert("c", documents...)
	synctest.Fails(t, p.uri, p.to.URL, "--key", "V").Says(t, `no field "V"; did you mean "v"`)
	p.sync("c: 2,500 inserted", "then comparison")
	p.want("SELECT rare, a.b[1].c::VARCHAR, a.b[1].d FROM c WHERE _id IN (1199, 1200) ORDER BY _id", "NULL|1|NULL", `true|"one"|2`)
	p.update("c", `{"_id": 1300}`, `{"$set": {"v": 0, "a.e": 1}}`)
	p.delete("c", `{"_id": 5}`)
	p.sync("c: 0 inserted, 1 updated, 1 deleted (comparison)")
	p.wantSame("c")
}

func TestKeysUnderACollation(t *testing.T) {
	t.Parallel()
	p := newPair(t, "sqlite")
	p.run(`{"create": "c", "collation": {"locale": "en", "strength": 1}}`)
	p.insert("c", `{"_id": "a"}`, `{"_id": "B"}`)
	p.sync()
	p.delete("c", `{"_id": "a"}`)
	p.insert("c", `{"_id": "A"}`)
	p.sync("c: 1 inserted, 0 updated, 1 deleted (change stream)")
	p.want("SELECT _id FROM c ORDER BY 1", "A", "B")
}
