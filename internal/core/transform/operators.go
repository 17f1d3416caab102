package transform

import (
	"bytes"
	"cmp"

	"github.com/expr-lang/expr/ast"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// operation is arithmetic on two numbers.
type operation func(a, b decimal.Decimal) (decimal.Decimal, error)

var operations = map[string]operation{
	"+": func(a, b decimal.Decimal) (decimal.Decimal, error) { return a.Add(b), nil },
	"-": func(a, b decimal.Decimal) (decimal.Decimal, error) { return a.Sub(b), nil },
	"*": func(a, b decimal.Decimal) (decimal.Decimal, error) { return a.Mul(b), nil },
	"/": decimal.Decimal.Div,
	"%": decimal.Decimal.Rem,
	// Both spellings are a power.
	"**": power,
	"^":  power,
}

var orderings = map[string]func(order int) bool{
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

var textTests = map[string]func(text, part []byte) bool{
	"contains":   bytes.Contains,
	"startsWith": bytes.HasPrefix,
	"endsWith":   bytes.HasSuffix,
}

func (c *compiler) unary(at position, operator string, operand node) node {
	if operation, ok := operations[operator]; ok {
		return c.arithmetic(at, operation, constantNode(at, value{kind: kindNumber}), operand)
	}
	truth := c.truth(operand)
	return c.fold(boolNode(at, func(e *event.Event) (bool, error) {
		b, err := truth(e)
		return !b, err
	}), operand)
}

func (c *compiler) binary(at position, tree *ast.BinaryNode) node {
	operator, left := tree.Operator, c.compile(tree.Left)
	if list, ok := tree.Right.(*ast.ArrayNode); ok && operator == "in" {
		found := constantNode(at, falseValue)
		for _, item := range list.Nodes {
			// Compiled again, so that the limit on parts counts each evaluation.
			found = c.logical(at, true, found, c.equality(at, true, c.compile(tree.Left), c.compile(item)))
		}
		return found
	}
	right := c.compile(tree.Right)
	if v, _ := right.known(); (operator == "/" || operator == "%") && v.kind == kindNumber && v.number.IsZero() {
		return c.fail(at.errorf("%w", decimal.ErrDivisionByZero))
	}
	if operation, ok := operations[operator]; ok {
		return c.arithmetic(at, operation, left, right)
	}
	if holds, ok := orderings[operator]; ok {
		return c.ordering(at, holds, left, right)
	}
	if test, ok := textTests[operator]; ok {
		c.expect(left, kindText)
		c.expect(right, kindText)
		return c.relation(at, left, right, func(a, b value) bool {
			return a.kind == kindText && b.kind == kindText && test(a.text, b.text)
		})
	}
	switch operator {
	case "==", "!=":
		return c.equality(at, operator == "==", left, right)
	case "&&", "and":
		return c.logical(at, false, left, right)
	case "||", "or":
		return c.logical(at, true, left, right)
	case "??":
		return c.coalesce(at, left, right)
	case "in":
		return c.fail(at.errorf(`in needs a list, such as ["eu", "us"]`))
	}
	return c.fail(at.errorf("the operator %s is not supported", operator))
}

func (c *compiler) arithmetic(at position, apply operation, left, right node) node {
	first, second := c.number(left), c.number(right)
	return c.fold(numberNode(at, func(e *event.Event) (decimal.Decimal, error) {
		a, err := first(e)
		if err != nil {
			return a, err
		}
		b, err := second(e)
		if err != nil {
			return b, err
		}
		result, err := apply(a, b)
		if err == nil {
			err = checkSize(result)
		}
		if err != nil {
			return decimal.Decimal{}, at.errorf("%w", err)
		}
		return result, nil
	}), left, right)
}

func (c *compiler) ordering(at position, holds func(int) bool, left, right node) node {
	first, second := c.number(left), c.number(right)
	return c.fold(boolNode(at, func(e *event.Event) (bool, error) {
		a, errA := first(e)
		b, errB := second(e)
		return holds(a.Cmp(b)), cmp.Or(errA, errB)
	}), left, right)
}

func (c *compiler) equality(at position, want bool, left, right node) node {
	return c.relation(at, left, right, func(a, b value) bool { return a.equals(b) == want })
}

func (c *compiler) relation(at position, left, right node, holds func(a, b value) bool) node {
	first, second := left.eval, right.eval
	return c.fold(boolNode(at, func(e *event.Event) (bool, error) {
		a, errA := first(e)
		b, errB := second(e)
		return holds(a, b), cmp.Or(errA, errB)
	}), left, right)
}

// logical stops after the left side if that is the decisive answer.
func (c *compiler) logical(at position, decisive bool, left, right node) node {
	first, second := c.truth(left), c.truth(right)
	return c.fold(boolNode(at, func(e *event.Event) (bool, error) {
		if b, err := first(e); err != nil || b == decisive {
			return b, err
		}
		return second(e)
	}), left, right)
}

// either returns what is known of a node that gives one of two others.
func either(a, b node) kind {
	if a.kind == b.kind {
		return a.kind
	}
	return kindUnknown
}

func (c *compiler) coalesce(at position, left, right node) node {
	first, second := left.eval, right.eval
	return c.fold(node{at: at, kind: either(left, right), name: left.name, eval: func(e *event.Event) (value, error) {
		// Empty text is how a CSV file or a stream entry leaves a field out.
		if v, err := first(e); err != nil || v.kind != kindNull && (v.kind != kindText || len(v.text) > 0) {
			return v, err
		}
		return second(e)
	}}, left, right)
}

func (c *compiler) conditional(condition, then, otherwise node) node {
	truth := c.truth(condition)
	if then.kind == kindNumber || otherwise.kind == kindNumber {
		// A null branch leaves some events without a result, on purpose.
		if then.kind != kindNull && otherwise.kind != kindNull {
			return c.fold(numberNode(condition.at, choose(truth, c.number(then), c.number(otherwise))), condition, then, otherwise)
		}
	}
	chosen := node{at: condition.at, kind: either(then, otherwise), eval: choose(truth, then.eval, otherwise.eval)}
	return c.fold(chosen, condition, then, otherwise)
}

func choose[T any](truth boolFunc, then, otherwise func(*event.Event) (T, error)) func(*event.Event) (T, error) {
	return func(e *event.Event) (result T, err error) {
		b, err := truth(e)
		switch {
		case err != nil:
			return result, err
		case b:
			return then(e)
		default:
			return otherwise(e)
		}
	}
}
