package lineprotocol

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// describe spells every line of a text, with | between its parts.
func describe(p *Parser, text string, precision time.Duration) string {
	var lines []string
	for p.Reset([]byte(text), precision); p.Next(); {
		if p.Err != nil {
			lines = append(lines, fmt.Sprintf("line %d: %v", p.Number(), p.Err))
			continue
		}
		parts := []string{p.Shape.Measurement}
		for i, key := range p.Shape.TagKeys {
			parts = append(parts, key+":"+string(p.Tags[i]))
		}
		for _, f := range p.Fields {
			parts = append(parts, fmt.Sprintf("%s %s:%s", f.Kind, f.Key, f.AppendText(nil)))
		}
		if p.HasTime {
			parts = append(parts, fmt.Sprint(p.Micros))
		}
		lines = append(lines, strings.Join(parts, "|"))
	}
	return strings.Join(lines, "\n")
}

var cases = []struct{ text, want string }{
	{"cpu,host=a,dc=x load=1.5,n=-3i,up=t,s=\"hi\",u=18446744073709551615u 1700000000000000000",
		"cpu|host:a|dc:x|float load:1.5|integer n:-3|boolean up:true|string s:hi|unsigned u:18446744073709551615|1700000000000000"},
	{"# note\n\n  m v=1\r\nm   v=2   1499 \r\nm v=3 -1501", "m|float v:1\nm|float v:2|1\nm|float v:3|-2"},
	{`a\,b\ c,k\ \=1=v\,\ \=\x f\ \=\,="q\"\\\n"`, `a,b c|k =1:v, =\x|string f =,:q"\\n`},
	{"m a=1.,b=.5,c=-1e-2,d=1E+3,e=-0,f=0.1234567890123456789", "m|float a:1|float b:0.5|float c:-0.01|float d:1000|float e:-0|float f:0.12345678901234568"},
	{"m a=9223372036854775807i,b=-9223372036854775808i", "m|integer a:9223372036854775807|integer b:-9223372036854775808"},
	{"m s=\"two\nlines\"\nm", "m|string s:two\nlines\nline 3: the line has no fields"},
	{"m a=x,s=\"\nforged v=1\n\"\nm v=2", "line 1: field \"a\": x is not a number, a boolean or a string in double quotes\nm|float v:2"},
	{"m s=\"open\nm v=2", "line 1: field \"s\": its string has no closing quote\nm|float v:2"},
	{"m a=9223372036854775808i", `line 1: field "a": 9223372036854775808i is out of range`},
	{"m a=1e999", `line 1: field "a": 1e999 is out of range`},
	{"m a=NaN", `line 1: field "a": NaN is not a number, a boolean or a string in double quotes`},
	{"m a=", `line 1: field "a": it has no value`},
	{"m a=1,", `line 1: expected a field as key=value at ""`},
	{"m,a= v=1", `line 1: the tag "a=" needs both a key and a value`},
	{"m,a=1,b=2,a=3 v=1", `line 1: the line has the tag "a" twice`},
	{",a=1 v=1", "line 1: the line has no measurement"},
	{"m v=1 12x", `line 1: "12x" is not a timestamp`},
	{"m v=1 18446744073709551617", "line 1: the timestamp 18446744073709551617 is outside the years 1677 to 2262 at a precision of 1ns"},
	{"m,a=\xff v=1", `line 1: invalid byte sequence for encoding "UTF8": 0xff`},
}

func TestLines(t *testing.T) {
	var p Parser
	for _, c := range append(cases, cases...) { // the second time from the cache
		if got := describe(&p, c.text, time.Nanosecond); got != c.want {
			t.Errorf("%q gives\n%s\nwant\n%s", c.text, got, c.want)
		}
	}
	if got, want := describe(&p, "m v=1 2", time.Hour), "m|float v:1|7200000000"; got != want {
		t.Errorf("in hours: got %s, want %s", got, want)
	}
}

func TestKnownSeriesTakeNoAllocation(t *testing.T) {
	var p Parser
	text := []byte("m,h=a\\ b x=1,y=2i,s=\"a\\\"\",z=1e3 5\nm,h=c y=t\n")
	read := func() {
		for p.Reset(text, time.Second); p.Next(); {
			if p.Err != nil {
				t.Fatal(p.Err)
			}
		}
	}
	if n := testing.AllocsPerRun(10, read); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCacheIsBounded(t *testing.T) {
	var p Parser
	long := strings.Repeat("x", 1<<19)
	for i := range 40 {
		text := fmt.Sprintf("m,h=%d%s k%d%s=1", i, long, i, long)
		if p.Reset([]byte(text), time.Second); !p.Next() || p.Err != nil || string(p.Tags[0]) != fmt.Sprint(i, long) {
			t.Fatalf("line %d was misread: %v", i, p.Err)
		}
		if p.series.size > 2*maxCached+4*len(text) {
			t.Fatalf("the cache has %d bytes", p.series.size)
		}
	}
}

// What the parser remembers must never change what it reads.
func FuzzParser(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	var used Parser
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := describe(&used, text, time.Millisecond), describe(&Parser{}, text, time.Millisecond); got != want {
			t.Errorf("a used parser gives\n%s\nand a new one\n%s", got, want)
		}
	})
}
