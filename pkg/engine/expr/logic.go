package expr

import "slices"

// Truth returns 1 where x is not 0, and 0 elsewhere.
func (b *Builder) Truth(x ID) ID {
	if b.ranges[x].Boolean() {
		return x
	}
	return b.Not(b.Not(x))
}

// Not returns 1 where x is 0, and 0 elsewhere.
func (b *Builder) Not(x ID) ID {
	if node := b.Node(x); node.Op == Not && b.ranges[node.Args[0]].Boolean() {
		return node.Args[0]
	}
	return b.operation(Not, x)
}

// And returns 1 where no argument is 0. Its node has only Boolean arguments.
func (b *Builder) And(args ...ID) ID { return b.junction(And, args) }

// Or returns 1 where some argument is not 0. Its node has only Boolean arguments.
func (b *Builder) Or(args ...ID) ID { return b.junction(Or, args) }

func (b *Builder) junction(op Op, args []ID) ID {
	unit, decisive := One, Zero
	if op == Or {
		unit, decisive = Zero, One
	}
	list := b.flatten(make([]ID, 0, 16), op, args)
	kept := list[:0]
	for _, arg := range list {
		switch arg = b.Truth(arg); arg {
		case decisive:
			return decisive
		case unit:
		default:
			kept = append(kept, arg)
		}
	}
	slices.Sort(kept)
	kept = slices.Compact(kept)
	for _, arg := range kept {
		if node := b.Node(arg); node.Op == Not {
			if _, opposed := slices.BinarySearch(kept, node.Args[0]); opposed {
				return decisive
			}
		}
	}
	switch len(kept) {
	case 0:
		return unit
	case 1:
		return kept[0]
	}
	return b.compound(op, kept)
}

// Equal returns 1 where x equals y.
func (b *Builder) Equal(x, y ID) ID {
	if x == y && b.ranges[x].Finite() {
		return One
	}
	if _, ok := b.Constant(x); ok || (y < x && b.Node(y).Op != Const) {
		x, y = y, x
	}
	return b.comparison(Equal, x, y)
}

// Is returns 1 where x equals value.
func (b *Builder) Is(x ID, value int) ID { return b.Equal(x, b.Const(float64(value))) }

// Less returns 1 where x is below y.
func (b *Builder) Less(x, y ID) ID {
	if x == y {
		return Zero
	}
	return b.comparison(Less, x, y)
}

// comparison reduces a test of a Boolean against a constant to the Boolean or its negation.
func (b *Builder) comparison(op Op, x, y ID) ID {
	switch left, right := b.Node(x).Op == Const, b.Node(y).Op == Const; {
	case right && !left && b.ranges[x].Boolean():
		return b.If(x, b.operation(op, One, y), b.operation(op, Zero, y))
	case left && !right && b.ranges[y].Boolean():
		return b.If(y, b.operation(op, x, One), b.operation(op, x, Zero))
	}
	return b.operation(op, x, y)
}

// If returns yes where test is not 0, and no elsewhere. Its node has a Boolean test.
func (b *Builder) If(test, yes, no ID) ID {
	test = b.Truth(test)
	if node := b.Node(test); node.Op == Not && b.ranges[node.Args[0]].Boolean() {
		test, yes, no = node.Args[0], no, yes
	}
	switch test {
	case One:
		return yes
	case Zero:
		return no
	}
	yes, no = b.given(yes, test, One), b.given(no, test, Zero)
	if yes == no {
		return yes
	}
	if b.ranges[yes].Boolean() && b.ranges[no].Boolean() {
		switch {
		case yes == One:
			return b.Or(test, no)
		case yes == Zero:
			return b.And(b.Not(test), no)
		case no == One:
			return b.Or(b.Not(test), yes)
		case no == Zero:
			return b.And(test, yes)
		}
	}
	if node := b.Node(no); node.Op == If && node.Args[1] == yes {
		return b.If(b.Or(test, node.Args[0]), yes, node.Args[2])
	}
	return b.operation(If, test, yes, no)
}

// given simplifies the top of x, knowing that test has the value truth.
func (b *Builder) given(x, test, truth ID) ID {
	switch node := b.Node(x); {
	case x == test:
		return truth
	case node.Op == Not && node.Args[0] == test:
		return b.Not(truth)
	case node.Op == If && node.Args[0] == test:
		if truth == One {
			return node.Args[1]
		}
		return node.Args[2]
	}
	return x
}

// Conjuncts splits conditions into as many as must all hold, without repeats.
func (b *Builder) Conjuncts(conditions ...ID) (parts []ID) {
	seen := map[ID]bool{One: true}
	for queue := slices.Clone(conditions); len(queue) > 0; queue = queue[1:] {
		x := queue[0]
		if seen[x] {
			continue
		}
		seen[x] = true
		switch node := b.Node(x); {
		case node.Op == And:
			queue = append(queue, node.Args...)
		case node.Op == Not && b.Node(node.Args[0]).Op == Or:
			for _, arg := range b.Node(node.Args[0]).Args {
				queue = append(queue, b.Not(arg))
			}
		default:
			parts = append(parts, x)
		}
	}
	return parts
}
