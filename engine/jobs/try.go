package jobs

import (
	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Sample is a message to try a source on. Topic is nil if none is given.
type Sample struct{ Payload, Topic []byte }

// A Trier is a Runner that can tell what a job would make of a message.
type Trier interface {
	// Try returns the rows of a sample, or why it would be rejected. For a nil sample it returns only their columns.
	Try(j *catalog.Job, position []byte, sample *Sample) (*column.Rows, []sqlerr.Notice, error)
}

// Try stores nothing. j is a source of the catalog, or one with no ID that is only being thought of.
func (s *Supervisor) Try(j catalog.Job, sample *Sample) (_ *column.Rows, _ []sqlerr.Notice, err error) {
	runner := s.runner(j.Kind)
	trier, ok := runner.(Trier)
	if !ok {
		return nil, nil, sqlerr.New(sqlerr.FeatureNotSupported, "this server runs no %ss", j.Kind)
	}
	var position []byte
	if j.ID == 0 {
		err = runner.Check(&j)
	} else {
		position, err = readProgress(s.host, j.ID)
	}
	if err != nil {
		return nil, nil, err
	}
	return trier.Try(&j, position, sample)
}
