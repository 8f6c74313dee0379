package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/inferplan/inferplan/tools/asm"
)

// eachSpan calls body for i below len(counted), with k at offsets[i] and end at offsets[i+1]. body must
// leave k at end.
func eachSpan(counted, offsets string, body func(i, k, end reg.Register)) {
	bounds, n, i, k := asm.Pointer(offsets), asm.Length(counted), zero(), build.GP64()
	build.MOVLQZX(operand.Mem{Base: bounds}, k)
	while(i, n, 1, func() {
		end := build.GP64()
		build.MOVLQZX(at(bounds, i, 4, 1), end)
		body(i, k, end)
	})
	asm.Finish()
}

// rows holds the operands of a sparse product. Plain loads beat the gather instructions here.
type rows struct{ column, weight, x reg.Register }

func loadRows() rows { return rows{asm.Pointer("column"), asm.Pointer("weight"), asm.Pointer("x")} }

func (r rows) index(k reg.Register, offset int) reg.Register {
	j := build.GP64()
	build.MOVLQZX(at(r.column, k, 4, offset), j)
	return j
}

func (r rows) one(k reg.Register) reg.Register {
	v := build.XMM()
	build.VMOVSD(at(r.x, r.index(k, 0), 8, 0), v)
	return v
}

// indices reads two with one load, since loads that wait in line are what limits these kernels.
func (r rows) indices(k reg.Register, offset int) (first, second reg.Register) {
	low, both := build.GP64(), build.GP64()
	build.MOVQ(at(r.column, k, 4, offset), both)
	build.MOVL(both.As32(), low.As32())
	build.SHRQ(operand.U8(32), both)
	return low, both
}

func (r rows) two(k reg.Register, offset int) reg.Register {
	v := build.XMM()
	first, second := r.indices(k, offset)
	build.VMOVSD(at(r.x, first, 8, 0), v)
	build.VMOVHPD(at(r.x, second, 8, 0), v, v)
	return v
}

func cleared(v reg.VecVirtual) reg.VecVirtual {
	build.VXORPD(v, v, v)
	return v
}

func filled(v reg.VecVirtual, x float64) reg.VecVirtual {
	build.VMOVUPD(number(x), v)
	return v
}

// fold combines the two lanes of v into the lower.
func fold(op func(...operand.Op), v reg.Register) {
	upper := build.XMM()
	build.VUNPCKHPD(v, v, upper)
	op(upper, v, v)
}

// foldWide combines the four lanes of v into the lowest.
func foldWide(op func(...operand.Op), v reg.VecVirtual) {
	upper := build.XMM()
	build.VEXTRACTF128(operand.U8(1), v, upper)
	op(upper, v.AsX(), v.AsX())
	fold(op, v.AsX())
}

func rowSums() {
	asm.Function("rowSumsAVX2", "func(dst, base []float64, scale float64, start, column []int32, weight, x []float64)")
	dst, base, scale, r := asm.Pointer("dst"), asm.Pointer("base"), build.Load(build.Param("scale"), build.XMM()), loadRows()
	eachSpan("dst", "start", func(i, k, end reg.Register) {
		a, b := cleared(build.XMM()), cleared(build.XMM())
		whileWhole(k, end, 4, func() {
			build.VFMADD231PD(at(r.weight, k, 8, 0), r.two(k, 0), a)
			build.VFMADD231PD(at(r.weight, k, 8, 2), r.two(k, 2), b)
		})
		ifWhole(k, end, 2, func() { build.VFMADD231PD(at(r.weight, k, 8, 0), r.two(k, 0), a) })
		ifWhole(k, end, 1, func() { build.VFMADD231SD(at(r.weight, k, 8, 0), r.one(k), b) })
		build.VADDPD(b, a, a)
		fold(build.VADDSD, a)
		build.VFMADD213SD(at(base, i, 8, 0), scale, a)
		build.VMOVSD(a, at(dst, i, 8, 0))
	})
}

func tileSums() {
	asm.Function("tileSumsAVX2", "func(dst, base []float64, scale float64, width int, pattern, column []int32, weight, x []float64)")
	dst, base, pattern, r := asm.Pointer("dst"), asm.Pointer("base"), asm.Pointer("pattern"), loadRows()
	scale, width := build.YMM(), build.Load(build.Param("width"), build.GP64())
	build.VBROADCASTSD(build.Load(build.Param("scale"), build.XMM()), scale)
	row, k, end := zero(), zero(), zero()
	while(row, asm.Length("dst"), 4, func() {
		sum, weight := cleared(build.YMM()), build.GP64()
		build.MOVLQZX(at(pattern, row, 1, 0), weight) // a tile has as many rows as its entry has bytes
		build.LEAQ(at(r.weight, weight, 8, 0), weight)
		build.ADDQ(width, end)
		while(k, end, 1, func() {
			v := build.YMM()
			build.VBROADCASTSD(at(r.x, r.index(k, 0), 8, 0), v)
			build.VFMADD231PD(operand.Mem{Base: weight}, v, sum)
			build.ADDQ(operand.U8(32), weight)
		})
		build.VFMADD213PD(at(base, row, 8, 0), scale, sum)
		build.VMOVUPD(sum, at(dst, row, 8, 0))
	})
	asm.Finish()
}

func rowSumPairs() {
	asm.Function("rowSumPairsAVX2", "func(even, odd []float64, start, column []int32, weight, x []float64)")
	even, odd, r := asm.Pointer("even"), asm.Pointer("odd"), loadRows()
	eachSpan("even", "start", func(i, k, end reg.Register) {
		a, b := cleared(build.XMM()), cleared(build.XMM())
		add := func(offset int, sum reg.Register) {
			j, w := r.index(k, offset), build.XMM()
			build.ADDQ(j, j)
			build.VMOVDDUP(at(r.weight, k, 8, offset), w)
			build.VFMADD231PD(at(r.x, j, 8, 0), w, sum)
		}
		whileWhole(k, end, 4, func() { add(0, a); add(1, b); add(2, a); add(3, b) })
		while(k, end, 1, func() { add(0, a) })
		build.VADDPD(b, a, a)
		build.VMOVSD(a, at(even, i, 8, 0))
		build.VMOVHPD(a, at(odd, i, 8, 0))
	})
}

func rowMaxima() {
	asm.Function("rowMaximaAVX2", "func(dst []float64, scale float64, start, column []int32, weight, x []float64)")
	dst, scale, r := asm.Pointer("dst"), build.Load(build.Param("scale"), build.XMM()), loadRows()
	build.VMOVDDUP(scale, scale)
	eachSpan("dst", "start", func(i, k, end reg.Register) {
		best := filled(build.XMM(), math.Inf(-1))
		whileWhole(k, end, 2, func() {
			v := r.two(k, 0)
			build.VFMADD213PD(at(r.weight, k, 8, 0), scale, v)
			build.VMAXPD(v, best, best)
		})
		ifWhole(k, end, 1, func() {
			v := r.one(k)
			build.VFMADD213SD(at(r.weight, k, 8, 0), scale, v)
			build.VMAXSD(v, best, best)
		})
		fold(build.VMAXSD, best)
		build.VMOVSD(best, at(dst, i, 8, 0))
	})
}

// rebased returns the address that param[0] would have at position first[0], so that first can index it.
func rebased(param string) reg.Register {
	p, origin := asm.Pointer(param), build.GP64()
	build.MOVLQZX(operand.Mem{Base: asm.Pointer("first")}, origin)
	build.SHLQ(operand.U8(3), origin)
	build.SUBQ(origin, p)
	return p
}

func segmentMaxima() {
	asm.Function("segmentMaximaAVX2", "func(dst []float64, first []int32, x []float64)")
	dst, x := asm.Pointer("dst"), rebased("x")
	eachSpan("dst", "first", func(i, k, end reg.Register) {
		best, last, short, done := filled(build.YMM(), math.Inf(-1)), build.GP64(), newLabel(), newLabel()
		build.LEAQ(operand.Mem{Base: end, Disp: -4}, last)
		build.CMPQ(k, last)
		build.JG(operand.LabelRef(short))
		// A maximum may meet an element twice, so the last four overlap the rest.
		build.VMOVUPD(at(x, last, 8, 0), best)
		while(k, last, 4, func() { build.VMAXPD(at(x, k, 8, 0), best, best) })
		foldWide(build.VMAXPD, best)
		build.JMP(operand.LabelRef(done))

		// Of up to three elements, the first, middle and last are all, and no branch depends on the count.
		build.Label(short)
		build.CMPQ(k, end)
		build.JE(operand.LabelRef(done))
		for _, element := range []operand.Mem{at(x, k, 8, 0), at(x, middle(k, end), 8, 0), at(x, end, 8, -1)} {
			build.VMAXSD(element, best.AsX(), best.AsX())
		}
		build.Label(done)
		build.VMOVSD(best.AsX(), at(dst, i, 8, 0))
		build.MOVQ(end, k)
	})
}

// segmentFirst goes through each part backwards, so that no branch depends on where the first is.
func segmentFirst() {
	asm.Function("segmentFirstAVX2", "func(dst, first []int32, x, floor []float64)")
	dst, x, floors := asm.Pointer("dst"), rebased("x"), asm.Pointer("floor")
	eachSpan("dst", "first", func(i, k, end reg.Register) {
		floor, found, j := build.YMM(), build.GP64(), build.GP64()
		again, short, done := newLabel(), newLabel(), newLabel()
		build.VBROADCASTSD(at(floors, i, 8, 0), floor)
		build.MOVQ(k, found)
		build.LEAQ(operand.Mem{Base: end, Disp: -4}, j)
		build.CMPQ(k, j)
		build.JG(operand.LabelRef(short))
		four := func(from reg.Register) {
			const lessOrEqual = 2
			reached, mask, position := build.YMM(), build.GP64(), build.GP64()
			build.VCMPPD(operand.U8(lessOrEqual), at(x, from, 8, 0), floor, reached)
			build.VMOVMSKPD(reached, mask.As32())
			build.TZCNTL(mask.As32(), position.As32())
			build.ADDQ(from, position)
			build.TESTL(mask.As32(), mask.As32())
			build.CMOVQNE(position, found)
		}
		lowest := newLabel()
		build.JE(operand.LabelRef(lowest))
		build.Label(again)
		four(j)
		build.SUBQ(operand.U8(4), j)
		build.CMPQ(j, k)
		build.JG(operand.LabelRef(again))
		build.Label(lowest)
		four(k)
		build.JMP(operand.LabelRef(done))

		build.Label(short)
		build.MOVQ(operand.I32(-1), found)
		build.CMPQ(k, end)
		build.JE(operand.LabelRef(done))
		build.MOVQ(k, found)
		build.LEAQ(operand.Mem{Base: end, Disp: -1}, j)
		for _, position := range []reg.Register{j, middle(k, end), k} {
			element := build.XMM()
			build.VMOVSD(at(x, position, 8, 0), element)
			build.VUCOMISD(floor.AsX(), element)
			build.CMOVQCC(position, found)
		}
		build.Label(done)
		build.MOVL(found.As32(), at(dst, i, 4, 0))
		build.MOVQ(end, k)
	})
}

func middle(k, end reg.Register) reg.Register {
	half := build.GP64()
	build.LEAQ(at(k, end, 1, 0), half)
	build.SHRQ(operand.U8(1), half)
	return half
}

func segmentShift() {
	asm.Function("segmentShiftAVX2", "func(x []float64, first []int32, origin []float64, scale float64)")
	x, origin, scale := rebased("x"), asm.Pointer("origin"), build.YMM()
	build.VBROADCASTSD(build.Load(build.Param("scale"), build.XMM()), scale)
	eachSpan("origin", "first", func(i, k, end reg.Register) {
		o := build.YMM()
		build.VBROADCASTSD(at(origin, i, 8, 0), o)
		whileWhole(k, end, 4, func() {
			v := build.YMM()
			build.VMOVUPD(at(x, k, 8, 0), v)
			build.VSUBPD(o, v, v)
			build.VMULPD(scale, v, v)
			build.VMOVUPD(v, at(x, k, 8, 0))
		})
		while(k, end, 1, func() {
			v := build.XMM()
			build.VMOVSD(at(x, k, 8, 0), v)
			build.VSUBSD(o.AsX(), v, v)
			build.VMULSD(scale.AsX(), v, v)
			build.VMOVSD(v, at(x, k, 8, 0))
		})
	})
}

func segmentSums() {
	asm.Function("segmentSumsAVX2", "func(total, dot []float64, first []int32, weight, x []float64)")
	total, dot, weight, x := asm.Pointer("total"), asm.Pointer("dot"), rebased("weight"), rebased("x")
	eachSpan("total", "first", func(i, k, end reg.Register) {
		a, b := cleared(build.YMM()), cleared(build.YMM())
		whileWhole(k, end, 4, func() {
			w := build.YMM()
			build.VMOVUPD(at(weight, k, 8, 0), w)
			build.VADDPD(w, a, a)
			build.VFMADD231PD(at(x, k, 8, 0), w, b)
		})
		foldWide(build.VADDPD, a)
		foldWide(build.VADDPD, b)
		while(k, end, 1, func() {
			w := build.XMM()
			build.VMOVSD(at(weight, k, 8, 0), w)
			build.VADDSD(w, a.AsX(), a.AsX())
			build.VFMADD231SD(at(x, k, 8, 0), w, b.AsX())
		})
		build.VMOVSD(a.AsX(), at(total, i, 8, 0))
		build.VMOVSD(b.AsX(), at(dot, i, 8, 0))
	})
}

// extremes finds the least and greatest of x, or of x - y, whose length is a multiple of four.
func extremes(name string, difference bool) {
	var y reg.Register
	if difference {
		asm.Function(name, "func(x, y []float64) (least, greatest float64)")
		y = asm.Pointer("y")
	} else {
		asm.Function(name, "func(x []float64) (least, greatest float64)")
	}
	x, n, i := asm.Pointer("x"), asm.Length("x"), zero()
	least, greatest := filled(build.YMM(), math.Inf(1)), filled(build.YMM(), math.Inf(-1))
	while(i, n, 4, func() {
		v := build.YMM()
		build.VMOVUPD(at(x, i, 8, 0), v)
		if difference {
			build.VSUBPD(at(y, i, 8, 0), v, v)
		}
		// With a NaN these return their first operand, which is the running extreme.
		build.VMINPD(least, v, least)
		build.VMAXPD(greatest, v, greatest)
	})
	foldWide(build.VMINPD, least)
	foldWide(build.VMAXPD, greatest)
	build.VZEROUPPER()
	build.Store(least.AsX(), build.Return("least"))
	build.Store(greatest.AsX(), build.Return("greatest"))
	build.RET()
}
