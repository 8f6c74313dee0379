package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

const (
	// featureColumn is the column of the first feature. The others follow it.
	featureColumn = column(len(columnNames))
	// maxFeatureColumns keeps a table's columns within the 64 that a [text.Schema] has.
	maxFeatureColumns = 50
	// featurePrefix makes an archive's array a feature, whatever its name would mean without.
	featurePrefix = "features."
)

// readFeatureNames reads the field features, if the document has it so far and it lists columns.
func (d *Document) readFeatureNames() error {
	from := d.query
	if from["features"] == nil {
		from = d.fields
	}
	if value := from["features"]; len(value) == 0 || value[0] == '{' {
		return nil
	}
	err := parse.Fields(from, parse.Field("features", func(j *text.JSON) {
		if j.Peek() != '[' {
			j.Expected(`a list of columns, or a table for each name, as in {"spend": [[0, 2]]}`)
		}
		d.features = parse.List(j, func(j *text.JSON) string { return parse.ReadLabel(j).String() })
	}))
	if err != nil {
		return err
	}
	if len(d.features) > maxFeatureColumns {
		return mdp.TooLargef("features: %d columns are more than the limit of %d", len(d.features), maxFeatureColumns)
	}
	if d.rows != nil {
		d.rows.expectFeatures(d.features)
	}
	return mdp.CheckFeatureNames(d.features)
}

// featureOf returns which of some features a header stands for, or -1.
func featureOf(features []string, header string) int {
	if k := slices.Index(features, header); k >= 0 || len(features) == 0 {
		return k
	}
	squeezed := squeeze(header)
	return slices.IndexFunc(features, func(name string) bool { return squeezed != "" && squeeze(name) == squeezed })
}

// column returns what one of the table's headers stands for. A feature's name wins over its usual meaning.
func (r *rows) column(header string) column {
	if k := featureOf(r.featureNames, header); k >= 0 {
		return featureColumn + column(k)
	}
	return r.own.columnIn(*r.isLog, header)
}

// nameOf returns what a message calls a column.
func (r *rows) nameOf(c column) string {
	if c >= featureColumn {
		return r.featureNames[c-featureColumn]
	}
	return columnNames[c]
}

func (r *rows) expectFeatures(names []string) {
	if !slices.Equal(names, r.featureNames) {
		r.featureNames, r.featureFound, r.features = names, make([]string, len(names)), r.newFeatureColumns(len(names))
	}
}

func (r *rows) newFeatureColumns(n int) []series.Series[float64] {
	return slices.Repeat([]series.Series[float64]{{Meter: &r.limits.Memory}}, n)
}

// header returns where the table's own name for a column is kept.
func (r *rows) header(c column) *string {
	if c >= featureColumn {
		return &r.featureFound[c-featureColumn]
	}
	return &r.found[c]
}

// takeFeatures adds the features to the runs, which hold indices by now.
func (l *listing) takeFeatures() error {
	names := slices.Clone(l.features)
	for _, key := range slices.Sorted(maps.Keys(l.tensors)) {
		if name, ok := strings.CutPrefix(key, featurePrefix); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for k, name := range names {
		f, err := l.listedFeature(k, name)
		if err != nil {
			return err
		}
		l.runs.Features = append(l.runs.Features, f)
	}
	if value := l.fields["features"]; len(value) == 0 || value[0] != '{' {
		return nil
	}
	return l.parse(parse.Field("features", func(j *text.JSON) {
		for name := range j.Members() {
			if len(l.runs.Features) == mdp.MaxFeatures {
				j.Check(mdp.TooLargef("there are more than the limit of %d", mdp.MaxFeatures))
			}
			f := mdp.Feature{Name: string(name)}
			if len(parse.Nesting(j)) == 1 {
				f.ByRun = l.byRun(parse.Numbers(j, l.limits, 0, l.states()))
			} else {
				f.Table = parse.Numbers(j, l.limits, 0, l.states(), l.actions())
			}
			l.runs.Features = append(l.runs.Features, f)
		}
	}))
}

// listedFeature returns the k-th feature that came as a column or as an archive's array.
func (l *listing) listedFeature(k int, name string) (f mdp.Feature, err error) {
	f.Name = name
	key, outcomes := featurePrefix+name, len(l.runs.Next)
	switch t := l.tensors[key]; {
	case t == nil && (l.rows == nil || l.rows.featureFound[k] == ""):
		err = mdp.Invalidf("features: there is no column or array %.80q", name)
	case t == nil && l.rows.features[k].Len() != outcomes:
		err = mdp.Invalidf("features: the column %.80q has %d entries, but the table has %d rows", name, l.rows.features[k].Len(), outcomes)
	case t == nil:
		if err = l.limits.Reserve(8*outcomes, key); err == nil {
			f.ByOutcome = l.rows.features[k].Drain()
		}
	case len(t.shape) != 1:
		f.Table, err = l.numbers(key, l.states(), l.actions())
	case l.rows != nil:
		f.ByOutcome, err = l.numbers(key, parse.SetOf(&mdp.Labels{Count: outcomes}, "row"))
	case l.sparse != nil:
		f.ByRun, err = l.numbers(key, parse.SetOf(&mdp.Labels{Count: len(l.runs.State)}, "pair"))
	default:
		f.ByRun, err = l.numbers(key, l.states())
		f.ByRun = l.byRun(f.ByRun)
	}
	return f, err
}

// byRun returns what a list by state holds for each run's state. Nil stays nil.
func (l *listing) byRun(byState []float64) []float64 {
	if byState == nil {
		return nil
	}
	values := make([]float64, len(l.runs.State))
	for run, s := range l.runs.State {
		values[run] = byState[s]
	}
	return values
}
