package linear

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The half steps that BiCGSTAB may take without gaining a digit, alone, with the factors of an earlier
// system, and with the system's own.
const (
	plainPatience    = 20
	stalePatience    = 5
	factoredPatience = 40
	// longPatience replaces plainPatience for a Patient solver.
	longPatience = 60
)

// bicgstab runs van der Vorst's method; precondition sets z = M⁻¹ y. It leaves in x its best iterate
// and reports whether that meets the target.
func (s *Solver) bicgstab(a *Matrix, b, x []float64, target float64, precondition func(z, y []float64), steps int) bool {
	n := len(x)
	r, shadow, p, v := s.vector(0, n), s.vector(1, n), s.vector(2, n), s.vector(3, n)
	z, t, iterate := s.vector(4, n), s.vector(5, n), s.vector(6, n)
	project := func(y []float64) {
		if a.Closed {
			floats.AddConst(-floats.Sum(y)/float64(n), y)
		}
	}
	// multiply sets z = M⁻¹ y and product = A z.
	multiply := func(product, y []float64) {
		precondition(z, y)
		a.Apply(s.Meter, product, z)
		project(product)
	}
	clear(iterate)
	copy(x, b) // one step of relaxation, which can do no harm
	copy(r, b)
	project(r)
	// The residual is counted in a power of 2 near its size, which is exact, so that no dot product overflows.
	_, exponent := math.Frexp(a.norm(r))
	unit := math.Ldexp(1, min(max(exponent, -1000), 1000))
	floats.Scale(1/unit, r)
	target /= unit
	copy(p, r)
	copy(shadow, r)
	best := a.norm(r)
	milestone, patience := best/10, steps
	// advance moves along z, whose product is given, and reports whether to go on.
	advance := func(length float64, product []float64) bool {
		if math.IsNaN(length) || math.IsInf(length, 0) {
			return false
		}
		floats.AddScaled(iterate, length*unit, z)
		floats.AddScaled(r, -length, product)
		s.Meter.Spend(n)
		if size := a.norm(r); size < best {
			best = size
			copy(x, iterate)
		}
		if patience--; best < milestone {
			milestone, patience = best/10, steps
		}
		return best > target && patience > 0
	}
	for rho := floats.Dot(shadow, r); ; {
		multiply(v, p)
		alpha := rho / floats.Dot(shadow, v)
		if !advance(alpha, v) {
			break
		}
		multiply(t, r)
		omega := floats.Dot(t, r) / floats.Dot(t, t)
		if !advance(omega, t) {
			break
		}
		next := floats.Dot(shadow, r)
		if math.Abs(next) < 1e-14*math.Abs(rho) { // r is orthogonal to the shadow, as sparse vectors often are
			copy(shadow, r)
			copy(p, r)
			rho = floats.Dot(r, r)
			continue
		}
		floats.AddScaled(p, -omega, v)
		floats.AddScaledTo(p, r, next/rho*alpha/omega, p)
		rho = next
	}
	return best <= target
}
