package npy

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// dtype decodes one type of number, from bytes in this machine's order.
type dtype struct {
	floats func(dst []float64, raw []byte) error
	ints   func(dst []int64, raw []byte) error // nil for a floating-point type
}

var dtypes = map[string]dtype{
	"b1": integer[uint8](),
	"u1": integer[uint8](), "u2": integer[uint16](), "u4": integer[uint32](), "u8": {convert[float64, uint64], signed},
	"i1": integer[int8](), "i2": integer[int16](), "i4": integer[int32](), "i8": integer[int64](),
	"f2": {floats: convertHalf}, "f4": {floats: convert[float64, float32]}, "f8": {floats: convert[float64, float64]},
	"f16": {floats: convertLong},
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func integer[S number]() dtype { return dtype{convert[float64, S], convert[int64, S]} }

func convert[T, S number](dst []T, raw []byte) error {
	for i, x := range view[S](raw) {
		dst[i] = T(x)
	}
	return nil
}

// signed converts uint64s, which may not fit.
func signed(dst []int64, raw []byte) error {
	if copy(dst, view[int64](raw)) > 0 && slices.Min(dst) < 0 {
		return fmt.Errorf("%d is too large", uint64(slices.Min(dst)))
	}
	return nil
}

func wholeNumbers(dst []int64, src []float64) error {
	for i, x := range src {
		if x != math.Trunc(x) || math.Abs(x) > 1<<53 {
			return fmt.Errorf("expected a whole number, found %v", x)
		}
		dst[i] = int64(x)
	}
	return nil
}

func narrow[S int32 | int64](dst []int32, src []S) error {
	for i, n := range src {
		if uint64(n) > math.MaxInt32 {
			return fmt.Errorf("%d is not between 0 and %d", n, math.MaxInt32)
		}
		dst[i] = int32(n)
	}
	return nil
}

func convertHalf(dst []float64, raw []byte) error {
	for i, bits := range view[uint16](raw) {
		dst[i] = half(bits)
	}
	return nil
}

// half decodes a float16: a sign, 5 bits of exponent and 10 of fraction.
func half(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	value := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction > 0:
		return math.NaN()
	case exponent == 0x1f:
		value = math.Inf(1)
	}
	return math.Copysign(value, 0.5-float64(bits>>15))
}

// convertLong decodes x86's longdouble: 64 bits of mantissa, 15 of exponent, a sign and padding.
// Other machines store another format under the same name, which shows in the leading bit.
func convertLong(dst []float64, raw []byte) error {
	words := view[uint64](raw)
	for i := range dst {
		mantissa, top := words[2*i], uint16(words[2*i+1])
		exponent := int(top & 0x7fff)
		if (mantissa>>63 == 1) != (exponent != 0) || mantissa == 0 && words[2*i+1]>>48 == 0x3fff {
			return errors.New("its longdouble is not in x86's format; save it as float64")
		}
		value := math.Ldexp(float64(mantissa), exponent-16383-63)
		if exponent == 0x7fff && mantissa<<1 != 0 {
			value = math.NaN()
		}
		dst[i] = math.Copysign(value, 0.5-float64(top>>15))
	}
	return nil
}
