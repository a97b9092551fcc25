package load

import (
	"path/filepath"
	"strings"

	"tocsin/tests/server"
)

// sample is a file, and what loading it into the table "fresh" must do.
type sample struct {
	// file is one of testdata/files or, if it has several lines, the content.
	file string
	// columns, unless empty, are those that the table is first created with.
	columns, flags string
	// rows are joined by semicolons, with @ for "2024-06-01 ". If there are none, the load is refused.
	rows string
	// says has what the output must contain, joined by " & ".
	says string
}

const (
	zoned    = "ts timestamptz, temp float8"
	local    = "ts timestamp, temp float8"
	berlin   = "--timezone=Europe/Berlin"
	twoRows  = "ts,temp\n@08:00,18.5\n@09:00,19.25\n"
	two      = "@08:00:00|18.5;@09:00:00|19.25"
	twoWide  = "@08:00:00|18.5|40;@09:00:00|19.25|41"
	west     = "2024-07-01 12:00:00+00|18.5;2024-07-01 13:00:00+00|19.25"
	evening  = "@08:00:00|18.5;@20:30:00|19.25"
	aligned  = "@08:00:00|12.5|80;@09:00:00|9.25|100;@10:00:00|-0.5|7"
	meters   = "north|@08:00:00|1.5;south|@08:00:00|2.25"
	twoSites = "meter,ts,kwh\nnorth,@08:00,1.5\nsouth,@08:00,2.25\n"
)

// In the samples of clocks, ~ is the day on which Berlin's went back from 03:00 to 02:00.
var shorthand = strings.NewReplacer("@", "2024-06-01 ", "~", "2024-10-27 ")

var offsetSamples = []sample{
	{"offset-west.csv", zoned, "--timezone=-04:00", west, ""},
	{"offset-west.csv", zoned, "--timezone=GMT-04:00", west, ""},
	{"offset-west.csv", zoned, "--timezone=+05:30", "2024-07-01 02:30:00+00|18.5;2024-07-01 03:30:00+00|19.25", ""},
	{"ts,temp\n@06:00Z,18.5\n@07:00Z,19.25\n", local, "--timezone=UTC+2", two, ""},
	{"offset-in-values.csv", "", "", west, ""},
	{"ts,temp\n2024-07-01 14:00:00 UTC+02:00,18.5\nMon Jul 01 2024 09:00:00 GMT-0400 (Eastern Daylight Time),19.25\n", "", "", west, ""},
	{"ts,temp\n7/1/2024 8:00 AM GMT-4,18.5\n7/1/2024 9:00 AM -04:00,19.25\n", zoned, "--date-order mdy", west, ""},
	{"ts,temp\n2024-07-01 08:00 Etc/GMT+4,18.5\n2024-07-01T14:00:00CET+1,19.25\n", zoned, "", west, ""},
}

var clockSamples = []sample{
	{"clocks-back.csv", "ts timestamptz, kwh int", berlin, "2024-10-26 23:30:00+00|1;~00:00:00+00|2;~00:30:00+00|3;~01:00:00+00|4;~01:30:00+00|5;~02:00:00+00|6", ""},
	{"ts,temp\n~03:00,1\n~02:30,2\n~02:00,3\n~02:30,4\n~02:00,5\n", zoned, berlin, "~02:00:00+00|1;~01:30:00+00|2;~01:00:00+00|3;~00:30:00+00|4;~00:00:00+00|5", ""},
	{"ts;temp\n27.10.2024 02:00;1\n27.10.2024 02:00;2\n27.10.2024 03:00;3\n", zoned, berlin, "~00:00:00+00|1;~01:00:00+00|2;~02:00:00+00|3", ""},
	{"ts,id\n~02:00,1\n~02:00,2\n~02:00,1\n~02:00,2\n~03:00,1\n", "ts timestamptz, id int", berlin, "~00:00:00+00|1;~00:00:00+00|2;~01:00:00+00|1;~01:00:00+00|2;~02:00:00+00|1", ""},
	{"ts,id\n~01:00,1\n~01:00,2\n~02:00,1\n~02:00,2\n~03:00,1\n", "ts timestamptz, id int", berlin, "", "twice"},
	{"ts,temp\n~02:00,1\n~02:00,2\n~02:30,3\n~02:30,4\n~03:00,5\n", zoned, berlin, "", "twice"},
	{`{"ts": "2024-11-03T01:45", "temp": 1}` + "\n" + `{"ts": "2024-11-03T01:00", "temp": 2}` + "\n" + `{"ts": "2024-11-03T02:00", "temp": 3}`, zoned, "--timezone=America/New_York",
		"2024-11-03 05:45:00+00|1;2024-11-03 06:00:00+00|2;2024-11-03 07:00:00+00|3", ""},
	{"clocks-back-once.csv", "ts timestamptz, kwh int", berlin, "", "02:20 & twice in Europe/Berlin & --repeated-hour"},
	{"clocks-back-once.csv", "ts timestamptz, kwh int", berlin + " --repeated-hour earlier", "2024-10-26 17:10:00+00|1;~00:20:00+00|2;~10:45:00+00|3", ""},
	{"clocks-back-once.csv", "ts timestamptz, kwh int", berlin + " --repeated-hour later", "2024-10-26 17:10:00+00|1;~01:20:00+00|2;~10:45:00+00|3", ""},
	{"clocks-forward.csv", "ts timestamptz, kwh int", berlin, "", "02:00 & does not exist in Europe/Berlin & --timezone=+01:00"},
	{"day,at,temp\n2024-03-31,02:15,1\n", zoned, berlin, "", "02:15 & does not exist"},
	{"clocks-forward.csv", "ts timestamp, kwh int", berlin, "2024-03-31 01:00:00|1;2024-03-31 02:00:00|2;2024-03-31 03:00:00|3", ""},

	{"epoch-seconds.csv", zoned, "--epoch=ms", "", "in 1970 & fits is --epoch s"},
	{"epoch-seconds.csv", zoned, "--epoch=s", "@08:00:00+00|18.5;@08:01:00+00|19.25", ""},
	{"ts,temp\n1717228800,1\n1717228860000,2\n", zoned, "--epoch=s", "", "row 3 & fits is --epoch ms"},
	{"ts,temp\n45444.5,1\n", zoned, "--epoch=s", "", "fits is --epoch excel"},
	{"ts,temp\n0,1\n43200,2\n", zoned, "--epoch=s", "1970-01-01 00:00:00+00|1;1970-01-01 12:00:00+00|2", ""},

	{"date-and-time.csv", local, "", evening, "together"},
	{"date-and-time.csv", local, "--rename Date=ts", evening, ""},
	{"date-and-time.csv", "date timestamp, temp float8", "", evening, ""},
	{"date-and-time.csv", "time timestamp, temp float8", "", evening, ""},
	{"date-and-time.csv", "", "", "2024-06-01|08:00:00|18.5;2024-06-01|20:30:00|19.25", ""},
	{"Uhrzeit;Datum;Temp\n8:00;01.06.2024;18,5\n20:30;01.06.2024;19,25\n", local, "", evening, ""},
	{"d,t,temp\n@00:00:00,8:00 AM,18.5\n@00:00:00,8:30 PM,19.25\n", local, "", evening, ""},
	{"d,t,temp\n06/01/2024,08:00,18.5\n", local, "", "", "--date-order"},
	{"d,t,temp\n2024-06-01,08:00,18.5\n2024-06-01,,19.25\n", local, "", "", "no time of day"},
	{"d,from,to,temp\n2024-06-01,08:00,09:00,18.5\n", local, "", "", "--ignore"},
}

var layoutSamples = []sample{
	{"space-aligned.txt", "", "", aligned, "(ts timestamp, temp double precision, rh bigint)"},
	{"space-aligned.txt", "", "--delimiter space", aligned, ""},
	{"Mast 3\n\n  Time of day        Air temp\n  -----------------  --------\n  @08:00       18.5\n  @09:00      19.25\n", "", "", two, "(time_of_day timestamp, air_temp"},
	{"ts temp\r\n@08:00:00 18.5\r\n@09:00:00 19.25\r\n", local, "", two, ""},
	{"ts    a   b\n1     2   3\n4         6\n7     8   9\n", "", "", "", "row 3 has 2 fields"},
	{"a b c\n1  3\n4 5 6\n", "", "--delimiter space", "1|NULL|3;4|5|6", ""},
	{"device name\npump 1\npump 2\n", "", "", "", "--delimiter"},
	{"log message\nthe pump is hot\nit is cold.  Really\nall fine\n", "", "", "the pump is hot;it is cold.  Really;all fine", ""},
	{"read at\n@08:00\n@09:00\n", "", "", "@08:00:00;@09:00:00", ""},

	{"toa5.dat", "", "", "@01:00:00|0|12.75|9.5;@02:00:00|1|12.5|NaN;@03:00:00|2|12.5|8.25", "record bigint, battv_min double precision"},
	{"toa5.dat", "", "--skip 1", "@01:00:00|0|12.75|9.5;@02:00:00|1|12.5|NaN;@03:00:00|2|12.5|8.25", ""},
	{"TOA5,a,b,c,d,e,f,g\nts,temp\nTS,C\n,Avg\n@08:00,18.5\nTOA5,a,b,c,d,e,f,g\nts,temp\nTS,C\n,Avg\n@09:00,19.25\n", local, "", two, ""},
	{"influx-annotated.csv", "", "", "@08:00:00+00|18.5|temp|hall;@09:00:00+00|19.25|temp|hall;@08:00:00+00|4.5|temp|cellar", `("time" timestamptz, value double precision, field text, room text)`},
	{"#datatype,string,long,dateTime,double\n,result,table,_time,_value\n,,0,@08:00Z,1\n\n#datatype,string,long,string,dateTime,double\n#default,_result,,hall,,\n,result,table,room,_time,_value\n,,1,,@09:00Z,2\n",
		"", "", "@08:00:00+00|1|NULL;@09:00:00+00|2|hall", ""},
	{"# exported, by the logger\nts,temp\n@08:00,18.5\n# restarted\n@09:00,19.25\n", "", "", two, "(ts timestamp, temp"},
	{"a\nb\nc\nd\nts;temp\n@08:00;18,5\n@09:00;19,25\n", "", "", two, ""},

	{"header-again.csv", "", "", two + ";@10:00:00|20.5", "header again"},
	{"ts,temp\n@08:00,18.5\n\uFEFFTemp,TS\n19.25,@09:00\n", local, "", two, ""},
	{"ts,temp\n@08:00,18.5\nts,temp,rh\n@09:00,19.25,41\n", "", "", "@08:00:00|18.5|NULL;@09:00:00|19.25|41", ""},
	{"same-names.csv", "", "", "@08:00:00|18.5|4.5;@09:00:00|19.25|4.75", "temp_2"},
	{"same-names.csv", "ts timestamp, b float8, a float8", "--rename Temp=a --rename Temp_2=b", "@08:00:00|4.5|18.5;@09:00:00|4.75|19.25", ""},
	{"same-names.csv", local, "", "", `--ignore "Temp_2"`},
	{"T 1,t_1,t_1_2\n1,2,3\n", "", "", "1|2|3", ""},
	{"trailing-semicolon.csv", "", "", twoWide, "rh bigint"},
	{"ts,temp;\r\n@08:00,18.5;\r\n@09:00,19.25;\r\n", "", "", two, ""},
	{"ts\ttemp\n@08:00\t18.5,\n@09:00\t19.25,\n", "", "", two, ""},
	{"n,text\r1,\"a\r\nb\"\r\n2,5\" pipe\n", "", "", "1|a\r\nb;2|5\" pipe", ""},
}

var endSamples = []sample{
	{"footer.csv", "", "", two, "footer & left out"},
	{twoRows + "Exported by,admin\nRows,2\nChecksum,77\n", local, "", two, "footer"},
	{twoRows + "(2 rows)\n", "", "", two, "footer"},
	{twoRows + "Checksum,77\n", "", "", "", "--footer 1"},
	{twoRows + "Checksum,77\n", "", "--footer 1", two, "left out"},
	{twoRows + "End of part 1\n@10:00,1\n", "", "", "", "row 4 has 1 fields"},
	{"total-row.csv", "", "", meters, "total & left out"},
	{twoSites + "Summe,,3.75\nAverage,,1.875\n", "", "", meters, "left out"},
	{"ts,temp\n@08:00,18.5\nSubtotal,18.5\n@09:00,19.25\nGrand total:,37.75\n", "", "", two, "left out"},
	{twoSites + ",,3.75\n", "", "", "", "--footer 1 & --footer 0"},
	{twoSites + ",,3.75\n", "", "--footer 0", meters + ";NULL|NULL|3.75", ""},
	{twoSites + "west,,7\n", "", "", meters + ";west|NULL|7", ""},
	{twoSites + "Total,@08:00,3.75\n", "", "", meters + ";Total|@08:00:00|3.75", ""},
	{"meter,kwh\nnorth,1.5\nsouth,2.25\nTOTAL,3.75\n", "", "", "north|1.5;south|2.25", "left out"},
	{"meter,kwh\nnorth,1.5\nsouth,\n", "", "", "north|1.5;south|NULL", ""},
	{"cut-short.csv", "", "", "", "last row is cut short & --footer 1"},
	{"cut-short.csv", "", "--footer 1", twoWide, ""},
	{twoSites + "nor", "", "", meters, "cut short"},
	{"n,text\n1,\"a\n2,b\n3,c\n", "", "", "", "line 2 is never closed"},
	{twoRows + `"2024-06`, "", "", "", "cut short"},
	{"{\"a\": 1}\n{\"a\": 2}\n{\"a\": 3", "", "", "", "cut short"},
	{"ts,temp\n@08:00,18.5\n\x00\x00\x00@09:00,19.25\n", "", "", "", "row 3 & NUL"},
	{`{"a": "x"}` + "\n" + `{"a": "\u0000"}`, "", "", "", "row 2 & DROP TABLE fresh"},
}

var jsonSamples = []sample{
	{"wrapped.json", "", "", two, "(ts timestamp, temp double precision)"},
	{`{"ok": true,` + "\n" + `"result": {"items": [{"ts": "@08:00", "temp": 18.5}, {"ts": "@09:00", "temp": 19.25}]}}`, local, "", two, "left out: ok"},
	{`{"a": [{"n": 1}],` + "\n" + `"b": [{"n": 2}]}`, "", "", "", "--rows"},
	{`{"a": [{"n": 1}],` + "\n" + `"b": [{"n": 2}]}`, "", "--rows b", "2", ""},
	{`{"id": 1, "parts": [{"n": 1}]}` + "\n", "id int, parts jsonb", "", `1|[{"n": 1}]`, ""},
	{`{"parts": [{"n": 1}]}` + "\n" + `{"parts": [{"n": 2}]}`, "", "", `[{"n": 1}];[{"n": 2}]`, ""},
	{"quoted-numbers.jsonl", "", "", "@08:00:00|0042|998.5;@09:00:00|0042|1003.25", "meter text, litres double precision"},
	{`{"a": "1,5", "on": "true"}` + "\n" + `{"a": 2, "on": false}`, "", "", "1.5|t;2|f", ""},
	{"nan.jsonl", "", "", "@08:00:00|18.5;@09:00:00|NaN;@10:00:00|19.25", "temp double precision"},
	{`[{"a": -Infinity, "b": "NaN \" NaN"},` + "\n" + `{"a": Infinity, "b": "info"}]`, "", "", `-Infinity|NaN " NaN;Infinity|info`, ""},
}

func testFiles(b bench) {
	for _, samples := range [][]sample{offsetSamples, clockSamples, layoutSamples, endSamples, jsonSamples} {
		for _, s := range samples {
			if problem := s.try(b); problem != "" {
				b.t.Errorf("%q (%s) %s: %s", s.file, s.columns, s.flags, problem)
			}
		}
	}
}

func (s sample) try(b bench) (problem string) {
	b.Exec("DROP TABLE IF EXISTS fresh")
	if s.columns != "" {
		b.Exec("CREATE TABLE fresh (" + s.columns + ")")
	}
	path := filepath.Join("testdata", "files", s.file)
	if strings.Contains(s.file, "\n") {
		path = b.file(shorthand.Replace(s.file))
	}
	output, failure := b.load("", append(strings.Fields(s.flags), "fresh", path)...)
	for words := range strings.SplitSeq(s.says, " & ") {
		if !strings.Contains(output, words) {
			return "does not say " + words + ":\n" + output
		}
	}
	rows, missing := b.Try("SELECT * FROM fresh")
	switch {
	case (failure != nil) != (s.rows == ""):
		return "ends with:\n" + output
	case failure == nil:
		return server.Diff(rows, strings.Split(shorthand.Replace(s.rows), ";"))
	case len(rows) > 0 || s.columns == "" && missing == nil:
		return "is refused, but leaves something behind"
	}
	return ""
}
