// Package disjoint keeps integers in sets that can be joined: the union-find structure.
package disjoint

// Sets links each element to another of its set. The links of a set end at its leader.
type Sets []int

// New puts each of the integers below n in a set of its own.
func New(n int) Sets {
	s := make(Sets, n)
	for i := range s {
		s[i] = i
	}
	return s
}

// Leader returns the element that stands for the set of i.
func (s Sets) Leader(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join merges the set of i into that of j, which keeps its leader.
func (s Sets) Join(i, j int) { s[s.Leader(i)] = s.Leader(j) }
