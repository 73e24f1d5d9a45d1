package capi

// #include "capi.h"
import "C"

import "github.com/duckdb/duckdb-go/v2/mapping"

// PushdownSetting is the name of the setting that turns pushdown off.
const PushdownSetting = "gadwall_pushdown"

// RegisterPushdownSetting adds that setting to the database that is opening, with its default.
func RegisterPushdownSetting(ext Extension, initial bool) error {
	option := get[C.ref](C.duckdb_v2_custom_option_create, ext.factory)
	defer C.duckdb_v2_custom_option_destroy(&option)
	on := mapping.CreateBool(initial)
	defer mapping.DestroyValue(&on)

	must(C.duckdb_v2_custom_option_set_name(option, textOf(PushdownSetting), nil))
	must(C.duckdb_v2_custom_option_set_description(option, textOf("Whether sources are sent conditions, limits, join keys and aggregates"), nil))
	must(C.duckdb_v2_custom_option_set_type(option, typeV2(mapping.GetValueType(on)), nil))
	must(C.duckdb_v2_custom_option_set_default_value(option, C.ref(on.Ptr), nil))
	return try(func(failure *C.ref) C.int {
		return C.duckdb_v2_extension_register_custom_option(ext.handle, option, failure)
	})
}
