package stationary

import (
	"math/bits"
	"strings"
	"sync/atomic"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

const (
	unit = 0x1p-53   // the relative error of one rounding
	tiny = 0x1p-1000 // more than underflow can lose in one backup
)

// solver is what every part of a solve is given. A part that needs another rule changes its own copy.
type solver struct {
	*core
	*record
	rule          bellman.Rule // without a prior, which is in the rewards
	rounding      float64      // bounds the error of a pair's sum, as a share of the sizes of its terms
	maxIterations int          // of each sub-problem; 0 for no limit
	shaping       rewardNoise  // with discount 1
	wantsBias     bool         // under the average criterion, besides the gain
	room          int64        // the bytes that factors may take
}

// core is the scratch space of one goroutine, which spares small components from allocating.
type core struct {
	meter      *meter.Meter
	search     digraph.Search
	component  problem
	iterations []*iteration // that are free
}

// record is what the parts have to report. They share it.
type record struct {
	methods    atomic.Uint32
	rounds     atomic.Int64 // the most that one sub-problem took
	coarse     atomic.Bool  // some component stopped at its tolerance, and could be solved more closely
	unsettled  atomic.Bool  // some iteration stopped short of both its tolerance and the rounding
	overflowed atomic.Bool
}

// aim is what is wanted of a sub-problem.
type aim struct {
	tolerance precision
	share     float64       // of the tolerance, that this part may add
	publish   func([]value) // unless nil, takes the values so far
	merged    int           // how many times over the problem is a relaxation by merging
}

// method is a bit for each of methodNames. The linear ones are in the order of linear.Method.
type method uint32

const (
	valueIteration method = 1 << iota
	byComponent
	sweepsInPlace
	outwardGuess
	policyIteration
	firstLinearMethod
)

var methodNames = []string{"value-iteration", "components", "gauss-seidel", "outward", "policy-iteration", "elimination", "krylov", "multifrontal"}

func (m method) String() string {
	var names []string
	for ; m != 0; m &= m - 1 {
		names = append(names, methodNames[bits.TrailingZeros32(uint32(m))])
	}
	return strings.Join(names, "+")
}

func (r *record) use(m method) {
	if method(r.methods.Load())&m != m {
		r.methods.Or(uint32(m))
	}
}

func (r *record) count(rounds int) {
	for most := r.rounds.Load(); int64(rounds) > most && !r.rounds.CompareAndSwap(most, int64(rounds)); {
		most = r.rounds.Load()
	}
}

// adopt takes in the record of an attempt.
func (r *record) adopt(attempt *record) {
	r.use(method(attempt.methods.Load()))
	r.count(int(attempt.rounds.Load()))
	r.coarse.CompareAndSwap(false, attempt.coarse.Load())
	r.unsettled.CompareAndSwap(false, attempt.unsettled.Load())
}

// team solves independent sub-problems on all cores.
type team struct {
	solver
	cores []core
	loop  par.Loop
}

// each calls solve for the parts from 0 to n-1, each time with a solver of its own.
func (t *team) each(n int, solve func(s solver, part int)) {
	if t.cores == nil {
		t.cores = make([]core, par.Workers())
		for i := range t.cores {
			t.cores[i].meter = meter.New(t.meter.Context())
		}
	}
	t.loop.Run(n, 1+n/256, func(worker, lo, hi int) {
		s := t.solver
		s.core, s.room = &t.cores[worker], s.room/int64(min(n, len(t.cores)))
		s.meter.Run(func() {
			for part := lo; part < hi; part++ {
				solve(s, part)
				s.meter.Check()
			}
		})
	})
	for i := range t.cores {
		t.meter.Work, t.cores[i].meter.Work = t.meter.Work+t.cores[i].meter.Work, 0
		t.cores[i].meter.Run(t.cores[i].meter.Check) // which sets when it next looks
	}
	t.meter.Check()
}

func magnitude(x []float64) float64 { return bellman.RangeOf(x).Magnitude() }
