package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// keepingKinds returns the relation of a SQLite table beside another. A column that has no type in
// either may hold 1, '1' and x'31', which a scan reads as one text. So texts and blobs get their quotes.
func keepingKinds(ctx context.Context, own, other *end) (string, error) {
	untyped, err := each.Try([]*end{own, other}, func(e *end) ([][]string, error) {
		return e.Side.Ask(ctx, "SELECT name FROM pragma_table_xinfo("+sqltext.String(e.Name.Table)+") WHERE upper(type) IN ('', 'ANY')")
	})
	isUntyped := func(c tablefunc.Column) bool {
		return each.Passes(untyped, func(names [][]string) bool {
			return slices.ContainsFunc(names, func(name []string) bool { return strings.EqualFold(name[0], c.Name) })
		})
	}
	if err != nil || !slices.ContainsFunc(own.Columns, isUntyped) {
		return own.Relation(), err
	}
	selected := each.Join(own.Columns, ", ", func(c tablefunc.Column) string {
		if !isUntyped(c) {
			return sqltext.Name(c.Name)
		}
		return fmt.Sprintf(`CASE typeof(%[1]s) WHEN 'text' THEN '''' || %[1]s || '''' WHEN 'blob' THEN quote(%[1]s) ELSE %[1]s END AS %[1]s`, sqltext.Name(c.Name))
	})
	return own.Side.Query("SELECT "+selected+" FROM "+own.Side.SQL(own.Name), own.Options()...), nil
}
