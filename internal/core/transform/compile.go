package transform

import (
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

type (
	valueFunc  func(*event.Event) (value, error)
	numberFunc func(*event.Event) (decimal.Decimal, error)
	boolFunc   func(*event.Event) (bool, error)
)

// node is a compiled part of an expression.
type node struct {
	at   position
	kind kind
	// name is the field that the node reads, for errors.
	name string
	// constant means that the node gives the same for any event, even nil.
	constant bool
	eval     valueFunc
	// number and truth are shortcuts past eval, where the node has them.
	number numberFunc
	truth  boolFunc
}

func constantNode(at position, v value) node {
	n := node{at: at, kind: v.kind, constant: true, eval: func(*event.Event) (value, error) { return v, nil }}
	if v.kind == kindNumber {
		n.number = func(*event.Event) (decimal.Decimal, error) { return v.number, nil }
	}
	return n
}

func numberNode(at position, number numberFunc) node {
	return node{at: at, kind: kindNumber, number: number, eval: func(e *event.Event) (value, error) {
		n, err := number(e)
		return value{kind: kindNumber, number: n}, err
	}}
}

func boolNode(at position, truth boolFunc) node {
	return node{at: at, kind: kindBool, truth: truth, eval: func(e *event.Event) (value, error) {
		b, err := truth(e)
		return boolValue(b), err
	}}
}

// known returns a constant node's value.
func (n node) known() (v value, ok bool) {
	if n.constant {
		v, _ = n.eval(nil) // fold has seen it succeed
	}
	return v, n.constant
}

func (n node) wrongType(got value, want kind) error {
	switch {
	case n.name == "":
		return n.at.errorf("needs %s, but gets %s", want, got)
	case got.kind == kindNull:
		return n.at.errorf("%s is missing; send it, or give it a default with ??", n.name)
	default:
		return n.at.errorf("%s is %s, which is not %s", n.name, got, want)
	}
}

// compiler keeps the first error, after which its nodes are never run.
type compiler struct {
	source       []rune
	nodes, depth int
	err          error
}

func (c *compiler) fail(err error) node {
	if c.err == nil {
		c.err = err
	}
	return node{kind: kindUnknown}
}

// fold runs n now if all its operands are constant, which finds its errors early.
func (c *compiler) fold(n node, operands ...node) node {
	for _, operand := range operands {
		if !operand.constant || c.err != nil {
			return n
		}
	}
	v, err := n.eval(nil)
	if err != nil {
		return c.fail(err)
	}
	return constantNode(n.at, v)
}

func (c *compiler) expect(n node, want kind) {
	if n.kind != want && n.kind != kindUnknown {
		c.fail(n.at.errorf("needs %s, but gets %s", want, n.kind))
	}
}

func (c *compiler) number(n node) numberFunc {
	c.expect(n, kindNumber)
	if n.number != nil {
		return n.number
	}
	return func(e *event.Event) (decimal.Decimal, error) {
		v, err := n.eval(e)
		number, ok := v.asNumber()
		if err == nil && !ok {
			err = n.wrongType(v, kindNumber)
		}
		return number, err
	}
}

func (c *compiler) truth(n node) boolFunc {
	c.expect(n, kindBool)
	if n.truth != nil {
		return n.truth
	}
	return func(e *event.Event) (bool, error) {
		v, err := n.eval(e)
		truth, ok := v.asBool()
		if err == nil && !ok {
			err = n.wrongType(v, kindBool)
		}
		return truth, err
	}
}

func (c *compiler) compile(tree ast.Node) node {
	at := position(tree.Location().From)
	c.nodes++
	c.depth++
	defer func() { c.depth-- }()
	// The parser shares nodes, as in a < b < c, so a short source can be a large tree.
	if c.nodes > MaxNodes || c.depth > MaxDepth {
		return c.fail(at.errorf("the expression has more than %d parts or %d levels; shorten it", MaxNodes, MaxDepth))
	}
	if path, ok := fieldPath(tree); ok {
		return fieldNode(at, path)
	}
	switch tree := tree.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		// The parser's own value has been through a float.
		text := string(c.source[at:tree.Location().To])
		number, err := decimal.ParseTotal([]byte(strings.ReplaceAll(text, "_", "")))
		if err != nil {
			return c.fail(at.errorf("%w", err))
		}
		return constantNode(at, value{kind: kindNumber, number: number})
	case *ast.StringNode:
		return constantNode(at, value{kind: kindText, text: []byte(tree.Value)})
	case *ast.BoolNode:
		return constantNode(at, boolValue(tree.Value))
	case *ast.NilNode, *ast.IdentifierNode: // null is the one identifier that is no field
		return constantNode(at, value{})
	case *ast.UnaryNode:
		return c.unary(at, tree.Operator, c.compile(tree.Node))
	case *ast.BinaryNode:
		return c.binary(at, tree)
	case *ast.ConditionalNode:
		return c.conditional(c.compile(tree.Cond), c.compile(tree.Exp1), c.compile(tree.Exp2))
	case *ast.BuiltinNode:
		return c.call(at, tree.Name, tree.Arguments)
	case *ast.CallNode:
		return c.call(position(tree.Callee.Location().From), tree.Callee.String(), tree.Arguments)
	}
	return c.fail(at.errorf("only fields, numbers, text, operators and functions are allowed here"))
}

// fieldPath reads a.b, a?.b and a["b c"], and $env["a b"] for an odd name at the top.
func fieldPath(tree ast.Node) (string, bool) {
	switch tree := tree.(type) {
	case *ast.IdentifierNode:
		return tree.Value, tree.Value != "null"
	case *ast.ChainNode:
		return fieldPath(tree.Node)
	case *ast.MemberNode:
		name, isName := tree.Property.(*ast.StringNode)
		parent, ok := fieldPath(tree.Node)
		switch {
		case !ok || !isName:
		case parent == "$env":
			return name.Value, true
		default:
			return parent + "." + name.Value, true
		}
	}
	return "", false
}

func fieldNode(at position, path string) node {
	n := node{at: at, kind: kindUnknown, name: path, eval: func(e *event.Event) (value, error) {
		v, _ := e.Field(path)
		return fieldValue(v), nil
	}}
	if path != "value" {
		return n
	}
	// The value is already parsed.
	n.eval = func(e *event.Event) (value, error) {
		switch e.ValueKind {
		case event.Number:
			return value{kind: kindNumber, number: e.Value}, nil
		case event.Text:
			return value{kind: kindText, text: e.Text}, nil
		default:
			return value{}, nil
		}
	}
	n.number = func(e *event.Event) (decimal.Decimal, error) {
		if e.ValueKind == event.NoValue {
			return decimal.Decimal{}, n.wrongType(value{}, kindNumber)
		}
		return e.Value, e.ValueError()
	}
	return n
}
