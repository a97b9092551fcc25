package load

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress counts rows on a terminal, and shows nothing elsewhere.
type progress struct {
	bar  *progressbar.ProgressBar
	rows int64
}

// newProgress takes a total of -1 if it is not known.
func newProgress(description string, total int64) *progress {
	if total == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return &progress{}
	}
	return &progress{bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(description),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p *progress) step() {
	if p.rows++; p.bar != nil && p.rows%4096 == 0 {
		_ = p.bar.Set64(p.rows) // a bar that cannot be drawn stops no load
	}
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
