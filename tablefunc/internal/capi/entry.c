// A static extension is the only way into API v2 for a database that go-duckdb opens.
#include "capi.h"

// The first layout of DuckDB's extension descriptor.
typedef struct {
	uint32_t version;
	void *set_error, *internal;
	const char *name, *extension_version, *api_version;
	void *entry_cpp, *entry_v1;
	void (*entry_v2)(entry_input *);
} descriptor;

int32_t duckdb_register_static_extension(int32_t (*describe)(descriptor *));

// The entry runs for every database of the process, on the thread that opens it. This marks the ones that are ours.
static _Thread_local uintptr_t opening;

void gadwall_set_opening(uintptr_t handle) { opening = handle; }

static void entry(entry_input *input) {
	if (opening) {
		gadwallEntry(opening, input);
	}
}

static int32_t describe(descriptor *d) {
	d->version = 1;
	d->name = "gadwall_host";
	d->extension_version = "";
	d->api_version = "v2.0.0";
	d->entry_v2 = entry;
	return 0;
}

int32_t gadwall_install_entry(void) { return duckdb_register_static_extension(describe); }
