package mdp

// Find makes action an allowed action of state, keeping as much of it as is easy. It reports false,
// and leaves action undefined, if there is none or a long search found none.
func (s *Stepper) Find(state State, action Action) bool {
	return s.Allowed(state, action) || s.choose(state).repair(action)
}

// repair assigns the controls one by one, each as in action if possible.
func (c *chooser) repair(action Action) bool {
	m := c.s.m
	c.start()
	c.wish, c.conflict = action, -1
	clear(c.assigned)
	if c.tracker.Refuted() || !c.assign(c.tied, m.MaxChanged) {
		return false
	}
	// The tied controls take the values that were found, and the others keep theirs while there is room.
	spare := m.MaxChanged
	for _, i := range c.tied {
		action[i], c.action[i] = c.action[i], m.Controls[i].Default
		if action[i] != c.action[i] {
			spare--
		}
	}
	for i := range action {
		if !c.assigned[i] && action[i] != m.Controls[i].Default {
			spare--
			if spare < 0 {
				action[i] = m.Controls[i].Default
			}
		}
	}
	return true
}

// assign gives values to the controls of order, changing at most spare of them. The control that last
// ran out of values goes first, which backs straight up to the choice that caused it.
func (c *chooser) assign(order []int32, spare int) bool {
	for len(order) > 0 && c.assigned[order[0]] {
		order = order[1:]
	}
	if len(order) == 0 {
		return c.s.satisfies(c.state, c.action)
	}
	t, i := c.tracker, order[0]
	if c.conflict >= 0 {
		i = c.conflict
	}
	size, usual := int32(c.s.m.Controls[i].Values.Count), c.s.m.Controls[i].Default
	c.assigned[i] = true
	for k := int32(0); k < size && t.Work < c.limit; k++ {
		value, left := (c.wish[i]+k)%size, spare
		if value != usual {
			left--
		}
		mark := t.Mark()
		t.Set(control(i), value)
		if left >= 0 && !t.Refuted() {
			c.action[i] = value
			if c.conflict == i {
				c.conflict = -1
			}
			if c.assign(order, left) {
				return true
			}
		}
		t.Undo(mark)
	}
	c.action[i], c.assigned[i] = usual, false
	if c.conflict < 0 {
		c.conflict = i
	}
	return false
}
