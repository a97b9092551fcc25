package protocol

import (
	"encoding/hex"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

// TestScripts holds tocsin and PostgreSQL to the same conversations. A "send"
// directive has one message a line, and expects the answers up to the last
// ReadyForQuery, or up to until=MESSAGE, less any ignore=MESSAGE. -rewrite takes
// them from PostgreSQL.
func TestScripts(t *testing.T) {
	t.Run("postgres", func(t *testing.T) {
		runScripts(t, fmt.Sprintf("127.0.0.1:%d", postgres.Start(t).Port))
	})
	if flag.Lookup("rewrite").Value.String() != "true" {
		t.Run("tocsin", func(t *testing.T) { runScripts(t, server.Start(t, server.Options{}).Addr) })
	}
}

func runScripts(t *testing.T, address string) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := login(t, address)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w.t = t
			last, count := "ReadyForQuery", 0
			for line := range strings.Lines(d.Input) {
				kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
				if kind == "Raw" {
					w.raw(value(t, rest))
				} else {
					w.send(message(t, kind, rest))
				}
				if kind == "Query" || kind == "Sync" {
					count++
				}
			}
			if d.MaybeScanArgs(t, "until", &last) {
				count = 1
			}
			var ignored string
			d.MaybeScanArgs(t, "ignore", &ignored)
			return strings.Join(slices.DeleteFunc(w.until(last, count), func(line string) bool { return line == ignored }), "\n")
		})
	})
}

var option = regexp.MustCompile(`^(name|portal|types|formats|results|rows)=(\S+) ?`)

func message(t *testing.T, kind, rest string) pgproto3.FrontendMessage {
	options := map[string]string{}
	for m := option.FindStringSubmatch(rest); m != nil; m = option.FindStringSubmatch(rest) {
		options[m[1]], rest = m[2], rest[len(m[0]):]
	}
	switch kind {
	case "Query":
		return &pgproto3.Query{String: rest}
	case "Parse":
		return &pgproto3.Parse{Name: options["name"], Query: rest, ParameterOIDs: numbers[uint32](t, options["types"])}
	case "Bind":
		bind := &pgproto3.Bind{
			DestinationPortal: options["portal"], PreparedStatement: options["name"],
			ParameterFormatCodes: numbers[int16](t, options["formats"]), ResultFormatCodes: numbers[int16](t, options["results"]),
		}
		for _, word := range strings.Fields(rest) {
			bind.Parameters = append(bind.Parameters, value(t, word))
		}
		return bind
	case "Describe":
		return &pgproto3.Describe{ObjectType: rest[0], Name: strings.TrimSpace(rest[1:])}
	case "Close":
		return &pgproto3.Close{ObjectType: rest[0], Name: strings.TrimSpace(rest[1:])}
	case "Execute":
		return &pgproto3.Execute{Portal: options["portal"], MaxRows: append(numbers[uint32](t, options["rows"]), 0)[0]}
	case "Sync":
		return &pgproto3.Sync{}
	case "Flush":
		return &pgproto3.Flush{}
	case "CopyData":
		return &pgproto3.CopyData{Data: value(t, strings.ReplaceAll(rest, `\n`, "\n"))}
	case "CopyDone":
		return &pgproto3.CopyDone{}
	case "CopyFail":
		return &pgproto3.CopyFail{Message: rest}
	}
	t.Fatalf("unknown message %q", kind)
	return nil
}

func value(t *testing.T, word string) []byte {
	if digits, ok := strings.CutPrefix(word, "0x"); ok {
		b, err := hex.DecodeString(digits)
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	if word == "NULL" {
		return nil
	}
	return []byte(word)
}

func numbers[T int16 | uint32](t *testing.T, list string) (all []T) {
	for _, word := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, T(n))
	}
	return all
}
