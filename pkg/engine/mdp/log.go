package mdp

import "gonum.org/v1/gonum/floats"

// Folds is the number of parts into which a log's episodes are drawn, so that some can be held out. More would
// allow more splits, and take more memory.
const Folds = 8

// Unrecorded stands for an action or a next state that a step does not give.
const Unrecorded = -1 << 31

// Log is the evidence behind a model that was counted from observed steps. It groups them into cells, by pair, next
// state and fold. The model's Base holds the counted frequencies, and allows just the pairs that were tried.
type Log struct {
	Episodes int     // by their starts, each as often as it was seen; 0 if the steps do not name theirs
	Starts   float64 // how many states Initial was counted from; 0 if it was given
	Ends     []int32 // the states that end an episode. Any other that has no pair is one that the log knows nothing of

	Start []int32   // pair p owns the cells Start[p] to Start[p+1]-1, by ascending Next
	Next  []int32   // by cell: a state, States.Count if done, or Unrecorded
	Fold  []int32   // by cell
	Count []float64 // by cell
	// Moments holds, by cell and then by quantity, the sum over the steps and the sum of squares. The quantities are
	// the reward and the model's first features; any further ones are known exactly.
	Moments    []float64
	Quantities int

	Unpaid bool     // no column gives a reward or a cost
	Rivals []string // the columns that were not read, where one of them may be what the rewards should have been
	// Doubt says how the rows may have been misread, and how to settle that. Nothing is solved on such a log, but its
	// choices may still serve as observations.
	Doubt string

	Timed *Choices // nil unless the steps give their t, all below MaxTimedSteps
}

// MaxTimedSteps is the number of steps up to which a log keeps its choices by step. Beyond it they would take memory
// for each row.
const MaxTimedSteps = 1000

// Choices lists the actions that were seen taken, by index.
type Choices struct {
	State, Action []int32
	T             []int32   // may be nil where there is no horizon
	Count         []float64 // nil for once each
}

// Renumber gives c new columns of states and actions. It asks once for each that it has.
func (c *Choices) Renumber(state, action func(int32) int32) {
	column := func(old []int32, number func(int32) int32) []int32 {
		own, known := make([]int32, len(old)), map[int32]int32{}
		for i, member := range old {
			n, ok := known[member]
			if !ok {
				n = number(member)
				known[member] = n
			}
			own[i] = n
		}
		return own
	}
	c.State, c.Action = column(c.State, state), column(c.Action, action)
}

// Tried returns how often a pair was taken.
func (l *Log) Tried(pair int) float64 { return floats.Sum(l.Count[l.Start[pair]:l.Start[pair+1]]) }

// Bytes is the memory that the log holds. It may be nil.
func (l *Log) Bytes() int64 {
	if l == nil {
		return 0
	}
	total := 4*int64(len(l.Ends)+len(l.Start)) + 16*int64(len(l.Next)) + 8*int64(len(l.Moments))
	if l.Timed != nil {
		total += 20 * int64(len(l.Timed.State))
	}
	return total
}

// Step is one row of a log.
type Step struct {
	Episode       int64
	T             float64 // orders the steps of an episode
	State, Action int32   // with an Unrecorded action, the row only says where the one before led
	Next          int32   // may be Unrecorded
	Done          bool
	Truncated     bool      // the episode was cut off here, as by a time limit, and did not end even if Done is set
	Count         float64   // how often it was seen
	Values        []float64 // the reward, and then each feature
}

// ends reports whether the episode really ended here.
func (s *Step) ends() bool { return s.Done && !s.Truncated }

// stops reports whether the step is its episode's last.
func (s *Step) stops() bool { return s.Done || s.Truncated }

// LogForm says which of a [Step]'s fields a log gives.
type LogForm struct {
	Episode, T, Count bool
	Next              bool // without it, the episode's next step gives the next state
	Features          []string
}

// FromSteps builds a log. The draft holds everything else, as for [NewTabular], and must give States and Actions.
func FromSteps(draft Tabular, form LogForm, steps []Step) (*Tabular, error) {
	tally := NewTally(form)
	for i := range steps {
		if err := tally.Add(&steps[i]); err != nil {
			return nil, Invalidf("step %d: %v", i, err)
		}
	}
	if err := tally.Close(func() error { return nil }); err != nil {
		return nil, Invalidf("%v", err)
	}
	runs, err := tally.Runs(&draft, nil)
	if err != nil {
		return nil, err
	}
	return FromRuns(draft, runs)
}
