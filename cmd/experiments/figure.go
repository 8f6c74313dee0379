package main

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// palette is Okabe and Ito's, which readers with colour blindness can tell apart.
var palette = []color.Color{
	color.Black, color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}, color.RGBA{0, 158, 115, 255},
	color.RGBA{204, 121, 167, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{86, 180, 233, 255}, color.Gray{140},
}

func newPanel(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{225}
	p.Add(grid)
	return p
}

// addSeries draws points in the i-th style, and names them in the legend unless name is empty.
func addSeries(p *plot.Plot, i int, name string, points plotter.XYs) error {
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color, marks.Color, marks.Shape, marks.Radius = palette[i], palette[i], plotutil.Shape(i), 3
	if p.Add(line, marks); name != "" {
		p.Legend.Add(name, line, marks)
	}
	return nil
}

// signedLog is a scale that is logarithmic on both sides of 0, and linear close to it.
type signedLog struct{}

func (signedLog) Normalize(least, most, x float64) float64 {
	bend := func(x float64) float64 { return math.Asinh(x / 0.01) }
	return (bend(x) - bend(least)) / (bend(most) - bend(least))
}

func spreadNearZero(axis *plot.Axis) {
	var ticks plot.ConstantTicks
	for _, x := range []float64{-10, -1, -0.1, -0.01, 0, 0.01, 0.1, 1, 10} {
		ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprint(x)})
	}
	axis.Scale, axis.Tick.Marker = signedLog{}, ticks
}

// save writes rows of panels, each of the given size, to a PNG file.
func (o output) save(name string, width, height vg.Length, panels ...[]*plot.Plot) error {
	const gap = 4 * vg.Millimeter
	tiles := draw.Tiles{Rows: len(panels), Cols: len(panels[0]), PadX: gap, PadY: gap, PadTop: gap, PadBottom: gap, PadLeft: gap, PadRight: gap}
	image := vgimg.NewWith(vgimg.UseWH(width*vg.Length(tiles.Cols), height*vg.Length(tiles.Rows)), vgimg.UseDPI(110))
	for i, row := range plot.Align(panels, tiles, draw.New(image)) {
		for j, canvas := range row {
			panels[i][j].Draw(canvas)
		}
	}
	var encoded bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&encoded); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(o.folder, name), encoded.Bytes(), 0o644)
}
