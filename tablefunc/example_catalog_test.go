package tablefunc_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// stationsAt stands for a server's list of its tables.
func stationsAt(string) []tablefunc.TableName {
	return []tablefunc.TableName{{Name: "cellar"}, {Name: "roof"}}
}

var weather = &tablefunc.Catalog{
	Spec:    tablefunc.Spec{Name: "weather", Named: tablefunc.LeniencyParams("on_error")}, // the options of ATTACH
	Schemes: []string{"weather://"},
	List: func(ctx context.Context, db tablefunc.Remote) (*tablefunc.Listing, error) {
		server, err := tablefunc.Resolve(ctx, db.Address)
		if err != nil {
			return nil, err
		}
		return &tablefunc.Listing{Tables: stationsAt(server.URL)}, nil
	},
	Read: func(db tablefunc.Remote, table tablefunc.TableName) tablefunc.Call {
		return tablefunc.Call{Name: "weather_scan", Args: []string{db.Address, table.Name}, Named: db.Options.Given()}
	},
}

var weatherScan = &tablefunc.Table{
	Spec: tablefunc.Spec{
		Name:     "weather_scan",
		Params:   []tablefunc.Param{{Name: "url", Type: tablefunc.Varchar}, {Name: "station", Type: tablefunc.Varchar}},
		Named:    readings.Named,
		External: true,
	},
	Bind: func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		server, err := tablefunc.Resolve(ctx, args.String("url"))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(stationsAt(server.URL), tablefunc.TableName{Name: args.String("station")}) {
			return nil, tablefunc.ErrNoTable
		}
		return readings.Bind(ctx, args)
	},
}

// A catalog that makes a table of each station.
func ExampleCatalog() {
	db, err := tablefunc.Open(tablefunc.Config{
		Functions: []tablefunc.Function{weather, weatherScan},
		Observer:  tablefunc.Observer{Notice: func(tablefunc.Notice) {}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	for _, query := range []string{
		"ATTACH 'weather://town' AS town (on_error 'drop'); SELECT string_agg(name) FROM (SHOW TABLES FROM town)",
		"SELECT max(celsius)::VARCHAR FROM town.roof",
	} {
		var result string
		if err := db.QueryRow(query).Scan(&result); err != nil {
			result = err.Error()
		}
		fmt.Println(result)
	}
	// Output:
	// cellar,roof
	// dialled
	// 21.5
	// closed
}
