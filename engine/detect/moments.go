package detect

import "math"

// moments is the mean and the variance of a quantity, weighted towards its latest values.
type moments struct{ mean, variance float64 }

func (m *moments) add(x, span float64) {
	before := x - m.mean
	m.mean = toward(m.mean, x, span)
	m.variance = toward(m.variance, float64(before*(x-m.mean)), span)
}

// standard is x in deviations from the mean. floor is the least deviation, and must be positive.
func (m moments) standard(x, floor float64) float64 {
	return (x - m.mean) / (math.Sqrt(m.variance) + floor)
}

func (m *moments) fields(c *coder) { c.floats(&m.mean, &m.variance) }

// covariance is moments for a vector, with the inverse as of the last call of invert.
type covariance struct {
	mean []float64
	// The matrices are square, by rows. Only the lower half of products is kept up.
	products, inverse []float64
}

func newCovariance(size int) covariance {
	return covariance{make([]float64, size), make([]float64, size*size), make([]float64, size*size)}
}

func (c *covariance) add(x []float64, span float64) {
	for i := range x {
		before := float64((x[i] - c.mean[i]) * (1 - 1/span))
		row := c.products[i*len(x):][:i+1]
		for j := range row {
			row[j] = toward(row[j], float64(before*(x[j]-c.mean[j])), span)
		}
	}
	for i := range x {
		c.mean[i] = toward(c.mean[i], x[i], span)
	}
}

// invert uses Gauss-Jordan elimination. It first raises each variance a little, so
// that constant and duplicated values leave the matrix invertible.
func (c *covariance) invert() {
	n, a := len(c.mean), c.inverse
	for i := range n {
		for j := range i {
			a[i*n+j], a[j*n+i] = c.products[i*n+j], c.products[i*n+j]
		}
		a[i*n+i] = float64(c.products[i*n+i]*(1+1e-9)) + square(resolution(c.mean[i]))
	}
	for k := range n {
		pivots := a[k*n:][:n]
		pivot := pivots[k]
		pivots[k] = 1
		for j := range pivots {
			pivots[j] /= pivot
		}
		for i := range n {
			if i == k {
				continue
			}
			row := a[i*n:][:n]
			factor := row[k]
			row[k] = 0
			for j, p := range pivots {
				row[j] -= float64(factor * p)
			}
		}
	}
}

// unexplained is what is left of x[i] by its regression on the rest of x, or 0
// before the first invert.
func (c *covariance) unexplained(x []float64, i int) float64 {
	weights, sum := c.inverse[i*len(x):][:len(x)], 0.0
	if weights[i] == 0 {
		return 0
	}
	for j, weight := range weights {
		sum += float64(weight * (x[j] - c.mean[j]))
	}
	return sum / weights[i]
}

func (c *covariance) fields(to *coder) {
	to.list(c.mean)
	to.list(c.inverse)
	for i := range c.mean {
		to.list(c.products[i*len(c.mean):][:i+1])
	}
}
