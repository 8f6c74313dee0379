package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"reflect"
	"testing"
	"time"
)

type sample struct {
	Flag     bool
	Small    int8
	Count    uint64
	Text     string
	When     time.Time
	Zero     *float64
	Infinite float64
	Empty    []int32
	Floats   []float64
	Again    []float64
	Names    []string
	Nested   [][]int32
	ByStep   map[int]*sample
	ByName   map[string]float64
	private  int
}

func newSample(floats int) *sample {
	shared := make([]float64, floats)
	for i := range shared {
		shared[i] = math.Sqrt(float64(i))
	}
	return &sample{
		Flag: true, Small: -7, Count: math.MaxUint64, Text: "né\x00", When: time.Unix(1e9, 5).UTC(),
		Zero: new(0.0), Infinite: math.Inf(-1), Empty: []int32{}, Floats: shared, Again: shared,
		Names: []string{"", "b"}, Nested: [][]int32{nil, {1, -2}},
		ByStep: map[int]*sample{-1: {Text: "a"}, 2: nil, 9: {}}, ByName: map[string]float64{"x": 1, "y": 0, "z": 3},
	}
}

func TestRoundTrip(t *testing.T) {
	for _, floats := range []int{0, 3, 40, 3 * piece / 8} {
		want := newSample(floats)
		data := Marshal(want)
		var got sample
		if err := Unmarshal(data, &got); err != nil || !reflect.DeepEqual(&got, want) {
			t.Fatalf("%d floats: error %v, or another value", floats, err)
		}
		if floats >= 40 && &got.Floats[0] != &got.Again[0] {
			t.Errorf("%d floats: a shared slice came back as two", floats)
		}
		if want.private = 1; !bytes.Equal(Marshal(want), data) {
			t.Errorf("%d floats: equal values gave different streams", floats)
		}
	}
}

func TestNegativeZeroKeepsItsSign(t *testing.T) {
	var got sample
	if err := Unmarshal(Marshal(&sample{Infinite: math.Copysign(0, -1)}), &got); err != nil || !math.Signbit(got.Infinite) {
		t.Errorf("got %v, %v", got.Infinite, err)
	}
}

func TestEveryFlippedBitAndCutIsDamage(t *testing.T) {
	data := Marshal(newSample(40))
	for i := range data {
		if err := Unmarshal(data[:i], new(sample)); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			data[i] ^= 1 << bit
			if err := Unmarshal(data, new(sample)); !errors.Is(err, ErrDamaged) {
				t.Fatalf("byte %d, bit %d: %v", i, bit, err)
			}
			data[i] ^= 1 << bit
		}
	}
}

func TestFieldsMayBeAddedButAreNeverDropped(t *testing.T) {
	type before struct{ A int }
	type after struct{ B, A int }
	var got after
	if err := Unmarshal(Marshal(&before{A: 1}), &got); err != nil || got != (after{A: 1}) {
		t.Errorf("an older stream gave %v, %v", got, err)
	}
	if err := Unmarshal(Marshal(&after{B: 2, A: 1}), new(before)); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer stream gave %v", err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(Marshal(newSample(40)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if Unmarshal(data, &first) == nil {
			if err := Unmarshal(Marshal(&first), &second); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	value := newSample(8 << 20)
	for name, encode := range map[string]func() error{
		"own": func() error { return Encode(io.Discard, value) },
		"gob": func() error { return gob.NewEncoder(io.Discard).Encode(value.Floats) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(8 * int64(len(value.Floats)))
			b.ReportAllocs()
			for b.Loop() {
				if err := encode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
