package capi

// #include "capi.h"
import "C"

// A Replacer is asked about each name of a table that DuckDB has not found, part by part. It
// returns the SELECT that takes the table's place, or "" to leave the name to others.
type Replacer func(caller Caller, searchPath string, name []string) (query string, err error)

// RegisterV2 adds r to the database that is opening.
func (r Replacer) RegisterV2(ext Extension) error {
	scan := get[C.ref](C.duckdb_v2_replacement_scan_create, ext.factory)
	defer C.duckdb_v2_replacement_scan_destroy(&scan)
	must(C.duckdb_v2_replacement_scan_set_user_data(scan, holdV2(r), nil))
	must(C.duckdb_v2_replacement_scan_set_callback(scan, C.gadwallReplace, nil))
	return try(func(failure *C.ref) C.int {
		return C.duckdb_v2_extension_register_replacement_scan(ext.handle, scan, failure)
	})
}

//export gadwallReplace
func gadwallReplace(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		name := get[C.ref](C.duckdb_v2_replacement_scan_get_name, info)
		defer C.duckdb_v2_qname_destroy(&name)
		parts := make([]string, count(C.duckdb_v2_qname_get_part_count, name))
		for i := range parts {
			parts[i] = goString(getAt[C.text](C.duckdb_v2_qname_get_part, name, i))
		}
		replace := heldBy[Replacer](C.duckdb_v2_replacement_scan_get_user_data, info)
		query, err := replace(callerV2(context), settingV2(context, "search_path"), parts)
		if query == "" || err != nil {
			return err
		}
		return try(func(failure *C.ref) C.int {
			return C.duckdb_v2_replacement_scan_set_subquery(info, textOf(query), failure)
		})
	})
}
