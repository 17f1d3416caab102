// Package transform compiles a transferFunction and evaluates it in exact
// decimals.
//
// Only the parser of expr-lang is used, since its evaluator counts in float64.
// The tree becomes closures. There are no loops, so an evaluation costs no more
// than the expression's size.
package transform

import (
	"errors"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// The limits of an expression.
const (
	MaxBytes = 4096
	// MaxNodes counts operators, operands and calls.
	MaxNodes = 1000
	// MaxDepth allows a price list written as a long chain of conditions.
	MaxDepth = 128
)

const field = "transferFunction"

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	root numberFunc
}

// compiled remembers failures too, since every event may carry the same bad expression.
type compiled struct {
	program *Program
	err     error
}

var cache, _ = lru.New[string, compiled](1024) // fails only for a size below 1

// Compile checks and compiles an expression, or finds it in a bounded cache.
// An error gives the position and the cause.
func Compile(source string) (*Program, error) {
	if len(source) > MaxBytes {
		return nil, fault.Field(field, "has %d bytes; the limit is %d", len(source), MaxBytes)
	}
	result, ok := cache.Get(source)
	if !ok {
		result.program, result.err = compileSource(source)
		cache.Add(source, result)
	}
	return result.program, result.err
}

func compileSource(source string) (*Program, error) {
	if strings.TrimSpace(source) == "" {
		return nil, fault.Field(field, "is empty; write an expression such as value * 1000")
	}
	c := compiler{source: []rune(source)}
	tree, err := parser.Parse(source)
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		return nil, position(syntax.From).errorf("%s", describeSyntax(syntax.Message))
	}
	if err != nil {
		return nil, fault.Field(field, "%w", err)
	}
	root := c.compile(tree.Node)
	number := c.number(root)
	result := c.fold(numberNode(root.at, func(e *event.Event) (decimal.Decimal, error) {
		n, err := number(e)
		if err == nil && n.IntegerDigits() > decimal.MaxValueDigits {
			err = root.at.errorf("the result %s has more than %d digits before the point", n, decimal.MaxValueDigits)
		}
		return n, err
	}), root)
	if c.err != nil {
		return nil, c.err
	}
	return &Program{result.number}, nil
}

func describeSyntax(message string) string {
	switch {
	case message == "unexpected token EOF":
		return "the expression ends too soon"
	case strings.HasPrefix(message, "invalid integer literal"):
		return "not a whole number of up to 18 digits; write a longer one with .0 at its end"
	}
	return message
}

// Eval returns the number to count for an event, within the limits of a value.
func (p *Program) Eval(e *event.Event) (decimal.Decimal, error) { return p.root(e) }

// position is the number of characters that come before something in the source.
type position int

func (p position) errorf(format string, args ...any) error {
	return fault.Field(field, "at character %d: "+format, append([]any{p + 1}, args...)...)
}
