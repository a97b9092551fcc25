// These functions of DuckDB's C API let an exception out when its memory limit
// is reached. One that met a Go frame would end the process.
#include <cstdint>

extern "C" {

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t index, const char *bytes, uint64_t length);
void duckdb_vector_ensure_validity_writable(void *vector);
int duckdb_list_vector_reserve(void *vector, uint64_t capacity);
int duckdb_list_vector_set_size(void *vector, uint64_t size);

bool tocsinAssignString(void *vector, uint64_t index, const void *bytes, uint64_t length) try {
	duckdb_unsafe_vector_assign_string_element_len(vector, index, static_cast<const char *>(bytes), length);
	return true;
} catch (...) {
	return false;
}

bool tocsinAllowNulls(void *vector) try {
	duckdb_vector_ensure_validity_writable(vector);
	return true;
} catch (...) {
	return false;
}

bool tocsinResizeList(void *vector, uint64_t size) try {
	return duckdb_list_vector_reserve(vector, size) == 0 && duckdb_list_vector_set_size(vector, size) == 0;
} catch (...) {
	return false;
}
}
