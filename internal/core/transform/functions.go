package transform

import (
	"fmt"

	"github.com/expr-lang/expr/ast"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

const maxExponent = 128

var errTooLarge = fmt.Errorf("a step has more than %d digits before the point", decimal.MaxTotalDigits)

// checkSize bounds each step, and with it the time that a step can take.
func checkSize(d decimal.Decimal) error {
	if d.IntegerDigits() > decimal.MaxTotalDigits {
		return errTooLarge
	}
	return nil
}

var roundings = map[string]decimal.Rounding{
	"round": decimal.HalfAwayFromZero,
	"floor": decimal.Floor,
	"ceil":  decimal.Ceiling,
}

func (c *compiler) call(at position, name string, arguments []ast.Node) node {
	// args compiles the arguments, or returns nil if their number is wrong.
	args := func(least, most int, usage string) (nodes []node) {
		if len(arguments) < least || len(arguments) > most {
			c.fail(at.errorf("wrong number of arguments; write %s(%s)", name, usage))
			return nil
		}
		for _, argument := range arguments {
			nodes = append(nodes, c.compile(argument))
		}
		return nodes
	}
	zero := constantNode(at, value{kind: kindNumber})
	switch name {
	case "abs":
		if nodes := args(1, 1, "x"); nodes != nil {
			return c.arithmetic(at, func(x, _ decimal.Decimal) (decimal.Decimal, error) { return x.Abs(), nil }, nodes[0], zero)
		}
	case "min", "max":
		if nodes := args(2, MaxNodes, "x, y"); nodes != nil {
			best := nodes[0]
			for _, next := range nodes[1:] {
				best = c.arithmetic(at, extreme(name == "max"), best, next)
			}
			return best
		}
	case "round", "floor", "ceil":
		if nodes := append(args(1, 2, "x) or "+name+"(x, decimals"), zero); len(nodes) > 1 {
			round := roundTo(roundings[name])
			c.arithmetic(at, round, zero, nodes[1]) // checks constant decimals now
			return c.arithmetic(at, round, nodes[0], nodes[1])
		}
	case "convert":
		if nodes := args(3, 3, `value, "Wh", "kWh"`); nodes != nil {
			return c.convert(at, nodes[0], nodes[1], nodes[2])
		}
	}
	return c.fail(at.errorf("%.80s is not a function; use abs, min, max, round, floor, ceil or convert", name))
}

func extreme(largest bool) operation {
	return func(a, b decimal.Decimal) (decimal.Decimal, error) {
		if a.Cmp(b) > 0 == largest {
			return a, nil
		}
		return b, nil
	}
}

func wholeWithin(d decimal.Decimal, limit int64, what string) (int, error) {
	n, whole := d.Int64()
	if !whole || n < -limit || n > limit {
		return 0, fmt.Errorf("%s must be a whole number from -%d to %d, not %s", what, limit, limit, d)
	}
	return int(n), nil
}

func roundTo(how decimal.Rounding) operation {
	return func(x, decimals decimal.Decimal) (decimal.Decimal, error) {
		places, err := wholeWithin(decimals, decimal.MaxDecimals, "decimals")
		return x.Round(places, how), err
	}
}

func power(base, exponent decimal.Decimal) (decimal.Decimal, error) {
	n, err := wholeWithin(exponent, maxExponent, "an exponent")
	one := decimal.FromInt(1)
	result := one
	for i := 0; err == nil && i < max(n, -n); i++ {
		result = result.Mul(base)
		err = checkSize(result)
	}
	if err != nil || n >= 0 {
		return result, err
	}
	return one.Div(result)
}

func (c *compiler) convert(at position, amount, from, to node) node {
	number, source, target := c.number(amount), c.unit(from), c.unit(to)
	find := func(e *event.Event) (*conversion, error) {
		a, err := source(e)
		if err != nil {
			return nil, err
		}
		b, err := target(e)
		if err != nil {
			return nil, err
		}
		if a.measures != b.measures {
			return nil, at.errorf("cannot convert %s in %s to %s in %s", a.measures, a.name, b.measures, b.name)
		}
		return conversionOf(a, b), nil
	}
	if from.constant && to.constant && c.err == nil {
		fixed, err := find(nil)
		if err != nil {
			return c.fail(err)
		}
		find = func(*event.Event) (*conversion, error) { return fixed, nil }
	}
	return c.fold(numberNode(at, func(e *event.Event) (decimal.Decimal, error) {
		x, err := number(e)
		if err != nil {
			return x, err
		}
		conversion, err := find(e)
		if err != nil {
			return x, err
		}
		x = conversion.apply(x)
		if checkSize(x) != nil {
			return x, at.errorf("%w", errTooLarge)
		}
		return x, nil
	}), amount, from, to)
}

func (c *compiler) unit(n node) func(*event.Event) (*unit, error) {
	c.expect(n, kindText)
	find := func(e *event.Event) (*unit, error) {
		v, err := n.eval(e)
		if err != nil {
			return nil, err
		}
		if v.kind != kindText {
			return nil, n.wrongType(v, kindText)
		}
		if u := units[string(v.text)]; u != nil {
			return u, nil
		}
		return nil, n.at.errorf("%s is not a unit; %s", v, unitHint(string(v.text)))
	}
	if n.constant && c.err == nil {
		if _, err := find(nil); err != nil {
			c.fail(err)
		}
	}
	return find
}
