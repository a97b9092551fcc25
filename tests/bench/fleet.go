package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const (
	fleetDevices = 1000
	fleetRows    = 5_000_000
	step         = 30            // seconds
	firstSecond  = 1_704_067_200 // 2024-01-01, a multiple of the step
	keyPrefix    = "plant-3/line-7/sensor-"
)

// reading is a row of the stream. second counts from 1970.
type reading struct {
	device, second uint32
	temperature    float32
}

// fleet is a workload: its devices, and the engine that watches them.
type fleet struct {
	devices  int
	textKeys bool
	// panes is the window's size in steps.
	panes int
	// extra are the metrics after the standard three.
	extra []threshold
}

var standard = fleet{devices: fleetDevices, panes: 6}

// threshold is a metric that compares one of the standard aggregates with a limit.
type threshold struct {
	form  int
	limit float64
}

const (
	hotCount = iota
	warmCount
	aboveMean
)

var thresholdForms = [...]string{
	hotCount: "sum(temperature > 40) > %g", warmCount: "sum(temperature > 30) > %g", aboveMean: "temperature > avg(temperature) + %g",
}

func (f fleet) metrics() []string {
	metrics := []string{"sum(temperature > 40) > 2 && sum(temperature > 30) > 3", "temperature > avg(temperature) + 20", "temperature > 45"}
	for _, t := range f.extra {
		metrics = append(metrics, fmt.Sprintf(thresholdForms[t.form], t.limit))
	}
	return metrics
}

func (f fleet) tableSQL() string {
	key := "int"
	if f.textKeys {
		key = "text"
	}
	return "CREATE TABLE sensor (deviceid " + key + ", ts timestamp(0), temperature real)"
}

func (f fleet) engineSQL() string {
	return fmt.Sprintf("CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) WINDOW %d STEP %d METRICS (%s)",
		f.panes*step, step, strings.Join(f.metrics(), ", "))
}

// readings returns n rows in time order: one of each device every so many
// seconds, starting from seconds after firstSecond.
func (f fleet) readings(n, from, every int) []reading {
	random := rand.New(rand.NewPCG(1, uint64(from)))
	rows := make([]reading, n)
	for i := range rows {
		rows[i] = reading{
			device: uint32(i % f.devices), second: uint32(firstSecond + from + i/f.devices*every),
			temperature: float32(math.Round(2500+550*random.NormFloat64()) / 100),
		}
	}
	return rows
}

// speller writes the fields of readings as text.
type speller struct {
	second uint32
	stamp  string
}

func (s *speller) time(second uint32) string {
	if second != s.second {
		s.second, s.stamp = second, time.Unix(int64(second), 0).UTC().Format(time.DateTime)
	}
	return s.stamp
}

func appendTemperature(b []byte, temperature float32) []byte {
	if temperature < 0 {
		b, temperature = append(b, '-'), -temperature
	}
	hundredths := int64(temperature*100 + 0.5)
	return append(strconv.AppendInt(b, hundredths/100, 10), '.', byte('0'+hundredths/10%10), byte('0'+hundredths%10))
}

func (f fleet) csv(rows []reading) []byte {
	var s speller
	var names []string
	for len(names) < f.devices && f.textKeys {
		names = append(names, fmt.Sprintf(keyPrefix+"%04d", len(names)))
	}
	b := make([]byte, 0, 33*len(rows))
	for _, r := range rows {
		if f.textKeys {
			b = append(b, names[r.device]...)
		} else {
			b = strconv.AppendUint(b, uint64(r.device), 10)
		}
		b = append(append(append(b, ','), s.time(r.second)...), ',')
		b = append(appendTemperature(b, r.temperature), '\n')
	}
	return b
}

func binaryCopy(rows []reading) []byte {
	const year2000 = 946_684_800
	order := binary.BigEndian
	b := append(make([]byte, 0, 30*len(rows)+21), "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, r := range rows {
		b = order.AppendUint32(order.AppendUint32(order.AppendUint16(b, 3), 4), r.device)
		b = order.AppendUint64(order.AppendUint32(b, 8), uint64(r.second-year2000)*1e6)
		b = order.AppendUint32(order.AppendUint32(b, 4), math.Float32bits(r.temperature))
	}
	return append(b, 0xff, 0xff)
}

func insertSQL(rows []reading) string {
	var s speller
	b := []byte("INSERT INTO sensor VALUES")
	for _, r := range rows {
		b = strconv.AppendUint(append(b, " ("...), uint64(r.device), 10)
		b = append(append(append(b, ", '"...), s.time(r.second)...), "', "...)
		b = append(appendTemperature(b, r.temperature), "),"...)
	}
	return string(b[:len(b)-1])
}
