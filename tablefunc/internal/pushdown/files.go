package pushdown

import (
	"regexp"

	"github.com/tidwall/gjson"
)

var fileRefusal = regexp.MustCompile(`^(CSVReaderSerialize|JSONScan Serialize) not implemented|^Operator 'LOGICAL_GET' does not support`)

// RefusesFile reports whether an error of [Parse] may be about a reader of files.
func RefusesFile(refusal error) bool { return fileRefusal.MatchString(refusal.Error()) }

// TextOf returns the value of a query that selects one constant text, from the answer to its [Query].
func TextOf(answer string) string { return gjson.Get(answer, "plans.0.expressions.0.value.value").Str }

// Calls reports whether o is the Get of a function whose first argument is a number.
func (o *Operator) Calls(function string, number int) bool {
	return o.Step == Get && o.Scan.Function == function && o.JSON.Get("parameters.0.value").Int() == int64(number)
}

// Binds reports whether the answer to a [Query] is a plan.
func Binds(answer string) bool { return gjson.Get(answer, "plans").Exists() }
