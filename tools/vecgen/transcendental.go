package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/inferplan/inferplan/tools/asm"
)

// width is an instruction set. Both run the same formulas, and differ only in how they select lanes.
type width struct {
	name     string
	lanes    int
	register func() reg.VecVirtual
}

var (
	avx2   = width{"AVX2", 4, build.YMM}
	avx512 = width{"AVX512", 8, build.ZMM}
)

// Predicates of VCMPPD.
const (
	equal   = 0x00
	less    = 0x11
	notLess = 0x15 // also true for NaN
)

// ln 2 in two parts, so that a multiple of the first by an exponent is exact.
const (
	ln2High = 0xb17217f7p-32
	ln2Low  = math.Ln2 - ln2High
)

// batch is two registers that go through each instruction together, to hide its latency.
type batch [2]operand.Op

func (w width) batch() batch { return batch{w.register(), w.register()} }

func constant(c operand.Op) batch { return batch{c, c} }
func each(x float64) batch        { return constant(number(x)) }

func (w width) load(from batch) batch {
	to := w.batch()
	for i := range to {
		build.VMOVUPD(from[i], to[i])
	}
	return to
}

// apply returns a op b. Only b may be in memory.
func (w width) apply(op func(...operand.Op), a, b batch) batch {
	to := w.batch()
	for i := range to {
		op(b[i], a[i], to[i])
	}
	return to
}

// addProduct adds a*b to sum.
func addProduct(sum, a, b batch) {
	for i := range sum {
		build.VFMADD231PD(b[i], a[i], sum[i])
	}
}

// polynomial returns the sum of coefficient(k) x^k for k up to degree.
func (w width) polynomial(x batch, degree int, coefficient func(k int) float64) batch {
	p := w.load(each(coefficient(degree)))
	for k := degree - 1; k >= 0; k-- {
		for i := range p {
			build.VFMADD213PD(number(coefficient(k)), x[i], p[i])
		}
	}
	return p
}

// choose returns then where x compares to limit by predicate, and otherwise elsewhere.
func (w width) choose(x batch, predicate uint8, limit float64, then, otherwise batch) batch {
	to := w.batch()
	for i := range to {
		if w.lanes == avx2.lanes {
			mask := build.YMM()
			build.VCMPPD(operand.U8(predicate), number(limit), x[i], mask)
			build.VBLENDVPD(mask, then[i], otherwise[i], to[i])
		} else {
			mask := build.K()
			build.VCMPPD(operand.U8(predicate), number(limit), x[i], mask)
			build.VBLENDMPD(then[i], otherwise[i], mask, to[i])
		}
	}
	return to
}

// exp writes x = n ln 2 + r, and returns 2^(n-1) times the Taylor series of 2 e^r.
func exp(w width, x batch) batch {
	const rounder = 1.5*(1<<52) + 1022 // adding it leaves the exponent field of 2^(n-1) in the low bits
	x = w.apply(build.VMINPD, w.load(each(710)), x)
	field := w.load(each(rounder))
	addProduct(field, x, each(math.Log2E))
	n := w.apply(build.VSUBPD, field, each(rounder))
	r := w.load(x)
	addProduct(r, n, each(-ln2High))
	addProduct(r, n, each(-ln2Low))
	series := w.polynomial(r, 12, func(k int) float64 { return 2 / math.Round(math.Gamma(float64(k+1))) })
	power := w.apply(build.VPSLLQ, field, constant(operand.U8(52)))
	return w.choose(x, less, -707, each(0), w.apply(build.VMULPD, series, power))
}

// log writes x = 2^e (1+f) with 1+f between √½ and √2. With s = f/(2+f), log(1+f) = 2 atanh s, which is
// f - s(f - R) for R = 2s²/3 + 2s⁴/5 + ...
func log(w width, x batch) batch {
	const smallestNormal, lift = 0x1p-1022, 54
	root := math.Float64bits(math.Sqrt2 / 2)
	normal := w.choose(x, less, smallestNormal, w.apply(build.VMULPD, x, each(1<<lift)), x)
	centred := w.apply(build.VPADDQ, normal, constant(bits(math.Float64bits(1)-root)))
	e := w.apply(build.VORPD, w.apply(build.VPSRLQ, centred, constant(operand.U8(52))), each(1<<52))
	e = w.apply(build.VSUBPD, e, w.choose(x, less, smallestNormal, each(1<<52+1023+lift), w.load(each(1<<52+1023))))
	mantissa := w.apply(build.VPADDQ, w.apply(build.VANDPD, centred, constant(bits(1<<52-1))), constant(bits(root)))

	f := w.apply(build.VSUBPD, mantissa, each(1))
	s := w.apply(build.VDIVPD, f, w.apply(build.VADDPD, mantissa, each(1)))
	z := w.apply(build.VMULPD, s, s)
	y := w.load(f)
	addProduct(y, z, w.polynomial(z, 8, func(k int) float64 { return -2 / float64(2*k+3) }))
	y = w.apply(build.VMULPD, y, s)
	addProduct(y, e, each(-ln2Low))
	y = w.apply(build.VSUBPD, f, y)
	addProduct(y, e, each(ln2High))

	y = w.choose(x, notLess, math.Inf(1), x, y)
	y = w.choose(x, less, 0, each(math.NaN()), y)
	return w.choose(x, equal, 0, each(math.Inf(-1)), y)
}

// elementwise applies formula to a slice whose length is a multiple of one batch.
func elementwise(name string, w width, formula func(width, batch) batch) {
	asm.Function(name+w.name, "func(dst, src []float64)")
	dst, src, n, i := asm.Pointer("dst"), asm.Pointer("src"), asm.Length("src"), zero()
	while(i, n, 2*w.lanes, func() {
		for k, y := range formula(w, w.load(batch{at(src, i, 8, 0), at(src, i, 8, w.lanes)})) {
			build.VMOVUPD(y, at(dst, i, 8, k*w.lanes))
		}
	})
	asm.Finish()
}
