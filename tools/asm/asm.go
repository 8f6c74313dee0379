// Package asm holds what the assembly generators share.
package asm

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// Function begins a kernel, which must not keep its arguments.
func Function(name, signature string) {
	build.TEXT(name, attr.NOSPLIT, signature)
	build.Pragma("noescape")
}

// Finish ends a kernel. It clears the upper halves of the vector registers, which would slow Go's own arithmetic.
func Finish() {
	build.VZEROUPPER()
	build.RET()
}

// Pointer loads the address of a slice parameter's first element.
func Pointer(param string) reg.Register { return build.Load(build.Param(param).Base(), build.GP64()) }

// Length loads the length of a slice parameter.
func Length(param string) reg.Register { return build.Load(build.Param(param).Len(), build.GP64()) }
