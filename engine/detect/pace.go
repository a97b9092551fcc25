package detect

// pace is how often a key's rows come.
type pace struct {
	last, rows int64
	// step is the usual time between rows whose times differ, learned from that many steps.
	step  float64
	steps int64
}

// advance takes a row's time, and returns how many usual steps it comes after the last.
func (p *pace) advance(time int64) float64 {
	elapsed := float64(time) - float64(p.last)
	p.last = time
	p.rows++
	if p.rows == 1 || elapsed <= 0 {
		return 1
	}
	p.steps++
	if p.steps == 1 {
		p.step = elapsed
	}
	steps := elapsed / p.step
	p.step = toward(p.step, min(elapsed, 3*p.step), span(p.steps, 32))
	return steps
}

func (p *pace) fields(c *coder) {
	c.integer(&p.last)
	c.counts(&p.rows, &p.steps)
	c.floats(&p.step)
}
