package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/tests/server"
)

// corpus has bodies, in which @ stands for a measurement of their own. One that does not end in a timestamp
// gets one. Some start with a precision and a colon.
var corpus = []string{
	// Numbers.
	`@ a=1,b=-1,c=1.5,d=-0.25,e=1.,f=.5,g=-.5,h=007,i=0.000000000000000001`, `@ a=1e3,b=1E3,c=1e+3,d=1.5e-3,e=-1.e2`,
	`@ a=1.7976931348623157e308,b=4.9e-324,c=1e-999`, `@ a=0.1,b=0.30000000000000004,c=123456789012345.6,d=9007199254740993,e=999999999999999`,
	`@ a=100000000000000000000000000000`, `@ a=1e309`, `@ a=+1`, `@ a=1e`, `@ a=e1`, `@ a=1.1.1`, `@ a=.`, `@ a=-`, `@ a=--1`, `@ a=1-1`, `@ a=0x10`, `@ a=1_000`,
	`@ a=NaN`, `@ a=nan`, `@ a=Inf`, `@ a=-Inf`, `@ a=1i,b=-1i,c=0i,d=007i,e=-0i`, `@ a=9223372036854775807i,b=-9223372036854775808i`,
	`@ a=9223372036854775808i`, `@ a=-9223372036854775809i`, `@ a=1.5i`, `@ a=1e3i`, `@ a=i`, `@ a=1ii`, `@ a=1I`, `@ a=+1i`, `@ a=-1u`,
	// Booleans and strings.
	`@ a=t,b=T,c=true,d=True,e=TRUE,f=f,g=F,h=false,i=False,j=FALSE`, `@ a=tRUE`, `@ a=yes`, `@ a=tr`, `@ a='x'`,
	`@ a="",b="x",c="é☃",d="1",e="true"`, `@ a="a,b=c d"`, `@ a="say \"hi\""`, `@ a="\\",b="\\\\",c="\x\n\,\ \="`, `@ a="c:\\\""`,
	"@ a=\"two\nlines\"", "@ a=\"tab\there\"", `@ a="open`, `@ a="x\"`, `@ a="#x",b=" " 1000`,
	// Escapes in names.
	`@\ a\,b v=1`, `@=x v=1`, `@\=x v=1`, `@"q" v=1`, `@\"q v=1`, `@\x v=1`, `@é☃ v=1`, `@#x v=1`, `@A.b-c/d v=1`,
	`@,a\ b=c\ d,e\,f=g\,h,i\=j=k\=l v=1`, `@,a=b\c,d\e=f v=1`, `@,a=b\\c v=1`, `@,a=b\\,c v=1`, `@,a=b\\\ c v=1`, `@,"a"="b" v=1`, `@,a=\"b v=1`, `@,a='b' v=1`,
	`@,a=é☃,é=1 v=1`, `@,A=1,a=2 v=1,V=2`, `@,b=1,a=2 v=1`, "@,a=b\tc v=1",
	`@ a\ b=1,c\,d=2,e\=f=3`, `@ a\b=1`, `@ a\"b=1`, `@ é=1`, `@ 1=1`,
	// Structure.
	`@`, `@,a=b`, `@, v=1`, `@,a v=1`, `@,a= v=1`, `@,=b v=1`, `@,a=b, v=1`, `@,a=b=c v=1`, `@,a=1,a=2 v=1`, `,a=b v=1`,
	`@ v`, `@ v=`, `@ =1`, `@ v=1,`, `@ ,v=1`, `@ v=1,,w=2`, `@ v=1,w`, `@ v==1`, `@ v=1,v=2`, `@ v=1 w=2 1000`,
	"  @ v=1 1000", "\t@ v=1 1000", "@   v=1   1000  ", "# note\n\n@ v=1 1000\n\n", "  # note \"\n@ v=1 1000", "",
	"@ v=1 1000\nbad\n@ v=2 2000", "@ v=1 1000\n@ v=x 2000\n@ w=3 3000", "@ v=1 1000\n@ v=\"x\" 2000\n@ v=t 3000", "@,a=1 v=1 1000\n@,b=2 w=2 1000",
	// Timestamps.
	`@ v=1 0`, `@ v=1 -1000`, `@ v=1 001000`, `@ v=1 1709251200123456499`, `@ v=1 1709251200123456500`, `@ v=1 9223372036854775806`, `@ v=1 9223372036854775807`,
	`@ v=1 -9223372036854775806`, `@ v=1 -9223372036854775807`, `@ v=1 99999999999999999999`, `@ v=1 1.5`, `@ v=1 1e3`, `@ v=1 +1`, `@ v=1 -`, `@ v=1 "1"`, `@ v=1 1 2`,
	`u:@ v=1 7`, `ms:@ v=1 7`, `s:@ v=1 -7`, `m:@ v=1 7`, `h:@ v=1 7`, `n:@ v=1 7000`, `s:@ v=1 9223372036`, `s:@ v=1 9223372037`, `ms:@ v=1 1709251200000000000`,
}

var (
	precisionPrefix = regexp.MustCompile(`^(\w+):`)
	hasTimestamp    = regexp.MustCompile(`[^\\] [-+\d."][\d.e" ]*$|\n.*\d$|\n$|^$`)
	httpListener    = regexp.MustCompile(`msg="Listening on HTTP".* addr=(\S+)`)
)

func startInfluxDB(t *testing.T) (address string) {
	config := fmt.Sprintf(`reporting-enabled = false
		bind-address = "127.0.0.1:0"
		meta = {dir = "%s/meta"}
		data = {dir = "%[1]s/data", wal-dir = "%[1]s/wal"}
		monitor = {store-enabled = false}
		http = {bind-address = "127.0.0.1:0", log-enabled = false}
		logging = {format = "logfmt"}`, t.TempDir())
	process := daemon(t, "influxd", "run", "-config", writeFile(t, config))
	must(t, process.Await(server.Patience, func() bool { return httpListener.MatchString(process.Output()) }))
	return "http://" + httpListener.FindStringSubmatch(process.Output())[1]
}

// post decodes the answer into result, unless that is nil.
func post(t *testing.T, url, body string, result any) (status int) {
	a, err := server.Send(t.Context(), http.DefaultClient, http.MethodPost, url, body)
	must(t, err)
	if result != nil {
		decoder := json.NewDecoder(strings.NewReader(a.Body))
		decoder.UseNumber()
		must(t, decoder.Decode(result))
	}
	return a.Status
}

// spell gives a row's values by name, without its NULLs. A number is spelled one way.
func spell(measurement string, at time.Time, names []string, row []any) string {
	values := map[string]string{}
	for i, value := range row {
		if number, ok := value.(json.Number); ok {
			exact, _ := new(big.Rat).SetString(string(number))
			values[names[i]] = exact.RatString()
		} else if value != nil {
			values[names[i]] = fmt.Sprintf("%#v", value)
		}
	}
	text := fmt.Sprintf("%q at %d:", measurement, at.Round(time.Microsecond).UnixMicro())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text += fmt.Sprintf(" %q=%s", name, values[name])
	}
	return text
}

func parseTime(t *testing.T, value any) time.Time {
	at, err := time.Parse(time.RFC3339Nano, value.(string))
	must(t, err)
	return at
}

func storedByInfluxDB(t *testing.T, address, prefix string) (rows []string) {
	var answer struct {
		Results []struct {
			Series []struct {
				Name    string
				Columns []string
				Values  [][]any
			}
		}
	}
	post(t, address+"/query?db=d&q="+url.QueryEscape("SELECT * FROM /^"+prefix+"/"), "", &answer)
	for _, series := range answer.Results[0].Series {
		for _, row := range series.Values {
			rows = append(rows, spell(series.Name, parseTime(t, row[0]), series.Columns[1:], row[1:]))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func (s *site) stored(prefix string) (rows []string) {
	for _, table := range s.Rows("SELECT name FROM tocsin.tables WHERE name LIKE '" + prefix + "%'") {
		var answer struct {
			Columns []struct{ Name string }
			Rows    [][]any
		}
		post(s.t, s.url()+"/v1/sql", statement(`SELECT * FROM "`+strings.ReplaceAll(table, `"`, `""`)+`"`), &answer)
		var names []string
		for _, c := range answer.Columns {
			names = append(names, c.Name)
		}
		for _, row := range answer.Rows {
			rows = append(rows, spell(table, parseTime(s.t, row[0]), names[1:], row[1:]))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func TestLineProtocolGivesWhatInfluxDBStores(t *testing.T) {
	s, influxDB := start(t, server.Options{}), startInfluxDB(t)
	post(t, influxDB+"/query?q=CREATE+DATABASE+d", "", nil)
	compared := 0
	for i, body := range corpus {
		prefix, path := fmt.Sprintf("c%03d", i), "/write?db=d"
		if precision := precisionPrefix.FindStringSubmatch(body); precision != nil {
			path, body = path+"&precision="+precision[1], body[len(precision[0]):]
		}
		body = strings.ReplaceAll(body, "@", prefix)
		if !hasTimestamp.MatchString(body) {
			body += " 1000"
		}
		theirs, ours := post(t, influxDB+path, body, nil), post(t, s.url()+path, body, nil)
		want, got := storedByInfluxDB(t, influxDB, prefix), s.stored(prefix)
		compared += len(want)
		if ours != theirs || !slices.Equal(got, want) {
			t.Errorf("%q\ntocsin:   %d %s\nInfluxDB: %d %s", body, ours, got, theirs, want)
		}
	}
	if compared < len(corpus)/3 {
		t.Errorf("only %d rows were compared", compared)
	}
}
