package model

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// archive reads the arrays of an .npz into a document.
type archive struct {
	*Document
	names []string
	usesQ bool
}

func readNPZ(d *Document, r *bufio.Reader) error {
	z := &archive{Document: d}
	if err := npy.ReadArchive(r, d.limits.Inflating, z.read); err != nil {
		return err
	}
	return z.finish()
}

// finish says what kind of model the arrays make.
func (z *archive) finish() error {
	d := z.Document
	if err := d.catchUp(); err != nil {
		return err
	}
	switch {
	case d.rows != nil && d.sparse != nil:
		return mdp.Invalidf("the archive has both the columns of transitions and the parts of a sparse matrix")
	case d.sparse != nil:
		// Here P and R are by pair, and belong with the sparse rows.
		d.given = slices.DeleteFunc(d.given, func(name string) bool { return name == "P" || name == "R" })
		fallthrough
	case d.rows != nil:
		d.implied, d.given = "tabular", append(d.given, "transitions")
	case slices.Contains(d.given, "variables"):
		d.implied = "factored"
	case len(d.tables) > 0:
		return mdp.Invalidf("the archive has tables, but no array %s whose JSON has the variables", modelMember)
	default:
		d.implied = "dense"
		if z.usesQ {
			d.query["axes"] = text.AppendString(nil, stateFirst)
		}
	}
	return nil
}

// quantEconNames are other names for fields.
var quantEconNames = map[string]string{"Q": "P", "beta": "discount"}

func (z *archive) read(name string, a *npy.Array) error {
	if err := z.limits.CheckClaim(int64(a.Len)*int64(a.Size), fmt.Sprint("its shape ", a.Shape)); err != nil && !a.IsLent() {
		return err
	}
	if strings.HasPrefix(name, featurePrefix) || slices.Contains(z.features, name) {
		return z.readFeature(name, a)
	}
	switch {
	case name == modelMember:
		return z.readModel(a)
	case strings.HasPrefix(name, tablePrefix):
		return z.readTable(name, a)
	}
	if z.own.columnIn(z.isLog, name) != noColumn && (slices.Contains(z.own.headers[:], name) || !isField(name)) {
		return z.readColumn(name, a)
	}
	if usual, ok := quantEconNames[name]; ok {
		z.usesQ, name = z.usesQ || name == "Q", usual
	}
	if slices.Contains(z.names, name) {
		return fmt.Errorf("the archive already has %s", name)
	}
	z.names = append(z.names, name)
	if slices.Contains(sparseParts, name) {
		return z.readSparsePart(name, a)
	}
	if !isField(name) || name == "transitions" {
		return z.hold(name, a)
	}
	z.given = append(z.given, name)
	var err error
	if traits[name] == isTensor || traits[name]&isTensor != 0 && len(a.Shape) > 0 {
		z.tensors[name], err = z.readTensor(a)
	} else {
		z.fields[name], err = z.toJSON(name, a)
	}
	if z.noteKind(); err == nil && (name == "columns" || name == "features") {
		return cmp.Or(z.readOwnHeaders(), z.readFeatureNames())
	}
	return err
}

// hold keeps an array of an unknown name until the end of the archive.
func (z *archive) hold(name string, a *npy.Array) error {
	if err := z.limits.Reserve(a.Len*a.Size, "the array"); err != nil {
		return err
	}
	z.later = append(z.later, func() error {
		if slices.Contains(z.features, name) {
			return z.readFeature(name, a)
		}
		if c := z.own.column(name); !z.isLog && (c == noColumn || !c.suits(false)) {
			return nameColumns.Invalidf("%.80s: no kind of model has an array of this name; give P and R, as in np.savez(file, P=P, R=R), or state, action, "+
				"next_state and prob, or s_indices, a_indices, R and a CSR matrix's data, indices and indptr", name)
		}
		if err := z.readColumn(name, a); err != nil {
			return fmt.Errorf("%.80s: %w", name, err)
		}
		return nil
	})
	return a.Hold()
}

func (z *archive) readFeature(name string, a *npy.Array) (err error) {
	key := featurePrefix + strings.TrimPrefix(name, featurePrefix)
	if z.tensors[key] != nil {
		return fmt.Errorf("the archive already has %.80s", key)
	}
	z.tensors[key], err = z.readTensor(a)
	return err
}

func (z *archive) readTensor(a *npy.Array) (*tensor, error) {
	t := newTensor(z.limits)
	t.shape, t.fortran = a.Shape, a.Fortran && len(a.Shape) > 1
	if a.IsLent() && len(a.Shape) == 1 { // which is too short beside the rest for its zeros to matter
		values, err := readWhole(a, z.limits, 8, readReals)
		t.values = series.Of(values)
		return t, err
	}
	return t, readBlocks(a, z.limits, &t.values, func(block []float64) error { return readReals(a, block) })
}

func (z *archive) readColumn(header string, a *npy.Array) error {
	if z.rows == nil {
		z.newRows("transitions")
	}
	r := z.rows
	c, err := r.claim(header)
	if err != nil {
		return err
	} else if c == noColumn {
		r.hold(header, cluesOfArray(a))
		return nil
	}
	if err := checkVector(a); err != nil { // p, r and T are also usual names for a dense model's arrays
		return fmt.Errorf("%w, as a table's column; a dense model's arrays are called P and R", err)
	}
	optional := labelReader
	if z.isLog {
		optional = optionalLabels
	}
	switch c {
	case episodeColumn:
		return readBlocks(a, z.limits, &r.episode, labelReader(a, r.episodes[0]))
	case countColumn:
		return readBlocks(a, z.limits, &r.prob, a.Floats)
	case stateColumn:
		return readBlocks(a, z.limits, &r.state, labelReader(a, r.states[0]))
	case actionColumn:
		return readBlocks(a, z.limits, &r.action, optional(a, r.actions[0]))
	case nextColumn:
		if z.isLog {
			return readBlocks(a, z.limits, &r.next, optional(a, r.states[0]))
		}
		next, err := readLabels(a, z.limits, 4, r.states[0])
		r.next = series.Of(next)
		return err
	case probColumn:
		prob, err := readWhole(a, z.limits, 8, (*npy.Array).Floats)
		r.prob = series.Of(prob)
		return err
	case rewardColumn, costColumn:
		return readBlocks(a, z.limits, &r.reward, func(block []float64) error { return readReals(a, block) })
	case doneColumn:
		return readBlocks(a, z.limits, &r.done, converted(a, "true or false", func(x float64) (bool, bool) { return x == 1, x == 0 || x == 1 }))
	}
	if z.isLog {
		return readBlocks(a, z.limits, &r.moment, momentReader(a))
	}
	return readBlocks(a, z.limits, &r.step, converted(a, "a step from 0, or NaN for every step", toStep))
}

// toJSON converts a small field: a scalar, or a list of labels.
func (z *archive) toJSON(name string, a *npy.Array) (value []byte, err error) {
	const perElement = 128 // as JSON, and then as a label
	if err := z.limits.Reserve(a.Len*(a.Size+perElement), "the array"); err != nil {
		return nil, err
	}
	if a.Len == 1 && (len(a.Shape) == 0 || traits[name]&isList == 0) {
		if !a.IsText() {
			value, err = appendElement(nil, a)
			return TextToJSON(name, string(value)), err
		}
		if value, err = a.Text(nil); traits[name]&inQuery != 0 {
			return TextToJSON(name, string(value)), err
		}
		return text.AppendString(nil, value), err
	}
	if err := checkVector(a); err != nil {
		return nil, err
	}
	value = text.AppendList(nil, a.Len, func(dst []byte, _ int) []byte {
		if err == nil {
			dst, err = appendElement(dst, a)
		}
		return dst
	})
	return value, err
}

func appendElement(dst []byte, a *npy.Array) ([]byte, error) {
	switch {
	case a.IsText():
		value, err := a.Text(nil)
		return text.AppendString(dst, value), err
	case a.IsBool():
		return dst, errors.New("it holds true and false; in place of a mask, give np.flatnonzero(mask)")
	case a.IsFloat():
		var x [1]float64
		err := readReals(a, x[:])
		if bits := map[int]uint{2: 11, 4: 24}[a.Size]; bits > 0 && err == nil && x[0] != math.Trunc(x[0]) {
			return big.NewFloat(x[0]).SetPrec(bits).Append(dst, 'g', -1), nil // a discount of float32(0.99) is meant as 0.99
		}
		return text.AppendDecimal(dst, x[0]), err
	}
	n, err := a.Ints(1)
	if err != nil {
		return dst, err
	}
	return strconv.AppendInt(dst, n[0], 10), nil
}
