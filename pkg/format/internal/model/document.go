// Package model reads models, in two steps. An encoding (see encodings) streams the body into a
// [Document], which holds fields by name whatever form they came in. The document's kind (see kinds)
// then builds the model.
package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// Document is a model that has been read but not built. Fields come in any order, and most need
// another to be understood, so the small ones wait as JSON. Bulky ones are parsed as they arrive.
type Document struct {
	limits   *input.Limits
	given    []string          // the names of the body's fields
	fields   map[string][]byte // compact JSON
	query    map[string][]byte // the same, and it wins over the body
	tensors  map[string]*tensor
	tables   map[string]mdp.Array // the arrays that a factored model gives by name
	rows     *rows                // the outcomes, if they came one by one
	sparse   *sparseRows          // or else, if they came as a compressed sparse matrix
	own      ownHeaders
	features []string       // the columns that the field features names
	later    []func() error // read the parts of a table that columns may yet explain
	implied  string         // the kind, where the encoding settles it
	isLog    bool           // the field kind has come, and says so
	notices  []string
}

// NewDocument returns an empty document.
func NewDocument(l *input.Limits) *Document {
	return &Document{limits: l, fields: map[string][]byte{}, query: map[string][]byte{}, tensors: map[string]*tensor{}, tables: map[string]mdp.Array{}}
}

// kind is a way to describe a model.
type kind struct {
	required, optional []string
	build              func(*Document, mdp.Header) (mdp.Model, error)
}

var (
	headerFields = []string{"kind", "name", "horizon", "discount"}
	listedFields = []string{"states", "actions", "initial", "end_states", "terminal_rewards", "layout", "features"}

	kinds = map[string]kind{
		"tabular":   {[]string{"transitions"}, append([]string{"rewards", "columns"}, listedFields...), buildTabular},
		"dense":     {[]string{"P"}, append([]string{"R", "axes"}, listedFields...), buildDense},
		"gymnasium": {[]string{"P"}, listedFields, buildGymnasium},
		"log":       {nil, append([]string{"transitions", "columns"}, listedFields...), buildLog},
		"factored":  {[]string{"variables"}, append([]string{"actions", "rewards", "terminal_rewards", "features"}, equationFields...), buildFactored},
		"rddl":      {[]string{"domain"}, []string{"instance", "features"}, buildRDDL},
	}
)

// trait says how a field may be given, other than as JSON.
type trait uint8

const (
	inQuery  trait = 1 << iota // as plain text, in a URL or a form
	isList                     // in such text, commas part its entries
	isReal                     // and a number that is not whole is not a name
	isTensor                   // as a NumPy array of numbers
)

var traits = map[string]trait{
	"kind": inQuery, "name": inQuery, "layout": inQuery, "axes": inQuery,
	"horizon": inQuery | isReal, "discount": inQuery | isReal,
	"states": inQuery | isList, "actions": inQuery | isList, "end_states": inQuery | isList, "columns": inQuery | isList,
	"features": inQuery | isList,
	"initial":  inQuery | isTensor, "terminal_rewards": inQuery | isList | isReal | isTensor,
	"P": isTensor, "R": isTensor, "rewards": isTensor,
}

// isField reports whether some kind has a field of this name.
func isField(name string) bool {
	for _, k := range kinds {
		if slices.Contains(k.required, name) || slices.Contains(k.optional, name) {
			return true
		}
	}
	return slices.Contains(headerFields, name)
}

// Build builds the model, by its kind.
func (d *Document) Build() (mdp.Model, error) {
	for name, value := range d.query {
		d.fields[name], d.given = value, append(d.given, name)
		delete(d.tensors, name)
	}
	header, err := d.header()
	if err = cmp.Or(d.catchUp(), err); err != nil {
		return nil, err
	}
	k, ok := kinds[header.Kind]
	if !ok {
		return nil, mdp.Invalidf("kind: must be one of %s, not %.80q", strings.Join(slices.Sorted(maps.Keys(kinds)), ", "), header.Kind)
	}
	known := slices.Concat(k.required, k.optional, headerFields)
	slices.Sort(d.given)
	for _, name := range d.given {
		if !slices.Contains(known, name) {
			return nil, mdp.Invalidf("%s: a %s model has no such field; it takes %s", name, header.Kind, strings.Join(known, ", "))
		}
	}
	for _, name := range k.required {
		if !slices.Contains(d.given, name) {
			return nil, mdp.Invalidf("%s: a %s model needs this field", name, header.Kind)
		}
	}
	return k.build(d, header)
}

func (d *Document) header() (h mdp.Header, err error) {
	h.Kind, h.Notices = d.implied, d.notices
	err = d.parse(
		parse.Field("kind", func(j *text.JSON) { h.Kind = j.Text() }),
		parse.Field("name", func(j *text.JSON) { h.Name = j.Text() }),
		parse.Field("horizon", func(j *text.JSON) {
			if horizon := parse.Horizon(j); horizon >= 0 {
				h.Horizon = &horizon
			}
		}),
		parse.Field("discount", func(j *text.JSON) { h.Discount = new(parse.Discount(j)) }),
	)
	return h, err
}

// parse reads those of some fields that the document has, in order.
func (d *Document) parse(fields ...parse.FieldReader) error { return parse.Fields(d.fields, fields...) }

// catchUp reads what had to wait for the end of the body.
func (d *Document) catchUp() error {
	for _, read := range d.later {
		if err := read(); err != nil {
			return err
		}
	}
	d.later = nil
	return nil
}

// declare notes that the body has a field, and refuses a second one.
func (d *Document) declare(name string) error {
	if slices.Contains(d.given, name) {
		return mdp.Invalidf("the field is given twice")
	}
	d.given = append(d.given, name)
	return nil
}
