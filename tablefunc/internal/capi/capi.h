// The few declarations of DuckDB's C API that go-duckdb does not wrap. No Go module ships the v2 header, so the
// compiler cannot check these against the library: each is covered by a test, and used only on a tested version.
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef void *ref; // any opaque handle
typedef uint64_t idx;
typedef struct { const char *ptr; idx len; } text;
typedef struct { void *ptr; void *destroy; void *equals; } opaque;
typedef struct { void *get_api; ref extension; ref context; ref *err; } entry_input;

// Go cannot call a C function that it holds as a value.
static inline int gadwall_get(void *getter, ref of, void *out) { return ((int (*)(ref, void *, ref *))getter)(of, out, 0); }
static inline int gadwall_get_at(void *getter, ref of, idx i, void *out) { return ((int (*)(ref, idx, void *, ref *))getter)(of, i, out, 0); }

// entry.c
int32_t gadwall_install_entry(void);
void gadwall_set_opening(uintptr_t handle);

// API v1
ref duckdb_client_context_get_config_option(ref context, const char *name, int *scope);

// API v2. A call returns 0 on success. Its last argument receives the error, and may be NULL.
int duckdb_v2_error_info_get_text(ref, text *);
int duckdb_v2_error_info_set_text(ref, const text *);
int duckdb_v2_error_info_set_code(ref, int);
int duckdb_v2_error_info_destroy(ref *);
int duckdb_v2_context_get_factory(ref, ref *, ref *);
int duckdb_v2_context_get_config(ref, ref *, ref *);
int duckdb_v2_config_get_option_value(ref, const text *name, ref *value, int *scope, ref *);
int duckdb_v2_logical_type_destroy(ref *);
int duckdb_v2_value_create_null(ref factory, ref type, ref *, ref *);
int duckdb_v2_value_get_varchar(ref, text *, ref *);

int duckdb_v2_table_function_create(ref factory, ref *, ref *);
int duckdb_v2_table_function_destroy(ref *);
int duckdb_v2_table_function_set_name(ref, const text *, ref *);
int duckdb_v2_table_function_set_user_data(ref, opaque *, ref *);
int duckdb_v2_table_function_get_signature(ref, ref *, ref *);
int duckdb_v2_function_signature_add_parameter(ref, const text *, ref type, ref fallback, int kind, ref *);
int duckdb_v2_table_function_set_bind_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_filter_pushdown_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_init_global_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_init_local_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_exec_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_progress_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_partition_data_callback(ref, void *, ref *);
int duckdb_v2_table_function_set_projection_pushdown(ref, bool, ref *);
int duckdb_v2_extension_register_table_function(ref, ref, ref *);

int duckdb_v2_function_bind_get_user_data(ref, void **, ref *);
int duckdb_v2_function_bind_get_arg_value(ref, idx, ref *, ref *);
int duckdb_v2_function_bind_set_bind_data(ref, opaque *, ref *);
int duckdb_v2_table_function_bind_add_result_column(ref, const text *, ref type, ref *);
int duckdb_v2_table_function_bind_set_cardinality(ref, idx, bool exact, ref *);
int duckdb_v2_table_function_bind_set_order_preservation(ref, int, ref *);
int duckdb_v2_table_function_init_global_get_bind_data(ref, void **, ref *);
int duckdb_v2_table_function_init_global_get_column_count(ref, idx *, ref *);
int duckdb_v2_table_function_init_global_get_column_index(ref, idx, idx *, ref *);
int duckdb_v2_table_function_init_global_set_global_state(ref, opaque *, ref *);
int duckdb_v2_table_function_init_global_set_max_threads(ref, idx, ref *);
int duckdb_v2_table_function_init_local_get_global_state(ref, void **, ref *);
int duckdb_v2_table_function_init_local_set_local_state(ref, opaque *, ref *);
int duckdb_v2_table_function_exec_get_local_state(ref, void **, ref *);
int duckdb_v2_table_function_exec_get_output_chunk(ref, ref *, ref *);
int duckdb_v2_table_function_progress_get_global_state(ref, void **, ref *);
int duckdb_v2_table_function_progress_set_progress(ref, double, ref *);
int duckdb_v2_table_function_partition_data_get_local_state(ref, void **, ref *);
int duckdb_v2_table_function_partition_data_set_batch_index(ref, idx, ref *);

int duckdb_v2_table_function_filter_pushdown_get_bind_data(ref, void **, ref *);
int duckdb_v2_table_function_filter_pushdown_get_filter_count(ref, idx *, ref *);
int duckdb_v2_table_function_filter_pushdown_get_filter(ref, idx, ref *, ref *);
int duckdb_v2_table_function_filter_pushdown_get_column_index(ref, idx, idx *, ref *);
int duckdb_v2_expression_get_type(ref, int *, ref *);
int duckdb_v2_expression_get_child_count(ref, idx *, ref *);
int duckdb_v2_expression_get_child(ref, idx, ref *, ref *);
int duckdb_v2_expression_column_ref_get_index(ref, idx *, ref *);
int duckdb_v2_expression_constant_get_value(ref, ref *, ref *);
int duckdb_v2_expression_function_get_name(ref, text *, ref *);

int duckdb_v2_custom_option_create(ref factory, ref *, ref *);
int duckdb_v2_custom_option_destroy(ref *);
int duckdb_v2_custom_option_set_name(ref, const text *, ref *);
int duckdb_v2_custom_option_set_description(ref, const text *, ref *);
int duckdb_v2_custom_option_set_type(ref, ref type, ref *);
int duckdb_v2_custom_option_set_default_value(ref, ref value, ref *);
int duckdb_v2_extension_register_custom_option(ref, ref, ref *);

int duckdb_v2_replacement_scan_create(ref factory, ref *, ref *);
int duckdb_v2_replacement_scan_destroy(ref *);
int duckdb_v2_replacement_scan_set_user_data(ref, opaque *, ref *);
int duckdb_v2_replacement_scan_set_callback(ref, void *, ref *);
int duckdb_v2_extension_register_replacement_scan(ref, ref, ref *);
int duckdb_v2_replacement_scan_get_user_data(ref, void **, ref *);
int duckdb_v2_replacement_scan_get_name(ref, ref *, ref *);
int duckdb_v2_replacement_scan_set_subquery(ref, const text *, ref *);
int duckdb_v2_qname_get_part_count(ref, idx *, ref *);
int duckdb_v2_qname_get_part(ref, idx, text *, ref *);
int duckdb_v2_qname_destroy(ref *);

int duckdb_v2_copy_function_create(ref factory, ref *, ref *);
int duckdb_v2_copy_function_destroy(ref *);
int duckdb_v2_copy_function_set_name(ref, const text *, ref *);
int duckdb_v2_copy_function_set_file_extension(ref, const text *, ref *);
int duckdb_v2_copy_function_set_user_data(ref, opaque *, ref *);
int duckdb_v2_copy_to_set_bind_callback(ref, void *, ref *);
int duckdb_v2_copy_to_set_batch_size_callback(ref, void *, ref *);
int duckdb_v2_copy_to_set_init_callback(ref, void *, ref *);
int duckdb_v2_copy_to_set_batch_callback(ref, void *, ref *);
int duckdb_v2_copy_to_set_flush_callback(ref, void *, ref *);
int duckdb_v2_copy_to_set_finalize_callback(ref, void *, ref *);
int duckdb_v2_extension_register_copy_function(ref, ref, ref *);
int duckdb_v2_copy_to_bind_get_user_data(ref, void **, ref *);
int duckdb_v2_copy_to_bind_get_file_path(ref, text *, ref *);
int duckdb_v2_copy_to_bind_get_column_count(ref, idx *, ref *);
int duckdb_v2_copy_to_bind_get_column_name(ref, idx, text *, ref *);
int duckdb_v2_copy_to_bind_get_column_type(ref, idx, ref *, ref *);
int duckdb_v2_copy_to_bind_get_option_count(ref, idx *, ref *);
int duckdb_v2_copy_to_bind_get_option_name(ref, idx, text *, ref *);
int duckdb_v2_copy_to_bind_get_option_value(ref, idx, ref *, ref *);
int duckdb_v2_copy_to_bind_set_bind_data(ref, opaque *, ref *);
int duckdb_v2_copy_to_batch_size_get_bind_data(ref, void **, ref *);
int duckdb_v2_copy_to_batch_size_set_target(ref, idx, ref *);
int duckdb_v2_copy_to_init_get_bind_data(ref, void **, ref *);
int duckdb_v2_copy_to_init_get_file_path(ref, text *, ref *);
int duckdb_v2_copy_to_init_set_init_data(ref, opaque *, ref *);
int duckdb_v2_copy_to_batch_get_bind_data(ref, void **, ref *);
int duckdb_v2_copy_to_batch_take_input(ref, ref *, ref *);
int duckdb_v2_copy_to_batch_set_batch_data(ref, opaque *, ref *);
int duckdb_v2_copy_to_flush_get_batch_data(ref, void **, ref *);
int duckdb_v2_copy_to_flush_get_init_data(ref, void **, ref *);
int duckdb_v2_copy_to_finalize_get_init_data(ref, void **, ref *);
int duckdb_v2_column_data_collection_create(ref factory, const ref *types, idx, ref *, ref *);
int duckdb_v2_column_data_collection_append_state_create(ref, ref *, ref *);
int duckdb_v2_column_data_collection_append_state_destroy(ref *);
int duckdb_v2_column_data_collection_append(ref, ref state, ref chunk, ref *);
int duckdb_v2_column_data_collection_destroy(ref *);
int duckdb_v2_column_data_collection_shared_scan_state_create(ref, ref *, ref *);
int duckdb_v2_column_data_collection_shared_scan_state_destroy(ref *);
int duckdb_v2_column_data_collection_worker_scan_state_create(ref, ref *, ref *);
int duckdb_v2_column_data_collection_worker_scan_state_destroy(ref *);
int duckdb_v2_column_data_collection_scan(ref, ref shared, ref worker, ref chunk, bool *more, ref *);

int duckdb_v2_vector_flatten(ref, ref *);
int duckdb_v2_vector_get_value(ref, idx row, ref *, ref *);
int duckdb_v2_vector_make_constant(ref, ref value, idx count, ref *);
int duckdb_v2_vector_cast(ref factory, ref from, ref to, int mode, bool *converted, ref *cast_error, ref *);
int duckdb_v2_environment_create(ref *, ref *);
int duckdb_v2_instance_create_with_options(ref environment, const text *names, const text *values, idx, ref *, ref *);
int duckdb_v2_connection_create(ref instance, ref *, ref *);
int duckdb_v2_connection_destroy(ref *);
int duckdb_v2_connection_get_factory(ref, ref *, ref *);
int duckdb_v2_connection_get_config(ref, ref *, ref *);
int duckdb_v2_config_set_option_text(ref, const text *name, const text *value, int scope, ref *);

// Callbacks, written in Go.
extern void gadwallRelease(void *);
extern void gadwallEntry(uintptr_t, entry_input *);
extern void gadwallBindV1(ref), gadwallInitV1(ref), gadwallLocalInitV1(ref), gadwallFillV1(ref, ref);
extern void gadwallScalarBind(ref), gadwallScalarCall(ref, ref, ref), *gadwallScalarCopy(void *);
extern void gadwallBindV2(ref, ref, ref, ref *), gadwallFilterV2(ref, ref, ref *), gadwallInitV2(ref, ref, ref *);
extern void gadwallLocalInitV2(ref, ref, ref *), gadwallFillV2(ref, ref, ref *);
extern void gadwallProgressV2(ref, ref, ref *), gadwallPartV2(ref, ref, ref *), gadwallReplace(ref, ref, ref *);
extern void gadwallCopyBind(ref, ref, ref *), gadwallCopyBatchSize(ref, ref, ref *), gadwallCopyInit(ref, ref, ref *);
extern void gadwallCopyBatch(ref, ref, ref *), gadwallCopyFlush(ref, ref, ref *), gadwallCopyFinalize(ref, ref, ref *);
