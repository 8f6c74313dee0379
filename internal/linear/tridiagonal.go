package linear

// front is the last row that an elimination has reached: x_i = y + (1 - leak) x_next.
type front struct{ y, leak float64 }

// eliminateTridiagonal solves a chain of births and deaths. It eliminates from both ends at once, solves
// the middle row, and substitutes back outwards.
func (s *Solver) eliminateTridiagonal(a *Matrix, b, x []float64) {
	n, middle, onward := len(x), len(x)/2, s.vector(0, len(x))
	ends, steps := [2]int{0, n - 1}, [2]int{1, -1}
	var fronts [2]front
	// The context is looked at after each stretch of rows.
	const stretch = 1 << 20
	for done := 0; done < middle; done += stretch {
		s.Meter.For(2, 4*min(n, 2*stretch), func(_, lo, hi int) {
			for side := lo; side < hi; side++ {
				f, step := fronts[side], steps[side]
				for i, left := ends[side]+step*done, stretch; i != middle && left > 0; i, left = i+step, left-1 {
					behind, ahead := a.neighbours(i, step)
					leak := a.Leak[i] + behind*f.leak
					scale := 1 / (leak + ahead)
					f = front{(b[i] + behind*f.y) * scale, leak * scale}
					x[i], onward[i] = f.y, ahead*scale
				}
				fronts[side] = f
			}
		})
	}
	down, up := a.neighbours(middle, 1)
	x[middle] = (b[middle] + down*fronts[0].y + up*fronts[1].y) / (a.Leak[middle] + down*fronts[0].leak + up*fronts[1].leak)
	s.Meter.For(2, n, func(_, lo, hi int) {
		for side := lo; side < hi; side++ {
			for i, y := middle, x[middle]; i != ends[side]; {
				i -= steps[side]
				y = x[i] + onward[i]*y
				x[i] = y
			}
		}
	})
}

// neighbours returns the weights from row i to i - step and to i + step.
func (a *Matrix) neighbours(i, step int) (behind, ahead float64) {
	for k := a.Start[i]; k < a.Start[i+1]; k++ {
		switch int(a.To[k]) - i {
		case -step:
			behind += a.Weight[k]
		case step:
			ahead += a.Weight[k]
		}
	}
	return behind, ahead
}
