package rddl

// parser is a recursive-descent parser that looks one token ahead.
type parser struct {
	lexer lexer
	token token
	depth int

	afterBrace bool // the last token taken was a closing brace
}

// parse adds the blocks of one file to doc.
func parse(doc *document, name string, text []byte) {
	p := parser{lexer: newLexer(name, text)}
	for p.take(); p.token.kind != endToken; p.accept(";") {
		switch word := p.take(); word.text {
		case "domain":
			doc.domains = append(doc.domains, p.domain())
		case "non-fluents":
			doc.nonFluents = append(doc.nonFluents, p.instance())
		case "instance":
			doc.instances = append(doc.instances, p.instance())
		default:
			word.failf("expected domain, non-fluents or instance, but found %v", word)
		}
	}
}

func (p *parser) take() token {
	t := p.token
	p.token, p.afterBrace = p.lexer.next(), t.text == "}"
	return t
}

func (p *parser) accept(text string) bool {
	found := p.token.text == text
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.token.failf("expected %q, but found %v", text, p.token)
	}
}

func (p *parser) expectKind(kind tokenKind, what string) token {
	if p.token.kind != kind {
		p.token.failf("expected %s, but found %v", what, p.token)
	}
	return p.take()
}

func (p *parser) name() token { return p.expectKind(nameToken, "a name") }

// list reads items separated by commas, and the symbol that ends them.
func (p *parser) list(end string, item func()) {
	for !p.accept(end) {
		item()
		if !p.accept(",") && p.token.text != end {
			p.token.failf("expected \",\" or %q, but found %v", end, p.token)
		}
	}
}

// block reads statements between braces. The semicolon may be left out next to a closing brace.
func (p *parser) block(statement func()) {
	p.expect("{")
	for !p.accept("}") {
		statement()
		if !p.accept(";") && p.token.text != "}" && !p.afterBrace {
			p.token.failf("expected \";\", but found %v", p.token)
		}
	}
}

func (p *parser) domain() *domainBlock {
	d := &domainBlock{name: p.name()}
	conditions := func(list *[]*node) {
		p.block(func() { *list = append(*list, p.expression()) })
	}
	p.block(func() {
		section := p.name()
		p.accept("=")
		switch section.text {
		case "requirements":
			p.expect("{")
			p.list("}", func() { p.name() })
		case "types":
			p.block(func() { d.types = append(d.types, p.typeDeclaration()) })
		case "pvariables":
			p.block(func() { d.fluents = append(d.fluents, p.fluent()) })
		case "cpfs", "cdfs":
			p.block(func() {
				head := p.reference(p.name())
				p.expect("=")
				d.cpfs = append(d.cpfs, cpf{head, p.expression()})
			})
		case "reward":
			setOnce(&d.reward, section, p.expression())
		case "action-preconditions", "state-action-constraints":
			conditions(&d.constraints)
		case "state-invariants":
			conditions(&d.invariants)
		case "termination":
			conditions(&d.termination)
		default:
			section.failf("a domain has no section called %v", section)
		}
	})
	return d
}

func setOnce(field **node, name token, value *node) {
	if *field != nil {
		name.failf("%s is given twice", name.text)
	}
	*field = value
}

func (p *parser) typeDeclaration() members {
	name := p.name()
	p.expect(":")
	switch {
	case p.accept("object"):
		return members{name: name}
	case p.token.kind == nameToken:
		p.token.failf("type %s: subtypes are not supported; a type is object or a list of values", name.text)
	}
	enum := p.members(name)
	if len(enum.values) == 0 {
		name.failf("the enum %s has no values", name.text)
	}
	return enum
}

func (p *parser) members(name token) members {
	m := members{name: name}
	p.expect("{")
	p.list("}", func() {
		if p.token.kind != literalToken && p.token.kind != nameToken {
			p.token.failf("expected a member of %s, but found %v", name.text, p.token)
		}
		m.values = append(m.values, p.take())
	})
	return m
}

// fluent reads a declaration, and refuses at once the kinds of model that cannot be solved, whose
// other sections may hold syntax that is not known here.
func (p *parser) fluent() *fluent {
	f := &fluent{name: p.name()}
	if p.accept("(") {
		p.list(")", func() { f.paramNames = append(f.paramNames, p.name()) })
	}
	p.expect(":")
	p.expect("{")
	f.kind = p.name()
	p.expect(",")
	f.typeName = p.name()
	switch f.kind.text {
	case nonFluent, intermFluent, derivedFluent:
	case stateFluent, actionFluent:
		if f.typeName.text == "real" {
			f.name.failf("%s is a real %s: continuous models are not supported", f.name.text, f.kind.text)
		}
	case "observ-fluent":
		f.name.failf("%s is an observ-fluent: partially observed models are not supported", f.name.text)
	default:
		f.kind.failf("%v is not a kind of fluent", f.kind)
	}
	for p.accept(",") {
		key := p.name()
		p.expect("=")
		switch value := p.operand(); key.text {
		case "default":
			setOnce(&f.defaultNode, key, value)
		case "level": // the order follows from what each cpf reads
		default:
			key.failf("expected default or level, but found %v", key)
		}
	}
	p.expect("}")
	return f
}

func (p *parser) instance() *instanceBlock {
	b := &instanceBlock{name: p.name()}
	p.block(func() {
		section := p.name()
		p.accept("=")
		switch section.text {
		case "domain":
			b.domain = p.name()
		case "objects":
			p.block(func() {
				name := p.name()
				p.expect(":")
				b.objects = append(b.objects, p.members(name))
			})
		case "non-fluents":
			if p.token.kind == nameToken {
				b.uses = p.take()
			} else {
				p.block(func() { b.nonFluents = append(b.nonFluents, p.assignment()) })
			}
		case "init-state":
			p.block(func() { b.initial = append(b.initial, p.assignment()) })
		case "max-nondef-actions":
			setOnce(&b.maxChanged, section, p.operand())
		case "horizon":
			if p.token.text == "terminate-when" {
				p.token.failf("terminate-when is not supported; give the domain a termination section")
			}
			setOnce(&b.horizon, section, p.operand())
		case "discount":
			setOnce(&b.discount, section, p.operand())
		default:
			section.failf("an instance has no section called %v", section)
		}
	})
	return b
}

// assignment reads "f(a) = value", "f(a)" for true or "~f(a)" for false.
func (p *parser) assignment() assignment {
	negated := p.accept("~")
	target := p.reference(p.name())
	if !negated && p.accept("=") {
		return assignment{target, p.operand()}
	}
	value := &node{token: target.token, kind: numberNode}
	value.text = "false"
	if !negated {
		value.text, value.value = "true", 1
	}
	return assignment{target, value}
}
