// Package codec is the binary form in which models, results and records are stored.
//
// A stream is a magic word, a version, one value and the CRC-32C of all that. Structs are written by
// field name, without their zero and unexported fields, so a stream from before a field was added still opens.
// Slices of numbers are copied as they lie in memory, and one that appears twice is stored once.
// encoding/gob and CBOR would build a second copy of a model in memory; BenchmarkEncode compares.
package codec

import (
	"errors"
	"hash/crc32"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// The ways in which a stream can be unreadable.
var (
	ErrDamaged = errors.New("its checksum does not match")
	ErrNewer   = errors.New("it was written by a newer version of inferplan")
)

const (
	magic   = "IPLN"
	version = 1

	// A slice starts with one of these, or with firstLength plus its length.
	nilSlice    = 0
	sharedSlice = 1
	firstLength = 2

	minShared = 256       // bytes: smaller slices are not worth tracking
	piece     = 256 << 10 // bytes: summed and copied while they are in the processor's cache
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	timeType   = reflect.TypeFor[time.Time]()
)

// isRaw reports whether slices of t are stored as their memory.
func isRaw(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64, reflect.Float32, reflect.Float64,
		reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return true
	}
	return false
}

func memoryOf(slice reflect.Value) []byte {
	return unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size()))
}

type field struct {
	name  string
	index int
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		if f := t.Field(i); f.IsExported() {
			fields = append(fields, field{f.Name, i})
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
