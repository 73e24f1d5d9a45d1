package capi

// #include "capi.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Kinds of parameter.
const (
	positionalOnly = 0
	namedOnly      = 3
)

// absent is the alias of a NULL that stands for an argument left out. It tells
// that case from a NULL that the user gave, such as a mistyped variable.
const absent = "gadwall_absent"

// RegisterV2 adds t to the database that is opening.
func (t *Table) RegisterV2(ext Extension) error {
	f := get[C.ref](C.duckdb_v2_table_function_create, ext.factory)
	defer C.duckdb_v2_table_function_destroy(&f)

	must(C.duckdb_v2_table_function_set_name(f, textOf(t.Name), nil))
	must(C.duckdb_v2_table_function_set_user_data(f, holdV2(t), nil))
	t.declareParameters(ext, f)
	must(C.duckdb_v2_table_function_set_projection_pushdown(f, true, nil))
	must(C.duckdb_v2_table_function_set_bind_callback(f, C.gadwallBindV2, nil))
	must(C.duckdb_v2_table_function_set_filter_pushdown_callback(f, C.gadwallFilterV2, nil))
	must(C.duckdb_v2_table_function_set_init_global_callback(f, C.gadwallInitV2, nil))
	must(C.duckdb_v2_table_function_set_init_local_callback(f, C.gadwallLocalInitV2, nil))
	must(C.duckdb_v2_table_function_set_exec_callback(f, C.gadwallFillV2, nil))
	must(C.duckdb_v2_table_function_set_progress_callback(f, C.gadwallProgressV2, nil))
	if t.Ordered {
		must(C.duckdb_v2_table_function_set_partition_data_callback(f, C.gadwallPartV2, nil))
	}
	return try(func(failure *C.ref) C.int {
		return C.duckdb_v2_extension_register_table_function(ext.handle, f, failure)
	})
}

func (t *Table) declareParameters(ext Extension, f C.ref) {
	anyType := mapping.CreateLogicalType(mapping.TypeAny)
	defer mapping.DestroyLogicalType(&anyType)
	absentType := mapping.CreateLogicalType(mapping.TypeBoolean)
	defer mapping.DestroyLogicalType(&absentType)
	mapping.LogicalTypeSetAlias(absentType, absent)
	var absentValue C.ref
	must(C.duckdb_v2_value_create_null(ext.factory, typeV2(absentType), &absentValue, nil))
	defer mapping.DestroyValue(new(valueOf(absentValue)))

	signature := get[C.ref](C.duckdb_v2_table_function_get_signature, f)
	for i, parameter := range slices.Concat(t.Positional, t.Named) {
		kind, fallback := C.int(namedOnly), absentValue
		if i < len(t.Positional) {
			kind = positionalOnly
		}
		if i < t.Required {
			fallback = nil
		}
		must(C.duckdb_v2_function_signature_add_parameter(signature, textOf(parameter), typeV2(anyType), fallback, kind, nil))
	}
	witness := mapping.CreateVarchar("")
	defer mapping.DestroyValue(&witness)
	t.witness = addressOf(C.ref(witness.Ptr))
	must(C.duckdb_v2_function_signature_add_parameter(signature, textOf(Witness), typeV2(anyType), C.ref(witness.Ptr), namedOnly, nil))
}

// Witness is a last parameter that nobody gives. Its default shows when the optimizer has copied
// a call: the text then lies at another address.
const Witness = "gadwall_internal"

func addressOf(varchar C.ref) uintptr {
	var t C.text
	C.duckdb_v2_value_get_varchar(varchar, &t, nil)
	return uintptr(unsafe.Pointer(t.ptr))
}

func (t *Table) isCopy(info C.ref) bool {
	witness := getAt[C.ref](C.duckdb_v2_function_bind_get_arg_value, info, len(t.Positional)+len(t.Named))
	defer mapping.DestroyValue(new(valueOf(witness)))
	return addressOf(witness) != t.witness
}

//export gadwallBindV2
func gadwallBindV2(info, result, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		t := heldBy[*Table](C.duckdb_v2_function_bind_get_user_data, info)
		args := Args{}
		defer args.Destroy()
		for i, name := range slices.Concat(t.Positional, t.Named) {
			value := valueOf(getAt[C.ref](C.duckdb_v2_function_bind_get_arg_value, info, i))
			if mapping.LogicalTypeGetAlias(mapping.GetValueType(value)) == absent {
				mapping.DestroyValue(&value)
				continue
			}
			args[name] = value
		}
		caller := callerV2(context)
		caller.Copying = t.isCopy(info)
		binding, err := t.Bind(caller, args)
		if err != nil {
			return err
		}
		describeResult(result, binding)
		must(C.duckdb_v2_function_bind_set_bind_data(info, holdV2(binding), nil))
		return nil
	})
}

func describeResult(result C.ref, binding Binding) {
	const noOrder = 0
	columns := binding.Columns()
	defer columns.Destroy()
	for i, t := range columns.Types {
		must(C.duckdb_v2_table_function_bind_add_result_column(result, textOf(columns.Names[i]), typeV2(t), nil))
	}
	if rows := binding.Rows(); rows > 0 {
		must(C.duckdb_v2_table_function_bind_set_cardinality(result, C.idx(rows), false, nil))
	}
	if binding.Unordered() {
		must(C.duckdb_v2_table_function_bind_set_order_preservation(result, noOrder, nil))
	}
}

// gadwallFilterV2 never accepts a condition, so the engine checks each one again.
// Accepting gives wrong rows: BETWEEN does not say whether its ends are open, and
// some rewrites bind a second scan that is never shown the condition.
//
//export gadwallFilterV2
func gadwallFilterV2(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		filters := make([]Expr, count(C.duckdb_v2_table_function_filter_pushdown_get_filter_count, info))
		for i := range filters {
			filters[i] = Expr{info, getAt[C.ref](C.duckdb_v2_table_function_filter_pushdown_get_filter, info, i)}
		}
		heldBy[Binding](C.duckdb_v2_table_function_filter_pushdown_get_bind_data, info).Filter(filters)
		return nil
	})
}

//export gadwallInitV2
func gadwallInitV2(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		columns := make([]int, count(C.duckdb_v2_table_function_init_global_get_column_count, info))
		for i := range columns {
			columns[i] = int(getAt[C.idx](C.duckdb_v2_table_function_init_global_get_column_index, info, i))
		}
		execution := heldBy[Binding](C.duckdb_v2_table_function_init_global_get_bind_data, info).Init(callerV2(context), columns)
		must(C.duckdb_v2_table_function_init_global_set_global_state(info, holdV2(execution), nil))
		must(C.duckdb_v2_table_function_init_global_set_max_threads(info, C.idx(execution.Threads()), nil))
		return nil
	})
}

//export gadwallLocalInitV2
func gadwallLocalInitV2(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		worker, err := heldBy[Execution](C.duckdb_v2_table_function_init_local_get_global_state, info).NewWorker()
		if err != nil {
			return err
		}
		must(C.duckdb_v2_table_function_init_local_set_local_state(info, holdV2(worker), nil))
		return nil
	})
}

//export gadwallFillV2
func gadwallFillV2(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		chunk := get[C.ref](C.duckdb_v2_table_function_exec_get_output_chunk, info)
		return heldBy[Worker](C.duckdb_v2_table_function_exec_get_local_state, info).Fill(mapping.DataChunk{Ptr: unsafe.Pointer(chunk)})
	})
}

//export gadwallProgressV2
func gadwallProgressV2(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		if cell := get[unsafe.Pointer](C.duckdb_v2_table_function_progress_get_global_state, info); cell != nil {
			must(C.duckdb_v2_table_function_progress_set_progress(info, C.double(held[Execution](cell).Progress()), nil))
		}
		return nil
	})
}

//export gadwallPartV2
func gadwallPartV2(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		worker := heldBy[Worker](C.duckdb_v2_table_function_partition_data_get_local_state, info)
		must(C.duckdb_v2_table_function_partition_data_set_batch_index(info, C.idx(worker.Part()), nil))
		return nil
	})
}
