package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"math"
	"net/http"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	maxChartBytes    = 32 << 10
	minSide, maxSide = 100, 4000
	maxMagnitude     = 1e100 // the search for round ticks squares a range
)

// chart is a line chart or, if it has Categories, a chart of horizontal bars.
type chart struct {
	Width, Height  vg.Length
	XLabel, YLabel string
	Ink, Grid      rgb
	Powers         bool // y holds powers of ten
	Categories     []string
	Series         []series
	Rule           *float64 // for bars: the value at which to draw a dashed line
}

// series holds points (x, y), which for bars are (value, index of the category).
type series struct {
	Colour rgb
	Points [][2]float64
}

type rgb [3]uint8

func (c rgb) RGBA() (r, g, b, a uint32) { return color.RGBA{c[0], c[1], c[2], 255}.RGBA() }

// serveChart answers the description of a chart with its SVG.
func serveChart(w http.ResponseWriter, r *http.Request) {
	var c chart
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxChartBytes)).Decode(&c)
	if err == nil {
		err = c.check()
	}
	if err != nil {
		http.Error(w, "chart: "+err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "image/svg+xml")
	_, _ = w.Write(c.svg())
}

func (c *chart) check() error {
	if min(c.Width, c.Height) < minSide || max(c.Width, c.Height) > maxSide {
		return fmt.Errorf("width and height must be from %d to %d", minSide, maxSide)
	}
	if len(c.Series) == 0 {
		return errors.New("there are no series")
	}
	largest := 0.0
	if c.Rule != nil {
		largest = math.Abs(*c.Rule)
	}
	for _, s := range c.Series {
		for _, point := range s.Points {
			largest = max(largest, math.Abs(point[0]), math.Abs(point[1]))
		}
	}
	if largest > maxMagnitude {
		return fmt.Errorf("numbers above %g in size cannot be drawn", maxMagnitude)
	}
	return nil
}

func (c *chart) svg() []byte {
	p := plot.New()
	p.BackgroundColor = nil
	c.style(&p.X, c.XLabel)
	c.style(&p.Y, c.YLabel)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = c.Grid, c.Grid
	grid.Vertical.Width, grid.Horizontal.Width = 1, 1
	p.Add(grid)
	if len(c.Categories) > 0 {
		grid.Horizontal.Color = nil
		c.addBars(p)
	} else {
		c.addLines(p)
	}
	widen(&p.X)

	canvas := vgsvg.New(c.Width, c.Height)
	p.Draw(draw.Crop(draw.New(canvas), 2, -8, 2, -4))
	var out bytes.Buffer
	_, _ = canvas.WriteTo(&out) // a Buffer does not fail
	// Arial has the same widths as the font that the layout was measured in.
	return bytes.ReplaceAll(out.Bytes(), []byte("font-family:Liberation Sans"), []byte("font-family:Liberation Sans,Arial,sans-serif"))
}

func (c *chart) style(axis *plot.Axis, label string) {
	sans := font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12}
	axis.Label.Text, axis.Label.Padding = label, 6
	axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans, sans
	axis.Label.TextStyle.Color, axis.Tick.Label.Color = c.Ink, c.Ink
	axis.Width, axis.Tick.Width, axis.Tick.Length = 0, 0, 0
	axis.Tick.Marker = plot.TickerFunc(shortTicks)
}

func (c *chart) addLines(p *plot.Plot) {
	for _, s := range c.Series {
		points := make(plotter.XYs, len(s.Points))
		for i, point := range s.Points {
			points[i] = plotter.XY{X: point[0], Y: point[1]}
		}
		p.Add(&plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: s.Colour, Width: 2}},
			&plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: s.Colour, Radius: 2.5, Shape: draw.CircleGlyph{}}})
	}
	widen(&p.Y)
	if c.Powers {
		p.Y.Min, p.Y.Max = math.Floor(p.Y.Min), math.Ceil(p.Y.Max)
		p.Y.Tick.Marker = plot.TickerFunc(powerTicks)
	}
}

// addBars lists the categories from the top down, each with one bar for each series.
func (c *chart) addBars(p *plot.Plot) {
	const thickness, gap = 12, 2
	last := float64(len(c.Categories) - 1)
	for k, s := range c.Series {
		for _, point := range s.Points {
			p.Add(&plotter.BarChart{
				Values: plotter.Values{point[0]}, XMin: last - point[1], Horizontal: true, Width: thickness, Color: s.Colour,
				Offset: (thickness + gap) * (vg.Length(len(c.Series)-1)/2 - vg.Length(k)),
			})
		}
	}
	if c.Rule != nil {
		p.Add(&plotter.Line{
			XYs:       plotter.XYs{{X: *c.Rule, Y: -0.5}, {X: *c.Rule, Y: last + 0.5}},
			LineStyle: draw.LineStyle{Color: c.Ink, Width: 1.5, Dashes: []vg.Length{4, 3}},
		})
	}
	slices.Reverse(c.Categories)
	p.NominalY(c.Categories...)
	p.Y.Min, p.Y.Max, p.Y.Padding = -0.5, last+0.5, 8
}

// widen gives an axis a margin, and a range wide enough for its ticks to differ.
func widen(axis *plot.Axis) {
	if axis.Min > axis.Max { // no points
		return
	}
	margin := max(0.03*(axis.Max-axis.Min), 1e-6*math.Abs(axis.Max), 1e-12)
	axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
}

// shortTicks are the usual major ticks, without trailing zeros.
func shortTicks(low, high float64) []plot.Tick {
	ticks := slices.DeleteFunc(plot.DefaultTicks{}.Ticks(low, high), plot.Tick.IsMinor)
	for i := range ticks {
		ticks[i].Label = fmt.Sprintf("%.8g", ticks[i].Value)
	}
	return ticks
}

func powerTicks(low, high float64) (ticks []plot.Tick) {
	const most = 5
	stride := math.Ceil((high - low) / most)
	for i := range most + 1 {
		if power := high - float64(i)*stride; power >= low {
			ticks = append(ticks, plot.Tick{Value: power, Label: fmt.Sprintf("1e%.0f", power)})
		}
	}
	return ticks
}
