package factored

import (
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

func TestALuckyFewEpisodesDoNotUnseatAnIndexPolicy(t *testing.T) {
	priced := &entrant{name: infer.Concave, draft: &solution{}, played: &simulator{totals: []float64{10, 20, 30, 40}}}
	if lucky, better := []float64{12, 19, 33, 41}, []float64{15, 26, 35, 46}; !priced.holdsOff(lucky) || priced.holdsOff(better) {
		t.Errorf("it holds off the lucky: %v, and the better: %v", priced.holdsOff(lucky), priced.holdsOff(better))
	}
}
