package duck

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"tocsin/storage/sqlerr"
)

// failed is what DuckDB is told when a callback fails. The job keeps the reason.
const failed = "tocsin callback failed"

const (
	outOfMemory = "the running queries need more memory than --query-memory allows"
	moreMemory  = "Read fewer rows, or start the server with a larger --query-memory."
)

// tooLarge is the detail of a lack of memory that is the job's own doing.
var tooLarge = fmt.Sprintf("A query handles %d rows at a time, and the values of these are too large.", chunkRows)

// meanings says what DuckDB's errors are to a user. The first whose words are
// all in the message counts.
var meanings = []struct {
	words   []string
	code    sqlerr.Code
	message string
}{
	{[]string{"Division by zero"}, sqlerr.DivisionByZero, "division by zero"},
	{[]string{"More than one row returned by a subquery"}, sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression"},
	{[]string{"must not end with escape"}, "22025", "LIKE pattern must not end with escape character"},
	{[]string{"LIMIT/OFFSET cannot be negative"}, "2201W", "LIMIT and OFFSET must not be negative"},
	{[]string{"ntile"}, "22014", "argument of ntile must be greater than zero"},
	{[]string{"Invalid RANGE"}, "22013", "invalid preceding or following size in window function"},
	{[]string{"expression depth"}, sqlerr.StatementTooComplex, "the statement is too complex"},
	{[]string{"Out of Memory", "max_temp_directory_size"}, sqlerr.ConfigurationLimitExceeded, "the query needs more temporary files than --query-memory allows"},
	{[]string{"Out of Memory"}, sqlerr.OutOfMemory, outOfMemory},
	{[]string{"No space left"}, sqlerr.DiskFull, "no room on the disk for the query's temporary files"},
	{[]string{"IO Error"}, sqlerr.IOError, "could not use the query's temporary files"},
	{[]string{"infinite timestamp"}, sqlerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps"},
	{[]string{"Conversion Error", "imestamp"}, sqlerr.DatetimeFieldOverflow, "timestamp out of range"},
	{[]string{"Out of Range", "imestamp"}, sqlerr.DatetimeFieldOverflow, "timestamp out of range"},
	{[]string{"Date out of range"}, sqlerr.DatetimeFieldOverflow, "date out of range"},
	{[]string{"Out of Range", "INT16"}, sqlerr.NumericValueOutOfRange, "smallint out of range"},
	{[]string{"Out of Range", "INT32"}, sqlerr.NumericValueOutOfRange, "integer out of range"},
	{[]string{"Out of Range", "INT64"}, sqlerr.NumericValueOutOfRange, "bigint out of range"},
	{[]string{"destination type INT16"}, sqlerr.NumericValueOutOfRange, "smallint out of range"},
	{[]string{"destination type INT32"}, sqlerr.NumericValueOutOfRange, "integer out of range"},
	{[]string{"destination type INT64"}, sqlerr.NumericValueOutOfRange, "bigint out of range"},
	{[]string{"Out of Range"}, sqlerr.NumericValueOutOfRange, "value out of range"},
	{[]string{"Conversion Error"}, sqlerr.NumericValueOutOfRange, "value out of range"},
	{[]string{"Invalid Input"}, sqlerr.InvalidParameterValue, "invalid argument"},
	{[]string{"Permission Error"}, sqlerr.InsufficientPrivilege, "queries cannot reach files or the network"},
	{[]string{"Binder Error"}, sqlerr.FeatureNotSupported, "this form of query is not supported"},
	{[]string{"Serialization Error"}, sqlerr.FeatureNotSupported, "this form of query is not supported"},
	{[]string{"Failed to bind column reference"}, sqlerr.FeatureNotSupported, "this form of query is not supported"},
	{[]string{"Not implemented"}, sqlerr.FeatureNotSupported, "this form of query is not supported"},
	{[]string{"Parser Error"}, sqlerr.FeatureNotSupported, "this form of query is not supported"},
}

// IsCrowdedOut reports whether err says that the memory which all jobs share was used up, whichever job had used it.
func IsCrowdedOut(err error) bool {
	e, ok := errors.AsType[*sqlerr.Error](err)
	return ok && e.Message == outOfMemory && e.Detail != tooLarge
}

// explain returns the error of a job that DuckDB has ended with that message.
func (j *Job) explain(message string) error {
	if j.database.files {
		return fileError(message)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure != nil && strings.Contains(withoutSQL(message), failed) {
		return j.failure
	}
	return meaning(message)
}

// withoutSQL joins a message's lines, up to those that quote the SQL and with it the user's strings.
func withoutSQL(message string) string {
	own, _, _ := strings.Cut(message, "\nLINE ")
	return strings.ReplaceAll(own, "\n", " ")
}

// lackOfMemory matches how DuckDB and the C++ library say it. DuckDB often wraps that in another error.
var lackOfMemory = regexp.MustCompile(`(?i)out of memory|bad_alloc|(failed to|could not|cannot) (allocate|pin|offload)`)

// meaning returns the error that DuckDB's message stands for.
func meaning(message string) error {
	first, _, _ := strings.Cut(message, "\n")
	if whole := withoutSQL(message); lackOfMemory.MatchString(whole) {
		first = "Out of Memory: " + whole
	}
next:
	for _, m := range meanings {
		for _, word := range m.words {
			if !strings.Contains(first, word) {
				continue next
			}
		}
		err := sqlerr.New(m.code, "%s", m.message)
		switch {
		case m.code == sqlerr.FeatureNotSupported:
			return err.WithDetail("%.300s", first).WithHint("Try a join or a WITH query in place of a subquery.")
		case m.code[:2] == "53":
			return err.WithHint(moreMemory)
		case m.code == sqlerr.InvalidParameterValue || m.message == "value out of range":
			return err.WithDetail("%.300s", first)
		}
		return err
	}
	return sqlerr.New(sqlerr.InternalError, "the query failed: %.300s", first)
}
