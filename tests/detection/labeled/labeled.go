// Package labeled reads the public data sets on which detectors are judged, and
// scores a detector's output by their rules. It knows no detector.
package labeled

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Series is one file.
type Series struct {
	// Name is the file's path within its set, without the extension.
	Name string
	// HeldOut is set on every second file in the order of their names. The
	// detectors' settings were chosen on the others.
	HeldOut bool
	// Times never step back.
	Times []time.Time
	// Signals has the values of each signal, by row.
	Signals [][]float64
	// Windows are the stretches in which a detection is right, in order.
	Windows []Window
}

// Window is a run of rows, with both ends included.
type Window struct{ First, Last int }

// Part returns the series that were held out, or the others.
func Part(set []*Series, heldOut bool) []*Series {
	return slices.DeleteFunc(slices.Clone(set), func(s *Series) bool { return s.HeldOut != heldOut })
}

// NAB reads the Numenta Anomaly Benchmark from the folder of data sets.
func NAB(data string) ([]*Series, error) {
	dir := filepath.Join(data, "nab")
	set, err := readSet(dir, "*/*.csv.gz", ',', 1)
	if err != nil {
		return nil, err
	}
	records, err := readRecords(filepath.Join(dir, "windows.csv"), ',')
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		i := slices.IndexFunc(set, func(s *Series) bool { return s.Name+extension == record[0] })
		var w Window
		if _, err := fmt.Sscan(record[1]+" "+record[2], &w.First, &w.Last); err != nil || i < 0 {
			return nil, fmt.Errorf("windows.csv: %q is no window of a series", record)
		}
		set[i].Windows = append(set[i].Windows, w)
	}
	return set, nil
}

// AIOps reads the indicators of the 2018 AIOps Challenge. A window is a run of
// labeled rows with 40 more on each side.
func AIOps(data string) ([]*Series, error) {
	set, err := readSet(filepath.Join(data, "aiops"), "*.csv.gz", ',', 2)
	for _, s := range set {
		s.takeLabels(40)
	}
	return set, err
}

// SKAB reads the experiments of the Skoltech Anomaly Benchmark, without its
// healthy run. A window is a run of labeled rows.
func SKAB(data string) ([]*Series, error) {
	set, err := readSet(filepath.Join(data, "skab"), "[ov]*/*.csv.gz", ';', 9)
	for _, s := range set {
		s.takeLabels(0)
	}
	return set, err
}

// takeLabels turns the last signal into windows, which merge where they touch.
func (s *Series) takeLabels(margin int) {
	last := len(s.Signals) - 1
	for row, label := range s.Signals[last] {
		if label == 0 {
			continue
		}
		w := Window{max(row-margin, 0), min(row+margin, len(s.Times)-1)}
		if n := len(s.Windows); n > 0 && w.First <= s.Windows[n-1].Last+1 {
			s.Windows[n-1].Last = w.Last
		} else {
			s.Windows = append(s.Windows, w)
		}
	}
	s.Signals = s.Signals[:last]
}

const extension = ".csv.gz"

func readSet(dir, pattern string, separator rune, columns int) ([]*Series, error) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("%s has no files like %s", dir, pattern)
	}
	set := make([]*Series, len(paths))
	for i, path := range paths {
		if set[i], err = readSeries(path, separator, columns); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		name, _ := filepath.Rel(dir, path) // Glob found it there
		set[i].Name, set[i].HeldOut = strings.TrimSuffix(filepath.ToSlash(name), extension), i%2 == 1
	}
	return set, nil
}

func readSeries(path string, separator rune, columns int) (*Series, error) {
	records, err := readRecords(path, separator)
	if err != nil {
		return nil, err
	}
	s := &Series{Signals: make([][]float64, columns)}
	var newest time.Time
	for _, record := range records {
		t, err := time.Parse(time.DateTime, record[0])
		if err != nil {
			return nil, err
		}
		if t.After(newest) {
			newest = t
		}
		s.Times = append(s.Times, newest)
		for i := range s.Signals {
			x, err := strconv.ParseFloat(record[1+i], 64)
			if err != nil {
				return nil, err
			}
			s.Signals[i] = append(s.Signals[i], x)
		}
	}
	return s, nil
}

// readRecords returns the lines of a CSV file after its header.
func readRecords(path string, separator rune) ([][]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	reader := csv.NewReader(text)
	reader.Comma = separator
	if _, err := reader.Read(); err != nil {
		return nil, err
	}
	return reader.ReadAll()
}
