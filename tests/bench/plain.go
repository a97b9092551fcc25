package main

import (
	"errors"
	"fmt"
	"math"
)

// alert is a row of the output table.
type alert struct{ device, second, metric uint32 }

// plainLoop is a loop with a map, written for the fleet's metrics and for rows
// in time order. It is the engine's yardstick, and the judge of every alert.
type plainLoop struct {
	fleet   fleet
	devices map[uint32]*device
	alerts  []alert
}

type pane struct {
	hot, warm, rows int32
	// sum is exact, and so is taking it from a window's: a float64 has the bits
	// for that many float32 readings with two decimals.
	sum float64
}

type device struct {
	// end is where the open pane ends, and mean is that of the last closed window.
	end          uint32
	mean         float64
	open, window pane
	// closed is a ring of the window's panes, and oldest a place in it.
	closed []pane
	oldest int
}

func newPlainLoop(f fleet) *plainLoop { return &plainLoop{fleet: f, devices: map[uint32]*device{}} }

func (l *plainLoop) apply(rows []reading) *plainLoop {
	for _, r := range rows {
		d, x := l.devices[r.device], float64(r.temperature)
		if d == nil {
			d = &device{end: r.second/step*step + step, mean: math.NaN(), closed: make([]pane, l.fleet.panes)}
			l.devices[r.device] = d
		}
		for r.second >= d.end {
			l.closeWindow(r.device, d)
		}
		d.open.rows++
		d.open.sum += x
		if x > 40 {
			d.open.hot++
		}
		if x > 30 {
			d.open.warm++
		}
		if x > d.mean+20 {
			l.alerts = append(l.alerts, alert{r.device, r.second, 1})
		}
		if x > 45 {
			l.alerts = append(l.alerts, alert{r.device, r.second, 2})
		}
		for i, t := range l.fleet.extra {
			if t.form == aboveMean && x > d.mean+t.limit {
				l.alerts = append(l.alerts, alert{r.device, r.second, uint32(3 + i)})
			}
		}
	}
	return l
}

func (l *plainLoop) closeWindow(id uint32, d *device) {
	in, out, w := d.open, d.closed[d.oldest], &d.window
	*w = pane{w.hot + in.hot - out.hot, w.warm + in.warm - out.warm, w.rows + in.rows - out.rows, w.sum + in.sum - out.sum}
	d.open, d.closed[d.oldest], d.oldest = pane{}, in, (d.oldest+1)%len(d.closed)
	if w.rows > 0 {
		d.mean = w.sum / float64(w.rows)
	}
	if w.hot > 2 && w.warm > 3 {
		l.alerts = append(l.alerts, alert{id, d.end, 0})
	}
	for i, t := range l.fleet.extra {
		if t.form == hotCount && float64(w.hot) > t.limit || t.form == warmCount && float64(w.warm) > t.limit {
			l.alerts = append(l.alerts, alert{id, d.end, uint32(3 + i)})
		}
	}
	d.end += step
}

var errWrongAlerts = errors.New("the alerts are not the plain loop's")

// judge refuses alerts that differ in anything, their order included.
func (l *plainLoop) judge(got []alert) error {
	for i := range min(len(got), len(l.alerts)) {
		if got[i] != l.alerts[i] {
			return fmt.Errorf("%w: number %d is %+v, not %+v", errWrongAlerts, i, got[i], l.alerts[i])
		}
	}
	if len(got) != len(l.alerts) {
		return fmt.Errorf("%w: there are %d, not %d", errWrongAlerts, len(got), len(l.alerts))
	}
	return nil
}
