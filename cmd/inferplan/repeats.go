package main

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// checkRepeats refuses a second use of a flag that has one value, where kong would keep the last.
func checkRepeats(command *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range command.Path {
		if flag := step.Flag; flag != nil && !flag.IsCumulative() && !flag.IsBool() {
			if seen[flag] {
				return fmt.Errorf("--%s is given twice", flag.Name)
			}
			seen[flag] = true
		}
	}
	return nil
}

// decodePairs adds KEY=VALUE to a map of texts or of numbers, and refuses a key that it has already.
func decodePairs(ctx *kong.DecodeContext, target reflect.Value) error {
	var pairs string
	if err := ctx.Scan.PopValueInto("KEY=VALUE", &pairs); err != nil {
		return err
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for _, pair := range kong.SplitEscaped(pairs, ctx.Value.Tag.MapSep) {
		key, text, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("expected %s, not %q", ctx.Value.Flag.PlaceHolder, pair)
		} else if target.MapIndex(reflect.ValueOf(key)).IsValid() {
			return fmt.Errorf("%q is given twice", key)
		}
		value := reflect.ValueOf(text)
		if target.Type().Elem().Kind() == reflect.Float64 {
			x, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return fmt.Errorf("%s: %q is not a number", key, text)
			}
			value = reflect.ValueOf(x)
		}
		target.SetMapIndex(reflect.ValueOf(key), value)
	}
	return nil
}
