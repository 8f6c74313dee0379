package reply

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

func writeJSON(w io.Writer, t *infer.Table) error {
	shape, entry := shapeOf(t), jsonEntry(t.Of)
	head := append(jsonDescription(t, shape), `,"data":`...)
	if len(t.Data) == 0 {
		_, err := w.Write(append(appendEmptyLists(head, shape), "}\n"...))
		return err
	}
	opening, closing := strings.Repeat("[", len(shape)), strings.Repeat("]", len(shape))
	return writeCells(w, append(head, opening...), len(t.Data), labelBytes(t.Of), func(dst []byte, lo, hi int) []byte {
		at := positionOf(lo, shape)
		for _, x := range t.Data[lo:hi] {
			dst = entry(dst, x)
			switch ended := at.advance(shape); ended {
			case len(shape):
				dst = append(append(dst, closing...), "}\n"...)
			case 0:
				dst = append(dst, ',')
			default:
				dst = append(append(append(dst, closing[:ended]...), ','), opening[:ended]...)
			}
		}
		return dst
	})
}

// jsonDescription returns the start of a table's object, with every field but its data.
func jsonDescription(t *infer.Table, shape []int) []byte {
	head := text.AppendList([]byte(`{"axes":`), len(shape), func(dst []byte, k int) []byte { return text.AppendString(dst, t.Axes[k].Name) })
	head = text.AppendList(append(head, `,"shape":`...), len(shape), func(dst []byte, k int) []byte { return strconv.AppendInt(dst, int64(shape[k]), 10) })
	labelled := slices.Clone(t.Axes)
	for k, labels := range t.Fields {
		if labels != nil {
			labelled = append(labelled, infer.Axis{Name: t.Axes[1].Labels.Names[k], Labels: *labels})
		}
	}
	labelled = slices.DeleteFunc(labelled, func(a infer.Axis) bool { return a.Labels.Names == nil && a.Labels.IDs == nil })
	head = text.AppendObject(append(head, `,"labels":`...), len(labelled), func(dst []byte, k int) (string, []byte) {
		return labelled[k].Name, appendLabels(dst, &labelled[k].Labels)
	})
	if t.Of != nil && t.Of.Positional() {
		head = appendLabels(append(head, `,"of":`...), t.Of)
	}
	return head
}

func jsonEntry(actions *mdp.Labels) func(dst []byte, x float64) []byte {
	if actions == nil || actions.Positional() {
		return text.AppendFloat
	}
	return func(dst []byte, index float64) []byte {
		if index < 0 {
			return append(dst, "null"...)
		}
		return appendLabel(dst, actions, int(index))
	}
}

// appendEmptyLists appends the data of a table that has an axis of length 0.
func appendEmptyLists(dst []byte, shape []int) []byte {
	return text.AppendList(dst, shape[0], func(dst []byte, _ int) []byte { return appendEmptyLists(dst, shape[1:]) })
}
