package sysview

import (
	"context"
	"math"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/engine/txn"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Labels has, by the name of a column of any view, its values in the order in which they sort.
var Labels = map[string][]string{"severity": {spec.Info.String(), spec.Minor.String(), spec.Major.String(), spec.Critical.String()}}

func scanAlarmLog(_ context.Context, _ *Views, r *txn.Reader, sel column.Selection) (column.Scanner, error) {
	s, err := r.Snapshot()
	if err != nil {
		return nil, err
	}
	return table.ScanStream(s, catalog.AlarmLog, sel, 0)
}

// alarmScan reads the open alarms with ids from next to last.
type alarmScan struct {
	snapshot   *storage.Snapshot
	next, last int64
	rows       *column.Batch
	places     []int
}

func scanAlarms(_ context.Context, _ *Views, r *txn.Reader, sel column.Selection) (column.Scanner, error) {
	s, err := r.Snapshot()
	if err != nil {
		return nil, err
	}
	s.Hold()
	scan := &alarmScan{snapshot: s, next: 1, last: math.MaxInt64, rows: column.NewBatch(alarm.Columns), places: sel.Columns}
	for _, b := range sel.Bounds {
		if alarm.Columns[b.Column].Name == "id" {
			scan.next, scan.last = max(scan.next, b.Min), min(scan.last, b.Max)
		}
	}
	return scan, nil
}

func (s *alarmScan) Next() (*column.Batch, error) {
	s.rows.Reset()
	if s.next > s.last {
		return nil, nil
	}
	err := s.snapshot.EachNumbered(catalog.AlarmsID, s.next, s.last, func(id int64, value []byte) (bool, error) {
		var a alarm.Alarm
		r := pack.NewReader(value)
		a.Unpack(r)
		a.AppendTo(s.rows)
		s.next = id + 1
		return !s.rows.Full(), r.Err()
	})
	if !s.rows.Full() {
		s.last = 0
	}
	if err != nil || s.rows.Len() == 0 {
		return nil, err
	}
	return s.rows.Pick(s.places), nil
}

func (s *alarmScan) Close() {
	if s.snapshot != nil {
		s.snapshot.Release()
		s.snapshot = nil
	}
}

var (
	routeColumns = column.SchemaOf("name definition created_by", column.Text, "alarms", column.Int8)
	muteColumns  = column.SchemaOf("name definition created_by", column.Text, "alarms", column.Int8,
		"active", column.Bool, "ends_at", column.TimestampTZ, "note", column.Text)
)

func describeMutes(_ *Views, r *txn.Reader, rows *column.Batch) error {
	for _, m := range catalog.ByName(r.Catalog().Mutes) {
		alarms, active, err := readStatus(r, m.ID)
		if err != nil {
			return err
		}
		var endsAt any
		if m.Until != 0 {
			endsAt = m.Until
		}
		rows.AppendValues(m.Name, m.Shown, m.CreatedBy, alarms, map[bool]int64{true: 1}[active], endsAt, m.Note)
	}
	return nil
}

func describeRoutes(_ *Views, r *txn.Reader, rows *column.Batch) error {
	for _, route := range catalog.ByName(r.Catalog().Routes) {
		alarms, _, err := readStatus(r, route.ID)
		if err != nil {
			return err
		}
		rows.AppendValues(route.Name, route.Shown, route.CreatedBy, alarms)
	}
	return nil
}

func readStatus(r *txn.Reader, owner storage.ID) (alarms int64, active bool, err error) {
	s, err := r.Snapshot()
	if err != nil {
		return 0, false, err
	}
	err = s.EachNumbered(owner, alarm.StatusRecord, alarm.StatusRecord, func(_ int64, value []byte) (bool, error) {
		alarms, active = alarm.ReadStatus(value)
		return false, nil
	})
	return alarms, active, err
}
