package client

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress counts rows on a terminal, and shows nothing elsewhere.
type Progress struct {
	bar  *progressbar.ProgressBar
	rows int64
}

// NewProgress takes a total of -1 if it is not known.
func NewProgress(description string, total int64) *Progress {
	if total == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return &Progress{}
	}
	return &Progress{bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(description),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

// Step counts a row.
func (p *Progress) Step() {
	if p.rows++; p.bar != nil && p.rows%4096 == 0 {
		_ = p.bar.Set64(p.rows) // a bar that cannot be drawn stops nothing
	}
}

// Close takes the bar away.
func (p *Progress) Close() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
