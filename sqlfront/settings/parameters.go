package settings

import (
	"strings"
	"time"
)

// The isolation levels that can be had. The first behaves as the second.
const (
	ReadUncommitted = "read uncommitted"
	ReadCommitted   = "read committed"
	RepeatableRead  = "repeatable read"
)

// The settings whose values come from the session or the server, and that a
// Values only lists.
const (
	TransactionIsolation       = "transaction_isolation"
	TransactionReadOnly        = "transaction_read_only"
	DefaultTransactionReadOnly = "default_transaction_read_only"
	InHotStandby               = "in_hot_standby"
	IsSuperuser                = "is_superuser"
	SessionAuthorization       = "session_authorization"
	Role                       = "role"
)

// Reported lists the settings that a client is told of whenever they change.
var Reported = []string{
	"application_name", "client_encoding", "DateStyle", DefaultTransactionReadOnly, InHotStandby,
	"integer_datetimes", "IntervalStyle", IsSuperuser, "server_encoding", "server_version",
	SessionAuthorization, "standard_conforming_strings", "TimeZone",
}

// A setter checks a value, stores its parsed form in v, and returns its shown form.
type setter func(v *Values, name, value string) (string, error)

type parameter struct {
	name, initial string
	// set is nil where the value cannot be changed.
	set         setter
	description string
}

var parameters = index([]parameter{
	{"application_name", "", setApplicationName, "The name that the client gives itself."},
	{"client_encoding", "UTF8", setEncoding, "The client's character set."},
	{"client_min_messages", "notice", setMinMessages, "The least severe message that the client is sent."},
	{"DateStyle", "ISO, MDY", setDateStyle, "How dates are printed and read."},
	{"default_transaction_isolation", ReadCommitted, setDefaultIsolation, "The isolation level of new transactions."},
	{DefaultTransactionReadOnly, "off", setDefaultReadOnly, "Whether new transactions refuse to write."},
	{"extra_float_digits", "1", setFloatDigits, "Above zero, floats are printed in their shortest exact form."},
	{"idle_in_transaction_session_timeout", "0", timeout(func(v *Values) *time.Duration { return &v.IdleInTransactionTimeout }),
		"Ends a session that is idle for this long inside a transaction."},
	{"idle_session_timeout", "0", timeout(func(v *Values) *time.Duration { return &v.IdleSessionTimeout }),
		"Ends a session that is idle for this long outside a transaction."},
	{"lock_timeout", "0", timeout(func(v *Values) *time.Duration { return &v.LockTimeout }),
		"Limits waits for advisory locks."},
	{"search_path", `"$user", public`, setSearchPath, "The schemas in which plain names are looked up."},
	{"statement_timeout", "0", timeout(func(v *Values) *time.Duration { return &v.StatementTimeout }),
		"Cancels a statement that runs for longer."},
	{"TimeZone", "UTC", setZone, "The zone in which times with a time zone are printed and read."},

	{TransactionIsolation, ReadCommitted, nil, "The isolation level of this transaction."},
	{TransactionReadOnly, "off", nil, "Whether this transaction refuses to write."},
	{InHotStandby, "off", nil, "Whether this server is a follower in a cluster."},
	{IsSuperuser, "on", nil, "Whether the user is an admin."},
	{SessionAuthorization, "", nil, "The user who logged in."},
	{Role, "none", nil, "The role taken with SET ROLE."},

	{"block_size", "8192", nil, fact},
	{"integer_datetimes", "on", nil, fact},
	{"lc_collate", "C", nil, fact},
	{"lc_ctype", "C.UTF-8", nil, fact},
	{"max_function_args", "100", nil, fact},
	{"max_identifier_length", "63", nil, fact},
	{"max_index_keys", "32", nil, fact},
	{"max_prepared_transactions", "0", nil, fact},
	{"server_encoding", "UTF8", nil, fact},
	{"server_version", "15.0 (tocsin)", nil, fact},
	{"server_version_num", "150000", nil, fact},

	fixed("array_nulls", "on"),
	fixed("backslash_quote", "safe_encoding"),
	fixed("bytea_output", "hex"),
	fixed("default_table_access_method", "heap"),
	fixed("default_tablespace", ""),
	fixed("default_with_oids", "off"),
	fixed("exit_on_error", "off"),
	fixed("IntervalStyle", "postgres"),
	fixed("lc_messages", "C", plainLocales...),
	fixed("lc_monetary", "C", plainLocales...),
	fixed("lc_numeric", "C", plainLocales...),
	fixed("lc_time", "C", plainLocales...),
	fixed("password_encryption", "scram-sha-256"),
	fixed("quote_all_identifiers", "off"),
	fixed("standard_conforming_strings", "on"),
	fixed("transaction_timeout", "0"), // newer versions of pg_dump set it
	fixed("timezone_abbreviations", "Default"),
	fixed("transform_null_equals", "off"),
})

const fact = "A fact about the server."

var plainLocales = []string{"POSIX", "C.UTF-8", "C.utf8"}

// tuning lists, with their defaults, the settings that only steer PostgreSQL's
// planner, memory, logging, or features that do not exist here. They are
// remembered and have no effect.
const tuning = `check_function_bodies=on client_connection_check_interval=0 commit_delay=0 commit_siblings=5
	constraint_exclusion=partition cpu_index_tuple_cost=0.005 cpu_operator_cost=0.0025 cpu_tuple_cost=0.01
	cursor_tuple_fraction=0.1 deadlock_timeout=1s default_statistics_target=100
	default_text_search_config=pg_catalog.simple default_toast_compression=pglz default_transaction_deferrable=off
	effective_cache_size=4GB effective_io_concurrency=1 enable_async_append=on enable_bitmapscan=on
	enable_gathermerge=on enable_hashagg=on enable_hashjoin=on enable_incremental_sort=on enable_indexonlyscan=on
	enable_indexscan=on enable_material=on enable_memoize=on enable_mergejoin=on enable_nestloop=on
	enable_parallel_append=on enable_parallel_hash=on enable_partition_pruning=on enable_partitionwise_aggregate=off
	enable_partitionwise_join=off enable_seqscan=on enable_sort=on enable_tidscan=on escape_string_warning=on
	force_parallel_mode=off from_collapse_limit=8 geqo=on geqo_effort=5 geqo_threshold=12 hash_mem_multiplier=2
	jit=off jit_above_cost=100000 jit_inline_above_cost=500000 jit_optimize_above_cost=500000 join_collapse_limit=8
	log_duration=off log_error_verbosity=default log_min_duration_statement=-1 log_min_error_statement=error
	log_min_messages=warning log_statement=none maintenance_work_mem=64MB max_parallel_maintenance_workers=2
	max_parallel_workers=8 max_parallel_workers_per_gather=2 min_parallel_index_scan_size=512kB
	min_parallel_table_scan_size=8MB parallel_leader_participation=on parallel_setup_cost=1000
	parallel_tuple_cost=0.1 plan_cache_mode=auto random_page_cost=4 recursive_worktable_factor=10 row_security=on
	seq_page_cost=1 synchronize_seqscans=on synchronous_commit=on tcp_keepalives_count=0 tcp_keepalives_idle=0
	tcp_keepalives_interval=0 tcp_user_timeout=0 temp_buffers=8MB temp_tablespaces= track_io_timing=off
	transaction_deferrable=off work_mem=4MB xmlbinary=base64 xmloption=content`

func index(list []parameter) map[string]parameter {
	for _, pair := range strings.Fields(tuning) {
		name, initial, _ := strings.Cut(pair, "=")
		list = append(list, parameter{name, initial, remember, "Tunes PostgreSQL's internals, and has no effect here."})
	}
	byName := make(map[string]parameter, len(list))
	for _, p := range list {
		byName[strings.ToLower(p.name)] = p
	}
	return byName
}

// fixed is a setting that would change results, and has one supported value.
// The others given mean the same.
func fixed(name, only string, same ...string) parameter {
	set := func(_ *Values, name, value string) (string, error) {
		if only == "on" || only == "off" {
			on, err := ParseBool(name, value)
			if err != nil {
				return "", err
			}
			value = OnOff(on)
		}
		for _, allowed := range append([]string{only}, same...) {
			if strings.EqualFold(value, allowed) {
				return allowed, nil
			}
		}
		return "", unsupported(name, value, "Only '"+only+"' is supported.")
	}
	return parameter{name, only, set, "Only this value is supported."}
}
