package rddl

import "github.com/inferplan/inferplan/pkg/engine/mdp"

// document holds the blocks of both files.
type document struct {
	domains               []*domainBlock
	nonFluents, instances []*instanceBlock
}

type domainBlock struct {
	name                                 token
	types                                []members
	fluents                              []*fluent
	cpfs                                 []cpf
	reward                               *node
	constraints, invariants, termination []*node
}

// instanceBlock is an instance or a non-fluents block, which has only some of the fields.
type instanceBlock struct {
	name, domain, uses            token // uses names a non-fluents block
	objects                       []members
	nonFluents, initial           []assignment
	maxChanged, horizon, discount *node
}

// members lists the values of an enum, or the objects of a type. An object type is declared with none.
type members struct {
	name   token
	values []token
}

type cpf struct {
	head, body *node
}

type assignment struct {
	target, value *node
}

// nodeKind says what a node of an expression is.
type nodeKind uint8

const (
	numberNode    nodeKind = iota // value; true, false and checked literals too
	nameNode                      // a fluent, a function, a distribution or an object, with args; check decides
	literalNode                   // an enum value or an object, until it is checked
	variableNode                  // slot
	fluentNode                    // fluent of args
	operatorNode                  // the operator or function that text names, of args
	ifNode                        // args: test, value, test, value, ..., else
	switchNode                    // args: subject, label, value, label, value, ... and perhaps the default
	aggregateNode                 // text over bindings, of args[0]
	discreteNode                  // args: label, weight, label, weight, ... of the type in bindings[0]
)

// node is an expression. The parser fills the first group of fields, and check the second.
type node struct {
	token
	kind     nodeKind
	primed   bool
	value    float64
	args     []*node
	bindings []binding

	typ     *valueType // nil for a number or a Boolean
	fluent  *fluent
	slot    int
	free    []int // the slots of the variables that it reads and does not bind
	dynamic bool  // it reads more than non-fluents
	random  bool  // it holds a draw of its own
}

// binding declares a variable that ranges over a type.
type binding struct {
	variable, typeName token
	typ                *valueType
	slot               int
}

// valueType is an enum or an object type.
type valueType struct {
	name    string
	enum    bool
	members []string
	index   map[string]int // by name without its @ or $
	labels  mdp.Labels     // shared by the variables of this type
}
